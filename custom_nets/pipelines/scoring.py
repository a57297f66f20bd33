"""Scoring a mask against its label."""

from __future__ import annotations

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.labels import LabelCoding, decode_alone, distinct_values, is_core, read_core_label, read_log_pair
from custom_nets.io.outputs import Outputs
from custom_nets.io.record import Source, digest_of
from custom_nets.io.sources import open_mask
from custom_nets.io.sparse import labelled_slices
from custom_nets.io.tables import write_json
from custom_nets.io.volumes import Volume, check_same_grid, raw_layout
from custom_nets.metrics import score_masks
from custom_nets.metrics.masks import Scores
from custom_nets.metrics.scoring import class_scores, one_class
from custom_nets.options.training import ScoreOptions
from custom_nets.options.values import as_classes
from custom_nets.pipelines.measure import sample_in
from custom_nets.utils.classes import Classes
from custom_nets.utils.conventions import UNLABELLED, VOID, LithosegError

logger = logging.getLogger(__name__)

Label = NDArray[np.int8]


def score_files(prediction: Path, label: Path, options: ScoreOptions) -> Scores:
    """Every metric of a core's or a log's mask."""
    if is_core(prediction, label, raw := raw_layout(options)):
        return _score_core(read_core_label(prediction, raw), read_core_label(label, raw), options)
    slices = labelled_slices(options.labelled_slices, options.axis)
    pair = read_log_pair(prediction, label, options.ignore_label, options.classes, slices, options.void_label)
    return score_masks(*pair, options.voxel_size and options.voxel_size[:2], options.connectivity)


def _score_core(prediction: Volume, label: Volume, options: ScoreOptions) -> Scores:
    check_same_grid(label, prediction)
    slices, void = labelled_slices(options.labelled_slices, options.axis), options.void_label
    classes = Classes.named(as_classes("classes", options.classes), void) if options.classes else None
    if classes:
        coding = LabelCoding(classes.values[VOID], options.ignore_label, slices, classes)
        predicted = replace(coding, ignored=None if 0 in classes.values else 0, slices=None).decode(prediction)
        true = coding.decode(label)
    else:
        # Our masks have 0 for rock. One that has no 0 comes from the program that made the label.
        predicted = decode_alone(prediction, None, void=None if 0 in distinct_values(prediction.data) else void)
        true = decode_alone(label, options.ignore_label, slices, void)
    _leave_out_the_outside(replace(label, data=true), predicted == VOID, options)
    spacing_mm = options.voxel_size or prediction.spacing_mm or label.spacing_mm
    scores = score_masks(
        predicted == VOID, one_class(true, VOID) if classes else true, spacing_mm, options.connectivity
    )
    if classes:
        numbers = range(len(classes.names))
        scores |= class_scores(classes.names, (predicted == n for n in numbers), (one_class(true, n) for n in numbers))
    elif void is None and not options.sample and _seems_inverted(predicted == VOID, true):
        raise LithosegError(
            f"{label.path}: its higher value lies where {prediction.path} has rock; "
            "give the value of the pores with --void_label."
        )
    return scores


def _leave_out_the_outside(label: Volume, predicted: NDArray[np.bool_], options: ScoreOptions) -> None:
    """By ``--sample``, or in a label that calls the air void, by the outline of its rock."""
    if options.sample:
        check_same_grid(label, sample := open_mask("sample", options.sample, options))
        inside, scan = sample_in(sample, options)
        if scan:
            scan.confine(label.data)
            scan.check_voids_are_dark(label.data, label.path)
        label.data[~inside] = UNLABELLED
    elif _calls_air_void(label.data, predicted):
        from custom_nets.transforms import survey

        scan = survey(_as_scan(label.data))
        if scan.outline.is_bounded:
            logger.info("%s: it labels the air as void, so only the sample within that is scored.", label.path)
            scan.confine(label.data)


def _calls_air_void(label: Label, predicted: NDArray[np.bool_]) -> bool:
    """Whether the four edges along some axis are void in the label alone."""
    for axis in range(3):
        true, found = (np.moveaxis(mask, axis, 2)[[0, 0, -1, -1], [0, -1, 0, -1]] for mask in (label, predicted))
        if (known := true != UNLABELLED).any() and np.mean((true == VOID)[known] & ~found[known]) > 0.95:
            return True
    return False


def _as_scan(label: Label) -> NDArray[np.uint8]:
    """Rock bright and voids dark, with a little noise as in any scan. Unlabelled slices repeat the nearest others."""
    for axis in range(3):
        known = np.flatnonzero((label != UNLABELLED).any(axis=tuple({0, 1, 2} - {axis})))
        if len(known) < label.shape[axis]:
            nearest = np.rint(np.interp(range(label.shape[axis]), known, range(len(known)))).astype(int)
            label = label.take(known[nearest], axis)
    noise = np.random.default_rng(0).integers(20, size=label.shape[::-1], dtype=np.uint8).T
    return noise + np.uint8(200) * ((label != VOID) & (label != UNLABELLED))


def _seems_inverted(predicted: NDArray[np.bool_], true: Label) -> bool:
    """Whether most of the label is void, and the prediction's voids lie in the rest."""
    voids, rock = true == VOID, true == 0
    counts = [int(np.count_nonzero(mask)) for mask in (voids, rock, predicted & voids, predicted & rock)]
    return counts[0] > counts[1] and counts[3] > 2 * counts[2] and 2 * counts[3] > counts[1]


def scores_outputs(path: Path, labels: Path, overwrite: bool) -> Outputs:
    """The `Outputs` of the one file `path`, which holds scores against the `labels` in a folder."""
    place = digest_of(labels.resolve())
    return Outputs(path.parent, path.name, Source(f"the labels in {labels.parent.name}", place, place), None, overwrite)


def write_scores(outputs: Outputs, scores: object) -> None:
    with outputs:
        with outputs.writing(outputs.name) as path:
            write_json(path, scores)
        outputs.commit()

"""Scoring a mask against its label."""

from __future__ import annotations

from pathlib import Path

from custom_nets.io.labels import read_mask_pair
from custom_nets.io.outputs import Outputs
from custom_nets.io.record import Source, digest_of
from custom_nets.io.sparse import labelled_slices
from custom_nets.io.tables import write_json
from custom_nets.io.volumes import raw_layout
from custom_nets.metrics import score_masks
from custom_nets.metrics.masks import Scores
from custom_nets.options.training import ScoreOptions


def score_files(prediction: Path, label: Path, options: ScoreOptions) -> Scores:
    """Every metric of a core's or a log's mask."""
    slices, raw = labelled_slices(options.labelled_slices, options.axis), raw_layout(options)
    predicted, true, spacing_mm = read_mask_pair(prediction, label, options.ignore_label, options.classes, raw, slices)
    spacing_mm = options.voxel_size[: true.ndim] if options.voxel_size else spacing_mm
    return score_masks(predicted, true, spacing_mm, options.connectivity)


def scores_outputs(path: Path, labels: Path, overwrite: bool) -> Outputs:
    """The `Outputs` of the one file `path`, which holds scores against the `labels` in a folder."""
    place = digest_of(labels.resolve())
    return Outputs(path.parent, path.name, Source(f"the labels in {labels.parent.name}", place, place), None, overwrite)


def write_scores(outputs: Outputs, scores: object) -> None:
    with outputs:
        with outputs.writing(outputs.name) as path:
            write_json(path, scores)
        outputs.commit()

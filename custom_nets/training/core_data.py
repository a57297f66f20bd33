"""A data set of labelled cores, and its split for training."""

from __future__ import annotations

import logging
import zlib
from collections import deque
from contextlib import suppress
from pathlib import Path

import numpy as np

from custom_nets.io.datasets import find_pairs
from custom_nets.io.labels import LabelCoding, label_values, read_core_label
from custom_nets.io.sparse import labelled_slices, lone_slice_axes, refuse_if_sparse
from custom_nets.io.volumes import open_volume, raw_layout
from custom_nets.options.training import CoreDataOptions
from custom_nets.training.recipes import Recipe
from custom_nets.training.single_core_split import hold_out
from custom_nets.training.split import HELD_VOXELS, Split, simulated_split
from custom_nets.transforms.loading import LoadCored, SimulateCored
from custom_nets.transforms.thumbnail import slabs_of
from custom_nets.utils.conventions import UNLABELLED, VOID, Item, LithosegError

logger = logging.getLogger(__name__)

_SIMULATED_VALIDATION = 24


def labelled_cores(folder: Path, options: CoreDataOptions) -> list[Item]:
    """The images of a data set with their labels, and what the labels' values mean."""
    pairs, ignored, raw = find_pairs(folder), options.ignore_label, raw_layout(options)
    slices = labelled_slices(options.labelled_slices, options.axis)
    if classes := options.named_classes:
        coding = LabelCoding(classes.values[VOID], ignored, slices, classes)
    else:
        values: dict[Path, set[float]] = {}
        for _, label in pairs.values():
            with suppress(LithosegError):  # A bad label fails when its core is loaded, and spares the others.
                values[label] = label_values(read_core_label(label, raw), ignored, slices)
        coding = LabelCoding.decide(values, ignored, slices, options.void_label)
    return [{"name": name, "image": image, "label": label, "coding": coding} for name, (image, label) in pairs.items()]


def split_cores(dataset_dir: Path | None, recipe: Recipe, options: CoreDataOptions, seed: int) -> Split:
    """Checks every core of a data set and holds some out, or without a data set plans simulated ones."""
    if dataset_dir is None and recipe.classes:
        raise LithosegError("--classes needs labels to learn from; add --dataset_dir.")
    if dataset_dir is None:
        logger.info("No --dataset_dir is given, so training uses simulated cores.")
        return _simulated(recipe, seed)
    cores = labelled_cores(dataset_dir, options)
    load, shapes, classes, digest = LoadCored(shape=options.shape, dtype=options.dtype), {}, {}, 0
    normals, names = {0, 1, 2}, recipe.classes.names if recipe.classes else ("rock", "void")
    for item in cores:
        label = load(item)["label"]
        if (unlabelled := np.count_nonzero(label == UNLABELLED)) == label.size:
            raise LithosegError(f"{item['label']}: no voxel is labelled; check --ignore_label and --labelled_slices.")
        if options.labelled_slices is None and not unlabelled:
            refuse_if_sparse(item["label"], label)
        elif item["coding"].slices and options.axis is None:
            refuse_if_sparse(item["label"], label, axes=(1, 0))
        normals &= lone_slice_axes(label) if unlabelled else set()
        shapes[item["image"]], digest = label.shape, zlib.crc32(label.ravel("F").data, digest)
        classes[item["image"]] = [(label == value).any() for value in range(len(names))]

    train, validation, test = cores, cores[:0], cores[:0]
    if len(cores) == 1 and all(classes[cores[0]["image"]]):
        train, validation = ([part] for part in hold_out(cores[0], label))
    elif len(cores) > 1:
        cores = [cores[i] for i in np.random.default_rng(seed).permutation(len(cores))]
        # Cores with voids come first: validation needs one to tell models apart, and training the next.
        cores.sort(key=lambda item: not classes[item["image"]][1])
        validation = [cores.pop(0), *(cores.pop() for _ in range(round((len(cores) + 1) / 4) - 1))]
        test = [cores.pop() for _ in range(int(len(shapes) * recipe.test_share))]
        train = cores
    if not (present := np.any([classes[item["image"]] for item in train], axis=0)).all():
        lacking = " or ".join(np.array(names)[~present] if recipe.classes else names)
        used = ", ".join(item["name"] for item in train)
        fix = "check --labelled_slices, which counts from 0" if train[0]["coding"].slices else "label more"
        raise LithosegError(f"{dataset_dir}: the part left for training ({used}) lacks {lacking}; {fix}.")
    # Training reads its own cores before its first step. A fault in the others should not wait until they are scored.
    for path in sorted(shapes.keys() - {item["image"] for item in train}):
        deque(slabs_of(open_volume(path, raw=raw_layout(options)).data), maxlen=0)
    return Split(
        train,
        validation,
        test,
        LoadCored(shape=options.shape, dtype=options.dtype, whole_up_to=HELD_VOXELS),
        tuple(shapes[item["image"]] for item in train),
        digest,
        max(normals, default=None),
    )


def _simulated(recipe: Recipe, seed: int) -> Split:
    shape = tuple(max(80, side + 16) for side in recipe.block_size)
    held_out = _SIMULATED_VALIDATION if recipe.preset == "compact" else 2
    return simulated_split(SimulateCored(), seed, {"shape": shape}, {"shape": shape, "solid": False}, held_out)

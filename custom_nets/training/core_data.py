"""The lists of cores that the engines work through."""

from __future__ import annotations

import logging
import zlib
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from custom_nets.io.datasets import CORES, Kind, find_pairs, find_scans
from custom_nets.io.labels import LabelCoding, ignored_value, label_values, read_core_label
from custom_nets.io.sparse import as_labelled_slices, lone_slice_axes, refuse_if_sparse
from custom_nets.io.volumes import open_volume, raw_layout
from custom_nets.options.values import as_path
from custom_nets.training.recipes import Recipe
from custom_nets.training.single_core_split import Item, hold_out
from custom_nets.transforms.loading import LoadCored, SimulateCored
from custom_nets.transforms.thumbnail import slabs_of
from custom_nets.utils.conventions import UNLABELLED, LithosegError

logger = logging.getLogger(__name__)

HELD_VOXELS = 2**27
"""How much of the training cores memory holds. The rest waits on disk."""

_SIMULATIONS = 50_000
_SIMULATED_VALIDATION = 24
# `lithoseg simulate` and the benchmarks seed with two numbers, so a third keeps training apart from both.
_TRAINING_STREAM, _VALIDATION_STREAM = 1, 2


def list_scans(dataset_dir: object, kind: Kind = CORES) -> list[Item]:
    """The scans in a folder, a file, or a list of either."""
    if dataset_dir is None:
        return []  # The config parses without data, and the engine refuses to run.
    places = dataset_dir if isinstance(dataset_dir, list | tuple) else [dataset_dir]
    scans = find_scans((as_path("dataset_dir", place) for place in places), kind)
    return [{"name": name, "image": path} for name, path in scans.items()]


def list_labelled(
    dataset_dir: object,
    ignore_label: object = None,
    shape: object = None,
    dtype: object = None,
    labelled_slices: object = None,
    axis: object = None,
) -> list[Item]:
    """The images of a data set with their labels, and what the labels' values mean. See `LoadCored` for raw files."""
    if dataset_dir is None:
        return []
    pairs, ignored = find_pairs(as_path("dataset_dir", dataset_dir)), ignored_value(ignore_label)
    raw, slices = raw_layout(shape, dtype), as_labelled_slices(labelled_slices, axis)
    values: dict[Path, set[float]] = {}
    for _, label in pairs.values():
        with suppress(LithosegError):  # A bad label fails when its core is loaded, and spares the others.
            values[label] = label_values(read_core_label(label, raw), ignored, slices)
    coding = LabelCoding.decide(values, ignored, slices)
    return [{"name": name, "image": image, "label": label, "coding": coding} for name, (image, label) in pairs.items()]


@dataclass(frozen=True)
class Split:
    """The cores or logs of a training run, and the transform that loads one.

    Attributes:
        shapes: those of the training cores, or none if they are simulated as needed.
        digest: changes if a decoded label does.
        normal: the axis across which all labels lie on a few slices, if there is one.
    """

    train: list[Item]
    validation: list[Item]
    test: list[Item]
    load: Callable[[Item], Item]
    shapes: tuple[tuple[int, ...], ...] = ()
    digest: int = 0
    normal: int | None = None

    @property
    def names(self) -> dict[str, list[str]]:
        """The cores in each part."""
        parts = {
            "train": self.train if self.shapes else self.train[:1],
            "validation": self.validation,
            "test": self.test,
        }
        return {part: [item["name"] for item in items] for part, items in parts.items()}


def split_cores(
    dataset_dir: object,
    recipe: Recipe,
    ignore_label: object = None,
    seed: int = 0,
    labelled_slices: object = None,
    axis: object = None,
    shape: object = None,
    dtype: object = None,
) -> Split:
    """Checks every core of a data set and holds some out, or without a data set plans simulated ones."""
    if dataset_dir is None:
        logger.info("No --dataset_dir is given, so training uses simulated cores.")
        return _simulated(recipe, seed)
    cores = list_labelled(dataset_dir, ignore_label, shape, dtype, labelled_slices, axis)
    load, shapes, classes, digest = LoadCored(shape=shape, dtype=dtype), {}, {}, 0
    normals = {0, 1, 2}
    for item in cores:
        label = load(item)["label"]
        if (unlabelled := np.count_nonzero(label == UNLABELLED)) == label.size:
            raise LithosegError(f"{item['label']}: no voxel is labelled; check --ignore_label and --labelled_slices.")
        if labelled_slices is None and not unlabelled:
            refuse_if_sparse(item["label"], label)
        elif item["coding"].slices and axis is None:
            refuse_if_sparse(item["label"], label, axes=(1, 0))
        normals &= lone_slice_axes(label) if unlabelled else set()
        shapes[item["image"]], digest = label.shape, zlib.crc32(label.ravel("F").data, digest)
        classes[item["image"]] = [(label == value).any() for value in (0, 1)]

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
    if not np.any([classes[item["image"]] for item in train], axis=0).all():
        names = ", ".join(item["name"] for item in train)
        fix = "check --labelled_slices, which counts from 0" if train[0]["coding"].slices else "label more"
        raise LithosegError(f"{dataset_dir}: the part left for training ({names}) lacks rock or void; {fix}.")
    # Training reads its own cores before its first step. A fault in the others should not wait until they are scored.
    for path in sorted(shapes.keys() - {item["image"] for item in train}):
        deque(slabs_of(open_volume(path, raw=load.raw).data), maxlen=0)
    return Split(
        train,
        validation,
        test,
        LoadCored(shape=shape, dtype=dtype, whole_up_to=HELD_VOXELS),
        tuple(shapes[item["image"]] for item in train),
        digest,
        max(normals, default=None),
    )


def _simulated(recipe: Recipe, seed: int) -> Split:
    shape = tuple(max(80, side + 16) for side in recipe.block_size)
    held_out = _SIMULATED_VALIDATION if recipe.preset == "compact" else 2
    return simulated_split(SimulateCored(), seed, {"shape": shape}, {"shape": shape, "solid": False}, held_out)


def simulated_split(load: Callable[[Item], Item], seed: int, train: Item, validation: Item, held_out: int) -> Split:
    """More simulations than a run can use, and `held_out` others. `train` and `validation` are their arguments."""
    return Split(
        [
            {"name": "simulated", "simulation": train | {"seed": (seed, i, _TRAINING_STREAM)}}
            for i in range(_SIMULATIONS)
        ],
        [
            {"name": f"simulated_{i}", "simulation": validation | {"seed": (seed, i, _VALIDATION_STREAM)}}
            for i in range(held_out)
        ],
        [],
        load,
    )

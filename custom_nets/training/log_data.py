"""A data set of labelled logs, and its split by well or source image."""

from __future__ import annotations

import hashlib
import logging
import re
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from custom_nets.io.datasets import find_labelled_logs
from custom_nets.io.labels import LabelCoding, is_labelme, label_values, read_log_label
from custom_nets.io.logs import class_name, labelme_classes
from custom_nets.io.sparse import labelled_slices
from custom_nets.options.training import LogDataOptions
from custom_nets.training.recipes import Recipe
from custom_nets.training.split import Split, simulated_split
from custom_nets.transforms.log_loading import LoadLogd, SimulateLogd
from custom_nets.utils.conventions import UNLABELLED, Item, LithosegError

logger = logging.getLogger(__name__)

_GAP_ROWS = 32
_HELD_OUT_PARTS = 4  # Without folds, one of this many validates.


def labelled_logs(folder: Path, options: LogDataOptions) -> list[Item]:
    """The images of a data set with their labels, and what the labels' values and Labelme's classes mean."""
    pairs, ignored = find_labelled_logs(folder), options.ignore_label
    values: dict[Path, set[float]] = {}
    names: set[str] = set()
    for _, label in pairs.values():
        with suppress(LithosegError):  # A bad label fails when its log is loaded, and spares the others.
            if is_labelme(label):
                names |= labelme_classes(label)
            else:
                values[label] = label_values(read_log_label(label), ignored)
    meaning: Item = {"coding": LabelCoding.decide(values, ignored), "classes": _classes(folder, names, options.classes)}
    meaning |= {"labelled_rows": labelled_slices(options.labelled_slices, "x")}
    return [{"name": name, "image": image, "label": label} | meaning for name, (image, label) in pairs.items()]


def _classes(dataset_dir: Path, present: set[str], classes: tuple[str, ...] | None) -> set[str]:
    """The Labelme classes that are fractures, decided over the whole data set."""
    wanted = present if classes is None else set(map(class_name, classes))
    if not wanted <= present or (classes is None and len(present) > 1):
        found = (", ".join(sorted(present)) or "none") + "".join(f", not {name}" for name in sorted(wanted - present))
        raise LithosegError(f"{dataset_dir}: its Labelme classes are {found}; name the fractures with --classes.")
    return wanted


@dataclass(frozen=True)
class _Checked:
    """A labelled log that has been read once. `labelled` and `fractured` say which rows are."""

    item: Item
    shape: tuple[int, ...]
    labelled: np.ndarray
    fractured: np.ndarray
    digest: bytes
    label_digest: int = 0


def split_logs(
    dataset_dir: Path | None, recipe: Recipe, load: LoadLogd, options: LogDataOptions, seed: int
) -> list[Split]:
    """Checks every log of a data set, and gives one split for each fold. Without a data set it plans simulated logs.

    There are the recipe's folds by default, or as many as the data allow. With one, a quarter is held out.
    """
    folds, asked = options.folds, options.folds or recipe.folds
    if dataset_dir is None:
        if folds is not None and asked > 1:
            raise LithosegError("--folds needs a data set; add --dataset_dir, with one from lithoseg simulate log.")
        logger.info("No --dataset_dir is given, so training uses simulated logs.")
        train, validation = {"rows": max(320, recipe.block_size[0])}, {"rows": 512, "fractured": True}
        return [simulated_split(SimulateLogd(), seed, train, validation, 48 if recipe.preset == "compact" else 2)]
    logs = [_check(item, load) for item in labelled_logs(dataset_dir, options)]
    digest = zlib.crc32(np.array([log.label_digest for log in logs]).data)
    groups = _groups(logs, options.well_pattern)
    if folds is not None and asked > len(groups):
        raise LithosegError(f"{dataset_dir}: {len(groups)} wells or images cannot fill {asked} folds; lower --folds.")
    if asked > len(groups):
        logger.info("%d wells or images give %d folds, not %d.", len(groups), len(groups), asked)
    if len(groups) == 1:
        halves = [_along_depth(groups[0][0])]
    else:
        groups = [groups[i] for i in np.random.default_rng(seed).permutation(len(groups))]
        # Dealing out those with fractures first gives every part its share of them.
        groups.sort(key=lambda group: not any(log.fractured.any() for log in group))
        count = min(len(groups), asked if asked > 1 else _HELD_OUT_PARTS)
        parts = [[log for group in groups[i::count] for log in group] for i in range(count)]
        halves = [([log for part in parts if part is not held for log in part], held) for held in parts[:asked]]
    for logs, _ in halves:
        if not any(log.fractured.any() for log in logs):
            names = ", ".join(log.item["name"] for log in logs)
            raise LithosegError(f"{dataset_dir}: the part left for training ({names}) has no fracture; label more.")
    return [
        Split(
            [log.item for log in logs], [log.item for log in held], [], load, tuple(log.shape for log in logs), digest
        )
        for logs, held in halves
    ]


def _check(item: Item, load: LoadLogd) -> _Checked:
    loaded = load(item)
    label = loaded["label"]
    if not (labelled := (label != UNLABELLED).any(axis=1)).any():
        raise LithosegError(f"{item['label']}: no pixel is labelled; check --ignore_label and --labelled_slices.")
    if np.count_nonzero(fractures := label == 1) > 0.7 * label.size:
        logger.warning("%s: most of it is fracture; if it is black on white, invert it.", item["label"])
    digests = hashlib.sha256(loaded["image"]).digest(), zlib.crc32(label.ravel().data)
    return _Checked(item, label.shape, labelled, fractures.any(axis=1), *digests)


def _groups(logs: list[_Checked], well_pattern: str | None) -> list[list[_Checked]]:
    """Logs that must stay together: copies of one image, and where there are several wells, those of one."""
    wells = [_well(log.item["name"], well_pattern) for log in logs]
    if len(set(wells)) == 1 and wells[0]:
        logger.info("All images are from one well, so validation says little about other wells.")
    linked = DisjointSet(range(len(logs)))
    for keys in ([log.digest for log in logs], wells if len(set(wells)) > 1 else []):
        first: dict[object, int] = {}
        for i, key in enumerate(keys):
            linked.merge(i, first.setdefault(key, i))
    return [[logs[i] for i in group] for group in sorted(map(sorted, linked.subsets()))]


def _well(name: str, pattern: str | None) -> str:
    if pattern is None:
        return name.rpartition("/")[0]
    try:
        found = re.search(pattern, name)
    except re.error as error:
        raise LithosegError(f"--well_pattern {pattern} is no regular expression ({error}); try '^[^_]+'.") from None
    if not found:
        raise LithosegError(f"{name}: --well_pattern {pattern} finds no well in this name; change either.")
    return found[found.lastindex or 0]


def _along_depth(log: _Checked) -> tuple[list[_Checked], list[_Checked]]:
    """A single log's rows from the last quarter of its fractures on validate, a gap away from those that train."""
    rows = np.flatnonzero(log.fractured if log.fractured.any() else log.labelled)
    first = int(rows[len(rows) * 3 // 4])
    stop = max(1, first - min(_GAP_ROWS, len(rows) // 8))
    logger.info("With one image, validation uses its last rows, and so says little about other wells.")

    def part(start: int, end: int) -> list[_Checked]:
        item = log.item | {"name": f"{log.item['name']}[rows {start}:{end}]", "rows": (start, end)}
        return [_Checked(item, (end - start, log.shape[1]), log.labelled[start:end], log.fractured[start:end], b"")]

    return part(0, stop), part(first, log.shape[0])

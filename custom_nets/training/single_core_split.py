"""Parts a single core into what trains and what validates, with a gap between them.

Only the label is parted. A cropped scan would get an outline and grey levels of its own.
"""

from __future__ import annotations

import logging

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.sparse import void_areas
from custom_nets.utils.conventions import UNLABELLED, Item, LithosegError

logger = logging.getLogger(__name__)

_GAP_SLICES = 8
_MANY_SLICES = 12
_CELL, _GAP, _ONE_IN = 32, 2, 10


def hold_out(core: Item, label: NDArray[np.int8]) -> tuple[Item, Item]:
    """The items that train and validate. See `LoadCored` for their keys; ``resume.pt`` stores their names."""
    with_voids = np.flatnonzero(void_areas(label, 2))
    train, validation = _last_slices(core, with_voids) if len(with_voids) >= _MANY_SLICES else _blocks(core, label)
    logger.info("A part of the one core, %s, is kept to validate. It says little of other cores.", validation["name"])
    return train, validation


def _last_slices(core: Item, with_voids: NDArray[np.intp]) -> tuple[Item, Item]:
    """The last quarter of the slices that have a void validates."""
    first = int(with_voids[len(with_voids) * 3 // 4])
    stop = first - min(_GAP_SLICES, len(with_voids) // 6)
    return (
        core | {"name": f"{core['name']}[z 0:{stop}]", "within": [np.s_[:, :, :stop]]},
        core | {"name": f"{core['name']}[z {first}:]", "within": [np.s_[:, :, first:]]},
    )


def _blocks(core: Item, label: NDArray[np.int8]) -> tuple[Item, Item]:
    """Every tenth labelled block validates, in order of their voids, so that both parts get few and many alike."""
    known = label != UNLABELLED
    extents = [np.ptp(np.flatnonzero(known.any(axis=others))) for others in ((1, 2), (0, 2), (0, 1))]
    side = int(np.clip(np.median(extents) / 6, 4 * _GAP, _CELL))
    for axis in range(3):
        known = np.logical_or.reduceat(known, np.arange(0, label.shape[axis], side), axis)
    in_cells = np.zeros(known.shape, np.intp)
    np.add.at(in_cells, tuple(index // side for index in np.nonzero(label == 1)), 1)
    cells, voids = np.argwhere(known), in_cells[known]
    if (count := np.count_nonzero(voids)) < 2:
        raise LithosegError(f"{core['label']}: too few voids are labelled to both train and validate; label more.")
    held = cells[np.argsort(-voids, kind="stable")[min(_ONE_IN, int(count)) // 2 :: _ONE_IN]] * side

    def boxes(margin: int) -> list[tuple[slice, ...]]:
        return [tuple(slice(max(0, at - margin), at + side + margin) for at in corner.tolist()) for corner in held]

    return (
        core | {"name": f"{core['name']}[but for {len(held)} blocks]", "without": boxes(_GAP)},
        core | {"name": f"{core['name']}[{len(held)} blocks of {side}]", "within": boxes(0)},
    )

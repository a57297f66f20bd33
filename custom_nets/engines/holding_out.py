"""Parts a single core into what trains and what validates, with a gap between them.

Only the label is parted. A cropped scan would get an outline and grey levels of its own.
"""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.conventions import UNLABELLED, LithosegError
from custom_nets.io.sparse import void_areas

logger = logging.getLogger(__name__)

Item = dict[str, Any]

_GAP_SLICES = 8
_MANY_SLICES = 12
_CELL, _GAP, _ONE_IN = 32, 2, 6


def hold_out(core: Item, label: NDArray[np.int8]) -> tuple[Item, Item]:
    """The item that trains and the one that validates. See `LoadCored` for their keys."""
    with_voids = np.flatnonzero(void_areas(label, 2))
    train, validation = _last_slices(core, with_voids) if len(with_voids) >= _MANY_SLICES else _blocks(core, label)
    logger.info("With one core, validation uses %s, and so says little about other cores.", validation["name"])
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
    """Every sixth labelled block validates, in order of their voids, so that both parts get few and many alike."""
    spots = np.argwhere(label != UNLABELLED)
    side = int(np.clip(np.median(np.ptp(spots, axis=0)) / 6, 4 * _GAP, _CELL))
    cells, members = np.unique(spots // side, axis=0, return_inverse=True)
    voids = np.bincount(members.ravel(), label[tuple(spots.T)])
    if (count := np.count_nonzero(voids)) < 2:
        raise LithosegError(f"{core['label']}: too few voids are labelled to both train and validate; label more.")
    held = cells[np.argsort(-voids, kind="stable")[min(_ONE_IN, int(count)) // 2 :: _ONE_IN]] * side

    def boxes(margin: int) -> list[tuple[slice, ...]]:
        return [tuple(slice(max(0, at - margin), at + side + margin) for at in corner.tolist()) for corner in held]

    return (
        core | {"name": f"{core['name']}[but for {len(held)} blocks]", "without": boxes(_GAP)},
        core | {"name": f"{core['name']}[{len(held)} blocks of {side}]", "within": boxes(0)},
    )

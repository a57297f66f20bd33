"""Tells thin beds from fractures. To the network they look alike; a fracture is what cuts the bedding."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.log.bedding import Bed, Floats, are_parallel
from custom_nets.analysis.sinusoids import Sinusoid
from custom_nets.transforms.log_scaling import ScaledLog
from custom_nets.utils.angles import column_angles

Mask = NDArray[np.bool_]

_NEIGHBOURS, _LEAST_PARALLEL, _NEAR_ROWS = 6, 3, 150
_PLAIN_CONTRAST = 2.6  # In the network's scaling, where it is about seven times the contrast of the layering.


def set_beds_apart(
    image: ScaledLog, mask: Mask, picks: Sequence[Sinusoid], beds: Sequence[Bed]
) -> tuple[Mask, list[Sinusoid], list[Bed]]:
    """The mask and the picks without those that are beds, and the beds with them."""
    rows, tilts = np.array([bed.row for bed in beds]), np.array([_tilt(bed) for bed in beds]).reshape(-1, 2)

    def is_bed(pick: Sinusoid) -> bool:
        near = slice(max(0, (at := rows.searchsorted(pick.row)) - _NEIGHBOURS), at + _NEIGHBOURS)
        parallel = are_parallel(_tilt(pick), tilts[near], strictness=0.6) & (np.abs(rows[near] - pick.row) < _NEAR_ROWS)
        return bool(parallel.sum() >= _LEAST_PARALLEL) and not _is_plainly_open(image, mask, pick)

    if not (thin := [pick for pick in picks if is_bed(pick)]):
        return mask, list(picks), list(beds)
    fractures, cleared = sorted(set(picks) - set(thin), key=lambda pick: pick.row), mask.copy()
    for pick in thin:
        cleared[_band(pick, mask.shape, 3)] = False
    for pick in fractures:
        band = _band(pick, mask.shape, 1)
        cleared[band] = mask[band]
    added = (Bed(pick.row, pick.amplitude_px, pick.apparent_azimuth_deg, pick.confidence) for pick in thin)
    return cleared, fractures, sorted([*beds, *added], key=lambda bed: bed.row)


def _tilt(plane: Bed | Sinusoid) -> Floats:
    azimuth = np.radians(plane.apparent_azimuth_deg)
    return plane.amplitude_px * np.array([np.cos(azimuth), np.sin(azimuth)])


def _band(pick: Sinusoid, shape: tuple[int, ...], margin: float) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows and columns of a pick's trace, widened by `margin` rows to each side."""
    trace = pick.row + pick.amplitude_px * np.cos(column_angles(shape[1]) - np.radians(pick.apparent_azimuth_deg))
    half = int(np.ceil(pick.height_px / 2 + margin))
    rows = (np.rint(trace).astype(np.intp) + np.arange(-half, half + 1)[:, None]).clip(0, shape[0] - 1)
    return rows, np.broadcast_to(np.arange(shape[1]), rows.shape)


def _is_plainly_open(image: ScaledLog, mask: Mask, pick: Sinusoid) -> bool:
    """Whether it stands out far more than any lamina."""
    rows, columns = _band(pick, mask.shape, 0)
    brightness = image.read(slice(top := int(rows.min()), int(rows.max()) + 1), slice(0, mask.shape[1]))[0]
    strongest = (np.abs(brightness[rows - top, columns]) * mask[rows, columns]).max(axis=0)
    return bool(strongest.any() and np.median(strongest[strongest > 0]) > _PLAIN_CONTRAST)

"""The surfaces of masks, and exact distances between them, as compiled loops over volumes in C order."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.utils.compiling import compiled

Mask = NDArray[np.bool_]
Bytes = NDArray[np.uint8]
Floats = NDArray[np.float64]

_LOOKS_A_VOXEL = 4  # A search of this many looks for each voxel of a plane costs about half as much as its transform.


def surface(void: Mask, labelled: Mask | None) -> Mask:
    """The void voxels that share a face with labelled rock or, as in MONAI, with the outside of the array."""
    exposed = np.zeros(void.shape, bool)
    if not void.any():
        return exposed
    # Where all is labelled, rock is whatever is not void.
    rock, flip = (void, 1) if labelled is None else (labelled ^ void, 0)
    _mark_beside(_bytes(void), _bytes(rock), flip, exposed.view(np.uint8))
    for axis in np.flatnonzero(np.array(void.shape) > 1):
        # The outside counts only where the next voxel in is labelled, or a lone labelled slice
        # at the end of a volume would be all surface.
        for end, inner in ((0, 1), (-1, -2)):
            known = True if labelled is None else labelled.swapaxes(0, axis)[inner]
            exposed.swapaxes(0, axis)[end] |= void.swapaxes(0, axis)[end] & known
    return exposed


def count_beside(mask: Mask, other: Mask) -> int:
    """How many voxels of `mask` lie on `other`, or share a face with it."""
    return _mark_beside(_bytes(mask), _bytes(other), 0, np.empty((1, *mask.shape[1:]), np.uint8))


def distances(source: Mask, target: Mask, spacing: Sequence[float]) -> Floats:
    """The distance from each voxel of `source` to the nearest of `target`, in no order.

    Most are found by looking around the voxel. In a plane where that takes too long, the rest come from the separable
    transform of Felzenszwalb and Huttenlocher, so the time has a bound however far apart or noisy the masks are.
    """
    steps = np.empty(target.shape, np.uint16 if len(target) < 2**15 else np.uint32)
    _steps_along_first_axis(_bytes(target), steps)
    squared = np.zeros(np.count_nonzero(source))
    _squared_distances(_bytes(source), steps, np.square(spacing, dtype=float), squared)
    return np.sqrt(squared, out=squared)


def _bytes(mask: Mask) -> Bytes:
    """Numba compiles anew for a read-only array, so all are."""
    view = mask.view(np.uint8)
    view.flags.writeable = False
    return view


@compiled
def _mark_beside(mask: Bytes, other: Bytes, flip: int, marks: Bytes) -> int:
    """Marks and counts the voxels of `mask` on or beside ``other ^ flip``. A single plane of `marks` is reused."""
    planes, rows, columns = mask.shape
    count, flipped = 0, np.uint8(flip)
    for i in range(planes):
        for j in range(rows):
            own, line, marked = mask[i, j], other[i, j], marks[i % len(marks), j]
            before, after = other[max(i - 1, 0), j], other[min(i + 1, planes - 1), j]
            above, below = other[i, max(j - 1, 0)], other[i, min(j + 1, rows - 1)]
            for k in range(columns):
                marked[k] = (before[k] ^ flipped) | (after[k] ^ flipped) | (above[k] ^ flipped) | (below[k] ^ flipped)
            left, right, marked_right = line[:-1], line[1:], marked[1:]
            for k in range(columns - 1):
                marked_right[k] |= left[k] ^ flipped
            for k in range(columns - 1):
                marked[k] |= right[k] ^ flipped
            for k in range(columns):
                marked[k] = (marked[k] | (line[k] ^ flipped)) & own[k]
                count += marked[k]
    return count


@compiled
def _steps_along_first_axis(target: Bytes, steps: NDArray[Any]) -> None:
    """The steps to the nearest voxel of `target` along the first axis, or at least its length if there is none."""
    planes = len(target)
    marks, lines = target.reshape(planes, -1), steps.reshape(planes, -1)
    for k in range(lines.shape[1]):
        lines[0, k] = 0 if marks[0, k] else planes
    for i in range(1, planes):
        own, line, before = marks[i], lines[i], lines[i - 1]
        for k in range(len(line)):
            line[k] = (before[k] + 1) * (own[k] == 0)
    for i in range(planes - 2, -1, -1):
        line, after = lines[i], lines[i + 1]
        for k in range(len(line)):
            line[k] = min(line[k], after[k] + 1)


@compiled
def _squared_distances(source: Bytes, steps: NDArray[Any], weights: Floats, squared: Floats) -> None:
    """Fills `squared` from its start with those that are not 0. `weights` are the squared spacings."""
    planes, rows, columns = source.shape
    longest, done = max(rows, columns), 0
    places, heights, ends = np.empty(longest), np.empty(longest), np.empty(longest)
    line, by_column = np.empty(columns), np.empty((columns, rows + 8))  # Rows of 2ⁿ would collide in the cache.
    asked, wanted = np.empty((columns, rows + 8), np.int32), np.empty(columns, np.int64)
    for i in range(planes):
        wanted[:], looks, plane = 0, _LOOKS_A_VOXEL * rows * columns, steps[i]
        for j in range(rows):
            for k in range(columns):
                if not (source[i, j, k] and plane[j, k]):
                    continue
                if looks > 0:
                    squared[done], looks = _look_around(plane, planes, j, k, weights, looks)
                if looks > 0:
                    done += 1
                else:
                    asked[k, wanted[k]] = j
                    wanted[k] += 1
        needed = np.flatnonzero(wanted)
        if len(needed) == 0:
            continue
        for j in range(rows):
            for k in range(columns):
                line[k] = weights[0] * float(plane[j, k]) ** 2 if plane[j, k] < planes else np.inf
            _lower_envelope(line, weights[2], places, heights, ends)
            piece = 0
            for x in needed:
                while ends[piece] < x:
                    piece += 1
                by_column[x, j] = heights[piece] + weights[2] * (x - places[piece]) ** 2
        for x in needed:
            _lower_envelope(by_column[x, :rows], weights[1], places, heights, ends)
            piece = 0
            for j in asked[x, : wanted[x]]:
                while ends[piece] < j:
                    piece += 1
                squared[done] = heights[piece] + weights[1] * (j - places[piece]) ** 2
                done += 1


@compiled
def _look_around(plane: NDArray[Any], never: int, j: int, k: int, weights: Floats, looks: int) -> tuple[float, int]:
    """The squared distance from (j, k), given a `plane` of steps, and the looks left. With none, it is unfinished."""
    rows, columns = plane.shape
    best = np.inf
    for turn in range(2 * rows):
        row = j + (turn + 1) // 2 * (1 if turn % 2 else -1)
        across = weights[1] * (row - j) ** 2
        if across >= best or looks <= 0:
            break
        looks -= 1
        if not 0 <= row < rows:
            continue
        for aside in range(max(k + 1, columns - k)):
            within = across + weights[2] * aside**2
            if within >= best:
                break
            least = min(plane[row, max(k - aside, 0)], plane[row, min(k + aside, columns - 1)])
            best = min(best, within + weights[0] * float(least) ** 2 if least < never else np.inf)
            looks -= 2
    return best, looks


@compiled
def _lower_envelope(values: Floats, weight: float, places: Floats, heights: Floats, ends: Floats) -> None:
    """The lowest of the parabolas ``values[p] + weight · (x − p)²``, from the left, and the x at which each ends."""
    last = -1
    places[0], heights[0] = 0, np.inf
    for place in range(len(values)):
        height = values[place]
        if height == np.inf:
            continue
        while last >= 0:
            apart = place - places[last]
            rise, run = height - heights[last] + weight * apart * (place + places[last]), 2 * weight * apart
            if last == 0 or rise > run * ends[last - 1]:
                ends[last] = rise / run
                break
            last -= 1
        last += 1
        places[last], heights[last] = place, height
    ends[max(last, 0)] = np.inf

"""Bed boundaries and laminae, from the image itself, as a dipmeter finds them.

The change of brightness along depth is summed around the hole along every sinusoid of a grid. Where there is layering,
one sinusoid makes the changes line up. Its peaks are the boundaries, and each is then fitted by itself.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage, signal

from custom_nets.transforms.log_scaling import ScaledLog
from custom_nets.utils.compiling import compiled

Floats = NDArray[np.float64]
Strips = NDArray[np.float32]
"""(strips, rows): narrow upright strips of the wall, evenly spread around it."""

_STRIPS, _SEARCHED_STRIPS = 48, 16
_REDUCTIONS = (1, 2, 4, 8)  # Along depth, for thick or steep beds. The lengths below are in reduced rows.
_SMOOTHING, _LEVEL_WINDOW = 1.3, 101
_AMPLITUDE, _GRID_STEP, _NEARLY_LEVEL = 44, 2.0, 5
_BLOCK, _WINDOW_BLOCKS = 16, 5
_SEGMENT, _SPACING = 7, 6
_LEAST_SEMBLANCE, _LEAST_QUALITY, _LEAST_IMAGED = 0.24, 0.5, 0.35
_LEAST_AMPLITUDE = 0.4  # What is more level than this is a mark of the tool.
_COMPANIONS, _COMPANY_ROWS = 2, 120
_SECTORED = 64  # Columns.
_CHUNK_ROWS = 1024


@dataclass(frozen=True)
class Bed:
    """A boundary along ``row + amplitude_px · cos(θ − apparent_azimuth_deg)``, with θ from the image's left edge.

    Attributes:
        quality: from 0 to 1, how alike the image is along it, all around the hole.
    """

    row: float
    amplitude_px: float
    apparent_azimuth_deg: float
    quality: float


def find_bedding(image: ScaledLog, fractures: NDArray[np.bool_]) -> list[Bed]:
    """The boundaries from the top. Pixels of `fractures` are no evidence."""
    strips, imaged, angles = _strips(image, fractures)
    found = np.zeros((0, 4))
    for factor in _REDUCTIONS:
        if strips.shape[1] < 2 * _BLOCK * factor:
            break
        # A hole that is logged while it is drilled spirals, which draws nearly level bands.
        least = _NEARLY_LEVEL if image.shape[1] < _SECTORED else _LEAST_AMPLITUDE
        own = _boundaries(*_changes(strips, imaged, factor), angles, least) * (factor, factor, factor, 1)
        own[:, 0] += (factor - 1) / 2
        # A coarser look only fills the gaps that the finer ones leave.
        above, below = (found[:, 0].searchsorted(own[:, 0] + side * 2 * _SPACING * factor) for side in (-1, 1))
        found = np.concatenate([found, own[above == below]])
        found = found[np.argsort(found[:, 0])]
    return [Bed(z, math.hypot(a, b), math.degrees(math.atan2(b, a)) % 360, q) for z, a, b, q in found.tolist()]


def are_parallel(tilts: Floats, others: Floats, strictness: float = 1.0) -> NDArray[np.bool_]:
    """Whether sinusoids, as their (..., 2) amplitudes of cosine and sine, are about those of parallel planes."""
    return np.linalg.norm(tilts - others, axis=-1) < strictness * (2.5 + 0.2 * np.linalg.norm(others, axis=-1))


def _strips(image: ScaledLog, fractures: NDArray[np.bool_]) -> tuple[Strips, NDArray[np.bool_], Floats]:
    """Their brightness, where they are imaged, and their azimuths."""
    rows, columns = image.shape
    count = min(columns, _STRIPS)
    starts = np.arange(count) * columns // count
    widths = np.diff(starts, append=columns)
    means, imaged = np.empty((rows, count, image.pixels.shape[2]), np.float32), np.empty((rows, count), bool)
    for part in (slice(start, start + _CHUNK_ROWS) for start in range(0, rows, _CHUNK_ROWS)):
        unknown = fractures[part] if image.nulls is None else fractures[part] | image.nulls[part]
        pixels, counts = image.pixels[part].astype(np.float32), widths - np.add.reduceat(unknown, starts, 1, np.int16)
        pixels[unknown] = 0
        means[part], imaged[part] = (
            np.add.reduceat(pixels, starts, 1) / np.maximum(counts, 1)[..., None],
            2 * counts > widths,
        )
    strips = replace(image, pixels=means, nulls=~imaged, channels=1).read(slice(0, rows), slice(0, count))[0]
    return (
        np.ascontiguousarray(strips.T),
        np.ascontiguousarray(imaged.T),
        (starts + widths / 2) * (2 * math.pi / columns),
    )


def _changes(strips: Strips, imaged: NDArray[np.bool_], factor: int) -> tuple[Strips, Strips]:
    """The derivative along reduced depth, in units of its local size, and 1 where it is known."""
    rows = strips.shape[1] // factor
    values, share = (
        part[:, : rows * factor].reshape(-1, rows, factor).mean(2, np.float32) for part in (strips * imaged, imaged)
    )
    known = ndimage.minimum_filter1d(share > 0.7, 7, axis=1).astype(np.float32)
    changes = ndimage.gaussian_filter1d(values / np.maximum(share, 0.1), _SMOOTHING, order=1, truncate=2.5) * known
    power, count = (ndimage.uniform_filter1d(part, _LEVEL_WINDOW) for part in (changes**2, known))
    changes /= np.sqrt(np.maximum(power, 1e-10) / np.maximum(count, 0.05))
    return np.ascontiguousarray(changes.clip(-2.5, 2.5)), np.ascontiguousarray(known)


@cache
def _grid() -> Floats:
    """(curves, 2): the amplitudes of cosine and sine."""
    steps = np.arange(-_AMPLITUDE, _AMPLITUDE + 1, _GRID_STEP)
    points = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    return points[np.linalg.norm(points, axis=1) <= _AMPLITUDE]


def _boundaries(changes: Strips, known: Strips, angles: Floats, least_amplitude: float) -> Floats:
    """(n, 4): the row, the two amplitudes and the quality of each."""
    basis = np.stack([np.cos(angles), np.sin(angles)])
    tilts, semblance = _layering(changes, known, basis, may_be_level=least_amplitude < _NEARLY_LEVEL)
    semblance[np.linalg.norm(tilts, axis=1) > _AMPLITUDE - 2 * _GRID_STEP] = 0  # The best may lie beyond the grid.
    rows = np.flatnonzero(np.repeat(semblance > _LEAST_SEMBLANCE, _BLOCK)[: changes.shape[1]])
    strength = np.zeros(changes.shape[1])
    strength[rows] = np.abs(_along(changes, rows[:, None] + tilts[rows // _BLOCK] @ basis).mean(axis=1))
    peaks = signal.find_peaks(strength, height=0.3, distance=_SPACING)[0]
    curves = np.column_stack([peaks, tilts[peaks // _BLOCK]])
    beds = np.concatenate(
        [_fitted(changes, known, basis, part) for part in np.array_split(curves, 1 + len(curves) // 512)]
    )
    beds = beds[(beds[:, 3] > _LEAST_QUALITY) & (np.hypot(beds[:, 1], beds[:, 2]) > least_amplitude)]
    # One plane alone is no layering.
    company = np.zeros(len(beds))
    for apart in range(1, 2 * _COMPANIONS + 1):
        above, below = beds[:-apart], beds[apart:]
        alike = (below[:, 0] - above[:, 0] < _COMPANY_ROWS) & are_parallel(above[:, 1:3], below[:, 1:3])
        company[:-apart] += alike
        company[apart:] += alike
    return beds[company >= _COMPANIONS]


def _layering(changes: Strips, known: Strips, basis: Floats, may_be_level: bool) -> tuple[Floats, Floats]:
    """For each block of rows, the sinusoid that lines up the changes around it best, and their semblance along it."""
    some = np.linspace(0, len(changes), min(len(changes), _SEARCHED_STRIPS), endpoint=False).astype(int)
    blocks, margin = -(-changes.shape[1] // _BLOCK), _AMPLITUDE + _BLOCK
    # Level marks of the tool are taken out for all but the nearly level sinusoids.
    levelled = changes - known * (changes.sum(axis=0) / np.maximum(known.sum(axis=0), 1))
    level = np.linalg.norm(_grid(), axis=1) <= _NEARLY_LEVEL
    best = []
    for values, grid in ((levelled, _grid()[~level]), (changes, _grid()[level])):
        starts = margin + np.rint(grid @ basis[:, some]).astype(np.intp)
        padded = np.pad(values[some], ((0, 0), (margin, margin)))
        tilts = grid[_best_curves(padded, starts, blocks)]
        # The strips that the search has not seen check its choice.
        rows = (
            np.arange(blocks)[:, None] * _BLOCK
            + _BLOCK // 2
            + np.arange(-_WINDOW_BLOCKS * _BLOCK // 2, _WINDOW_BLOCKS * _BLOCK // 2, 2)
        )
        curves = (
            rows[at : at + 256, :, None] + (tilts[at : at + 256] @ basis)[:, None] for at in range(0, blocks, 256)
        )
        best.append((tilts, np.concatenate([_semblance(_along(values, part), _along(known, part)) for part in curves])))
    (tilts, semblance), (level_tilts, level_semblance) = best
    is_level = may_be_level & ((semblance < _LEAST_SEMBLANCE) | (level_semblance > 2 * semblance))
    return np.where(is_level[:, None], level_tilts, tilts), np.where(is_level, level_semblance, semblance)


@compiled
def _best_curves(padded: Strips, starts: NDArray[np.intp], blocks: int) -> NDArray[np.intp]:
    """For each block, the curve whose sum has the most energy in the window around it."""
    best, most, reach, chunk = np.zeros(blocks, np.intp), np.zeros(blocks, np.float32), _WINDOW_BLOCKS // 2, 128
    for first in range(0, blocks, chunk):
        top, bottom = max(0, first - reach), min(blocks, first + chunk + reach)
        stack, energy = np.empty((bottom - top) * _BLOCK, np.float32), np.empty(bottom - top, np.float32)
        for curve in range(len(starts)):
            stack[:] = 0
            for strip in range(len(padded)):
                start = np.uint64(top * _BLOCK + starts[curve, strip])
                for row in range(np.uint64(len(stack))):  # Unsigned indices let the compiler add many rows at once.
                    stack[row] += padded[strip, start + row]
            for block in range(np.uint64(len(energy))):
                total = np.float32(0)
                for row in range(np.uint64(_BLOCK)):
                    total += stack[block * np.uint64(_BLOCK) + row] ** 2
                energy[block] = total
            for block in range(first, min(blocks, first + chunk)):
                total = np.float32(0)
                for near in range(max(top, block - reach), min(bottom, block + reach + 1)):
                    total += energy[near - top]
                if total > most[block]:
                    best[block], most[block] = curve, total
    return best


def _along(strips: Strips, rows: Floats) -> Strips:
    """The values at `rows` (..., strips), which are 0 beyond the log."""
    return _interpolated(strips, rows.reshape(-1, len(strips))).reshape(rows.shape)


@compiled
def _interpolated(strips: Strips, rows: Floats) -> Strips:
    values = np.zeros(rows.shape, np.float32)
    for point in range(len(rows)):
        for strip in range(len(strips)):
            row = rows[point, strip]
            if 0 <= row < strips.shape[1] - 1:
                above = int(row)
                values[point, strip] = (above + 1 - row) * strips[strip, above] + (row - above) * strips[
                    strip, above + 1
                ]
    return values


def _semblance(values: NDArray[np.floating], known: Strips) -> Floats:
    """The mean correlation of any two strips in each window (rows, strips). It is 0 where too little is imaged."""
    power, pairs = (values**2).sum(axis=2), np.maximum(known.sum(axis=2) - 1, 0)
    semblance = (values.sum(axis=2) ** 2 - power).sum(axis=1) / np.maximum((power * pairs).sum(axis=1), 1e-9)
    return semblance * (known.mean(axis=(1, 2)) > _LEAST_IMAGED)


def _fitted(changes: Strips, known: Strips, basis: Floats, curves: Floats) -> Floats:
    """`curves` (n, 3), each moved to where every strip's short segment is most like their mean, and their quality."""
    offsets = np.arange(-_SEGMENT - 1, _SEGMENT + 2)[:, None]
    taper, design = np.hanning(2 * _SEGMENT + 3)[1:-1, None] ** 0.5, np.vstack([np.ones(basis.shape[1]), basis])
    imaged = _along(known, (curves @ design)[:, None] + offsets)
    there = imaged[:, 1:-1]
    for _ in range(4):
        values = _along(changes, (curves @ design)[:, None] + offsets)
        mean = values.sum(axis=2) / np.maximum(imaged.sum(axis=2), 1)
        slope = ((mean[:, 2:] - mean[:, :-2]) / 2)[:, :, None] * there * taper**2
        misfit = ((values - mean[:, :, None])[:, 1:-1] * slope).sum(axis=1)
        normal = np.einsum("ns,is,js->nij", (slope**2 / taper**2).sum(axis=1), design, design) + 0.3 * np.eye(3)
        step = np.linalg.solve(normal, -(misfit @ design.T)[..., None])[..., 0]
        curves = curves + step.clip(-1.5, 1.5) * (0, 1, 1)
    return np.column_stack([curves, np.sqrt(_semblance(values[:, 1:-1] * taper, there).clip(0))])

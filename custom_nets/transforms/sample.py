"""Finds the sample in a scan's thumbnail.

A core is convex, so its outline is the convex hull of its rock: that spans the mouth of every fracture and vug,
whichever way the core lies. The search works inwards, past padding, air, a sleeve and the gap behind it. It takes
a step only on evidence that what it leaves behind is not rock, so a cube cropped from inside a core stays whole.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import product
from typing import Any

import cc3d
import edt
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.transforms.outline import Body, Outline
from custom_nets.transforms.thumbnail import Thumbnail

Cells = NDArray[np.bool_]
Values = NDArray[np.float64]

_SOLID = 0.6  # Of the way from air to rock. Rubber and plastic sleeves lie below.
_LARGE = 0.15  # Of the space around it. A smaller body is more likely a nodule than the sample.
_MAX_LAYERS = 3
_MIN_SKIN = 2.0


def find_outline(thumbnail: Thumbnail) -> Outline:
    """The outline of the sample, or the whole scan where nothing surrounds it."""
    if sorted(thumbnail.means.shape)[1] < 8:
        return Outline()
    outline = _inside_padding(thumbnail)
    for _ in range(_MAX_LAYERS):
        inner = _next_layer(thumbnail, outline)
        if inner is None:
            break
        outline = inner
    return replace(outline, skin=max(outline.skin, _film_depth(thumbnail, outline))) if outline.bodies else outline


def _film_depth(thumbnail: Thumbnail, outline: Outline) -> float:
    """The skin that covers air too thin for a cell to show, as a loose mask leaves. Probes are finer than cells."""
    axes = [np.arange(0, n, thumbnail.cell) + min(0.5, n - 1) for n in thumbnail.shape]
    deepest = outline.skin + 2.5 * thumbnail.cell
    interior = outline.draw(axes, deepest) & np.isfinite(thumbnail.probes)
    shell = np.argwhere(outline.draw(axes, 1) & ~outline.draw(axes, deepest) & np.isfinite(thumbnail.probes))
    if min(interior.sum(), len(shell)) < 100:
        return 0.0
    shell = shell[np.random.default_rng(0).permutation(len(shell))[:4000]]
    points = np.stack([axis[index] for axis, index in zip(axes, shell.T, strict=True)], axis=1)
    depths = np.max([body.depth(points) for body in outline.bodies], axis=0)
    greys, rock = thumbnail.probes[tuple(shell.T)], np.quantile(thumbnail.probes[interior], 0.6)
    limit = rock - 0.2 * (rock - np.quantile(greys, 0.02))
    usual = np.mean(thumbnail.probes[interior] < limit)
    step, depth = max(1.0, thumbnail.cell / 6), 1.0
    while (layer := greys[(depths >= depth) & (depths < depth + step)]).size and np.mean(layer < limit) > usual + 0.2:
        depth += step
    # What is dark all the way down is a cave, or rock that darkens outwards.
    return depth + 1 if depth < deepest else 0.0


def _inside_padding(thumbnail: Thumbnail) -> Outline:
    """The outline of what a mask or a round field of view leaves, if the scan has either."""
    blank, kept = thumbnail.blank == 1, thumbnail.blank < 0.5
    if blank.mean() < 0.02 or kept.sum() < 27:
        return Outline()
    # In a scan without noise, the constant may be the rock itself.
    if thumbnail.corner > np.median(thumbnail.means[kept]):
        centre = tuple(slice(n // 4, n - n // 4) for n in blank.shape)
        if blank[centre].mean() > 0.1 or _noise(thumbnail.means, kept) == 0:
            return Outline()
    outline = _wrap(thumbnail, 0.5 - thumbnail.blank)
    return Outline() if outline is None else replace(outline, padding=thumbnail.corner)


def _next_layer(thumbnail: Thumbnail, outer: Outline) -> Outline | None:
    """The bodies that stand in air, in a dim sleeve or behind a dense wall within `outer`."""
    means = thumbnail.means
    if not outer.bodies:
        # If the scan shows any air, two of its edges at least lie in it.
        level = sorted(float(np.median(edge)) for edge in _edges(means))[1]
        return _stands_in(thumbnail, outer, np.ones(means.shape, bool), level)
    depth = np.ceil(np.minimum(edt.edt(outer.draw(thumbnail.centres)), max(means.shape))).astype(np.int32)
    layers = range(1, int(depth.max()) // 2)
    profile = np.array([np.median(means[depth == layer]) for layer in layers if (depth == layer).any()])
    if len(profile) < 3:
        return None
    if inner := _stands_in(thumbnail, outer, depth > 1, np.quantile(means[depth == 2], 0.25)):
        return inner
    darkest = np.quantile(means[depth > 1], 0.01) if outer.air is None else outer.air
    gaps = np.flatnonzero(profile - darkest < _SOLID * (np.maximum.accumulate(profile) - darkest))
    gaps = gaps[gaps > 0]
    if not len(gaps):
        return None
    gap = int(gaps[0] + profile[gaps[0] : gaps[0] + 2].argmin())
    return _stands_in(thumbnail, outer, depth > gap, profile[gap], behind_wall=True)


def _stands_in(
    thumbnail: Thumbnail, outer: Outline, region: Cells, level: float, behind_wall: bool = False
) -> Outline | None:
    """The bodies in `region` that are brighter than a medium of grey `level`, if that medium is not rock."""
    means = thumbnail.means
    noise = _noise(means, region)
    if (contrast := _contrast(means[region & (means > level + 2 * noise)], level)) is None:
        return None
    if outer.air is not None and level - outer.air > _SOLID * (level + contrast - outer.air):
        return None
    # More smoothing takes away the scraps of a thin sleeve, which would hold the hull off the rock.
    for sigma in (0.7 if noise > 0.12 * contrast else 0, 1.5):
        if inner := _wrap(thumbnail, _solidity(means, region, level, contrast, sigma)):
            break
    else:
        return None
    body = inner.draw(thumbnail.centres) & region
    if outer.air is not None and (behind_wall or body.sum() < _LARGE * region.sum()):
        accepted = body.sum() >= _LARGE * region.sum()
    else:
        accepted = _is_medium(means, region, body, level, contrast, enclosed=bool(outer.bodies))
    return replace(inner, air=level if outer.air is None else outer.air, padding=outer.padding) if accepted else None


def _contrast(brighter: Values, level: float) -> float | None:
    """How far the rock among the `brighter` cells, which are reordered, lies above `level`."""
    if len(brighter) < 27:
        return None
    middle = (level + np.median(brighter, overwrite_input=True)) / 2
    return float(np.median(brighter[brighter >= middle], overwrite_input=True)) - level


def _solidity(means: Values, region: Cells, level: float, contrast: float, sigma: float) -> Values:
    """Positive in rock. It is made in place, since a long scan has many cells."""
    solidity = means - level
    solidity /= contrast
    solidity[~region] = 0
    solidity -= _SOLID
    return ndimage.gaussian_filter(solidity, sigma, output=solidity, mode="nearest") if sigma else solidity


def _is_medium(means: Values, region: Cells, body: Cells, level: float, contrast: float, enclosed: bool) -> bool:
    """Whether `region` around `body` is air or a sleeve, rather than darker rock around a bright bed or nodule."""
    around = region & ~ndimage.binary_dilation(body, iterations=2)
    if around.sum() < 0.01 * region.sum():
        return False
    large = body.sum() >= _LARGE * region.sum()
    darkest, low, quartile, median = np.quantile(means[around], [0.0005, 0.05, 0.25, 0.5])
    # No bed or vein crosses a scan without touching its edges.
    if large and not enclosed and not any(edge.any() for edge in _edges(body)):
        return bool(contrast > 3 * (median - quartile))
    # A small sample stands near the axis of rotation.
    if not large and np.abs((np.argwhere(body).mean(axis=0) + 0.5) / body.shape - 0.5).max() > 0.2:
        return False
    # Air is even, and nothing is much darker than it. A dark bed is neither, and holds voids that would be lost.
    spread = 5 * float(quartile - low)
    even = contrast > spread and level - darkest <= max(spread, 0.4 * contrast if large and enclosed else 0)
    return bool(even and level - np.quantile(means[region], 0.0005) <= contrast)


def _wrap(thumbnail: Thumbnail, solidity: Values) -> Outline | None:
    """The hulls of the large bodies where `solidity` is positive, if their surfaces are mostly solid too."""
    solid = (solidity > 0).view(np.uint8)
    solid = cc3d.dust(solid, threshold=max(4, int(solid.sum()) // 200), connectivity=6).astype(bool)
    if not solid.any():
        return None
    # Pieces that only a fracture parts are one body.
    reach = max(1, round(0.05 * sorted(solid.shape)[1]))
    groups = cc3d.connected_components(ndimage.maximum_filter(solid.view(np.uint8), 2 * reach + 1)) * solid
    sizes = np.bincount(groups[solid])[1:]
    bodies, gaps = [], []
    for group in np.flatnonzero(sizes >= 0.1 * sizes.max()) + 1:
        points = _outermost(thumbnail, groups == group, solidity)
        body = Body(points, thumbnail.shape)
        exposed = points[((points > -0.5) & (points < np.array(thumbnail.shape) - 0.5)).all(axis=1)]
        if len(body.planes) and len(exposed):
            bodies.append(body)
            gaps.append(np.median(body.depth(exposed[:: len(exposed) // 1000 + 1])))
    if not bodies:
        return None
    skin = _MIN_SKIN + min(2 * float(max(gaps)), 0.02 * sorted(thumbnail.shape)[1])
    outline = Outline(tuple(bodies), skin)
    # A hull that cuts across a cave at the edge of a cropped cube has no rock under its surface.
    under = outline.draw(thumbnail.centres, 0.5 * thumbnail.cell) & ~outline.draw(thumbnail.centres, 2 * thumbnail.cell)
    return outline if under.any() and solid[under].mean() > 0.4 else None


def _outermost(thumbnail: Thumbnail, solid: Cells, solidity: Values) -> Values:
    """Where each line of cells first and last meets `solid`, interpolated to a fraction of a cell."""
    # A copy of the outer cells on the scan's faces carries a body that is cut off there right up to them.
    solid = np.pad(solid, 1, "edge")
    axes = [np.r_[-0.5, centres, n - 0.5] for centres, n in zip(thumbnail.centres, thumbnail.shape, strict=True)]
    points = []
    for axis, step in product(range(3), (1, -1)):
        lines, values = (np.moveaxis(array, axis, 0)[::step] for array in (solid, solidity))
        u, v = np.nonzero(lines.any(axis=0))
        hit = lines.argmax(axis=0)[u, v]
        before = np.maximum(hit - 1, 0)
        inside, outside = _padded_at(values, hit, u, v), np.minimum(_padded_at(values, before, u, v), 0)
        positions = axes[axis][::step]
        columns = [other[index] for other, index in zip(axes[:axis] + axes[axis + 1 :], (u, v), strict=True)]
        columns.insert(axis, positions[hit] + (positions[before] - positions[hit]) * inside / (inside - outside))
        points.append(np.stack(columns, axis=1))
    return np.concatenate(points)


def _padded_at(values: NDArray[Any], *indices: NDArray[np.intp]) -> Values:
    """What `values` would have at `indices` with a copy of its outer cells around it."""
    return values[tuple((index - 1).clip(0, n - 1) for index, n in zip(indices, values.shape, strict=True))]


def _edges(cells: NDArray[Any]) -> list[NDArray[Any]]:
    """The twelve edges of the scan."""
    return [np.moveaxis(cells, axis, 0)[:, u, v] for axis in range(3) for u, v in product((0, -1), repeat=2)]


def _noise(means: Values, region: Cells) -> float:
    """The standard deviation of the noise, from the differences of neighbouring cells."""
    axis = int(np.argmax(means.shape))
    lines, within = np.moveaxis(means, axis, 0), np.moveaxis(region, axis, 0)
    steps, done = np.empty(np.count_nonzero(region)), 0
    for index, layer in enumerate(lines):
        part = np.abs(layer - lines[abs(index - 1)])[within[index]]
        steps[done : (done := done + len(part))] = part
    return 1.05 * float(np.median(steps, overwrite_input=True))

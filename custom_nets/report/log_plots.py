"""The stereonet and the rose of a log's picks."""

from __future__ import annotations

import numpy as np
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure

from custom_nets.analysis.log.orientation import Floats
from custom_nets.analysis.log.sets import poles_of
from custom_nets.analysis.log.structure import Structure
from custom_nets.report.charts import INK, SERIES, chart

_GRID, _UNASSIGNED = "#d9dfe5", "#6b7884"
_COLOURS = (*SERIES, "#e64980", "#74b816", "#8d5524", "#364fc7", "#ff922b", "#a61e4d")
BEDDING = "#2b8a3e"
_MOST_BEDS = 1500
_INCHES = (4, 4)
_PETALS = 36
_ROUND = np.linspace(0, 2 * np.pi, 121)


def set_colour(number: int) -> str:
    """The colour of a set, or for 0 of the picks in none."""
    return _COLOURS[(number - 1) % len(_COLOURS)] if number else _UNASSIGNED


def equal_area(directions: Floats) -> Floats:
    """(..., 2): where downward `directions` fall, east and north, on a lower-hemisphere net of radius 1."""
    return directions[..., [1, 0]] / np.sqrt(1 + directions[..., 2:])


def stereonet(structure: Structure, bedding: Floats) -> Markup:
    """The fractures' poles, each set's mean pole and plane, and the poles of `bedding`: (2, n) dips and azimuths."""

    def draw(figure: Figure) -> None:
        rings = np.hypot(*equal_area(poles_of([30, 60], 0)).T)
        axes = _dial(figure, structure, dict(zip(rings, ("30°", "60°"), strict=True)))
        beds = equal_area(poles_of(*bedding[:, :: 1 + bedding.shape[1] // _MOST_BEDS])).T
        axes.plot(*beds, "+", markersize=4, markeredgewidth=0.7, alpha=0.6, color=BEDDING)
        points = equal_area(poles_of(structure.dip_deg, structure.azimuth_deg))
        size = np.clip(30 / np.sqrt(1 + len(points)), 1.8, 5)
        for number in np.unique(structure.set_numbers):
            members = points[structure.set_numbers == number].T
            axes.plot(*members, "o", markersize=size, markeredgewidth=0, alpha=0.75, color=set_colour(number))
        for group in structure.sets:
            strike, down_dip = poles_of([90, 90 - group.dip_deg], [group.azimuth_deg + 90, group.azimuth_deg + 180])
            plane = np.outer(np.cos(_ROUND / 2), strike) + np.outer(np.sin(_ROUND / 2), down_dip)
            axes.plot(*equal_area(plane).T, linewidth=1.2, color=set_colour(group.number))
            x, y = equal_area(poles_of(group.dip_deg, group.azimuth_deg))
            axes.plot(x, y, "D", markersize=9, color="white", markeredgecolor=INK, alpha=0.9, zorder=3)
            axes.text(x, y, str(group.number), size=8, weight="bold", ha="center", va="center_baseline")

    return chart(draw, _INCHES)


def rose(structure: Structure) -> Markup:
    """The dip azimuths, stacked by set. A petal's area follows its count."""
    known = np.isfinite(structure.azimuth_deg)
    counts = np.zeros((len(structure.sets) + 1, _PETALS), int)
    petals = (structure.azimuth_deg[known] * _PETALS / 360).astype(int) % _PETALS
    np.add.at(counts, (structure.set_numbers[known] - 1, petals), 1)  # Those in no set are the outermost.
    stacked = counts.cumsum(axis=0)
    most = 4 * max(1, -(-stacked.max() // 4))

    def draw(figure: Figure) -> None:
        axes = _dial(figure, structure, {np.sqrt(share): f"{share * most:.0f}" for share in (0.25, 0.5, 1)})
        for layer in reversed(range(len(stacked))):
            wedges = [_wedge(i, np.sqrt(stacked[layer, i] / most)) for i in range(_PETALS) if counts[layer, i]]
            colour = set_colour((layer + 1) % len(stacked))
            axes.add_collection(PolyCollection(wedges, facecolor=colour, edgecolor="white", linewidth=0.5, zorder=2))

    return chart(draw, _INCHES)


def _wedge(petal: int, radius: float) -> Floats:
    return np.vstack([(0, 0), radius * _bearings(np.linspace(petal, petal + 1, 5) * 2 * np.pi / _PETALS)])


def _bearings(angles: Floats) -> Floats:
    """(angles, 2): points on the unit circle, clockwise from the top."""
    return np.column_stack([np.sin(angles), np.cos(angles)])


def _dial(figure: Figure, structure: Structure, rings: dict[float, str]) -> Axes:
    """A unit circle with labelled `rings`. Only true azimuths are named by the compass."""
    figure.set_layout_engine("none")
    axes = figure.add_axes((0, 0, 1, 1), xlim=(-1.2, 1.2), ylim=(-1.2, 1.2))
    axes.set_axis_off()
    circle = _bearings(_ROUND)
    grid = [*(radius * circle for radius in rings), *(np.outer((0, 1), end) for end in circle[:-1:10])]
    axes.add_collection(LineCollection(grid, color=_GRID, linewidth=0.7, zorder=0))
    axes.plot(*circle.T, color=INK, linewidth=1)
    names = "NESW" if structure.frame == "true" else ("0°", "90°", "180°", "270°")
    for name, (x, y) in zip(names, 1.11 * circle[:-1:30], strict=True):
        axes.text(x, y, name, ha="center", va="center")
    for radius, label in rings.items():
        axes.text(0.02, -radius + 0.02, label, size=7, color=INK, bbox={"color": "#ffffffb0", "pad": 0.5, "lw": 0})
    return axes

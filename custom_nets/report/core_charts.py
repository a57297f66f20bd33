"""The plots of a core's report."""

from __future__ import annotations

from typing import Any

import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from custom_nets.analysis.core.summary import Table, named
from custom_nets.analysis.voids.structure import Distribution, Structure
from custom_nets.report.charts import ACCENT, INK, SERIES, chart
from custom_nets.utils.void_sizes import SMALL_DIAMETERS_MM

_LEAST_SECTION = 0.2  # Of the largest. The porosity of a sliver at a plug's side is mostly chance.
_UNSURE = SERIES[5]
_SMALL = (3.7, 2.5)


def profile_chart(structure: Structure, profile: Table) -> Markup:
    """Porosity, total porosity and the unsure share, slice by slice along each axis."""
    names = [name for name in "zxy" if np.count_nonzero(profile["axis"] == name) > 1] or ["z"]

    def draw(figure: Figure) -> None:
        widths = [2 if name == "z" else 1 for name in names]
        plots = figure.subplots(1, len(names), sharey=True, squeeze=False, width_ratios=widths)[0]
        for plot, name in zip(plots, names, strict=True):
            own = {column: values[profile["axis"] == name] for column, values in profile.items()}
            shown = np.where(own["sample_voxels"] >= _LEAST_SECTION * own["sample_voxels"].max(), 100, np.nan)
            in_well = np.isfinite(own.get("depth_m", np.nan)).any()
            positions = own["depth_m" if in_well else named(structure, "position")]
            if "total_porosity" in own:
                plot.plot(positions, shown * own["total_porosity"], color=SERIES[0], linewidth=1, label="total")
            plot.plot(positions, shown * own["porosity"], color=ACCENT, linewidth=1.3, label="porosity")
            if "unsure_share" in own:
                plot.plot(positions, shown * own["unsure_share"], color=_UNSURE, linewidth=1, label="unsure")
            plot.axhline(
                100 * structure.share(structure.voids.open_voxels), color=INK, linewidth=0.7, ls=":", label="mean"
            )
            plot.set_xlabel("depth (m)" if in_well else f"{name} ({structure.unit})")
            plot.ticklabel_format(axis="x", useOffset=False)
        plots[0].set(ylabel="% of the slice", ylim=(0, None))
        figure.legend(*plots[0].get_legend_handles_labels(), loc="outside upper right", ncols=4)

    return chart(draw, (11.4, 2.6))


def size_chart(structure: Structure) -> Markup:
    """Equivalent diameters, by count and by volume."""
    diameters = structure.voids.diameter
    edges = np.geomspace(diameters.min() / 1.3, diameters.max() * 1.3, 21)

    def draw(figure: Figure) -> None:
        plot = figure.add_subplot(xscale="log", xlabel=f"equivalent diameter ({structure.unit})", ylabel="% of voids")
        by_volume, by_count = (np.histogram(diameters, edges, weights=w)[0] for w in (structure.voids.volume, None))
        plot.stairs(100 * by_volume / by_volume.sum(), edges, fill=True, color=ACCENT, label="by volume")
        plot.stairs(100 * by_count / by_count.sum(), edges, color=SERIES[0], linewidth=1.5, label="by count")
        for limit in SMALL_DIAMETERS_MM if structure.spacing_mm else ():
            if edges[0] < limit < edges[-1]:
                plot.axvline(limit, color=INK, linewidth=0.7, ls=":")
        plot.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if edges[-1] < 300 * edges[0] else (1,)))
        plot.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
        plot.xaxis.set_minor_formatter(NullFormatter())
        figure.legend(loc="outside upper right", ncols=2)

    return chart(draw, _SMALL)


def width_chart(widths: Distribution, step: float, label: str, share_of: str) -> Markup:
    """A histogram whose bins are whole multiples of `step`, unless there are widths far below that."""
    step *= (
        np.ceil(widths.values.max() / step / 40)
        if widths.values.min() >= 0.5 * step
        else widths.values.max() / step / 20
    )
    edges: Any = (np.arange(round(widths.values.max() / step) + 2) - 0.499) * step
    shares = 100 * np.histogram(widths.values, edges, weights=widths.weights)[0] / widths.weights.sum()

    def draw(figure: Figure) -> None:
        plot = figure.add_subplot(xlabel=label, ylabel=f"% of {share_of}")
        plot.stairs(shares, edges, fill=True, color=ACCENT)
        plot.set_xlim(0, edges[-1] + step)

    return chart(draw, _SMALL)

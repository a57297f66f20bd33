"""Matplotlib figures in the reports' style."""

from __future__ import annotations

import io
from collections.abc import Callable
from typing import IO, Any

import matplotlib
from markupsafe import Markup
from matplotlib.figure import Figure

INK, ACCENT = "#23303b", "#d9480f"
SERIES = ("#1c7ed6", "#d9480f", "#2b8a3e", "#9c36b5", "#e6a700", "#0c8599")

_STYLE: Any = {
    "svg.fonttype": "none",
    "svg.hashsalt": "lithoseg",
    "font.size": 9,
    "text.parse_math": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={SERIES})",
    "legend.frameon": False,
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
}


def save_chart(draw: Callable[[Figure], object], inches: tuple[float, float], file: IO[Any], **options: Any) -> None:
    """Saves what `draw` puts on a new figure. `options` go to ``savefig``."""
    with matplotlib.rc_context(_STYLE):
        draw(figure := Figure(inches, layout="constrained"))
        figure.savefig(file, **options)


def chart(draw: Callable[[Figure], object], inches: tuple[float, float] = (5, 2.8)) -> Markup:
    """The same as SVG."""
    unnamed = dict.fromkeys(("Date", "Creator", "Format", "Type"))
    save_chart(draw, inches, svg := io.StringIO(), format="svg", metadata=unnamed)
    return Markup(svg.getvalue()[svg.getvalue().index("<svg") :])

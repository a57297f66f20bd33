"""A simulated borehole image, with its true mask and planes."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.simulation import logging_tool as tool
from custom_nets.simulation.formation import draw_formation
from custom_nets.simulation.grid import Field, log_uniform
from custom_nets.simulation.trace_layers import Plane
from custom_nets.simulation.traces import draw_traces
from custom_nets.simulation.wall import Wall
from custom_nets.utils.conventions import LOOKS, LithosegError

MAX_ROWS, MAX_COLUMNS = 50_000, 1024  # JPEG ends at 65,535 rows.

_COLUMNS = {
    "optical": (180, 256, 360, 360, 360, 360, 540, 720, 864),
    "acoustic": (72, 120, 144, 144, 180, 250, 288, 360),
    "electrical": (16, 32, 56, 128, 192, 256, 360, 360, 360, 500),
}
_RUST = np.array([0.55, 0, -0.9], np.float32)


@dataclass(frozen=True)
class SimulatedLog:
    """`image` is (rows, columns, 1 or 3): uint8, or float32 with NaN for nulls. `gaps` are nulls, marked or painted."""

    image: NDArray[Any]
    label: NDArray[np.bool_]
    gaps: NDArray[np.bool_]
    planes: list[Plane]
    look: str
    diameter_mm: float
    step_m: float

    @property
    def nulls(self) -> NDArray[np.bool_] | None:
        """The gaps that a file of the image would mark."""
        return self.gaps if self.image.dtype.kind == "f" else None


def simulate_log(
    seed: int | Sequence[int],
    rows: int = 1024,
    columns: int | None = None,
    look: str | None = None,
    fractured: bool | None = None,
) -> SimulatedLog:
    """Draws a well. What is None is drawn too.

    Args:
        look: one of `LOOKS`.
        fractured: False leaves only what must not be marked.
    """
    if not (16 <= rows <= MAX_ROWS and 16 <= (columns or 16) <= MAX_COLUMNS):
        raise LithosegError(f"A simulated log has 16 to {MAX_ROWS:,} rows and 16 to {MAX_COLUMNS:,} columns.")
    rng = np.random.default_rng(seed)
    look = look or str(rng.choice(LOOKS, p=(0.4, 0.27, 0.33)))
    columns = columns or int(rng.choice(_COLUMNS[look]))
    circumference_rows = np.clip(columns * log_uniform(rng, 0.3, 2.2), rng.uniform(45, 130), 900)
    wall = Wall(rows, columns, float(circumference_rows) / columns)
    formation = draw_formation(wall, rng)
    zoom = rng.uniform(1.4, 2.4) if columns >= 250 and rng.random() < 0.15 else 1.0
    marks, marks_hue = tool.tool_marks(wall, rng)

    noise = log_uniform(rng, 0.005, 0.16)
    tone: Field = formation.tone + marks
    plain = rng.random() < 0.04  # Featureless rock, as in a test block or a drawing.
    if plain:
        tone, noise = wall.zeros(), noise * (rng.random() < 0.6)
    traces = draw_traces(
        wall, rng, rng.random() < 0.85 if fractured is None else fractured, _clutter(tone, noise), zoom
    )
    # An open fracture or a hollow hides the rock behind it.
    tone *= 1 - np.clip(np.maximum(np.abs(traces.contrast), formation.hollow), 0, rng.uniform(0, 0.9))
    tone += traces.contrast
    tone -= formation.hollow * (log_uniform(rng, 0.5, 3) + 0.2 * wall.field(rng, 3, 4))
    tone += 0 if plain else tool.lighting(wall, rng)
    gaps = np.zeros(wall.shape, bool)
    if look == "electrical" and columns >= 128 and rng.random() < 0.8:
        gaps, gains = tool.pads(wall, rng)
        tone += gains
    if rng.random() < 0.15:
        gaps |= tool.dropouts(wall, rng)
    if wall.sectored and rng.random() < 0.3:
        gaps |= tool.sliding(wall, rng)

    shown = tool.stick_slip(wall, rng)
    blur = zoom * rng.uniform(0.2, 0.75 if look == "optical" else 0.95, 2) * (1, min(1, columns / 64))
    tone = ndimage.gaussian_filter(tone[shown], blur, mode=("nearest", "wrap"), truncate=3)
    grain = (
        rng.standard_normal(wall.shape, dtype=np.float32)
        if rng.random() < 0.6 / zoom**2
        else wall.field(rng, 1.3 * zoom, 1.8 * zoom)
    )
    tone += noise * grain
    if look == "optical":
        shadows = np.tanh(traces.contrast) * rng.normal(0, 0.15)  # They have a tint of their own.
        image = _photograph(wall, tone, (formation.hue + marks_hue + 0.6 * traces.stain + shadows)[shown], rng)
    else:
        image = _measurement(tone, look, rng)
    image, printed = _export(wall, image, gaps, rng)
    diameter_mm = float(rng.choice((76, 96, 122.6, 152.4, 215.9, 311.2)))
    step_m = diameter_mm / 2000 / wall.radius
    return SimulatedLog(image, traces.label[shown] & ~gaps & ~printed, gaps, traces.planes, look, diameter_mm, step_m)


def _clutter(tone: Field, noise: float) -> float:
    """The tone that a trace must stand out from: that of the noise, and of details of a trace's size."""
    details = tone[4:-4:3] - (tone[:-8:3] + tone[8::3]) / 2
    # Sparse sharp laminae hide a trace more than their share of the variance says.
    spread = max(0.9 * float(details.std()), float(np.quantile(np.abs(details), 0.99)) / 2.4)
    return math.sqrt(spread**2 + 0.5 * noise**2 + 0.02**2)


def _photograph(wall: Wall, tone: Field, hue: Field, rng: Generator) -> NDArray[np.uint8]:
    """An optical televiewer's picture, in colour or grey."""
    colour = _RUST * rng.uniform(-0.15, 0.75) + rng.normal(0, 0.06, 3).astype(np.float32)
    exposure = math.log(rng.uniform(70, 215)) - float(np.quantile(tone[::7], 0.7)) - float(colour.max()) / 2
    hue = hue + log_uniform(rng, 0.005, 0.04) * wall.field(rng, 1.5, 1.5)
    light = np.stack(
        [np.exp(tone + rust * hue + (base + exposure)) for rust, base in zip(_RUST, colour, strict=True)], 2
    )
    light = np.minimum(light + rng.uniform(0, 35) * (rng.random() < 0.5), 255)  # Murky water lifts the blacks.
    return (light.mean(2) if rng.random() < 0.2 else light).astype(np.uint8)


def _measurement(tone: Field, look: str, rng: Generator) -> NDArray[Any]:
    """Amplitudes or resistivities: as numbers, or as a picture in grey or through a colour map, of either polarity."""
    values = np.exp(tone) if look == "acoustic" or rng.random() < 0.3 else tone
    if rng.random() < 0.3:
        if look == "electrical" and rng.random() < 0.5:
            return 100 * np.exp(tone * (rng.uniform(1.5, 4) * (1 if rng.random() < 0.7 else -1)))
        return values * (1 if rng.random() < 0.85 else -1)
    levels = (255 * tool.display_levels(values, rng)).astype(np.uint8)
    levels = 255 - levels if rng.random() < 0.18 else levels
    return tool.colour_map(levels, rng) if rng.random() < 0.6 else levels


def _export(
    wall: Wall, image: NDArray[Any], gaps: NDArray[np.bool_], rng: Generator
) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """The image as a user gets it, and the pixels that are printed over."""
    printed = np.zeros(wall.shape, bool)
    if image.dtype != np.uint8:
        return np.where(gaps, np.nan, image).astype(np.float32)[..., None], printed
    image[gaps] = rng.choice((255, 255, 255, 0, 0, 128, 200))
    if rng.random() < 0.15:
        printed = tool.ruler(wall, rng)
        image[printed] = rng.choice((0, 0, 255)) if rng.random() < 0.7 else rng.integers(256, size=image.shape[2:])
    if rng.random() < 0.2:
        image = tool.jpeg(image, rng)
    return image.reshape(*wall.shape, -1), printed

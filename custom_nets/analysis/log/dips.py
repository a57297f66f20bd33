"""The table of picks: sinusoids, with as much of their depth and dip as the hole's geometry allows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage

from custom_nets.analysis.log.orientation import Floats, hole_orientation, true_dip
from custom_nets.analysis.sinusoids import Sinusoid
from custom_nets.io.logs import ImageLog, Survey, read_survey
from custom_nets.options.logs import HoleOptions
from custom_nets.utils.conventions import RESULT_UNITS, LithosegError

_HIGH_SIDE_FROM_DEG = 5  # In a steeper hole than this a tool cannot tell the high side well, and images face north.
_CALLIPER_WINDOW_M = 0.5  # An arm drops into an open fracture, whose trace is nonetheless on the wall around it.


@dataclass(frozen=True)
class Hole:
    """What is known of a log's geometry.

    Attributes:
        top_m, step_m: the measured depth of row 0, and from one row to the next.
        reference: what the image's left edge faces; see `REFERENCES`.
        left_edge_deg: how far clockwise of that the left edge is.
        calliper: rows, and the diameters there. `diameter_mm` is then their median.
        notes: what was taken from the log's file, or assumed.
    """

    diameter_mm: float | None = None
    top_m: float | None = None
    step_m: float | None = None
    survey: Survey | None = None
    reference: str = "auto"
    left_edge_deg: float = 0.0
    calliper: tuple[Floats, Floats] | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def from_options(cls, options: HoleOptions) -> Hole:
        """Reads the survey. A straight hole is a survey of one station."""
        survey = read_survey(options.survey, options.depth_unit) if options.survey else None
        if options.inclination_deg is not None:
            survey = Survey(Path(), *np.array([[0], [options.inclination_deg], [options.hole_azimuth_deg or 0]]))
        return cls(options.diameter_mm, options.top_m, options.step_m, survey, options.reference)

    def of_log(self, log: ImageLog) -> Hole:
        """With all that the user has not given, and `log` has."""
        is_vertical = self.survey is not None and not self.survey.inclination_deg.any()
        top_m, step_m = log.depths(self.top_m, self.step_m, is_vertical)
        hole = replace(self, top_m=top_m, step_m=step_m, left_edge_deg=log.left_edge_deg)
        return hole._with_survey(log)._with_calliper(log)

    def _with_survey(self, log: ImageLog) -> Hole:
        survey, own = self.survey, log.direction
        if self.top_m is None or self.step_m is None:
            return self
        if survey is None and own is not None:
            survey = Survey(log.path, self.top_m + own.rows * self.step_m, *own.values)
            return self._noting(f"the hole's inclination and azimuth are from its curves {own.names}.", survey=survey)
        if survey is None or survey.has_unit:
            return self
        unit = {1.0: "m", 0.01: "m", 0.001: "m", RESULT_UNITS["ft"]: "ft"}.get(log.depth_unit_m or 0)
        if unit is None:
            raise LithosegError(
                f"{survey.path}: its depths have no unit, and {log.path.name} shows none that a survey would have; "
                "name its column MD (m) or MD (ft), or add --depth_unit."
            )
        survey = replace(survey, depth_m=survey.depth_m * RESULT_UNITS[unit], has_unit=True)
        return self._noting(
            f"the survey names no unit, so its depths are taken to be in {unit}, like the log's.", survey=survey
        )

    def _with_calliper(self, log: ImageLog) -> Hole:
        if (own := log.calliper) is None or self.diameter_mm is not None or self.step_m is None:
            return self
        if not (within := (own.rows >= 0) & (own.rows < len(log.pixels))).any():
            return self
        samples = _CALLIPER_WINDOW_M / self.step_m * len(own.rows) / max(np.ptp(own.rows), 1)
        diameters_mm = ndimage.median_filter(own.values.mean(axis=0), 1 + 2 * int(samples / 2), mode="nearest")
        median = round(float(np.median(diameters_mm[within])), 3)
        note = f"the hole's diameter is from its calliper, {own.names}, with a median of {median:.0f} mm."
        return self._noting(note, diameter_mm=median, calliper=(own.rows, diameters_mm))

    def _noting(self, note: str, **changes: Any) -> Hole:
        return replace(self, notes=(*self.notes, note), **changes)

    def depth_m(self, rows: Floats) -> Floats | None:
        return None if self.top_m is None or self.step_m is None else self.top_m + rows * self.step_m

    def orientation(self, rows: Floats) -> tuple[Floats, Floats] | None:
        """The hole's inclination and azimuth at `rows`. A survey of one station needs no depths."""
        survey, depths = self.survey, self.depth_m(rows)
        if survey is None or (depths is None and len(survey.depth_m) > 1):
            return None
        return hole_orientation(
            rows if depths is None else depths, survey.depth_m, survey.inclination_deg, survey.azimuth_deg
        )

    def left_edge(self, rows: int) -> str | None:
        """The `reference` of a log of `rows`: for ``auto``, north if the hole is near vertical throughout."""
        if self.reference != "auto":
            return self.reference
        if (orientation := self.orientation(np.linspace(0, rows - 1, 1000))) is None:
            return None
        return "high_side" if (orientation[0] >= _HIGH_SIDE_FROM_DEG).any() else "north"


def dip_table(sinusoids: Sequence[Any], hole: Hole, rows: int, kind: Any = Sinusoid) -> dict[str, Floats]:
    """The columns that `hole` allows, for a log of `rows`. A true dip beyond the survey's reach is NaN.

    `kind` is the class of the `sinusoids`: `Sinusoid`, or `Bed`, which has no aperture.
    """
    fit = {f.name: np.array([getattr(sinusoid, f.name) for sinusoid in sinusoids], float) for f in fields(kind)}
    fit["apparent_azimuth_deg"] = (fit["apparent_azimuth_deg"] + hole.left_edge_deg) % 360
    table = {name: fit[name] for name in ("row", "amplitude_px", "apparent_azimuth_deg")}
    if (depths := hole.depth_m(fit["row"])) is not None:
        table["depth_m"] = depths
    if hole.diameter_mm is not None and hole.step_m is not None:
        diameter_mm = hole.diameter_mm if hole.calliper is None else np.interp(fit["row"], *hole.calliper)
        slant = np.arctan(fit["amplitude_px"] * hole.step_m * 2000 / diameter_mm)
        table["apparent_dip_deg"] = np.degrees(slant)
        if (orientation := hole.orientation(fit["row"])) is not None:
            north = hole.left_edge(rows) == "north"
            dips = true_dip(table["apparent_dip_deg"], fit["apparent_azimuth_deg"], *orientation, north=north)
            table["dip_deg"], table["azimuth_deg"] = dips
        if "height_px" in fit:  # Parallel walls are equally far apart along the hole at every azimuth.
            table["aperture_mm"] = fit["height_px"] * hole.step_m * 1000 * np.cos(slant)
    return table | {name: fit[name] for name in ("aperture_px", "coverage", "confidence", "quality") if name in fit}

"""The table of picks: sinusoids, with as much of their depth and dip as the hole's geometry allows."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from custom_nets.analysis.log.orientation import Floats, hole_orientation, true_dip
from custom_nets.analysis.sinusoids import Sinusoid
from custom_nets.io.logs import Survey, read_survey
from custom_nets.options.logs import HoleOptions

_HIGH_SIDE_FROM_DEG = 5  # In a steeper hole than this a tool cannot tell the high side well, and images face north.


@dataclass(frozen=True)
class Hole:
    """What is known of a log's geometry.

    Attributes:
        top_m, step_m: the measured depth of row 0, and from one row to the next.
        reference: what the image's left edge faces; see `REFERENCES`.
    """

    diameter_mm: float | None = None
    top_m: float | None = None
    step_m: float | None = None
    survey: Survey | None = None
    reference: str = "auto"

    @classmethod
    def from_options(cls, options: HoleOptions) -> Hole:
        """Reads the survey. A straight hole is a survey of one station."""
        survey = read_survey(options.survey) if options.survey else None
        if options.inclination_deg is not None:
            survey = Survey(Path(), *np.array([[0], [options.inclination_deg], [options.hole_azimuth_deg or 0]]))
        return cls(options.diameter_mm, options.top_m, options.step_m, survey, options.reference)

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


def dip_table(sinusoids: Sequence[Sinusoid], hole: Hole, rows: int) -> dict[str, Floats]:
    """The columns that `hole` allows, for a log of `rows`. A true dip beyond the survey's reach is NaN."""
    fit = {f.name: np.array([getattr(sinusoid, f.name) for sinusoid in sinusoids], float) for f in fields(Sinusoid)}
    table = {name: fit[name] for name in ("row", "amplitude_px", "apparent_azimuth_deg")}
    if (depths := hole.depth_m(fit["row"])) is not None:
        table["depth_m"] = depths
    if hole.diameter_mm is not None and hole.step_m is not None:
        slant = np.arctan(fit["amplitude_px"] * hole.step_m * 2000 / hole.diameter_mm)
        table["apparent_dip_deg"] = np.degrees(slant)
        if (orientation := hole.orientation(fit["row"])) is not None:
            north = hole.left_edge(rows) == "north"
            dips = true_dip(table["apparent_dip_deg"], fit["apparent_azimuth_deg"], *orientation, north=north)
            table["dip_deg"], table["azimuth_deg"] = dips
        # Parallel walls are equally far apart along the hole at every azimuth.
        table["aperture_mm"] = fit["height_px"] * hole.step_m * 1000 * np.cos(slant)
    return table | {name: fit[name] for name in ("aperture_px", "coverage", "confidence")}

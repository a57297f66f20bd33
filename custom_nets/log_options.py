"""The options that describe a borehole. They need no PyTorch, so the command line checks them first."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from custom_nets.analysis.log.dips import Hole
from custom_nets.io.logs import Survey, read_survey
from custom_nets.options.values import as_choice, as_number, as_path, as_within
from custom_nets.utils.conventions import REFERENCES, LithosegError

MAX_STEP_M = 0.5


def as_window(window_m: object) -> float:
    """The length of the intervals that density is measured in."""
    return as_within("window_m", window_m, 0.01, 10_000)


def make_hole(
    diameter_mm: object = None,
    top_m: object = None,
    step_m: object = None,
    survey: object = None,
    inclination_deg: object = None,
    hole_azimuth_deg: object = None,
    reference: object = "auto",
) -> Hole:
    """The geometry that the options give. The ranges catch inches for millimetres, and millimetres for metres."""
    stations = None if survey is None else read_survey(as_path("survey", survey))
    if inclination_deg is not None or hole_azimuth_deg is not None:
        if stations is not None:
            raise LithosegError(f"{stations.path}: a survey and a constant orientation are both given; keep one.")
        inclination = None if inclination_deg is None else as_within("inclination_deg", inclination_deg, 0, 180)
        if inclination is None or (inclination and hole_azimuth_deg is None):
            raise LithosegError("An inclined hole needs both --inclination_deg and --hole_azimuth_deg; add the other.")
        azimuth = as_within("hole_azimuth_deg", hole_azimuth_deg or 0, 0, 360)
        stations = Survey(Path(), *np.array([[0], [inclination], [azimuth]]))
    return Hole(
        None if diameter_mm is None else as_within("diameter_mm", diameter_mm, 20, 10_000),
        None if top_m is None else as_number("top_m", top_m),
        None if step_m is None else as_within("step_m", step_m, 1e-5, MAX_STEP_M),
        stations,
        as_choice("reference", reference, REFERENCES),
    )

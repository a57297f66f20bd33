"""The options for borehole image logs. Their ranges catch inches for millimetres, and millimetres for metres."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from custom_nets.options.common import Amp, Bundle, Device, Preview
from custom_nets.options.declaring import Option, Options
from custom_nets.options.values import as_choice, as_number, as_path, as_text, as_within
from custom_nets.utils.conventions import REFERENCES, LithosegError

MAX_STEP_M = 0.5

Channel = Annotated[str | None, Option(None, as_text, "the image to read from a file that has several")]


@dataclass(frozen=True)
class HoleOptions(Options):
    """What the user knows of the borehole."""

    diameter_mm: Annotated[
        float | None,
        Option(None, partial(as_within, least=20, most=10_000), "the hole's diameter, for dips and apertures"),
    ]
    top_m: Annotated[float | None, Option(None, as_number, "the depth of the shallowest row, in place of the file's")]
    step_m: Annotated[
        float | None,
        Option(None, partial(as_within, least=1e-5, most=MAX_STEP_M), "the depth between rows, in place of the file's"),
    ]
    survey: Annotated[Path | None, Option(None, as_path, "a CSV file of depth, inclination and azimuth, for true dips")]
    inclination_deg: Annotated[
        float | None,
        Option(None, partial(as_within, least=0, most=180), "of a straight hole, in place of a survey; 0 is vertical"),
    ]
    hole_azimuth_deg: Annotated[
        float | None, Option(None, partial(as_within, least=0, most=360), "where an inclined straight hole heads")
    ]
    reference: Annotated[
        str,
        Option(
            "auto",
            partial(as_choice, choices=REFERENCES),
            "what the image's left edge faces: north or high_side; auto takes north in a hole within 5° of vertical",
        ),
    ]

    def __post_init__(self) -> None:
        inclination, azimuth = self.inclination_deg, self.hole_azimuth_deg
        if self.survey and (inclination, azimuth) != (None, None):
            raise LithosegError(f"{self.survey}: a survey and a constant orientation are both given; keep one.")
        if (inclination and azimuth is None) or (inclination is None and azimuth is not None):
            raise LithosegError("An inclined hole needs both --inclination_deg and --hole_azimuth_deg; add the other.")


@dataclass(frozen=True)
class LogOptions(HoleOptions):
    channel: Channel
    window_m: Annotated[
        float, Option(1.0, partial(as_within, least=0.01, most=10_000), "the length of each interval of density")
    ]
    bundle: Bundle
    device: Device
    amp: Amp
    preview: Preview

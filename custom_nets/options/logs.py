"""The options for borehole image logs. Their ranges catch inches for millimetres, and millimetres for metres."""

import re
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from custom_nets.options.common import Amp, Bundle, Device, Preview
from custom_nets.options.declaring import Option, Options
from custom_nets.options.values import as_choice, as_flag, as_number, as_path, as_text, as_within
from custom_nets.utils.conventions import MAX_STEP_M, REFERENCES, RESULT_UNITS, TURNS, LithosegError

_DEPTH_UNITS = ("m", "ft", "in", "0.1in", "cm", "mm")
_WINDOWS_M = {"m": 1.0, "ft": 5 * RESULT_UNITS["ft"]}

Channel = Annotated[str | None, Option(None, as_text, "the image to read from a file that has several")]


def _as_track(name: str, value: object) -> str | tuple[tuple[int, int], ...]:
    """``auto``, ``all``, or the columns and perhaps the rows, as ``LEFT:RIGHT,TOP:BOTTOM``."""
    if (text := str(value).lower()) in ("auto", "all"):
        return text
    numbers = list(map(int, re.findall(r"\d+", text))) if not re.search(r"[^\d\s:,()\[\]]", text) else []
    spans = tuple(zip(numbers[::2], numbers[1::2], strict=False))
    if len(numbers) not in (2, 4) or any(stop - first < 8 for first, stop in spans):
        raise LithosegError(f"--{name} is {value!r}; give all, or columns and rows such as 76:388,105:775, 8 or more.")
    return spans


@dataclass(frozen=True)
class HoleOptions(Options):
    """What the user knows of the borehole."""

    diameter_mm: Annotated[
        float | None,
        Option(None, partial(as_within, least=20, most=10_000), "the hole's diameter, in place of a calliper's"),
    ]
    top_m: Annotated[float | None, Option(None, as_number, "the depth of the shallowest row, in place of the file's")]
    step_m: Annotated[
        float | None,
        Option(None, partial(as_within, least=1e-5, most=MAX_STEP_M), "the depth between rows, in place of the file's"),
    ]
    depth_unit: Annotated[
        str | None,
        Option(
            None, partial(as_choice, choices=_DEPTH_UNITS), "of a log or survey that names none: m, ft, in or others"
        ),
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
    track: Annotated[
        str | tuple[tuple[int, int], ...],
        Option(
            "auto", _as_track, "where a plot has its image, as LEFT:RIGHT or LEFT:RIGHT,TOP:BOTTOM in pixels, or all"
        ),
    ]
    turn: Annotated[
        str | None,
        Option(None, partial(as_choice, choices=TURNS), "left, right or transpose if depth runs across, or else none"),
    ]
    join: Annotated[bool, Option(False, as_flag, "take the pictures of each folder, such as 0-1m.jpg, as one log")]
    from_m: Annotated[float | None, Option(None, as_number, "the depth at which to start")]
    to_m: Annotated[float | None, Option(None, as_number, "the depth at which to stop")]
    result_unit: Annotated[
        str,
        Option("m", partial(as_choice, choices=RESULT_UNITS), "m or ft, for the depths and densities of the results"),
    ]
    window_m: Annotated[
        float | None,
        Option(
            None,
            partial(as_within, least=0.01, most=10_000),
            "the length of each interval of density; 1 m by default, or 5 ft for results in feet",
        ),
    ]
    bundle: Bundle
    device: Device
    amp: Amp
    preview: Preview

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.from_m is not None and self.to_m is not None and self.from_m >= self.to_m:
            raise LithosegError(f"--from_m is {self.from_m:g} and --to_m {self.to_m:g}; give the shallower one first.")

    @property
    def density_window_m(self) -> float:
        return self.window_m or _WINDOWS_M[self.result_unit]

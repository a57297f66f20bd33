"""Which columns or curves form an image, and where each lies around the hole."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.logs.image_log import MIN_SIDE, Floats, ImageLog, check_limit, new_log
from custom_nets.io.logs.names import PUNCTUATION, choose
from custom_nets.utils.conventions import LithosegError

_BRACKETED_UNIT = re.compile(r"\s*[(\[][^)\]]*[^-\d\s.,)\]][^)\]]*[)\]]$")
_NUMBERED = re.compile(r"(.*?)((?:(?<![A-Z\d])-)?\d+(?:[.,]\d+)?)(\D*)")
_DEGREES = re.compile(r"(?<![a-z])deg(rees?)?\b|[°º\N{REPLACEMENT CHARACTER}]\W*$", re.I)


@dataclass(frozen=True)
class Sectors:
    """The `columns` of a table that form an image, by rising number, and their `azimuths_deg` if it gives any."""

    columns: list[int]
    azimuths_deg: Floats | None = None

    def log(self, path: Path, values: NDArray[np.float32], null: float | None = None) -> ImageLog:
        """The wall from those columns' `values`, starting at 0°. An azimuth that no column has is null."""
        if (azimuths := self.azimuths_deg) is None:
            return new_log(path, values, null)
        steps = np.diff(azimuths)
        count = round(360 / steps[steps < 1.75 * np.median(steps)].mean())
        check_limit(path, len(values), count)
        turns = azimuths * count / 360
        # Names may be rounded, so all of them together say where the columns' middles are.
        shift = np.angle(np.exp(2j * np.pi * (turns - 0.25)).mean()) / (2 * np.pi) + 0.25
        places = np.rint(turns - shift).astype(np.intp)
        if not np.diff(places).all():
            raise LithosegError(f"{path}: its azimuths are not evenly spaced; export the image with one angular step.")
        wall, places = values, places % count
        if not np.array_equal(places, np.arange(count)):
            wall = np.full((len(values), count), np.nan, np.float32)
            wall[:, places[::-1]] = values[:, ::-1]  # Of 0° and 360°, the first stays.
        left_edge_deg = round(float(shift - 0.5) * 360 / count, 6)
        return replace(new_log(path, wall, null), file_columns=places, left_edge_deg=left_edge_deg)


def find_sectors(path: Path, names: Sequence[str], channel: str | None) -> Sectors:
    """The family of names that are the same but for a number, which counts sectors or is an azimuth."""
    found: dict[tuple[str, str, bool], list[tuple[float, int]]] = defaultdict(list)
    for index, name in enumerate(names):
        match = _NUMBERED.fullmatch(bare := _BRACKETED_UNIT.sub("", name.upper().replace("−", "-")))
        stem, number, tail = match.groups() if match else (bare, "0", "")
        family = stem.strip(PUNCTUATION), tail.strip(PUNCTUATION), bool(match)
        found[family].append((float(number.replace(",", ".")), index))
    families = [(key, sorted(members)) for key, members in found.items() if len(members) >= MIN_SIDE]
    if not families:
        shown = ", ".join(names[:6]) + (", ..." if len(names) > 6 else "")
        raise LithosegError(
            f"{path}: none of its curves ({shown}) form an image; "
            f"export at least {MIN_SIDE}, numbered around the hole as in AMP1, AMP2."
        )
    candidates = [((stem + tail, stem), len(members)) for (stem, tail, _), members in families]
    numbers, columns = zip(*families[choose(path, candidates, channel)][1], strict=True)
    return Sectors(list(columns), _azimuths(path, np.array(numbers), [names[column] for column in columns]))


def _azimuths(path: Path, numbers: Floats, names: list[str]) -> Floats | None:
    """Numbers are azimuths if they say so, or go once around the hole in degrees or radians. Others must count."""
    steps = np.diff(numbers)
    in_degrees, counting = _DEGREES.search(names[0]) and steps.all(), (steps == 1).all() and numbers[0] >= 0
    if not steps.any() or (counting and not in_degrees):
        return None
    if steps.max() >= 2 * steps.min() and not in_degrees:
        at = int(np.abs(steps - np.median(steps)).argmax())
        raise LithosegError(f"{path}: {names[at]} is followed by {names[at + 1]}; export every sector once.")
    for turn in (360, 2 * np.pi):
        if in_degrees or -1.5 < (np.ptp(numbers) - turn) / steps.mean() < 0.5:
            return numbers * 360 / turn
    raise LithosegError(
        f"{path}: its columns run from {names[0]} to {names[-1]}, which may or may not be the whole wall; "
        "add deg to the names if they are azimuths, or else number them 1, 2, 3."
    )

"""What the names and units of columns, curves and channels mean."""

from __future__ import annotations

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from custom_nets.io.logs.image_log import MIN_SIDE
from custom_nets.utils.conventions import LithosegError

_METRES = {
    **dict.fromkeys(("m", "meter", "meters", "metre", "metres"), 1.0),
    **dict.fromkeys(("ft", "f", "feet", "foot", "usft", "'"), 0.3048),
    **dict.fromkeys(("in", "inch", "inches"), 0.0254),
    **{"km": 1000.0, "dm": 0.1, "cm": 0.01, "mm": 0.001},
}
_DATUM = r"(?:md|r?kb|b?rt|b?gl|b?df|us)"
_DEPTH = re.compile(r"\W*(?:(?:meas(?:ured|\.)?|hole|log|m)[ _]?depth|depth?|tdep|md)(?=$|[^a-z]|(?:m|ft)$)(.*)", re.I)
_BRACKETED_UNIT = re.compile(r"\s*[(\[][^)\]]*[^\d\s.)\]][^)\]]*[)\]]$")
_NUMBERED = re.compile(r"(.*?)(\d+(?:[.,]\d+)?)(\D*)")
_PUNCTUATION = " _-.:#[](){}"


def depth_unit(name: str) -> str | None:
    """What follows the name of a measured depth, which may be nothing; None for any other name."""
    match = _DEPTH.fullmatch(name)
    return match[1] if match and not re.search("tvd|vert", match[1], re.I) else None


def unit_length_m(text: str) -> float | None:
    """The last unit of length in `text`, such as ``(ft)``, ``mMD`` or ``0.1 in``."""
    for factor, word in reversed(re.findall(r"(?:(\d*\.\d+) ?)?([a-z]+|')", text.lower())):
        if length := _METRES.get(re.sub(f"{_DATUM}$", "", word)):
            return length * float(factor or 1)
    return None


def metres_per_unit(path: Path, *stated: str) -> float:
    """The unit of depth, from each place where a file may state it. With none stated it is the metre."""
    lengths = {unit_length_m(text) for text in stated}
    words = [text.strip() for text in stated if re.search("[a-z]", re.sub(_DATUM, "", text.lower()))]
    if len(lengths - {None}) > 1:
        raise LithosegError(f"{path}: its depth is given in both {' and '.join(words)}; keep the right unit alone.")
    if length := max(lengths, key=bool):
        return length
    if words:
        raise LithosegError(f"{path}: its unit of depth, {words[0]!r}, is unknown; give m or ft.")
    logging.getLogger(__name__).warning("%s: its depths have no unit and are taken as metres.", path)
    return 1.0


def choose(path: Path, candidates: Sequence[tuple[Sequence[str], int]], channel: str | None) -> int:
    """The index of the image that `channel` names. A candidate is its names, the fullest first, and its width."""
    chosen = list(range(len(candidates)))
    if channel is not None and any(names[0] for names, _ in candidates):
        wanted = str(channel).strip(_PUNCTUATION).upper()
        chosen = [index for index in chosen if candidates[index][0][0].upper() == wanted] or [
            index for index in chosen if wanted in map(str.upper, candidates[index][0])
        ]
    if len(chosen) == 1:
        return chosen[0]
    problem = "it has several images" if chosen else f"it has no image named {channel!r}, only"
    listed = ", ".join(f"{names[0] or 'unnamed'} ({width} columns)" for names, width in candidates)
    raise LithosegError(f"{path}: {problem}: {listed}; choose one with --channel.")


def image_columns(path: Path, names: Sequence[str], channel: str | None) -> list[int]:
    """The indices, in order of azimuth, of a family of names that are the same but for a number."""
    found: dict[tuple[str, str, bool], list[tuple[float, int]]] = defaultdict(list)
    for index, name in enumerate(names):
        match = _NUMBERED.fullmatch(bare := _BRACKETED_UNIT.sub("", name.upper()))
        stem, number, tail = match.groups() if match else (bare, "0", "")
        family = stem.strip(_PUNCTUATION), tail.strip(_PUNCTUATION), bool(match)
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
    steps = np.diff(numbers)
    if steps.max() >= 2 * steps.min() and steps.any():
        at = int(np.abs(steps - np.median(steps)).argmax())
        raise LithosegError(
            f"{path}: {names[columns[at]]} is followed by {names[columns[at + 1]]}; export every sector once."
        )
    return list(columns)

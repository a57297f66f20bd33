"""What the names and units of columns, curves and channels mean."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from custom_nets.utils.conventions import LithosegError

PUNCTUATION = " _-.:#[](){}"
VERTICAL = re.compile("tvd|vert", re.I)
"""Found in the name or the unit of a true vertical depth."""

_METRES = {
    **dict.fromkeys(("m", "meter", "meters", "metre", "metres"), 1.0),
    **dict.fromkeys(("ft", "f", "feet", "foot", "usft", "'"), 0.3048),
    **dict.fromkeys(("in", "inch", "inches"), 0.0254),
    **{"km": 1000.0, "dm": 0.1, "cm": 0.01, "mm": 0.001},
}
_DATUM = r"(?:md|tvd(?:ss)?|r?kb|b?rt|b?gl|b?df|us)"
_TENTH_INCH = re.compile(r"in(?:ch|ches)?/10\b|(?:1/10|tenths?(?: of)?(?: an)?)[ _-]?in[a-z]*")
_KIND = r"(?:meas(?:ured|\.)?|hole|log|survey|m|(?:true[ _]?)?vertical)"
_DEPTH = re.compile(rf"\W*(?:{_KIND}[ _]?depth|depth?|tdep|md|(?:ss)?tvd{_DATUM}?(?:ss)?)(?![a-z])(.*)", re.I)


def depth_tail(name: str) -> str | None:
    """What follows the name of a depth, which may be nothing; None for any other name."""
    match = _DEPTH.fullmatch(re.sub(r"(?i)(?<=[a-z])(?=(m|ft)$)", " ", name))
    return match[1] if match else None


def depth_among(names: Sequence[str]) -> int | None:
    """The first name of a measured depth, or else of a vertical one."""
    depths = [at for at, name in enumerate(names) if depth_tail(name) is not None]
    return min(depths, key=lambda at: bool(VERTICAL.search(names[at])), default=None)


def unit_length_m(text: str) -> float | None:
    """The last unit of length in `text`, such as ``(ft)``, ``mMD``, ``0.1 in`` or ``in/10``."""
    units = re.findall(r"(?:(\d*[.,]\d+)[ _-]?|(?<![a-z\d]))([a-z]+|')", _TENTH_INCH.sub("0.1in", text.lower()))
    for factor, word in reversed(units):
        if length := _METRES.get(re.sub(f"{_DATUM}$", "", word)):
            return length * float(factor.replace(",", ".") or 1)
    return None


def metres_per_unit(path: Path, stated: str, otherwise: str | None) -> float | None:
    """The unit of depth that a file has `stated`, or else the user's. None if neither gives one."""
    length = unit_length_m(stated) or unit_length_m(otherwise or "")
    if length is None and re.search("[a-z]", re.sub(_DATUM, "", stated.lower())):
        raise LithosegError(
            f"{path}: its unit of depth, {stated.strip()!r}, is unknown; write m or ft there, or add --depth_unit."
        )
    return length


def choose(path: Path, candidates: Sequence[tuple[Sequence[str], int]], channel: str | None) -> int:
    """The index of the image that `channel` names. A candidate is its names, the fullest first, and its width."""
    chosen = list(range(len(candidates)))
    if channel is not None and any(names[0] for names, _ in candidates):
        wanted = str(channel).strip(PUNCTUATION).upper()
        chosen = [index for index in chosen if candidates[index][0][0].upper() == wanted] or [
            index for index in chosen if wanted in map(str.upper, candidates[index][0])
        ]
    if len(chosen) == 1:
        return chosen[0]
    problem = "it has several images" if chosen else f"it has no image named {channel!r}, only"
    listed = ", ".join((names[0] or "unnamed") + f" ({width} columns)" * bool(width) for names, width in candidates)
    raise LithosegError(f"{path}: {problem}: {listed}; choose one with --channel.")

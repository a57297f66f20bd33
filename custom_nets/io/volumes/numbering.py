"""Which files of a folder are the numbered slices of one scan, and in what order."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

from custom_nets.utils.conventions import LithosegError

APART = "or if they are separate scans name the files"
_NUMBER = re.compile(r"(\d+)")
_NOT_SLICES = re.compile(
    r"(?<![a-z])(proj|projection|radiograph|sinogram|thumb|thumbnail|preview)s?(?![a-z])"
    r"|^(dark|flat)(.?field)?s?[\W\d_]*$"
)
_RECONSTRUCTED = re.compile(r"(?<![a-z])(reco?|recon[a-z]*|slices?)(?![a-z])")
_MOST_STRAYS = 4


@dataclass(frozen=True)
class Run:
    """Two or more files whose names differ in a number, in the order of that number."""

    numbers: tuple[int, ...]
    files: tuple[Path, ...]

    def checked_step(self, folder: Path) -> int:
        """Fails at a number that repeats or is missing. Three or more slices may count in even steps above 1."""
        steps = [high - low for low, high in pairwise(self.numbers)]
        usual = math.gcd(*steps) if len(steps) > 1 else 1
        for step, low, (before, after) in zip(steps, self.numbers, pairwise(self.files), strict=False):
            pair = f"{before.name} and {after.name}"
            if not step:
                raise LithosegError(f"{folder}: {pair} are both slice {low}; remove one of them.")
            if step != usual:
                last = low + step - usual
                gap = f"slice {last} is" if last == low + usual else f"slices {low + usual} to {last} are"
                raise LithosegError(f"{folder}: {gap} missing, between {pair}; fill the gap, {APART}.")
        return usual


def runs(files: Iterable[Path]) -> list[Run]:
    """Every run among `files`. Letter case and leading zeros do not matter."""
    alike: dict[tuple[str, ...], dict[Path, tuple[int, ...]]] = defaultdict(dict)
    for file in files:
        pieces = _NUMBER.split(file.stem.casefold())
        suffix = file.suffix.lower().replace("tiff", "tif").replace("jpeg", "jpg")
        if numbers := tuple(map(int, pieces[1::2])):
            alike[(*pieces[::2], suffix)][file] = numbers
    return [run for numbered in alike.values() if len(numbered) > 1 for run in _split(numbered)]


def _split(numbered: dict[Path, tuple[int, ...]]) -> list[Run]:
    """The number with the most values counts slices. Any other tells scans apart, unless it too differs in all."""
    counts = [len(set(column)) for column in zip(*numbered.values(), strict=True)]
    varying = [place for place, count in enumerate(counts) if count > 1] or [len(counts) - 1]
    distinct = [place for place in varying if counts[place] == len(numbered)]
    place = distinct[0] if len(distinct) > 1 else max(reversed(varying), key=counts.__getitem__)
    scans = defaultdict(list)
    for file, numbers in numbered.items():
        scans[tuple(numbers[other] for other in varying if other not in (place, *distinct))].append(
            (numbers[place], file)
        )
    return [Run(*zip(*sorted(slices), strict=True)) for slices in scans.values() if len(slices) > 1]


def is_by_product(name: str) -> bool:
    """Whether a name is that of projections, their references, or previews."""
    return bool(_NOT_SLICES.search(name.casefold()))


def is_reconstruction(name: str) -> bool:
    return bool(_RECONSTRUCTED.search(name.casefold()))


def likeliest(found: list[Run]) -> list[Run]:
    """The runs that may be a scanner's slices: no by-products, no handful of strays, and reconstructions if any."""
    found = [run for run in found if not is_by_product(run.files[0].stem)] or found
    longest = max((len(run.files) for run in found), default=0)
    found = [run for run in found if len(run.files) > min(_MOST_STRAYS, longest // _MOST_STRAYS)]
    return [run for run in found if is_reconstruction(run.files[0].stem)] or found

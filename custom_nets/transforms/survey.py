"""The first of inference's two passes: where the sample is, and how to scale its grey levels."""

from __future__ import annotations

from dataclasses import dataclass

from custom_nets.conventions import LithosegError
from custom_nets.transforms.intensity import Scaling, minmax_scaling, rock_scaling
from custom_nets.transforms.outline import Outline
from custom_nets.transforms.sample import find_outline
from custom_nets.transforms.thumbnail import SlabSource, make_thumbnail

SCALINGS = ("rock", "minmax")
SAMPLES = ("auto", "box")


@dataclass(frozen=True)
class SurveyedScan:
    """A scan in its own dtype, with all that the second pass needs."""

    source: SlabSource
    scaling: Scaling
    outline: Outline


def survey(source: SlabSource, scaling: str = "rock", sample: str = "auto") -> SurveyedScan:
    """Surveys a volume with axes (x, y, z).

    Args:
        scaling: ``"rock"`` (see `rock_scaling`) or the paper's ``"minmax"``.
        sample: ``"auto"`` finds the sample's outline; ``"box"`` takes the whole scan as sample.
    """
    if scaling not in SCALINGS or sample not in SAMPLES:
        raise LithosegError(f"Scaling {scaling!r} must be one of {SCALINGS}, and sample {sample!r} one of {SAMPLES}.")
    thumbnail = make_thumbnail(source)
    outline = find_outline(thumbnail) if sample == "auto" else Outline()
    levels = rock_scaling(thumbnail, outline) if scaling == "rock" else minmax_scaling(source)
    return SurveyedScan(source, levels, outline)

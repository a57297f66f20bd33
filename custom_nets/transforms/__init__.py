"""From a scan or log as it was read to what a network sees, and from its output to a mask.

The dictionary transforms load on first use, since they import MONAI, which takes seconds.
"""

from typing import TYPE_CHECKING, Any

from custom_nets.transforms.first_pass import SurveyedScan, survey
from custom_nets.transforms.log_scaling import ScaledLog, scale_log

if TYPE_CHECKING:
    from custom_nets.transforms.loading import LoadCored, SurveyCored
    from custom_nets.transforms.log_loading import LoadLogd, ScaleLogd

__all__ = ["LoadCored", "LoadLogd", "ScaleLogd", "ScaledLog", "SurveyCored", "SurveyedScan", "scale_log", "survey"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from custom_nets.transforms import loading, log_loading

    return getattr(loading if name.endswith("Cored") else log_loading, name)

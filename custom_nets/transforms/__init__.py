"""From a scan or log as it was read to what a network sees."""

from custom_nets.transforms.first_pass import SurveyedScan, survey
from custom_nets.transforms.loading import LoadCored, SimulateCored, SurveyCored
from custom_nets.transforms.log_loading import LoadLogd, ScaleLogd, SimulateLogd
from custom_nets.transforms.log_scaling import ScaledLog, scale_log

__all__ = [
    "LoadCored",
    "LoadLogd",
    "ScaleLogd",
    "ScaledLog",
    "SimulateCored",
    "SimulateLogd",
    "SurveyCored",
    "SurveyedScan",
    "scale_log",
    "survey",
]

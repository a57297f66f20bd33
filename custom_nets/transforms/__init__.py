"""From a scan as it was read to what a network sees."""

from custom_nets.transforms.first_pass import SurveyedScan, survey
from custom_nets.transforms.loading import LoadCored, SimulateCored, SurveyCored

__all__ = ["LoadCored", "SimulateCored", "SurveyCored", "SurveyedScan", "survey"]

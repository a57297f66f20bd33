"""For notebooks: an array or a path in, a mask and its measurements out. Nothing is written, and no input changed."""

from custom_nets.api.cores import CoreResult, measure_core, segment_core
from custom_nets.api.logs import LogResult, segment_log

__all__ = ["CoreResult", "LogResult", "measure_core", "segment_core", "segment_log"]

"""lithoseg: networks, simulators and pipelines that find voids and fractures in rock.

The functions for notebooks load on first use, so that the command line starts without PyTorch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from custom_nets.utils.conventions import LithosegError

__version__ = "0.5.0"
__all__ = ["CoreResult", "LithosegError", "LogResult", "measure_core", "segment_core", "segment_log"]

if TYPE_CHECKING:
    from custom_nets.pipelines.notebook import CoreResult, LogResult, measure_core, segment_core, segment_log
else:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module("custom_nets.pipelines.notebook"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

"""Runs one function of a part, and saves its `Timing`. It needs NumPy alone, so a peer's Python can run it too.

python worker.py RESULT.npz MODULE:FUNCTION JSON_ARGUMENTS
"""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

Value = TypeVar("Value")


class Timing(NamedTuple):
    """`values` are results that the other side of a row should give too."""

    seconds: float
    note: str = ""
    values: Any = ()


def now(device: str = "cpu") -> float:
    """The time at which `device` has finished what it was given."""
    if device != "cpu":
        import torch

        torch.cuda.synchronize(device)
    return time.perf_counter()


def clock(work: Callable[[], Value], device: str = "cpu", warm_up: bool = False) -> tuple[float, Value]:
    """The seconds and the result of `work`. With `warm_up`, it runs twice before that."""
    for _ in range(2 * warm_up):
        work()
    start = now(device)
    result = work()
    return now(device) - start, result


if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).parent.parent)
    module, function = sys.argv[2].split(":")
    timing = getattr(import_module(module), function)(*json.loads(sys.argv[3])) or Timing(0)
    np.savez(sys.argv[1], **timing._asdict())

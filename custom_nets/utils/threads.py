"""Keeps PyTorch to the processor cores that other programs leave free.

Its threads wait for each other after every operation. If one of them has to share a core with another program, all
stand still for that program's turn, and two threads are slower than one.
"""

from __future__ import annotations

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil
import torch

_WINDOW_SECONDS = 0.25


class _Threads:
    def __init__(self) -> None:
        self.most: int | None = None
        self.free, self.sample = _cores(), _others_seconds()

    def fit(self) -> None:
        """Within `sharing_cores`, sets the count of threads by the latest load. It is cheap enough for every step."""
        if self.most is None:
            return
        if time.monotonic() - self.sample[0] >= _WINDOW_SECONDS:
            (then, before), self.sample = self.sample, _others_seconds()
            self.free = _cores() - round((self.sample[1] - before) / (self.sample[0] - then))
        if (count := max(1, min(self.most, self.free))) != torch.get_num_threads():
            torch.set_num_threads(count)


def _own_cores() -> list[int]:
    return list(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else list(range(os.cpu_count() or 1))


def _cores() -> int:
    return len(_own_cores())


def _others_seconds() -> tuple[float, float]:
    """The time, and how long other programs have computed on our cores. Those of low priority do not count."""
    times, own = psutil.cpu_times(percpu=True), _own_cores()
    busy = sum(core.user + core.system for number, core in enumerate(times) if number in own)
    return time.monotonic(), busy - time.process_time()


_threads = _Threads()
fit_threads = _threads.fit


@contextmanager
def sharing_cores() -> Iterator[None]:
    """Lets `fit_threads` lower the count of threads during the block, unless ``OMP_NUM_THREADS`` has fixed it."""
    if _threads.most or "OMP_NUM_THREADS" in os.environ:
        yield
        return
    _threads.most = most = torch.get_num_threads()
    try:
        fit_threads()
        yield
    finally:
        _threads.most = None
        if torch.get_num_threads() != most:
            torch.set_num_threads(most)

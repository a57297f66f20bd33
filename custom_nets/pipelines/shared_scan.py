"""One scan that several processes segment. The others hand their slabs to the first, which writes the results."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from torch import nn

from custom_nets.inferers import SlabInferer
from custom_nets.inferers.tiled_inferer import device_of
from custom_nets.io.spool import SlabSpool
from custom_nets.pipelines.pipeline import Pipeline
from custom_nets.training.processes import Processes
from custom_nets.transforms import SurveyedScan
from custom_nets.transforms.segmentation import Codes, Segmentation
from custom_nets.utils.classes import classes_of
from custom_nets.utils.conventions import LithosegError, user_error
from custom_nets.utils.hardware import computing_on
from custom_nets.utils.memory_limits import memory_errors


@contextmanager
def leading(processes: Processes) -> Iterator[Callable[[Pipeline], Pipeline]]:
    """In the first process: a function that sets the others to work, and gives a pipeline that uses their slabs.

    The block's end releases them, however far they have come.
    """
    waiting = list(range(1, processes.count))

    def start(pipeline: Pipeline) -> Pipeline:
        for rank in waiting:
            processes.send(True, rank)
        return replace(pipeline, inferer=_SharingInferer(pipeline.inferer, processes, waiting))

    try:
        yield start
    finally:
        for rank in waiting:
            processes.send(False, rank)


def follow(processes: Processes, pipeline: Pipeline, source: object, name: str) -> None:
    """In the others: computes a share if the first asks, and hands over its slabs, or the mistake that it met."""
    if processes.receive(0):
        messages = _computed_share(processes, pipeline, source, name)
        while processes.receive(0):
            processes.send(next(messages, None), 0)


@dataclass
class _SharingInferer:
    own: SlabInferer
    processes: Processes
    waiting: list[int]

    def precision(self, network: nn.Module, shape: tuple[int, ...]) -> str:
        return self.own.precision(network, shape)

    def segment(self, scan: SurveyedScan, network: nn.Module, name: str, label: None) -> Segmentation:
        return Segmentation(self._slabs(scan, network, name), scan, classes_of(network))

    def _slabs(self, scan: SurveyedScan, network: nn.Module, name: str) -> Iterator[Codes]:
        yield from self.own.slabs(scan, network, name, share=(0, self.processes.count))
        precision = self.precision(network, scan.shape)
        while self.waiting:
            self.processes.send(True, rank := self.waiting[0])
            match self.processes.receive(rank):
                case str(mistake):
                    raise LithosegError(f"Process {rank}: {mistake}")
                case (other, _) if other != precision:
                    raise LithosegError(
                        f"{name}: process {rank} computes in {other} and the first in {precision}; add --amp false."
                    )
                case (_, slab):
                    yield slab
                case _:
                    self.processes.send(False, self.waiting.pop(0))


def _computed_share(processes: Processes, pipeline: Pipeline, source: object, name: str) -> Iterator[Any]:
    """Each slab with its precision, once all are computed; or the one line of a mistake."""
    try:
        with memory_errors(name), computing_on(device_of(pipeline.network)):
            scan, spool = pipeline.prepare(source).image, SlabSpool()
            slabs = pipeline.inferer.slabs(scan, pipeline.network, name, share=(processes.rank, processes.count))
            deque(spool.keeping(slabs), maxlen=0)
    except Exception as error:
        if (mistake := user_error(error)) is None:
            raise
        return iter([str(mistake)])
    precision = pipeline.inferer.precision(pipeline.network, scan.shape)
    return ((precision, slab) for slab in spool)

"""Inference in several processes, which together write the same files as one."""

from __future__ import annotations

import atexit
import os
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

import numpy as np
import torch
from isal import isal_zlib
from numpy.typing import NDArray
from torch import distributed as dist

from custom_nets.conventions import LithosegError, user_error

Slab = NDArray[np.uint8]
Share = tuple[str, Iterable[Slab]]
"""The name of a precision, and the slabs that are computed in it."""

# A process may wait for another's whole share of a folder. One that dies closes its connections, which ends the wait.
_PATIENCE = timedelta(days=20)


@dataclass(frozen=True)
class Team:
    """This process's place among those of an inference run. All of them talk over gloo, with or without GPUs."""

    rank: int = 0
    count: int = 1
    group: Any = None

    def gather(self, value: Any) -> list[Any]:
        """Every process's `value`, once all have come this far."""
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value, self.group)
        return values

    @contextmanager
    def collecting(self) -> Iterator[Callable[[str, str], Iterator[Slab]]]:
        """In the first process: given a scan's name and precision, the slabs that the others `offer`, in order.

        The block's end releases them, however many were read.
        """
        waiting = list(range(1, self.count))

        def slabs(name: str, precision: str) -> Iterator[Slab]:
            while waiting:
                self._send(True, rank := waiting[0])
                match self._receive(rank):
                    case str(mistake):
                        raise LithosegError(f"Process {rank}: {mistake}")
                    case (other, _, _) if other != precision:
                        raise LithosegError(
                            f"{name}: process {rank} computes in {other} and the first in {precision}; add --amp false."
                        )
                    case (_, shape, packed):
                        yield np.frombuffer(bytearray(isal_zlib.decompress(packed)), np.uint8).reshape(shape, order="F")
                    case _:
                        self._send(False, waiting.pop(0))

        try:
            yield slabs
        finally:
            for rank in waiting:
                self._send(False, rank)

    def offer(self, compute: Callable[[], Share]) -> None:
        """In the others: computes a share now, and hands over on request its slabs, or the mistake that it met."""
        with _kept(compute) as messages:
            while self._receive(0):
                self._send(next(messages, None), 0)

    def _send(self, message: Any, rank: int) -> None:
        dist.send_object_list([message], rank, self.group)

    def _receive(self, rank: int) -> Any:
        dist.recv_object_list(box := [None], rank, self.group)
        return box[0]


def join_team(device: torch.device) -> Team:
    """Joins the processes that ``torchrun`` started, if it did. Each takes its own GPU, unless `device` names one."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "LOCAL_RANK" not in os.environ:
        return Team()
    if device.type == "cuda" and device.index is None:
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]) % torch.cuda.device_count())
    return _joined()


@cache
def _joined() -> Team:
    if not dist.is_initialized():
        dist.init_process_group("gloo", timeout=_PATIENCE)
        atexit.register(dist.destroy_process_group)
    return Team(dist.get_rank(), dist.get_world_size(), dist.new_group(backend="gloo", timeout=_PATIENCE))


@contextmanager
def _kept(compute: Callable[[], Share]) -> Iterator[Iterator[Any]]:
    """Each slab's precision, shape and compressed bytes, from a temporary file; or the one line of a mistake."""
    with ExitStack() as stack:
        messages: Iterator[Any]
        try:
            precision, slabs = compute()
            file = stack.enter_context(tempfile.TemporaryFile())
            sizes = [(slab.shape, file.write(isal_zlib.compress(slab.tobytes("F"), 1))) for slab in slabs]
            file.seek(0)
            messages = ((precision, shape, file.read(size)) for shape, size in sizes)
        except OSError as error:
            messages = iter([f"Cannot keep a share of the mask ({error.strerror}); set TMPDIR to a folder with room."])
        except Exception as error:
            if (mistake := user_error(error)) is None:
                raise
            messages = iter([str(mistake)])
        yield messages

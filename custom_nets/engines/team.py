"""Inference in several processes, which together write the same files as one."""

from __future__ import annotations

import atexit
import os
import tempfile
from collections.abc import Iterable, Iterator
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
    def collecting(self) -> Iterator[Iterator[Slab]]:
        """In the first process: the slabs that the others `offer`, in order. Its end releases them, come what may."""
        waiting = list(range(1, self.count))

        def slabs() -> Iterator[Slab]:
            while waiting:
                self._send(True, waiting[0])
                if isinstance(message := self._receive(waiting[0]), str):
                    raise LithosegError(message)
                if message is None:
                    self._send(False, waiting.pop(0))
                else:
                    shape, packed = message
                    yield np.frombuffer(isal_zlib.decompress(packed), np.uint8).reshape(shape, order="F").copy("K")

        try:
            yield slabs()
        finally:
            for rank in waiting:
                self._send(False, rank)

    def offer(self, slabs: Iterable[Slab]) -> None:
        """In the others: computes `slabs` now, and hands them over on request, or else the mistake that they met."""
        with _kept(slabs) as messages:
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
def _kept(slabs: Iterable[Slab]) -> Iterator[Iterator[Any]]:
    """Each slab's shape and compressed bytes, from a temporary file; or the one line of a mistake."""
    with ExitStack() as stack:
        messages: Iterator[Any]
        try:
            file = stack.enter_context(tempfile.TemporaryFile())
            sizes = [(slab.shape, file.write(isal_zlib.compress(slab.tobytes("F"), 1))) for slab in slabs]
            file.seek(0)
            messages = ((shape, file.read(size)) for shape, size in sizes)
        except OSError as error:
            messages = iter([f"Cannot keep a share of the mask ({error.strerror}); set TMPDIR to a folder with room."])
        except Exception as error:
            if (mistake := user_error(error)) is None:
                raise
            messages = iter([str(mistake)])
        yield messages

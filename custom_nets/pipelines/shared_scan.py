"""One scan that several processes segment. The others hand their slabs to the first, which writes the results."""

from __future__ import annotations

import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
from isal import isal_zlib
from numpy.typing import NDArray
from torch import distributed as dist

from custom_nets.training.processes import Processes
from custom_nets.utils.conventions import LithosegError, user_error

Slab = NDArray[np.uint8]
Share = tuple[str, Iterable[Slab]]
"""The name of a precision, and the slabs that are computed in it."""


@contextmanager
def collecting(processes: Processes) -> Iterator[Callable[[str, str], Iterator[Slab]]]:
    """In the first process: given a scan's name and precision, the slabs that the others `offer`, in order.

    The block's end releases them, however many were read.
    """
    waiting = list(range(1, processes.count))

    def slabs(name: str, precision: str) -> Iterator[Slab]:
        while waiting:
            _send(processes, True, rank := waiting[0])
            match _receive(processes, rank):
                case str(mistake):
                    raise LithosegError(f"Process {rank}: {mistake}")
                case (other, _, _) if other != precision:
                    raise LithosegError(
                        f"{name}: process {rank} computes in {other} and the first in {precision}; add --amp false."
                    )
                case (_, shape, packed):
                    yield np.frombuffer(bytearray(isal_zlib.decompress(packed)), np.uint8).reshape(shape, order="F")
                case _:
                    _send(processes, False, waiting.pop(0))

    try:
        yield slabs
    finally:
        for rank in waiting:
            _send(processes, False, rank)


def offer(processes: Processes, compute: Callable[[], Share]) -> None:
    """In the others: computes a share now, and hands over on request its slabs, or the mistake that it met."""
    with _kept(compute) as messages:
        while _receive(processes, 0):
            _send(processes, next(messages, None), 0)


def _send(processes: Processes, message: Any, rank: int) -> None:
    dist.send_object_list([message], rank, processes.group)


def _receive(processes: Processes, rank: int) -> Any:
    dist.recv_object_list(box := [None], rank, processes.group)
    return box[0]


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

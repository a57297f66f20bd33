"""How much memory this process may take: the machine's, or less under a container's, Slurm's or ulimit's limit."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import psutil

from custom_nets.utils.conventions import LithosegError

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIBRARY_BYTES = 1.2e9  # Of address space.
_LEAST_BYTES = 0.9e9  # PyTorch, the first pass over a scan, and the smallest tiles.
# Beside MemoryError, these are how PyTorch, oneDNN, Python's threads and the loader of libraries say it.
_EXHAUSTED = re.compile(
    "out of memory|allocate memory|not enough memory|bad_alloc|could not create a primitive$|can't start new thread"
    "|failed to map segment|_ALLOC_FAILED",
    re.IGNORECASE,
)


def resident_bytes() -> int:
    """The size of the process."""
    return psutil.Process().memory_info().rss


def usable_bytes() -> float:
    """The size that the process could grow to now."""
    return min(psutil.virtual_memory().available + resident_bytes(), limit_bytes())


@cache
def working_bytes() -> float:
    """What a network may take. It does not depend on what else runs, so neither does the way that a scan is cut up."""
    if limit_bytes() < _LEAST_BYTES:
        raise MemoryError
    return min(psutil.virtual_memory().total / 3 / _processes(), (limit_bytes() - resident_bytes()) / 2.5)


def check_room_to_start() -> None:
    """Fails under a ulimit so low that loading the libraries would abort or hang."""
    if _address_space_left() < _LIBRARY_BYTES:
        raise LithosegError(
            f"ulimit leaves too little memory to start; raise it to {2 * _LIBRARY_BYTES / 1e9:g} GB or more."
        )


@contextmanager
def memory_errors(subject: str, fix: str = "allow it more, or crop the input") -> Iterator[None]:
    """Words the many errors that mean too little memory, however often MONAI has wrapped them."""
    try:
        yield
    except Exception as error:
        cause: BaseException | None = error
        while cause:
            if isinstance(cause, MemoryError) or (
                not isinstance(cause, LithosegError) and _EXHAUSTED.search(str(cause))
            ):
                on_gpu = re.search("CUDA|CUDNN|CUBLAS|HIP", str(cause))
                where, also = ("the GPU", "; --device cpu needs none of it") if on_gpu else ("this process", "")
                raise LithosegError(f"{subject}: {where} has run out of memory; {fix}{also}.") from None
            cause = cause.__cause__ if cause.__suppress_context__ else cause.__context__
        raise


def _processes() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


@cache
def limit_bytes() -> float:
    """The largest size that limits leave to this process, which shares all but ulimit's with the others of its run."""
    return min(min(_group_limits(), default=math.inf) / _processes(), resident_bytes() + _address_space_left())


def _group_limits() -> Iterator[float]:
    """Slurm's, and those of the process's control groups and their parents, in version 1 or 2."""
    if megabytes := int(os.environ.get("SLURM_MEM_PER_NODE", 0)):
        yield megabytes * 2**20
    elif megabytes := int(os.environ.get("SLURM_MEM_PER_CPU", 0)):
        yield megabytes * 2**20 * int(os.environ.get("SLURM_CPUS_ON_NODE", 1))
    groups = re.findall(r"^\d+:(memory)?:/(.*)$", _OWN_GROUPS.read_text(), re.MULTILINE) if _OWN_GROUPS.exists() else []
    for controller, group in groups:
        file = "memory.limit_in_bytes" if controller else "memory.max"
        for folder in (Path(group), *Path(group).parents):
            with suppress(OSError, ValueError):  # A container sees only a part of the tree, and "max" is no limit.
                yield int((_GROUPS / controller / folder / file).read_text())


def _address_space_left() -> float:
    if not psutil.LINUX:
        return math.inf
    used = (process := psutil.Process()).memory_info()
    limits = ((process.rlimit(psutil.RLIMIT_AS)[0], used.vms), (process.rlimit(psutil.RLIMIT_DATA)[0], used.data))
    return min((limit - taken for limit, taken in limits if limit != psutil.RLIM_INFINITY), default=math.inf)

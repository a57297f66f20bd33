"""Settings of the allocator, which make inference faster."""

from __future__ import annotations

import atexit
import ctypes
import gc
import math
import platform
from functools import cache

from custom_nets.utils.memory_limits import limit_bytes, resident_bytes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX = -1, -3, -4
_TIGHT_LIMIT_BYTES = 6e9
_WORKING_BYTES = 1.6e9


def keep_freed_memory() -> None:
    """Has glibc reuse freed blocks. Otherwise every large activation is mapped, and page-faulted, anew.

    That can double the process's size, so under a tight limit on memory large blocks are handed back instead.
    This holds for the rest of the process, so only entry points call it. The process then also exits without
    searching the imported modules for garbage, which takes a second.
    """
    atexit.register(gc.freeze)
    if (libc := _glibc()) and limit_bytes() < _TIGHT_LIMIT_BYTES:
        libc.mallopt(_M_MMAP_THRESHOLD, 2**22)
    elif libc:
        libc.mallopt(_M_MMAP_MAX, 0)
        libc.mallopt(_M_TRIM_THRESHOLD, 2**31 - 1)


def limit_freed_memory(baseline: float = math.inf) -> None:
    """Hands freed pages back once the process far exceeds `baseline` bytes, or has half of what it is allowed.

    Tiles of several shapes leave holes, which can add up to several times the memory that is in use.
    """
    if resident_bytes() > min(baseline + _WORKING_BYTES, limit_bytes() / 2):
        release_freed_memory()


def release_freed_memory() -> None:
    """Hands back the pages that `keep_freed_memory` has kept."""
    if libc := _glibc():
        libc.malloc_trim(0)


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None

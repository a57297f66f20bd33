"""Numba, set up alike for the analysis and the metrics."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """Compiles a loop at its first call, and keeps the result on disk wherever that is allowed."""
    try:
        return cast(_Function, numba.njit(function, nogil=True, cache=True, error_model="numpy"))
    except RuntimeError:
        return cast(_Function, numba.njit(function, nogil=True, error_model="numpy"))

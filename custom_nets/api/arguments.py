"""What a Python caller hands over, and the words that its mistakes are told in."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from custom_nets.options.values import as_path
from custom_nets.utils.conventions import LithosegError

Place = str | os.PathLike[str]
Source = Place | ArrayLike
Table = dict[str, NDArray[Any]]
"""Columns by name, as ``pandas.DataFrame`` takes them."""

ARRAY = Path("array")
"""In place of a file's name, in messages and summaries."""


def path_of(name: str, value: object) -> Path | None:
    """The path, if `value` is one."""
    return as_path(name, os.fspath(value)) if isinstance(value, str | os.PathLike) else None


def checkpoint_of(bundle: Place | None, shipped: Path) -> Path:
    return shipped if bundle is None else path_of("bundle", bundle) or as_path("bundle", bundle)


def array_of(name: str, value: Any, axes: str, kinds: str = "iuf") -> NDArray[Any]:
    """A view that cannot be written to, in a type that a file could have. What a masked array hides becomes NaN."""
    try:
        values = np.asarray(value)
    except (TypeError, ValueError, RuntimeError) as error:
        raise LithosegError(f"{name}: NumPy cannot read this {type(value).__name__}; give an array {axes}.") from error
    if values.ndim not in (2, 3) or not values.size:
        found = f"its shape is {values.shape}" if values.ndim else f"it is of type {type(value).__name__}"
        raise LithosegError(f"{name}: {found}; give a path, or an array {axes}.")
    if values.dtype.kind not in kinds:
        raise LithosegError(f"{name}: its values are {values.dtype}; give whole or floating-point numbers.")
    if np.ma.is_masked(value):
        values = np.where(value.mask, np.float32(np.nan), values)
    view = values.astype(
        np.float32 if values.dtype == np.float16 else values.dtype.newbyteorder("="), copy=False
    ).view()
    view.flags.writeable = False
    return view


@contextmanager
def named_as_keywords() -> Iterator[None]:
    """Messages name the command line's options, such as ``--top_m``. Here they are keywords."""
    try:
        yield
    except LithosegError as error:
        text = re.sub(r"(?<!\S)--voxel_size\b", "voxel_size_mm", str(error))
        error.args = (re.sub(r"(?<!\S)--(?=[a-z])", "", text),)
        raise

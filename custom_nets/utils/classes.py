"""The named classes of a model that tells more than rock from void."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.utils.conventions import VOID, LithosegError

MAX_CLASSES = 32
_VOID_NAMES = ("void", "voids", "pore", "pores")


@dataclass(frozen=True)
class Classes:
    """In the order of the network's channels and of decoded labels, in which the second is always the void.

    Attributes:
        values: what stands for each in the user's labels.
    """

    names: tuple[str, ...]
    values: tuple[int, ...]

    @classmethod
    def named(cls, values: Mapping[str, int], void: float | None = None) -> Classes:
        """The void is the class with the value `void`, or else the one that is called void or pore."""
        voids = [name for name in values if (name.lower() in _VOID_NAMES if void is None else values[name] == void)]
        if len(voids) != 1:
            raise LithosegError("--classes has no one class for the pores; call it void, or give its --void_label.")
        names = [name for name in values if name not in voids]
        names.insert(VOID, *voids)
        return cls(tuple(names), tuple(values[name] for name in names))

    @cached_property
    def lookup(self) -> NDArray[Any]:
        """`values`, and at the index −1 the 0 that stands for the outside."""
        return np.array([*self.values, 0], np.min_scalar_type(max(self.values)))

    def as_dict(self) -> dict[str, int]:
        return dict(zip(self.names, self.values, strict=True))

    def __str__(self) -> str:
        return ",".join(f"{name}={value}" for name, value in self.as_dict().items())


def classes_of(network: object) -> Classes | None:
    """None for a network of rock and void."""
    return getattr(network, "classes", None)

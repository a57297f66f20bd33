"""Which cores or logs train, and which validate."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from custom_nets.utils.conventions import Item

HELD_VOXELS = 2**27
"""How much of the training data memory holds, at most. The rest waits on disk."""

_SIMULATIONS = 50_000
# `lithoseg simulate` and the benchmarks seed with two numbers, so a third keeps training apart from both.
_TRAINING_STREAM, _VALIDATION_STREAM = 1, 2


@dataclass(frozen=True)
class Split:
    """The cores or logs of a training run, and the transform that loads one.

    Attributes:
        shapes: those of the training cores, or none if they are simulated as needed.
        digest: changes if a decoded label does.
        normal: the axis across which all labels lie on a few slices, if there is one.
    """

    train: list[Item]
    validation: list[Item]
    test: list[Item]
    load: Callable[[Item], Item]
    shapes: tuple[tuple[int, ...], ...] = ()
    digest: int = 0
    normal: int | None = None

    @property
    def names(self) -> dict[str, list[str]]:
        """The cores in each part."""
        parts = {
            "train": self.train if self.shapes else self.train[:1],
            "validation": self.validation,
            "test": self.test,
        }
        return {part: [item["name"] for item in items] for part, items in parts.items()}


def training_seed(seed: int, index: int) -> tuple[int, ...]:
    """That of a run's simulation number `index`."""
    return seed, index, _TRAINING_STREAM


def simulated_split(load: Callable[[Item], Item], seed: int, train: Item, validation: Item, held_out: int) -> Split:
    """More simulations than a run can use, and `held_out` others. `train` and `validation` are their arguments."""
    return Split(
        [{"name": "simulated", "simulation": train | {"seed": training_seed(seed, i)}} for i in range(_SIMULATIONS)],
        [
            {"name": f"simulated_{i}", "simulation": validation | {"seed": (seed, i, _VALIDATION_STREAM)}}
            for i in range(held_out)
        ],
        [],
        load,
    )

"""The stream of training blocks."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import torch
from monai.transforms import Compose
from torch.utils.data import IterableDataset

from custom_nets.engines.data import Item
from custom_nets.engines.recipes import Recipe
from custom_nets.transforms.blocks import MIN_SIDE, BlockCutter, LogCutter

_POOL_VOXELS = 2**28
_POOL_CORES = 8  # However large they are.
_VISITS = 5  # How often, on average, a voxel is drawn before the pool moves on by its core.
_SIMULATED_STEPS = 100


class BlockDataset(IterableDataset[dict[str, torch.Tensor]]):
    """Endless augmented blocks, each from a random core or log of a pool in memory.

    Where the cores do not all fit in the pool, as simulated ones never do, it moves on through them.

    Args:
        transform: turns an item of `data` into the ``image`` and the decoded ``label`` that the recipe's cutter takes.
        shapes: those of the cores, if known. Blocks are no larger than the cores need.
    """

    def __init__(
        self,
        data: Sequence[Item],
        transform: Callable[[Item], Item],
        recipe: Recipe,
        shapes: Sequence[Sequence[int]] = (),
        seed: int = 0,
    ) -> None:
        self.data = data
        self.transform = transform
        self.recipe = recipe
        self.shapes = shapes
        self.seed = seed
        largest = np.max(shapes, axis=0) if shapes else recipe.block_size
        self.block_size: list[int] = np.minimum(recipe.block_size, np.maximum(largest, MIN_SIDE)).tolist()

    @property
    def steps_per_epoch(self) -> int:
        """The recipe's, or else enough batches to cover the cores once."""
        if self.recipe.steps_per_epoch or not self.shapes:
            return self.recipe.steps_per_epoch or _SIMULATED_STEPS
        blocks = sum(np.ceil(np.divide(shape, self.block_size)).prod() for shape in self.shapes)
        return math.ceil(blocks / self.recipe.batch_size)

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        rng = np.random.default_rng(self.seed)
        augment: Any = Compose([self.recipe.augmentation()]).set_random_state(self.seed)
        upcoming = cycle(self.data)
        pool: deque[BlockCutter | LogCutter] = deque()
        credit = 0
        while True:
            while len(pool) < len(self.data) and (len(pool) < _POOL_CORES or credit >= 0):
                core = self.transform(next(upcoming))
                pool.append(self.recipe.cutter(core["image"], core["label"]))
                credit = -_VISITS * core["label"].size
                if len(pool) > _POOL_CORES and sum(cutter.label.size for cutter in pool) > _POOL_VOXELS:
                    pool.popleft()
            block = augment(pool[rng.integers(len(pool))].cut(self.block_size, rng))
            credit += math.prod(self.block_size)
            yield {key: torch.from_numpy(np.asarray(values)) for key, values in block.items()}

"""The stream of training blocks."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import torch
from monai.transforms import Compose, Randomizable
from torch.utils.data import DataLoader, IterableDataset

from custom_nets.io.spool import Spool
from custom_nets.options.training import RunOptions
from custom_nets.options.values import as_path
from custom_nets.training.processes import Processes
from custom_nets.training.recipes import Recipe
from custom_nets.training.split import HELD_VOXELS, training_seed
from custom_nets.transforms.blocks import BlockCutter, LogCutter
from custom_nets.transforms.loading import SimulateCored, SurveyCored
from custom_nets.utils.conventions import ANY_SOLID, MIN_SIDE, ROCK, Item, LithosegError
from custom_nets.utils.hardware import pick_device, prefetched_for
from custom_nets.utils.memory_limits import working_bytes

Cutter = BlockCutter | LogCutter

_POOL_VOXELS = 2**28  # Of simulated cores.
_FIRST_SIMULATIONS = 8
_VISITS = 5  # How often, on average, a simulated voxel is drawn.
_SIMULATED_STEPS = 100
_OTHER_ROCK_SHAPE = (72, 72, 72)


class BlockDataset(IterableDataset[dict[str, torch.Tensor]]):
    """Endless augmented blocks, each from a random core or log.

    A block depends on the seed and its number alone, so a resumed run, or several processes, see the blocks that
    one unbroken process would. Each core is read once, and those that memory should not hold are kept on disk.
    Simulated ones pass through a pool instead. They also give the recipe's `simulated_share` beside labelled cores.

    Args:
        transform: turns an item of `data` into the ``image`` and the decoded ``label`` that the recipe's cutter takes.
        shapes: those of the cores, or none if they are simulated. Blocks are no larger than the cores need.
        spool_dir: where cores wait on disk; by default in the system's temporary folder.
        normal: the axis across which single slices are labelled, if any. Flat blocks then hold more labels.

    Attributes:
        first_step: the step at which an iteration starts.
        centred: see `BlockCutter.cut`. The trainer sets it, since it depends on the network.
    """

    def __init__(
        self,
        data: Sequence[Item],
        transform: Callable[[Item], Item],
        recipe: Recipe,
        shapes: Sequence[Sequence[int]] = (),
        seed: int = 0,
        processes: Processes | None = None,
        spool_dir: str | None = None,
        normal: int | None = None,
    ) -> None:
        self.data, self.transform, self.recipe, self.shapes = data, transform, recipe, shapes
        self.seed = RunOptions.read(seed=seed).seed
        self.processes = processes or Processes()
        self.spool_dir = None if spool_dir is None else as_path("output_dir", spool_dir)
        size = recipe.block_size
        if recipe.slice_block and normal is not None:
            size = tuple(recipe.slice_block[axis == normal] for axis in range(3))
        largest = np.max(shapes, axis=0) if shapes else size
        self.block_size: list[int] = np.minimum(size, np.maximum(largest, MIN_SIDE)).tolist()
        self.first_step, self.centred = 0, False
        self._cutters: dict[int, Cutter] = {}
        self._simulations: _Simulations | None = None
        if not shapes:
            self._simulations = _Simulations(self._read)
        elif recipe.simulated_share:
            self._simulations = _Simulations(partial(_other_rock, recipe, self.seed))
        if recipe.batch_size % (count := self.processes.count):
            raise LithosegError(
                f"{count} processes cannot share {recipe.batch_size} blocks; make --batch_size a multiple."
            )

    @property
    def steps_per_epoch(self) -> int:
        """The recipe's, or else enough batches to cover the cores once."""
        if self.recipe.steps_per_epoch or not self.shapes:
            return self.recipe.steps_per_epoch or _SIMULATED_STEPS
        blocks = sum(np.ceil(np.divide(shape, self.block_size)).prod() for shape in self.shapes)
        return math.ceil(blocks / self.recipe.batch_size)

    @property
    def spools(self) -> bool:
        return sum(map(math.prod, self.shapes)) > _affordable(HELD_VOXELS)

    def __iter__(self) -> Iterator[dict[str, torch.Tensor]]:
        if self.shapes and not self._cutters:
            self._read_all()
        return self._blocks()

    def _blocks(self) -> Iterator[dict[str, torch.Tensor]]:
        augment: Any = Compose([self.recipe.augmentation()]).flatten()
        # The transforms share one generator, since seeding it is far cheaper than making them new ones.
        shared = np.random.RandomState()
        for transform in augment.transforms:
            if isinstance(transform, Randomizable):
                transform.set_random_state(state=shared)
        number = self.first_step * self.recipe.batch_size + self.processes.rank
        while True:
            rng = np.random.default_rng((self.seed, number))
            cutter = self._cutter(number, rng)
            shared.seed(rng.integers(2**32))
            block = augment(cutter.cut(self.block_size, rng, self.centred))
            yield {key: torch.from_numpy(np.asarray(values)) for key, values in block.items()}
            number += self.processes.count

    def _cutter(self, number: int, rng: np.random.Generator) -> Cutter:
        share = self.recipe.simulated_share if self.shapes else 1
        if self._simulations and int((number + 1) * share) > int(number * share):
            return self._simulations.draw(number * share * math.prod(self.block_size), rng)
        return self._cutters[int(rng.integers(len(self.data)))]

    def _read(self, index: int) -> Cutter:
        core = self.transform(self.data[index % len(self.data)])
        return self.recipe.cutter(core["image"], core["label"])

    def _read_all(self) -> None:
        spool = Spool(self.spool_dir) if self.spools else None
        for index, held in enumerate(
            np.cumsum([math.prod(shape) for shape in self.shapes]) <= _affordable(HELD_VOXELS)
        ):
            self._cutters[index] = self._read(index)
            self._cutters[index].move(spool.put if spool and not held else np.asarray)


class _Simulations:
    """A pool of simulated cores or logs, which `make` gives by number. New ones come as the old have been drawn."""

    def __init__(self, make: Callable[[int], Cutter]) -> None:
        self.make = make
        self._cutters: dict[int, Cutter] = {}

    @cached_property
    def _voxels(self) -> float:
        self._cutters = {index: self.make(index) for index in range(_FIRST_SIMULATIONS)}
        return float(np.mean([cutter.label.size for cutter in self._cutters.values()]))

    def draw(self, voxels_so_far: float, rng: np.random.Generator) -> Cutter:
        stop = _FIRST_SIMULATIONS + int(voxels_so_far / (_VISITS * self._voxels))
        start = max(0, stop - max(_FIRST_SIMULATIONS, int(_affordable(_POOL_VOXELS) / self._voxels)))
        if (index := int(rng.integers(start, stop))) not in self._cutters:
            self._cutters = {kept: cutter for kept, cutter in self._cutters.items() if kept >= start}
            self._cutters[index] = self.make(index)
        return self._cutters[index]


def _other_rock(recipe: Recipe, seed: int, index: int) -> Cutter:
    simulation = {"seed": training_seed(seed, index), "shape": _OTHER_ROCK_SHAPE}
    core = SurveyCored(recipe.scaling)(SimulateCored()({"simulation": simulation}))
    cutter = recipe.cutter(core["image"], core["label"])
    if recipe.classes:
        cutter.label[cutter.label == ROCK] = ANY_SOLID
    return cutter


def _affordable(voxels: int) -> float:
    """Under a limit on memory, data may take a half of what a network may, at up to five bytes a voxel."""
    return min(voxels, working_bytes() / 2 / 5)


class _BlockLoader(DataLoader[Any]):
    """A thread cuts ahead where the network would wait: for a GPU, or a disk. Its errors end the run."""

    def __init__(self, dataset: BlockDataset, device: torch.device) -> None:
        blocks = dataset.recipe.batch_size // dataset.processes.count
        # Without a generator of its own, starting the loader would change the random numbers of dropout.
        super().__init__(dataset, blocks, pin_memory=device.type == "cuda", generator=torch.Generator())
        self.device, self.ahead = device, device.type == "cuda" or dataset.spools

    def __iter__(self) -> Any:
        batches = super().__iter__()
        return prefetched_for(self.device, batches, 4) if self.ahead else batches


def make_loader(dataset: BlockDataset, device: str = "auto") -> DataLoader[Any]:
    """This process's share of each batch."""
    return _BlockLoader(dataset, pick_device(device))

"""Trains weights to ship for cores, from simulated cores alone. It is meant for a GPU and many processor cores.

python scripts/train_core_weights.py runs/karst.pt --minutes 20 [--start_from runs/earlier.pt]
python scripts/train_core_weights.py runs/karst.pt --install  # put those weights and their record into the bundle
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence
from copy import deepcopy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from timed_training import Plan, Training
from torch import Tensor, nn
from torch.nn.utils import parametrize
from train_log_weights import install

from custom_nets.bundle.shipped import KARST_BUNDLE
from custom_nets.inferers.streaming.calibration import probe
from custom_nets.io.checkpoint import Model, dump_model, load_model
from custom_nets.memory import keep_freed_memory
from custom_nets.networks.blocks import ConvUnit, ResidualLevel, SpatialAttention
from custom_nets.training.recipes import RECIPES, make_loss, make_network
from custom_nets.training.step import freeze_norms
from custom_nets.transforms.intensity import VOID_GREY
from custom_nets.transforms.loading import SimulateCored, SurveyCored
from custom_nets.utils.conventions import VOID

RECIPE = RECIPES["compact"]
VOXELS_PER_CORE = 800_000
EIGHT_BITS_FROM = 0.8


def blocks(side: int, seed: Sequence[int]) -> list[NDArray[Any]]:
    """Training blocks of one simulated core, after the same first pass as in inference."""
    rng = np.random.default_rng([*seed, 0])
    width = int(rng.integers(72, 128))
    core = SimulateCored()({"simulation": {"seed": seed, "shape": (width, width, int(rng.integers(64, 88)))}})
    scan, voids = SurveyCored(RECIPE.scaling)(core)["image"], core["label"] == VOID
    # Faint voids that fill most of a sample are the very image of its rock, so there is nothing to learn from them.
    if voids.any() and np.median(scan.greys(np.s_[:, :, :])[voids]) > 0.1 * VOID_GREY:
        return blocks(side, [*seed, 1])
    cutter, augment = RECIPE.cutter(scan, core["label"]), RECIPE.augmentation()
    augment.set_random_state(int(rng.integers(2**31)))
    cut = [augment(cutter.cut([side] * 3, rng, False)) for _ in range(round(VOXELS_PER_CORE / side**3))]
    return [np.stack([block[key] for block in cut]).astype(dtype) for key, dtype in (("image", "f2"), ("label", "i1"))]


class EightBits:
    """Has a network learn under the rounding of 8-bit inference: of every map, and of its weights."""

    def __init__(self, network: nn.Module) -> None:
        self.network, self.measuring = network, False
        self.ranges: dict[nn.Module, Tensor] = {}
        self.probe = probe(VOID_GREY).permute(2, 1, 0)[None, None].to(next(network.parameters()).device)
        for layer in list(network.modules()):
            if isinstance(layer, ConvUnit | ResidualLevel | SpatialAttention | nn.ConvTranspose3d):
                self.ranges[layer] = self.probe.new_zeros(2)
                layer.register_forward_hook(self._rounded)
            if isinstance(layer, nn.Conv3d | nn.ConvTranspose3d):
                parametrize.register_parametrization(layer, "weight", _RoundingNoise())
        self.measure()

    @torch.no_grad()
    def measure(self) -> None:
        """Takes each map's range from the probe, as inference does."""
        self.measuring = True
        self.network(self.probe)
        self.measuring = False

    def _rounded(self, layer: nn.Module, _: object, values: Tensor) -> Tensor:
        if self.measuring:
            self.ranges[layer].copy_(torch.stack([values.min().clamp(max=0), values.max().clamp(min=1e-6)]))
            return values
        low, high = self.ranges[layer].to(values.dtype)
        held, step = values.clamp(low, high), (high - low) / 255
        # A step that varies keeps the network from leaning on one particular rounding.
        step = step * (1 + 0.5 * torch.rand_like(step))
        return held + ((held / step).round() * step - held).detach()


class _RoundingNoise(nn.Module):
    def forward(self, weight: Tensor) -> Tensor:
        return weight + (torch.rand_like(weight) - 0.5) * weight.detach().abs().amax((1, 2, 3, 4), keepdim=True) / 100


def starting_model(checkpoint: Path | None) -> Model:
    """Weights for the scaling ``rock`` are adapted to ``air``, whose greys are twice as large."""
    if checkpoint is None:
        return Model(make_network(RECIPE), RECIPE.preset, RECIPE.scaling)
    model = load_model(checkpoint)
    for path in model.network.paths if model.scaling == "rock" else ():
        for conv in path.stem.first.conv, path.stem.shortcut:
            conv.weight.data /= -VOID_GREY
    return replace(model, scaling=RECIPE.scaling)


def train(model: Model, block: int, plan: Plan, path: Path) -> None:
    network, loss, eight_bits = model.network, make_loss(RECIPE), None
    plain = deepcopy(network)

    def save() -> None:
        weights = {
            name.replace("parametrizations.weight.original", "weight"): x for name, x in network.state_dict().items()
        }
        stages = [*model.training.get("stages", []), training.record | {"block_size": block}]
        path.write_bytes(dump_model(replace(model, network=plain, training={"stages": stages}), weights))

    training = Training(
        network, partial(blocks, block), lambda image, label: loss(network(image.float()), label), save, plan
    )
    for progress in training:
        if progress >= EIGHT_BITS_FROM and not eight_bits:
            freeze_norms(network)
            eight_bits = EightBits(network)
            training.network_changed()
        elif eight_bits and training.steps % 50 == 0:
            eight_bits.measure()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkpoint", type=Path, help="the file to write")
    parser.add_argument("--install", action="store_true")
    parser.add_argument("--start_from", type=Path, help="a core checkpoint; by default training starts from scratch")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--learning_rate", type=float, default=0.003)
    parser.add_argument("--batch_size", type=int, default=12)
    parser.add_argument("--block_size", type=int, default=64)
    parser.add_argument("--visits", type=int, default=8, help="how often a block is drawn")
    parser.add_argument("--workers", type=int, default=max(0, (os.cpu_count() or 1) - 2))
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    if given.install:
        stages = {f"stage_{i}": stage for i, stage in enumerate(load_model(given.checkpoint).training["stages"], 1)}
        install(KARST_BUNDLE, given.checkpoint.read_bytes(), "scripts/train_core_weights.py", "cores", stages)
    else:
        plan = Plan(
            given.minutes, given.learning_rate, given.batch_size, 12_000, given.visits, given.workers, given.seed
        )
        keep_freed_memory()
        train(starting_model(given.start_from), given.block_size, plan, given.checkpoint)

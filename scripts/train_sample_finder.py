"""Reproduces the weights that find a sample in its holder, from simulated cores alone. It is meant for a GPU.

python scripts/train_sample_finder.py runs/finder.pt --minutes 20 [--start_from runs/earlier.pt]

To ship the result, copy it to custom_nets/transforms/sample_net.pt.
"""

from __future__ import annotations

import argparse
import os
from collections import deque
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from timed_training import Plan, Training
from torch import Tensor
from torch.nn import functional as F

from custom_nets.io.checkpoint import dump_tensors
from custom_nets.memory import keep_freed_memory
from custom_nets.networks.sample_net import LOGITS_PER_PIXEL, SIDE, SampleNet
from custom_nets.simulation import SETTINGS, Scanner, simulate_core
from custom_nets.simulation.grid import log_uniform
from custom_nets.transforms.sections import Sections, close_up, resampled, section_grid

SHARES = dict(cube=0.19, air=0.22, sleeve=0.25, masked=0.13, liner=0.07, cradle=0.07, pieces=0.07)
SCENES_PER_SEED, SECTIONS_PER_SCENE = 4, 4


def sections_of(seed: Sequence[int]) -> list[NDArray[Any]]:
    rng = np.random.default_rng(seed)
    sections = [section for _ in range(SCENES_PER_SEED) for section in scene(rng)]
    return [torch.stack(part).numpy() for part in zip(*sections, strict=True)]


def scene(rng: Generator) -> list[tuple[Tensor, ...]]:
    """Some sections of one core, simulated as coarsely as a thumbnail shows it, each with its three targets."""
    scanner = replace(Scanner.draw(rng), z_step=1.0 if rng.random() < 0.8 else rng.uniform(0.6, 3))
    if rng.random() < 0.8:  # A cell averages many voxels.
        fainter = {name: getattr(scanner, name) * rng.uniform(0.05, 0.4) for name in ("noise", "streaks")}
        overshoot = 0.1 * scanner.overshoot * (rng.random() < 0.5)
        scanner = replace(scanner, blur=rng.uniform(0.3, 0.7), overshoot=overshoot, **fainter)
    setting = str(rng.choice(SETTINGS, p=[SHARES[name] for name in SETTINGS]))
    width = int(rng.integers(44, 80))
    shape = (width, round(width * (1 if rng.random() < 0.75 else rng.uniform(0.6, 1.6))), int(rng.integers(24, 40)))
    bare = setting in ("cube", "air", "masked")
    mixture = "opening" if rng.random() < (0.25 if bare else 0.05) else "any"
    core = simulate_core(rng.integers(2**32, size=2).tolist(), shape, setting, scanner, rng.random() < 0.15, mixture)
    # A tube with next to no rock in it is the very image of a plug with a wormhole, which is the likelier.
    if not bare and (core.label.sum(axis=(0, 1)) > 0.7 * core.sample.sum(axis=(0, 1))).any():
        return scene(rng)

    kept = slice(None)
    if rng.random() < (0.4 if setting in ("cube", "masked") else 0.15):
        first = int(rng.choice(np.flatnonzero(core.sample.any(axis=(0, 1)))))
        kept = slice(first, first + int(rng.choice([1, 1, 1, 2, 4, 8])))
    image, depth, air = (values.T[kept] for values in (core.image, core.depth, core.air))
    cells, window = [np.arange(n, dtype=float) for n in image.shape], [(-0.5, n - 0.5) for n in image.shape]
    blank = image == image[0, 0, 0]
    blank &= 0.02 < blank.mean() < 0.98
    if rng.random() < 0.4:
        window = list(close_up(depth >= 0, cells, window))
    grid = section_grid(window, 2 * len(image))
    # Only a porous plug is shown as a negative. Any other dark body in a bright surrounding is a cave.
    areas = core.sample.sum(axis=(0, 1))
    porous_plug = setting == "air" and areas.min() > 0.9 * areas.max() and 0.02 < core.label.sum() / areas.sum() < 0.4
    greys = image.astype(np.float32) * (-1 if porous_plug and mixture == "any" and rng.random() < 0.25 else 1)
    low, high = np.quantile(greys[~blank][::3], [0.002, 0.995])
    # Noise and fine pores, which a thumbnail's cells hide, still set its darkest grey.
    if rng.random() < 0.6:
        low -= (high - low) * log_uniform(rng, 0.02, 0.7 if air.any() else 8)
    greys = np.where(blank, 0, (greys - low) / (high - low + 1e-6))
    sections = Sections(resampled(greys, cells, grid), resampled(blank, cells, grid))
    pixel = np.sqrt(np.diff(window[1:]).prod()) / SIDE
    inside = torch.from_numpy(
        resampled(depth.clip(-9, 9), cells, grid) * np.float32(LOGITS_PER_PIXEL / pixel)
    ).sigmoid()
    targets = torch.stack([inside, torch.from_numpy(resampled(air, cells, grid))], 1)
    bounded = torch.tensor(float((depth < 0).mean() > 0.01))
    chosen = rng.integers(len(sections), size=SECTIONS_PER_SCENE).tolist()
    return [(x.half(), targets[i].half(), bounded) for x, i in zip(sections[chosen], chosen, strict=True)]


def loss_of(network: SampleNet, sections: Tensor, targets: Tensor, bounded: Tensor) -> Tensor:
    (maps, whole), targets = network(sections.float()), targets.float()
    # A pore at the surface that is left outside costs porosity far more than it costs volume.
    weights = 1 + 2 * targets[:, :1] * (sections[:, 2:3] < -0.3)
    errors = (weights * F.binary_cross_entropy_with_logits(maps, targets, reduction="none")).mean((0, 2, 3))
    near = 4 * targets[:, 0] * (1 - targets[:, 0])
    surface = ((maps[:, 0].sigmoid() - targets[:, 0]).abs() * near).sum() / (near.sum() + 1)
    return errors[0] + 0.2 * errors[1] + 0.5 * surface + 0.1 * F.binary_cross_entropy_with_logits(whole, bounded)


def save(network: SampleNet, path: Path) -> None:
    weights = network.state_dict().items()
    path.write_bytes(dump_tensors({name: (x.half() if x.ndim > 1 else x).cpu().contiguous() for name, x in weights}))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("weights", type=Path, help="the file to write")
    parser.add_argument("--start_from", type=Path, help="such a file; by default training starts from scratch")
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--learning_rate", type=float, default=0.003)
    parser.add_argument("--batch_size", type=int, default=96)
    parser.add_argument("--visits", type=int, default=10, help="how often a section is drawn")
    parser.add_argument("--workers", type=int, default=max(0, (os.cpu_count() or 1) - 2))
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    keep_freed_memory()
    network = SampleNet()
    if given.start_from:
        network.load_state_dict(torch.load(given.start_from, weights_only=True))
    plan = Plan(given.minutes, given.learning_rate, given.batch_size, 40_000, given.visits, given.workers, given.seed)
    deque(
        Training(network, sections_of, partial(loss_of, network), partial(save, network, given.weights), plan), maxlen=0
    )

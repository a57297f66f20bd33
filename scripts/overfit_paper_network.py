"""Counts the ``paper`` network's parameters, and fits it to one batch of two blocks with the paper's recipe.

python scripts/overfit_paper_network.py [--size 24 24 24] [--steps 160]
"""

from __future__ import annotations

import argparse

import numpy as np
import torch

from custom_nets.engines import BlockInferer, make_loss, make_network, make_optimizer, make_recipe
from custom_nets.memory import keep_freed_memory
from custom_nets.metrics import VoidMetric
from custom_nets.simulation import simulate_core
from custom_nets.transforms import survey
from custom_nets.utils.hardware import pick_device


def overfit(size: list[int], steps: int) -> None:
    torch.manual_seed(0)
    keep_freed_memory()
    device, recipe = pick_device(), make_recipe("paper")
    network = make_network(recipe).to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    print(f"{sum(parameter.numel() for parameter in network.parameters()):,} parameters")
    cores = [simulate_core(seed, size, "cube", solid=False) for seed in (0, 1)]
    scaled = [survey(core.image, recipe.scaling).scaling(core.image) for core in cores]
    image, label = (torch.from_numpy(np.stack(a))[:, None].to(device) for a in (scaled, [core.label for core in cores]))
    loss_function, optimizer = make_loss(recipe), make_optimizer(recipe, network)
    inferer = BlockInferer(amp=device.type == "cpu")  # Float16 would need the trainer's loss scaling.
    for step in range(steps + 1):
        logits = inferer(image, network)
        loss = loss_function(logits, label.to(torch.int8))
        if step % 25 == 0 or step == steps:
            print(f"step {step}: loss {loss.item():.4f}, Dice of each block", VoidMetric()(logits > 0, label))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", nargs=3, type=int, default=[24, 24, 24])
    parser.add_argument("--steps", type=int, default=160)
    arguments = parser.parse_args()
    overfit(arguments.size, arguments.steps)

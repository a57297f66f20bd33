"""The networks that are timed, and stock MONAI's way to run them."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import torch
from monai.inferers import SlidingWindowInferer
from monai.networks.nets import BasicUNet, DynUNet
from torch import Tensor, nn

from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE
from custom_nets.io.checkpoint import Model, load_model
from custom_nets.networks import NETWORKS


def model(job: str, preset: str) -> Model:
    """The shipped ``compact``, or with seeded weights ``paper`` or the peer ``unet``: nnU-Net's for cores."""
    if preset == "compact":
        return load_model(KARST_BUNDLE if job == "core" else LOG_BUNDLE, job)
    torch.manual_seed(0)
    network: Any
    if preset == "paper":
        network = NETWORKS[job]()
    elif job == "core":
        network = DynUNet(3, 1, 1, [3] * 5, [1, 2, 2, 2, 2], [2] * 4, filters=(32, 64, 128, 256, 320))
    else:
        network = BasicUNet(2, 1, 1, (64, 128, 256, 512, 1024, 64), act="relu", norm="batch")
    return Model(network.eval(), preset, "minmax" if job == "core" else "grey")


def parameters(network: nn.Module) -> str:
    return f"{sum(weight.numel() for weight in network.parameters()) / 1e6:.1f} M parameters"


@torch.no_grad()
def stock_logits(images: Tensor, network: nn.Module, window: Sequence[int], overlap: float, precision: str) -> Tensor:
    """Gaussian windows on the network's device. Four at a time is the bundles' custom, and faster than one."""
    device = next(network.parameters()).device
    inferer = SlidingWindowInferer(window, sw_batch_size=4, overlap=overlap, mode="gaussian")
    with torch.autocast(device.type, getattr(torch, precision), enabled=precision != "float32"):
        return inferer(images.to(device), network)  # type: ignore[return-value]

"""SWSDS-Net: a U-Net of deformable strip convolutions and sliced SimAM (Applied Sciences 2024, 14, 10662)."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import Any

from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.networks.blocks import ConvUnit, check_input, concatenate
from custom_nets.networks.simam import SlicedSimAM, SlidingSimAM
from custom_nets.networks.strip_convolution import DeformableStrip, depthwise

ATTENTIONS: dict[str, Callable[[], nn.Module]] = {
    "sws": SlicedSimAM,
    "simam": lambda: SlicedSimAM(slices=1),
    "sliding": SlidingSimAM,
    "none": nn.Identity,
}


class OverlappingPool(nn.Module):
    """Halves the size by means of 4 × 4 pixels, with zeros around the map.

    It pads by itself: before PyTorch 2.14, a padded channels-last ``avg_pool2d`` has wrong gradients on CUDA.
    """

    kernel_size = 4

    def forward(self, x: Tensor) -> Tensor:
        return F.avg_pool2d(F.pad(x, [1, 1, 1, 1]), 4, 2)


class SWSDSNet(nn.Module):
    """Logits (batch, `out_channels`, row, column) for images (batch, `in_channels`, row, column) of any size.

    The defaults are the paper's network.

    Args:
        features: the channels of each level, from the finest.
        deformable: DSCN units, or for the ablation 3×3 convolutions.
        attention: ``"sws"``, ``"simam"`` (without slicing), ``"sliding"`` (see `SlidingSimAM`) or ``"none"``.
        plain_levels: how many of the finest levels have neither DSCN nor attention. Both are dear there.
        kernel_size, groups: a strip's taps, and the groups of channels that share their offsets.
        smooth: pool by overlapping means and interpolate upwards, so that the result hardly depends on the grid.

    Example:
        >>> SWSDSNet(features=(8, 16))(torch.zeros(2, 1, 45, 30)).shape
        torch.Size([2, 1, 45, 30])
    """

    __jit_unused_properties__ = ("is_local",)

    def __init__(
        self,
        in_channels: int = 1,
        out_channels: int = 1,
        features: Sequence[int] = (64, 128, 256, 512, 1024),
        deformable: bool = True,
        attention: str = "sws",
        plain_levels: int = 0,
        kernel_size: int = 3,
        groups: int = 4,
        smooth: bool = False,
    ) -> None:
        super().__init__()
        if attention not in ATTENTIONS:
            raise ValueError(f"attention is {attention!r}; use one of {', '.join(ATTENTIONS)}")
        arguments: dict[str, Any] = {
            "in_channels": in_channels,
            "out_channels": out_channels,
            "features": tuple(features),
            "deformable": deformable,
            "attention": attention,
            "plain_levels": plain_levels,
            "kernel_size": kernel_size,
            "groups": groups,
            "smooth": smooth,
        }
        self.arguments = arguments
        self.stride = 2 ** (len(features) - 1)

        def unit(level: int, before: int) -> nn.Module:
            if not deformable or level < plain_levels:
                return ConvUnit(nn.Conv2d(before, features[level], 3, padding=1, bias=False), "batch", "relu")
            projection = ConvUnit(nn.Conv2d(before, features[level], 1, bias=False), "batch", "relu")
            return nn.Sequential(DeformableStrip(before, kernel_size, groups), depthwise(before), projection)

        def stage(level: int, before: int) -> nn.Sequential:
            return nn.Sequential(unit(level, before), unit(level, features[level]))

        def attend(level: int) -> nn.Module:
            return ATTENTIONS["none" if level < plain_levels else attention]()

        self.stem = nn.Conv2d(in_channels, features[0], 1)
        self.pool = OverlappingPool() if smooth else nn.MaxPool2d(2)
        self.encoder = nn.ModuleList(
            stage(level, before).append(attend(level)) for level, before in enumerate([features[0], *features[:-1]])
        )
        self.upsamplers = nn.ModuleList(
            nn.Sequential(_upsampler(coarse, fine, smooth), attend(level))
            for level, (fine, coarse) in enumerate(pairwise(features))
        )
        self.decoder = nn.ModuleList(stage(level, 2 * width) for level, width in enumerate(features[:-1]))
        self.head = nn.Conv2d(features[0], out_channels, 1)

    @property
    def is_local(self) -> bool:
        """Whether a pixel's result depends only on its surroundings, and not on a tile's statistics."""
        return not any(isinstance(module, SlicedSimAM) for module in self.modules())

    def forward(self, x: Tensor) -> Tensor:
        check_input(x, self.stem.in_channels, ["rows", "columns"])
        rows, columns = x.shape[2:]
        x = self.stem(F.pad(x, (0, -columns % self.stride, 0, -rows % self.stride)))
        skips: list[Tensor] = []
        for stage in self.encoder:
            x = stage(self.pool(x) if skips else x)
            skips.append(x)
        for wanted in range(len(self.decoder) - 1, -1, -1):
            # TorchScript can neither reverse a list of modules nor index it by a variable.
            for level, (upsampler, fuse) in enumerate(zip(self.upsamplers, self.decoder)):  # noqa: B905
                if level == wanted:
                    x = fuse(concatenate([upsampler(x), skips[level]]))
        return self.head(x)[:, :, :rows, :columns]


def _upsampler(coarse: int, fine: int, smooth: bool) -> nn.Module:
    if smooth:
        return nn.Sequential(nn.Conv2d(coarse, fine, 1), nn.Upsample(scale_factor=2, mode="bilinear"))
    return nn.ConvTranspose2d(coarse, fine, 2, stride=2)

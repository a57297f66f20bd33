"""The networks of both papers' comparisons and ablations, at their published widths or at a fraction of them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from monai.networks import nets
from monai.networks.blocks import ChannelSELayer
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.networks import MultiScaleAttentionUNet, SWSDSNet, presets
from custom_nets.networks.blocks import SpatialAttention
from custom_nets.networks.multiscale_unet import PAPER_FEATURES

Builders = dict[str, Callable[[], nn.Module]]

NO_BOUNDARY_LOSS = ", no boundary loss"


class Fitted(nn.Module):
    """A peer that takes one size alone: a multiple of its `stride`, to which smaller blocks are padded."""

    def __init__(self, build: Callable[[list[int]], nn.Module], block: Sequence[int], stride: int) -> None:
        super().__init__()
        self.size, self.stride = [-(-side // stride) * stride for side in block], stride
        self.network = build(self.size)

    def forward(self, x: Tensor) -> Tensor:
        padding = [side for own, size in zip(x.shape[:1:-1], self.size[::-1], strict=True) for side in (0, size - own)]
        logits = self.network(F.pad(x, padding))
        return (logits[0] if isinstance(logits, list) else logits)[(..., *map(slice, x.shape[2:]))]


class OneSlice(nn.Module):
    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> Tensor:
        return self.network(x[..., None])[..., 0]


class BlockAttention(nn.Module):
    """CBAM: channels weighted from their means and maxima, then pixels likewise."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = max(2, width // 16)
        self.channels = nn.Sequential(nn.Conv2d(width, narrow, 1), nn.ReLU(), nn.Conv2d(narrow, width, 1))
        self.pixels = SpatialAttention(7)
        self.pixels.conv = nn.Conv2d(2, 1, 7, padding=3)  # type: ignore[assignment]

    def forward(self, x: Tensor) -> Tensor:
        return self.pixels(x * (self.channels(x.mean((2, 3), True)) + self.channels(x.amax((2, 3), True))).sigmoid())


class CoordinateAttention(nn.Module):
    """A weight for each channel of each row, and of each column."""

    def __init__(self, width: int) -> None:
        super().__init__()
        narrow = max(8, width // 32)
        self.squeeze = nn.Sequential(nn.Conv1d(width, narrow, 1), nn.BatchNorm1d(narrow), nn.Hardswish())
        self.rows, self.columns = nn.Conv1d(narrow, width, 1), nn.Conv1d(narrow, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = self.squeeze(torch.cat([x.mean(3), x.mean(2)], 2)).split(list(x.shape[2:]), 2)
        return x * self.rows(rows).sigmoid()[..., None] * self.columns(columns).sigmoid()[:, :, None]


class RoutingAttention(nn.Module):
    """BiFormer: each of 8 × 8 regions attends to the 4 that are most like it, with keys pooled to 4 × 4 a region."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.project, self.out = nn.Conv2d(width, 3 * width, 1), nn.Conv2d(width, width, 1)
        self.local = nn.Conv2d(width, width, 5, padding=2, groups=width)

    def forward(self, x: Tensor) -> Tensor:
        def regions(y: Tensor) -> Tensor:
            return y.unflatten(3, (8, -1)).unflatten(2, (8, -1)).permute(0, 2, 4, 3, 5, 1).flatten(3, 4).flatten(1, 2)

        queries, keys, values = self.project(F.pad(x, (0, -x.shape[3] % 8, 0, -x.shape[2] % 8))).chunk(3, 1)
        pooled = min(32, keys.shape[2]), min(32, keys.shape[3])
        q, k, v = regions(queries), *(regions(F.adaptive_avg_pool2d(y, pooled)) for y in (keys, values))
        routes = torch.arange(len(x))[:, None, None], (q.mean(2) @ k.mean(2).mT).topk(4).indices
        found = F.scaled_dot_product_attention(q, k[routes].flatten(2, 3), v[routes].flatten(2, 3))
        found = found.unflatten(2, (queries.shape[2] // 8, -1)).unflatten(1, (8, 8)).permute(0, 5, 1, 3, 2, 4)
        return x + self.out(found.reshape(values.shape) + self.local(values))[..., : x.shape[2], : x.shape[3]]


def core_networks(block: Sequence[int], narrowing: int) -> Builders:
    def widths(*full: int) -> Any:
        return tuple(width // narrowing for width in full)

    def paper(paths: int = 3, **changes: Any) -> nn.Module:
        # A level whose map would be a single voxel is left out.
        levels = [min(5, min(block).bit_length() - 1 - path) for path in range(paths)]
        features = [widths(*path[:count]) for path, count in zip(PAPER_FEATURES, levels, strict=False)]
        return MultiScaleAttentionUNet(features=features, head_features=widths(96, 48), **changes)

    def compact(**changes: Any) -> nn.Module:
        return MultiScaleAttentionUNet(**presets.COMPACT | changes)

    def peer(build: Callable[[list[int]], nn.Module], stride: int = 16) -> Callable[[], nn.Module]:
        return lambda: Fitted(build, block, stride)

    plain, swin = widths(32, 64, 128, 256, 512), max(12, 48 // narrowing)
    return {
        "paper": paper,
        "paper, one path": lambda: paper(paths=1),
        "paper, no attention": lambda: paper(attention_kernel=0),
        f"paper{NO_BOUNDARY_LOSS}": paper,
        "3D U-Net": peer(lambda _: nets.BasicUNet(3, 1, 1, (*plain, plain[0]), norm="batch")),
        "Attention U-Net": peer(lambda _: nets.AttentionUnet(3, 1, 1, plain, (2,) * 4)),
        "nnU-Net (DynUNet)": peer(
            lambda _: nets.DynUNet(3, 1, 1, [3] * 5, [1, 2, 2, 2, 2], [2] * 4, widths(32, 64, 128, 256, 320))
        ),
        "UNet++": peer(lambda _: nets.BasicUNetPlusPlus(3, 1, 1, (*plain, plain[0]), norm="batch")),
        "UNETR": peer(lambda size: nets.UNETR(1, 1, size, max(8, 16 // narrowing), *widths(768, 3072))),
        "SwinUNETR": peer(lambda _: nets.SwinUNETR(1, 1, feature_size=swin, norm_name="batch"), 32),
        "V-Net": peer(lambda _: nets.VNet(3, 1, 1)),  # MONAI's has one width.
        "compact": compact,
        "compact, one path": lambda: compact(features=presets.COMPACT["features"][:1]),
        "compact, no attention": lambda: compact(attention_kernel=0),
        f"compact{NO_BOUNDARY_LOSS}": compact,
    }


def log_networks(block: Sequence[int], narrowing: int) -> Builders:
    plain = tuple(width // narrowing for width in (64, 128, 256, 512, 1024))

    grey: dict[str, Any] = presets.COMPACT_LOG | {"in_channels": 1}

    def attended(attention: Callable[[int], nn.Module]) -> nn.Module:
        network: Any = SWSDSNet(features=plain, attention="none")
        for stages in (network.encoder, network.upsamplers):
            for stage, width in zip(stages, plain, strict=False):
                stage[-1] = attention(width)
        return network

    def peer(network: Callable[[], nn.Module]) -> Callable[[], nn.Module]:
        return lambda: Fitted(lambda _: network(), block, 16)

    return {
        "paper": lambda: SWSDSNet(features=plain),
        "paper, no attention": lambda: SWSDSNet(features=plain, attention="none"),
        "paper, no DSCN": lambda: SWSDSNet(features=plain, deformable=False),
        "paper, SE": lambda: attended(lambda width: ChannelSELayer(2, width, min(16, width // 2))),
        "paper, CBAM": lambda: attended(BlockAttention),
        "paper, Coordinate": lambda: attended(CoordinateAttention),
        "paper, BiFormer": lambda: attended(RoutingAttention),
        "U-Net": peer(lambda: nets.BasicUNet(2, 1, 1, (*plain, plain[0]), norm="batch")),
        "narrow U-Net": peer(
            lambda: nets.BasicUNet(2, 1, 1, [width // 2 for width in (*plain, plain[0])], norm="batch")
        ),
        "UNet++": peer(lambda: nets.BasicUNetPlusPlus(2, 1, 1, (*plain, plain[0]), norm="batch")),
        "3D U-Net": peer(lambda: OneSlice(nets.UNet(3, 1, 1, plain, [(2, 2, 1)] * 4, num_res_units=2, norm="batch"))),  # type: ignore[list-item]
        "compact": lambda: SWSDSNet(**grey),
    }

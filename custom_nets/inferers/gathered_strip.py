"""`DeformableStrip` for inference: each pass is one weighted gather of channels-last pixels."""

from __future__ import annotations

import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from custom_nets.networks.strip_convolution import DeformableStrip


class GatheredStrip(nn.Module):
    """The function of `strip`, whose own sampler is kept for its fast gradient and its export to ONNX."""

    def __init__(self, strip: DeformableStrip) -> None:
        super().__init__()
        self.strip = strip

    def forward(self, x: Tensor) -> Tensor:
        offsets = self.strip.offsets(self.strip.context(x)).movedim(1, 3).float()
        along_x, along_y = offsets.unflatten(3, (2, self.strip.groups, -1)).unbind(3)
        weighted = x.new_empty((along_x.shape[4], *offsets.shape[:3], x.shape[1]), dtype=torch.float32)
        torch.mul(x.movedim(1, 3), self.strip.weight.T.float().contiguous()[:, None, None, None], out=weighted)
        return _summed_taps(_summed_taps(weighted, along_x, 2)[None], along_y, 1).to(x.dtype).movedim(3, 1)


def _summed_taps(maps: Tensor, offsets: Tensor, axis: int) -> Tensor:
    """The sum of a strip's taps along `axis`, each interpolated between two pixels, with zeros outside.

    Args:
        maps: (tap or 1, batch, row, column, channel).
        offsets: (batch, row, column, group, tap).
    """
    *bags, taps = offsets.shape
    tap, own = (torch.arange(n, device=maps.device) for n in (taps, bags[axis]))
    own = own.view(-1, *[1] * (4 - axis))
    wanted = offsets + (own + tap - taps // 2)
    # The neighbours stay inside the map. One that is then a pixel or more away has no weight.
    below = wanted.floor().nan_to_num_().clamp_(0, max(0, bags[axis] - 2))
    places = [below, below + 1][: bags[axis]]
    weights = torch.cat([(1 - (wanted - place).abs_()).clamp_(min=0) for place in places], 4)
    step, count = math.prod(bags[axis + 1 :]), math.prod(bags)
    starts = torch.arange(count, device=maps.device).view(*bags, 1) + (tap % len(maps) * count - own * step)
    entries = torch.cat([starts.add(place.long(), alpha=step) for place in places], 4)
    table = maps.view(len(maps) * count, -1)
    summed = F.embedding_bag(entries.view(count, -1), table, mode="sum", per_sample_weights=weights.view(count, -1))
    return summed.view(maps.shape[1:])

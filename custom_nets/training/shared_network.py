"""A network that several processes train, which together take the same steps as one."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.distributed.nn.functional import all_reduce
from torch.nn.modules.batchnorm import _BatchNorm

from custom_nets.networks import OurNetwork


class _SharedNorm(_BatchNorm):
    """BatchNorm over the blocks of all processes. PyTorch's own works on GPUs alone."""

    def forward(self, x: Tensor) -> Tensor:
        if not self.training:
            return super().forward(x)
        assert self.running_mean is not None and self.running_var is not None and self.momentum is not None
        axes, by_channel, values = [0, *range(2, x.ndim)], (-1, *[1] * (x.ndim - 2)), x.float()
        mean = all_reduce(values.mean(axes)) / dist.get_world_size()
        centred = values - mean.view(by_channel)
        variance = all_reduce(centred.square().mean(axes)) / dist.get_world_size()
        count = x[:, 0].numel() * dist.get_world_size()
        self.running_mean.lerp_(mean.detach(), self.momentum)
        self.running_var.lerp_(variance.detach() * count / (count - 1), self.momentum)
        weight, bias = (self.weight, self.bias.view(by_channel)) if self.affine else (1, 0)
        return (centred * (weight * torch.rsqrt(variance + self.eps)).view(by_channel) + bias).to(x.dtype)


class _SharedNorm2d(_SharedNorm, nn.BatchNorm2d):
    pass


class _SharedNorm3d(_SharedNorm, nn.BatchNorm3d):
    pass


def share(network: nn.Module) -> nn.Module:
    """`network` under DDP, with BatchNorm over the whole batch."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
            module.__class__ = _SharedNorm2d if isinstance(module, nn.BatchNorm2d) else _SharedNorm3d
    # Some of MONAI's networks have layers that they do not use.
    return nn.parallel.DistributedDataParallel(network, find_unused_parameters=not isinstance(network, OurNetwork))

"""Training in several processes, which together take the same steps as one."""

from __future__ import annotations

import atexit
import logging
import os
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch import distributed as dist
from torch.distributed.nn.functional import all_reduce
from torch.nn.modules.batchnorm import _BatchNorm

from custom_nets.conventions import LithosegError
from custom_nets.inferers.hardware import pick_device
from custom_nets.options import as_flag


@dataclass(frozen=True)
class Processes:
    """This process's place among those of a run. The first writes the files."""

    rank: int = 0
    count: int = 1

    def agree(self, value: float) -> float:
        """The first process's `value`, for what depends on a clock."""
        if self.count == 1:
            return value
        dist.broadcast_object_list(shared := [value], 0)
        return shared[0]

    def mean(self, value: Tensor) -> Tensor:
        """Over all processes, without a gradient."""
        if self.count == 1:
            return value.detach()
        dist.all_reduce(total := value.detach().clone())
        return total / self.count


def join_processes(distributed: object = False, device: str = "auto") -> Processes:
    """Joins the processes that ``torchrun`` started: over NCCL with a GPU each, or else over gloo."""
    if (count := int(os.environ.get("WORLD_SIZE", 1))) == 1:
        return Processes()
    if not as_flag("distributed", distributed):
        raise LithosegError(f"{count} processes would each train alone; add multi_gpu_train.json to --config_file.")
    if not dist.is_initialized():
        if on_gpus := (chosen := pick_device(device)).type == "cuda":
            if chosen.index is not None or (local := int(os.environ["LOCAL_RANK"])) >= torch.cuda.device_count():
                raise LithosegError(
                    "Each process needs a GPU of its own; lower --nproc_per_node, and use --device auto."
                )
            torch.cuda.set_device(local)
        dist.init_process_group("nccl" if on_gpus else "gloo")
        atexit.register(dist.destroy_process_group)
    if rank := dist.get_rank():
        logging.getLogger("custom_nets").setLevel(logging.ERROR)
    return Processes(rank, count)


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
        scale = self.weight * torch.rsqrt(variance + self.eps)
        return (centred * scale.view(by_channel) + self.bias.view(by_channel)).to(x.dtype)


class _SharedNorm2d(_SharedNorm, nn.BatchNorm2d):
    pass


class _SharedNorm3d(_SharedNorm, nn.BatchNorm3d):
    pass


def share(network: nn.Module) -> nn.Module:
    """`network` under DDP, with BatchNorm over the whole batch."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d | nn.BatchNorm3d):
            module.__class__ = _SharedNorm2d if isinstance(module, nn.BatchNorm2d) else _SharedNorm3d
    return nn.parallel.DistributedDataParallel(network, forward_sync_buffers=False)

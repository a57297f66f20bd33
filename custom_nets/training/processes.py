"""The processes that ``torchrun`` started: joining them, and what they tell each other."""

from __future__ import annotations

import atexit
import logging
import os
from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

import torch
from torch import Tensor
from torch import distributed as dist

from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.hardware import pick_device, usable_gpus

# In inference, a process may wait for another's whole share of a folder. One that dies ends the wait.
_PATIENCE = timedelta(days=20)


@dataclass(frozen=True)
class Processes:
    """This process's place among those of a run. They talk over `group`, or PyTorch's default one."""

    rank: int = 0
    count: int = 1
    group: Any = None

    def gather(self, value: Any) -> list[Any]:
        """Every process's `value`, once all have come this far."""
        values = [value] * self.count
        if self.count > 1:
            dist.all_gather_object(values, value, self.group)
        return values

    def agree(self, value: float) -> float:
        """The first process's `value`, for what depends on a clock."""
        if self.count == 1:
            return value
        dist.broadcast_object_list(shared := [value], 0, self.group)
        return shared[0]

    def send(self, message: Any, rank: int) -> None:
        dist.send_object_list([message], rank, self.group)

    def receive(self, rank: int) -> Any:
        dist.recv_object_list(box := [None], rank, self.group)
        return box[0]

    def mean(self, value: Tensor) -> Tensor:
        """Over all processes, without a gradient."""
        if self.count == 1:
            return value.detach()
        dist.all_reduce(total := value.detach().clone(), group=self.group)
        return total / self.count


def join_for_training(distributed: bool, device: str) -> Processes:
    """Over NCCL with a GPU each, or else over gloo. Only the first process logs."""
    if (count := _count()) == 1:
        return Processes()
    if not distributed:
        raise LithosegError(f"{count} processes would each train alone; add multi_gpu_train.json to --config_file.")
    if not dist.is_initialized():
        if on_gpus := (chosen := pick_device(device)).type == "cuda":
            if device.startswith("cuda:") or int(os.environ.get("LOCAL_RANK", 0)) >= len(usable_gpus()):
                raise LithosegError(
                    "Each process needs a GPU of its own; lower --nproc_per_node, and use --device auto."
                )
            torch.cuda.set_device(chosen)
        _connect("nccl" if on_gpus else "gloo")
    if rank := dist.get_rank():
        logging.getLogger("custom_nets").setLevel(logging.ERROR)
    return Processes(rank, count)


def join_for_inference() -> Processes:
    """Over gloo, with or without GPUs."""
    return _patient_processes() if _count() > 1 and "LOCAL_RANK" in os.environ else Processes()


@cache
def _patient_processes() -> Processes:
    if not dist.is_initialized():
        _connect("gloo", _PATIENCE)
    return Processes(dist.get_rank(), dist.get_world_size(), dist.new_group(backend="gloo", timeout=_PATIENCE))


def _connect(backend: str, timeout: timedelta | None = None) -> None:
    if missing := [name for name in ("RANK", "MASTER_ADDR", "MASTER_PORT") if name not in os.environ]:
        raise LithosegError(f"WORLD_SIZE is {_count()}, but {missing[0]} is not set; use torchrun, or unset the first.")
    dist.init_process_group(backend, timeout=timeout)
    atexit.register(dist.destroy_process_group)


def _count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))

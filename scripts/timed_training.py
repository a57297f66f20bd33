"""Trains on endless simulations for a fixed time, as fast as the machine allows.

Worker processes fill a pool of samples on the device. A GPU replays each step as one CUDA graph, since these networks
are so small that launching their kernels one by one would take longer than running them.
"""

from __future__ import annotations

import math
import multiprocessing
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import count
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from custom_nets.inferers.fold_batch_norm import channels_last
from custom_nets.training.optimizers import ConvMuon
from custom_nets.training.recipes import trapezoid
from custom_nets.training.split import training_seed
from custom_nets.utils.hardware import fast_dtype, pick_device

Simulate = Callable[[Sequence[int]], Sequence[NDArray[Any]]]
"""From a seed to some samples: arrays whose first axis counts them."""

_REPORT_SECONDS = 60


@dataclass(frozen=True)
class Plan:
    """`pool` is in samples, and `visits` is how often one is drawn on average, at most. `workers` may be 0."""

    minutes: float
    learning_rate: float
    batch_size: int
    pool: int
    visits: int
    workers: int
    seed: int


class Training:
    """Iterating takes the steps, and gives the share of the time that is spent.

    Args:
        loss_of: takes the parts of a batch, which are flipped and transposed at random.
        save: is called every minute and at the end, so that a run which is cut short can be the start of the next.
    """

    def __init__(
        self,
        network: nn.Module,
        simulate: Simulate,
        loss_of: Callable[..., Tensor],
        save: Callable[[], object],
        plan: Plan,
    ) -> None:
        self.network, self.loss_of, self.save, self.plan = network, loss_of, save, plan
        seeds = (training_seed(plan.seed, i) for i in count())
        self.workers = multiprocessing.get_context("fork").Pool(plan.workers, _one_thread) if plan.workers else None
        self.arriving: Any = self.workers.imap_unordered(simulate, seeds) if self.workers else map(simulate, seeds)
        self.device = pick_device()
        self.optimizer = ConvMuon(channels_last(network.to(self.device)).train().parameters(), 0.0, 0.04)
        self.rate = torch.zeros((), device=self.device)
        for group in self.optimizer.param_groups:
            group |= {"lr": self.rate, "capturable": self.device.type == "cuda"}
        self.pool: list[Tensor] = []
        self.samples, self.steps, self.seconds = 0, 0, 0.0
        self._replay: Callable[[], object] | None = None
        torch.backends.cudnn.benchmark = True

    def network_changed(self) -> None:
        """Call this after changing what the network computes, and not only its numbers."""
        self._replay = None

    def __iter__(self) -> Iterator[float]:
        began, reported, losses = time.monotonic(), 0.0, []
        rng = np.random.default_rng(self.plan.seed)
        with self.workers or nullcontext():
            while self.samples < 20 * self.plan.batch_size:
                self._receive(next(self.arriving))
            self.batch = [part[: self.plan.batch_size].clone() for part in self.pool]
            while (seconds := time.monotonic() - began) < 60 * self.plan.minutes:
                self.seconds = seconds
                yield (progress := seconds / (60 * self.plan.minutes))
                self._draw(rng)
                self.rate.fill_(self.plan.learning_rate * min(trapezoid(progress), self.steps / 100))
                self._replay = self._replay or self._captured()
                self._replay()
                self.steps += 1
                while self.steps * self.plan.batch_size > self.plan.visits * self.samples:
                    self._receive(next(self.arriving))
                with suppress(multiprocessing.TimeoutError):
                    while self.workers:
                        self._receive(self.arriving.next(0))
                losses.append(self.loss.item())
                if not math.isfinite(losses[-1]):
                    raise FloatingPointError(f"The loss is {losses[-1]} at step {self.steps}.")
                if seconds > reported + _REPORT_SECONDS:
                    print(f"{seconds:.0f} s, {self.steps} steps, {self.samples} samples: loss {np.mean(losses):.4f}")
                    reported, losses = seconds, []
                    self.save()
        self.save()

    @property
    def record(self) -> dict[str, object]:
        """What the run was, for the weights' provenance."""
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else "cpu"
        options = {key: getattr(self.plan, key) for key in ("learning_rate", "batch_size", "seed")}
        return {"options": options | {"steps": self.steps}, "device": name, "minutes": round(self.seconds / 60, 1)}

    def _receive(self, samples: Sequence[NDArray[Any]]) -> None:
        parts = [torch.from_numpy(part).to(self.device) for part in samples]
        self.pool = self.pool or [part.new_empty(self.plan.pool, *part.shape[1:]) for part in parts]
        places = torch.arange(self.samples, self.samples + len(parts[0]), device=self.device) % self.plan.pool
        for held, part in zip(self.pool, parts, strict=True):
            held[places] = part
        self.samples += len(places)

    def _draw(self, rng: np.random.Generator) -> None:
        chosen = torch.randint(min(self.samples, self.plan.pool), (self.plan.batch_size,), device=self.device)
        axes = rng.permutation(range(2, self.pool[0].ndim)).tolist()
        flipped = [axis for axis in axes if rng.random() < 0.5]
        for part, held in zip(self.batch, self.pool, strict=True):
            part.copy_(held[chosen].permute(0, 1, *axes).flip(flipped) if held.ndim > 2 else held[chosen])

    def _step(self) -> None:
        dtype = fast_dtype(self.device)
        self.optimizer.zero_grad()
        with torch.autocast(self.device.type, dtype, enabled=dtype != torch.float32, cache_enabled=False):
            loss = self.loss_of(*self.batch)
        loss.backward()
        nn.utils.clip_grad_norm_(self.network.parameters(), 1.0)
        self.optimizer.step()
        self.loss = loss.detach()

    def _captured(self) -> Callable[[], object]:
        if self.device.type != "cuda":
            return self._step
        torch.cuda.synchronize()
        with torch.cuda.stream(side := torch.cuda.Stream()):
            for _ in range(3):
                self._step()
        torch.cuda.synchronize()
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), stream=side):
            self._step()
        return graph.replay


def _one_thread() -> None:
    torch.set_num_threads(1)
    threadpool_limits(1)

"""The training engine."""

from __future__ import annotations

import logging
import math
import time
import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from statistics import fmean
from typing import Any

import torch
from ignite.engine import Events
from monai.engines import SupervisedTrainer
from monai.engines.utils import IterationEvents
from threadpoolctl import threadpool_limits
from torch import nn

from custom_nets.inferers.fold_batch_norm import channels_last
from custom_nets.inferers.streaming import can_stream
from custom_nets.losses import DiceBoundaryLoss
from custom_nets.losses.labelled_only import LabelledOnly
from custom_nets.networks import OurNetwork
from custom_nets.training.other_networks import fitting_block
from custom_nets.training.processes import Processes
from custom_nets.training.recipes import Recipe, with_initial_weights
from custom_nets.training.shared_network import share
from custom_nets.training.step import SMALLER, BlockInferer, check_step, freeze_norms
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.hardware import computing_on, fast_dtype, pick_device
from custom_nets.utils.memory_limits import memory_errors
from custom_nets.utils.threads import fit_threads

logger = logging.getLogger(__name__)

_ENDLESS = 10**9  # Epochs.


class CoreTrainer(SupervisedTrainer):
    """MONAI's trainer with a recipe's budget, schedule, clipping and norm freezing. It stops if it diverges.

    Attributes:
        module: the network, which `network` may wrap.
        progress: the share of the budget that was spent before this step.
        losses: of this epoch's steps, over all processes.
        reserved_seconds: what a budget of minutes leaves for the last validation.
        at_exit: what handlers hold until the run ends, however it does.
    """

    def __init__(
        self,
        recipe: Recipe,
        device: str | torch.device,
        max_epochs: int,
        epoch_length: int,
        train_data_loader: Any,
        network: nn.Module,
        optimizer: torch.optim.Optimizer,
        loss_function: nn.Module,
        inferer: BlockInferer,
        train_handlers: Sequence[Any] | None = None,
        processes: Processes | None = None,
    ) -> None:
        device, self.processes = pick_device(device), processes or Processes()
        self.module: Any = channels_last(network.to(device))
        if isinstance(loss_function, DiceBoundaryLoss):
            loss_function.mean_over_processes = self.processes.mean
        super().__init__(
            device,
            _ENDLESS if recipe.minutes else max_epochs,
            train_data_loader,
            share(self.module) if self.processes.count > 1 else self.module,
            optimizer,
            LabelledOnly(loss_function),
            epoch_length,
            non_blocking=True,  # A GPU's batches are pinned.
            inferer=inferer,
            train_handlers=train_handlers,
            amp=fast_dtype(device, inferer.amp) == torch.float16,  # MONAI's flag adds the loss scaling that it needs.
            decollate=False,
            optim_set_to_none=True,
        )
        self.recipe, self.minutes = recipe, recipe.minutes
        self._origin = "trained" if recipe.start else "random"
        self.blocks = train_data_loader.dataset
        self.rates = [group["lr"] for group in optimizer.param_groups]
        self.losses: list[float] = []
        self.progress, self.reserved_seconds = 0.0, 0.0
        self.at_exit = ExitStack()
        self._began, self._ticked = time.monotonic(), math.nan
        self.add_event_handler(Events.EPOCH_STARTED, self._begin_epoch)
        self.add_event_handler(Events.ITERATION_STARTED, fit_threads)
        self.add_event_handler(Events.ITERATION_STARTED, self._set_rates)
        self.add_event_handler(IterationEvents.LOSS_COMPLETED, self._check_loss)
        self.add_event_handler(IterationEvents.BACKWARD_COMPLETED, self._clip_gradients)
        self.add_event_handler(Events.ITERATION_COMPLETED, self._end_step)

    @property
    def seconds(self) -> float:
        """The run's length so far, before any interruption too."""
        return time.monotonic() - self._began

    @property
    def epoch_loss(self) -> float:
        return fmean(self.losses)

    @property
    def settings(self) -> dict[str, Any]:
        """What a resumed run must not change."""
        own = {f"--{name}": getattr(self.recipe, name) for name in ("preset", "batch_size", "learning_rate")}
        blocks = {f"--{name}": getattr(self.blocks, name) for name in ("seed", "block_size", "steps_per_epoch")}
        parts = {"kind of network": self.module, "loss": self.loss_function.loss}  # type: ignore[attr-defined]
        kinds = {
            name: None if isinstance(part, OurNetwork | DiceBoundaryLoss) else type(part).__name__
            for name, part in parts.items()
        }
        kinds["--classes"] = str(self.recipe.classes) if self.recipe.classes else None
        return kinds | {"network": self.module.arguments, "--start_from": self._origin} | own | blocks

    def snapshot(self) -> dict[str, Any]:
        """The state after an epoch, as plain data and tensors."""
        return {
            "network": self.module.state_dict(),
            "optimizer": self.optimizer.state_dict(),
            "scaler": self.scaler and self.scaler.state_dict(),
            "position": (self.state.epoch, self.state.iteration, self.seconds, self.progress, self.reserved_seconds),
            "budget": (self.minutes, self.state.max_epochs),
        }

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Goes on from a `snapshot`, under its budget unless the recipe has one of its own."""
        self.module.load_state_dict(snapshot["network"])
        self.optimizer.load_state_dict(snapshot["optimizer"])
        if self.scaler and snapshot["scaler"]:
            self.scaler.load_state_dict(snapshot["scaler"])
        state = self.state
        state.epoch, state.iteration, seconds, self.progress, self.reserved_seconds = snapshot["position"]
        self._began = time.monotonic() - seconds
        self.blocks.first_step = state.iteration
        if not self.recipe.budgeted or (self.minutes and self.minutes == snapshot["budget"][0]):
            self.minutes, state.max_epochs = snapshot["budget"]
        elif self.minutes:
            self.progress = seconds / (60 * self.minutes)
        if self.minutes and self.progress >= 1:
            state.max_epochs = state.epoch

    def _announce(self) -> None:
        state = self.state
        logger.info(
            "Training %s from %s weights on %s: %s of %d steps.",
            self.recipe.preset if isinstance(self.module, OurNetwork) else type(self.module).__name__,
            self._origin,
            state.device if self.processes.count == 1 else f"{self.processes.count} × {state.device}",
            f"{self.minutes:g} minutes, in epochs" if self.minutes else f"{state.max_epochs} epochs",
            state.epoch_length,
        )

    def run(self) -> None:  # type: ignore[override]
        self.add_event_handler(Events.STARTED, self._announce)  # After a handler has restored the budget.
        with (
            self.at_exit,
            computing_on(self.state.device),
            memory_errors("Training", SMALLER),
            # MONAI returns the whole network to training mode before each step, so the norms are frozen after that.
            self.network.register_forward_pre_hook(lambda network, _: self._freeze_norms(network)),
            # NumPy's idle BLAS threads spin, and would take cores from the network.
            threadpool_limits(1, "blas"),
        ):
            warnings.filterwarnings("ignore", "`torch.cuda.amp.GradScaler", FutureWarning)  # MONAI makes it.
            self._prepare_network()
            try:
                super().run()
            except KeyboardInterrupt:
                go_on = "Add --resume true to go on from the last whole epoch."
                raise KeyboardInterrupt(
                    f"Interrupted. {go_on if self.state.epoch > 1 else 'No epoch was finished.'}"
                ) from None

    def _prepare_network(self) -> None:
        """Fails now if the network or the loss cannot be trained."""
        if not isinstance(self.module, OurNetwork):
            self.blocks.block_size = fitting_block(self.module, self.recipe, self.blocks.block_size)
            self.module.window = tuple(self.blocks.block_size)
        self.blocks.centred = can_stream(self.module)
        with_initial_weights(self.module, self.recipe)
        shape = (self.recipe.batch_size // self.processes.count, self.recipe.channels, *self.blocks.block_size)
        check_step(self.module, self.loss_function, self.inferer, shape)

    def _begin_epoch(self) -> None:
        self.losses.clear()
        torch.manual_seed(hash((self.blocks.seed, self.state.epoch, self.processes.rank)))  # For dropout, on resuming.

    def _iteration(self, engine: Any, batchdata: Any) -> dict[str, Any]:
        # Blocks have one shape, so timing cuDNN's algorithms repays. Validation would time them for every core.
        before, torch.backends.cudnn.benchmark = torch.backends.cudnn.benchmark, True
        try:
            return super()._iteration(engine, batchdata)
        finally:
            torch.backends.cudnn.benchmark = before

    def _freeze_norms(self, network: nn.Module) -> None:
        if self.progress >= self.recipe.freeze_norms_at:
            freeze_norms(network)

    def _set_rates(self) -> None:
        if not self.minutes:
            self.progress = (self.state.iteration - 1) / (self.state.max_epochs * self.state.epoch_length)
        elif math.isnan(self._ticked):
            self._ticked = self.seconds
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * self.recipe.schedule(self.progress)

    def _check_loss(self) -> None:
        self.losses.append(self.processes.mean(self.state.output["loss"]).item())
        if not math.isfinite(self.losses[-1]):
            self._stop(f"The loss is {self.losses[-1]}")

    def _end_step(self) -> None:
        if self.minutes:
            # What is left of the schedule is spread over the time that is left, whatever reading and validating took.
            left, took = 60 * self.minutes - self.reserved_seconds - self._ticked, self.seconds - self._ticked
            self.progress = self.processes.agree(
                self.progress + (1 - self.progress) * took / left if took < left else 1
            )
            self._ticked += took
            if self.progress >= 1:
                self.state.max_epochs = self.state.epoch
                self.terminate_epoch()
        # The last step of an epoch has no later loss to show that it diverged before its weights are saved.
        last = self.progress >= 1 or self.state.iteration % self.state.epoch_length == 0
        if last and not all(tensor.isfinite().all() for tensor in self.module.state_dict().values()):
            self._stop("The weights are not finite")

    def _stop(self, cause: str) -> None:
        raise LithosegError(
            f"{cause} at step {self.state.iteration}, so training stops and saves nothing more; "
            "try a lower --learning_rate, or --amp false."
        )

    def _clip_gradients(self) -> None:
        if self.recipe.max_gradient_norm is not None:
            if self.scaler is not None:
                self.scaler.unscale_(self.optimizer)
            nn.utils.clip_grad_norm_(self.network.parameters(), self.recipe.max_gradient_norm)

"""The training engine."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from typing import Any

import torch
from ignite.engine import Events
from monai.engines import SupervisedTrainer
from monai.engines.utils import IterationEvents
from monai.inferers import Inferer
from threadpoolctl import threadpool_limits
from torch import Tensor, nn

from custom_nets.conventions import LithosegError
from custom_nets.engines.recipes import Recipe
from custom_nets.inferers.hardware import fast_dtype, pick_device
from custom_nets.inferers.tuning import channels_last
from custom_nets.options import as_flag

logger = logging.getLogger(__name__)


class BlockInferer(Inferer):
    """One pass over a training batch, in the precision that the device is fast at unless `amp` is false."""

    def __init__(self, amp: bool = True) -> None:
        self.amp = as_flag("amp", amp)

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Tensor:
        dtype = fast_dtype(inputs.device, self.amp)
        # PyTorch 2.13 gives garbage for the bfloat16 weight gradient of a CPU convolution whose first side is 2.
        if dtype == torch.bfloat16 and inputs.shape[2] <= 2 * getattr(network, "stride", inputs.shape[2]):
            dtype = torch.float32
        with torch.autocast(inputs.device.type, dtype, enabled=dtype != torch.float32):
            return network(inputs)


class CoreTrainer(SupervisedTrainer):
    """MONAI's trainer with a recipe's schedule, clipping and norm freezing. It stops at a loss that is not finite."""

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
    ) -> None:
        device = pick_device(device)
        super().__init__(
            device,
            max_epochs,
            train_data_loader,
            channels_last(network.to(device)),
            optimizer,
            loss_function,
            epoch_length,
            inferer=inferer,
            train_handlers=train_handlers,
            amp=inferer.amp and device.type == "cuda",  # MONAI's flag adds the loss scaling that float16 needs.
            decollate=False,
            optim_set_to_none=True,
        )
        self.recipe = recipe
        self.rates = [group["lr"] for group in optimizer.param_groups]
        self.add_event_handler(Events.ITERATION_STARTED, self._set_rates)
        self.add_event_handler(IterationEvents.LOSS_COMPLETED, self._check_loss)
        self.add_event_handler(Events.ITERATION_COMPLETED(every=epoch_length), self._check_weights)
        self.add_event_handler(IterationEvents.BACKWARD_COMPLETED, self._clip_gradients)

    @property
    def progress(self) -> float:
        """The share of the run that was done before this step."""
        return (self.state.iteration - 1) / (self.state.max_epochs * self.state.epoch_length)

    def run(self) -> None:  # type: ignore[override]
        state = self.state
        logger.info(
            "Training %s on %s: %d epochs of %d steps.",
            self.recipe.preset,
            state.device,
            state.max_epochs,
            state.epoch_length,
        )
        with (
            # MONAI returns the whole network to training mode before each step, so the norms are frozen after that.
            self.network.register_forward_pre_hook(lambda network, _: self._freeze_norms(network)),
            # NumPy's idle BLAS threads spin, and would take cores from the network.
            threadpool_limits(1, "blas"),
        ):
            super().run()

    def _freeze_norms(self, network: nn.Module) -> None:
        if self.progress >= self.recipe.freeze_norms_at:
            network.eval()

    def _set_rates(self) -> None:
        for group, rate in zip(self.optimizer.param_groups, self.rates, strict=True):
            group["lr"] = rate * self.recipe.schedule(self.progress)

    def _check_loss(self) -> None:
        if not (loss := self.state.output["loss"]).isfinite():
            self._stop(f"The loss is {loss.item()}")

    def _check_weights(self) -> None:
        """The last step of an epoch has no later loss to show that it diverged before its weights are saved."""
        if not all(tensor.isfinite().all() for tensor in self.network.state_dict().values()):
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

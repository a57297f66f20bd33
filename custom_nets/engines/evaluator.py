"""The engine behind inference, evaluation and validation."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from typing import Any

import torch
from ignite.engine import Events
from monai.engines import SupervisedEvaluator
from monai.engines.utils import IterationEvents
from torch.utils.data import Dataset

from custom_nets.conventions import LithosegError, user_error
from custom_nets.inferers import LogInferer, SlabInferer
from custom_nets.inferers.hardware import pick_device

logger = logging.getLogger(__name__)


class CoreEvaluator(SupervisedEvaluator):
    """Segments one core or log an iteration. A bad one is reported, the others go on, and the run fails at its end.

    Args:
        dataset: dictionaries with a ``name`` and a `SurveyedScan` or `ScaledLog` as ``image``. The engine reads them
            itself, since an error in a data loader would end the loop.
        postprocessing: gets such a dictionary with what the inferer segments as ``pred``, and consumes it.
    """

    def __init__(
        self,
        device: str | torch.device,
        dataset: Dataset[Any],
        network: torch.nn.Module,
        inferer: SlabInferer | LogInferer,
        postprocessing: Callable[[dict[str, Any]], dict[str, Any]],
        key_val_metric: dict[str, Any] | None = None,
        val_handlers: Sequence[Any] | None = None,
        additional_metrics: dict[str, Any] | None = None,
    ) -> None:
        device = pick_device(device)
        super().__init__(
            device,
            range(len(dataset)),  # type: ignore[arg-type]
            network.to(device),
            inferer=inferer,
            key_val_metric=key_val_metric,
            additional_metrics=additional_metrics,
            val_handlers=val_handlers,
            decollate=False,
        )
        self.dataset = dataset
        self.postprocessing = postprocessing
        self.failures: list[str] = []

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        if not self.state.epoch_length:
            raise LithosegError("--dataset_dir is missing; add it, with the folder of the scans.")
        self.failures = []
        super().run(global_epoch)
        if self.failures:
            raise LithosegError(f"{len(self.failures)} of {self.state.epoch_length} scans failed; the others are done.")

    def _fire_event(self, event_name: Any, *args: Any, **kwargs: Any) -> None:
        # A scan that failed has no output for metrics and handlers to read.
        if event_name != Events.ITERATION_COMPLETED or self.state.output:
            super()._fire_event(event_name, *args, **kwargs)

    def _iteration(self, engine: Any, index: Any) -> Any:
        try:
            data = self.dataset[index]
            pred = engine.inferer.segment(data["image"], self.network, data["name"], data.get("label"))
            engine.state.output = [self.postprocessing(data | {"pred": pred})]
        except Exception as error:
            if (mistake := user_error(error)) is None:
                raise
            self.failures.append(str(mistake))
            if len(self.failures) == engine.state.epoch_length:
                raise
            logger.error("%s", mistake)
            return []
        engine.fire_event(IterationEvents.MODEL_COMPLETED)
        return engine.state.output

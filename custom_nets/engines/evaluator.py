"""The engine behind inference, evaluation and validation."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from itertools import chain
from typing import Any, cast

import torch
from ignite.engine import Events
from monai.engines import SupervisedEvaluator
from monai.engines.utils import IterationEvents
from torch.utils.data import Dataset

from custom_nets.engines.batch import Batch, Saver
from custom_nets.inferers import LogInferer, Segmentation, SlabInferer
from custom_nets.pipelines.shared_scan import Share, collecting, offer
from custom_nets.training.processes import Processes, join_for_inference
from custom_nets.utils.conventions import LithosegError, user_error
from custom_nets.utils.hardware import pick_device

logger = logging.getLogger(__name__)


class CoreEvaluator(SupervisedEvaluator):
    """Segments one core or log an iteration. A bad one is reported, the others go on, and the run fails at its end.

    Args:
        dataset: dictionaries with a ``name`` and a `SurveyedScan` or `ScaledLog` as ``image``. The engine reads them
            itself, since an error in a data loader would end the loop.
        postprocessing: gets such a dictionary with what the inferer segments as ``pred``, and consumes it.
        batch: skips what is finished, and shares out the rest under ``torchrun``. Without one, this process
            segments every scan, as evaluation and validation need.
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
        batch: Batch | None = None,
    ) -> None:
        device = pick_device(device)
        self.batch, self.processes = batch, join_for_inference(device) if batch else Processes()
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
        self._own: dict[int, str | None] = {}
        self._by_slabs = False

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        if not self.state.epoch_length:
            raise LithosegError("--dataset_dir is missing; add it, with the folder of the scans.")
        self.failures = []
        self._own = self._plan(self.batch) if self.batch else dict.fromkeys(range(self.state.epoch_length))
        super().run(global_epoch)
        # torchrun ends all processes once one has failed, so none may do so before all are done.
        if failures := list(chain(*self.processes.gather(self.failures))):
            many = f"{len(failures)} of {self.state.epoch_length} scans failed; the others are done."
            raise LithosegError(failures[-1] if len(failures) == self.state.epoch_length else many)

    def _plan(self, batch: Batch) -> dict[int, str | None]:
        """The stamps of the scans that this process works on, by index."""
        steps = getattr(self.postprocessing, "transforms", [self.postprocessing])
        saver = steps[-1] if steps and isinstance(steps[-1], Saver) else None
        left = batch.plan(self.dataset.data, self.network, saver, self.processes)  # type: ignore[attr-defined]
        self._by_slabs = isinstance(self.inferer, SlabInferer) and 0 < len(left) < self.processes.count
        return left if self._by_slabs else dict(list(left.items())[self.processes.rank :: self.processes.count])

    def _fire_event(self, event_name: Any, *args: Any, **kwargs: Any) -> None:
        # A scan that failed has no output for metrics and handlers to read.
        if event_name != Events.ITERATION_COMPLETED or self.state.output:
            super()._fire_event(event_name, *args, **kwargs)

    def _iteration(self, engine: Any, index: Any) -> Any:
        if index not in self._own:
            return []
        if self._by_slabs and self.processes.rank:
            offer(self.processes, lambda: self._share(self.dataset[index]))
            return []
        try:
            engine.state.output = [self._together(index) if self._by_slabs else self._alone(index)]
        except Exception as error:
            if (mistake := user_error(error)) is None:
                raise
            self.failures.append(str(mistake))
            if len(self.failures) < engine.state.epoch_length:
                logger.error("%s", mistake)
            elif self.processes.count == 1:
                raise
            return []
        engine.fire_event(IterationEvents.MODEL_COMPLETED)
        return engine.state.output

    def _alone(self, index: int) -> dict[str, Any]:
        data, inferer = self.dataset[index], cast(Any, self.inferer)
        return self._finish(index, data, inferer.segment(data["image"], self.network, data["name"], data.get("label")))

    def _together(self, index: int) -> dict[str, Any]:
        """Each process computes a share of one scan's slabs, and the first writes the results."""
        with collecting(self.processes) as others:
            data = self.dataset[index]
            precision, own = self._share(data)
            slabs = chain(own, others(data["name"], precision))
            return self._finish(index, data, Segmentation(slabs, data["image"]))

    def _share(self, data: dict[str, Any]) -> Share:
        inferer, share = cast(SlabInferer, self.inferer), (self.processes.rank, self.processes.count)
        return self._precision(data), inferer.slabs(data["image"], self.network, data["name"], share=share)

    def _finish(self, index: int, data: dict[str, Any], pred: object) -> dict[str, Any]:
        return self.postprocessing(data | {"pred": pred, "stamp": self._own[index], "precision": self._precision(data)})

    def _precision(self, data: dict[str, Any]) -> str:
        shape = getattr(data["image"], "source", data["image"]).shape
        return cast(SlabInferer, self.inferer).precision(self.network, shape)

"""The engine behind a config's inference, evaluation and validation."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events
from monai.engines import SupervisedEvaluator
from monai.engines.utils import IterationEvents

from custom_nets.engines.inference_parts import Batch, Saver
from custom_nets.engines.workflow import config_settings
from custom_nets.io.outputs import Outputs
from custom_nets.options.values import as_flag
from custom_nets.pipelines.batch import BatchRun
from custom_nets.pipelines.destination import Destination, Input
from custom_nets.pipelines.pipeline import Pipeline, Prepared, Segmented
from custom_nets.training.processes import join_for_inference
from custom_nets.utils.conventions import Item, LithosegError
from custom_nets.utils.hardware import pick_device


class CoreEvaluator(SupervisedEvaluator):
    """A `BatchRun` as a MONAI engine: one core or log an iteration, through the `Pipeline` that a config describes.

    Args:
        dataset: dictionaries with a ``name`` and a `SurveyedScan` or `ScaledLog` as ``image``. The engine reads them
            itself, since an error in a data loader would end the loop.
        postprocessing: gets such a dictionary, with what the inferer segments as ``pred``.
    """

    def __init__(
        self,
        device: str | torch.device,
        dataset: Any,
        network: torch.nn.Module,
        inferer: Any,
        postprocessing: Callable[[Item], Item],
        key_val_metric: dict[str, Any] | None = None,
        val_handlers: Sequence[Any] | None = None,
        additional_metrics: dict[str, Any] | None = None,
        batch: Batch | None = None,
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
        self.dataset, self.postprocessing, self.batch = dataset, postprocessing, batch
        self.inputs: BatchRun

    def run(self, global_epoch: int = 1) -> None:  # type: ignore[override]
        if not self.state.epoch_length:
            raise LithosegError("--dataset_dir is missing; add it, with the folder of the scans.")
        pipeline = Pipeline(self._prepare, self.network, self.inferer, self._finish)
        paths = {item["name"]: _as_input(item.get("image", "")) for item in self.dataset.data}
        destination = self._destination()
        self.inputs = BatchRun(
            pipeline, paths, destination, join_for_inference() if destination and self.batch else None
        )
        super().run(global_epoch)
        self.inputs.conclude()

    def _destination(self) -> Destination | None:
        for step in getattr(self.postprocessing, "transforms", [self.postprocessing]):
            if isinstance(step, Saver):
                overwrite = self.batch is not None and as_flag("overwrite", self.batch.overwrite)
                return Destination(
                    step.folder, step.files(self.network), [config_settings(), step.provenance], overwrite
                )
        return None

    def _prepare(self, _: Path) -> Prepared:
        data = self.dataset[self.state.batch]
        return Prepared(data, data["image"], data.get("label"))

    def _finish(self, found: Segmented, outputs: Outputs | None) -> Item:
        return self.postprocessing(
            found.original | {"pred": found.mask, "precision": found.precision, "outputs": outputs}
        )

    def _iteration(self, engine: Any, index: Any) -> Any:
        result = self.inputs.run_one(self.dataset.data[index]["name"])
        engine.state.output = [] if result is None else [result]
        if result is not None:
            engine.fire_event(IterationEvents.MODEL_COMPLETED)
        elif len(self.inputs.failures) == self.state.epoch_length and self.inputs.processes.count == 1:
            self.inputs.conclude()  # The metrics would have nothing to compute.
        return engine.state.output

    def _fire_event(self, event_name: Any, *args: Any, **kwargs: Any) -> None:
        # An input that failed or was skipped has no output for metrics and handlers to read.
        if self.state.output or event_name != Events.ITERATION_COMPLETED:
            super()._fire_event(event_name, *args, **kwargs)


def _as_input(image: Any) -> Input:
    return image if isinstance(image, tuple) else Path(image)

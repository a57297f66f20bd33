"""Scores of segmentations against their labels."""

from __future__ import annotations

import logging
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.transforms import Transform

from custom_nets.metrics import score_masks
from custom_nets.options.training import ScoreOptions
from custom_nets.options.values import as_flag, as_path
from custom_nets.pipelines.scoring import scores_outputs, write_scores
from custom_nets.transforms.segmentation import Segmentation

logger = logging.getLogger(__name__)


class AsMaskd(Transform):
    """Makes ``pred`` and ``label`` (1, *spatial) tensors, as MONAI's metrics take them."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        pred = data["pred"]
        masks = {"pred": pred.array() if isinstance(pred, Segmentation) else pred, "label": data["label"]}
        return data | {key: torch.from_numpy(mask)[None] for key, mask in masks.items()}


class ScoreReport:
    """A handler that writes ``metrics.json``: every metric's mean, and each image's scores under `key`."""

    def __init__(self, output_dir: str, key: str = "cores", overwrite: object = False, **options: object) -> None:
        self.path, self.key = as_path("output_dir", output_dir) / "metrics.json", key
        self.overwrite, self.options = as_flag("overwrite", overwrite), ScoreOptions.read(**options)
        self.scores: dict[str, dict[str, float | None]] = {}

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._claim)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._score)
        engine.add_event_handler(Events.COMPLETED, self._write)

    def _claim(self, engine: Any) -> None:
        self.outputs = scores_outputs(self.path, Path(engine.dataset.data[0]["label"]).parent, self.overwrite)
        with self.outputs:
            self.outputs.claim([self.path.name])

    def _score(self, engine: Any) -> None:
        for data in engine.state.output:
            pred, label = (data[key][0].numpy() for key in ("pred", "label"))
            scores = score_masks(
                pred, label, self.options.voxel_size or data.get("spacing_mm"), self.options.connectivity
            )
            self.scores[data["name"]] = scores
            logger.info("%s: Dice %s", data["name"], "undefined" if scores["dice"] is None else f"{scores['dice']:.4f}")

    def _write(self, engine: Any) -> None:
        if not self.scores:
            return
        mean = {}
        for key in dict.fromkeys(key for scores in self.scores.values() for key in scores):
            values = [value for scores in self.scores.values() if (value := scores.get(key)) is not None]
            mean[key] = fmean(values) if values else None
        write_scores(self.outputs, {"mean": mean, self.key: self.scores, "failed": engine.inputs.failures})
        logger.info("Wrote %s", self.path)

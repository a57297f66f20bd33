"""Scores of segmentations against their labels."""

from __future__ import annotations

import logging
from pathlib import Path
from statistics import fmean
from typing import Any

import torch
from ignite.engine import Engine, Events
from monai.transforms import Transform

from custom_nets.inferers import Segmentation
from custom_nets.io.atomic import write_json
from custom_nets.metrics import score_masks
from custom_nets.options.values import as_connectivity, as_path, as_spacing
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY

logger = logging.getLogger(__name__)


class AsMaskd(Transform):
    """Makes ``pred`` and ``label`` (1, *spatial) tensors, as MONAI's metrics take them."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        pred = data["pred"]
        masks = {"pred": pred.array() if isinstance(pred, Segmentation) else pred, "label": data["label"]}
        return data | {key: torch.from_numpy(mask)[None] for key, mask in masks.items()}


class ScoreReport:
    """A handler that writes ``metrics.json``: every metric's mean, and each image's scores under `key`."""

    def __init__(
        self, output_dir: str, connectivity: int = DEFAULT_CONNECTIVITY, voxel_size: object = None, key: str = "cores"
    ) -> None:
        self.key = key
        self.path: Path = as_path("output_dir", output_dir) / "metrics.json"
        self.connectivity = as_connectivity(connectivity)
        self.spacing_mm = as_spacing(voxel_size)
        self.scores: dict[str, dict[str, float | None]] = {}

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._score)
        engine.add_event_handler(Events.COMPLETED, self._write)

    def _score(self, engine: Any) -> None:
        for data in engine.state.output:
            pred, label = (data[key][0].numpy() for key in ("pred", "label"))
            scores = score_masks(pred, label, self.spacing_mm or data.get("spacing_mm"), self.connectivity)
            self.scores[data["name"]] = scores
            logger.info("%s: Dice %s", data["name"], "undefined" if scores["dice"] is None else f"{scores['dice']:.4f}")

    def _write(self, engine: Any) -> None:
        if not self.scores:
            return
        mean = {}
        for key in dict.fromkeys(key for scores in self.scores.values() for key in scores):
            values = [value for scores in self.scores.values() if (value := scores.get(key)) is not None]
            mean[key] = fmean(values) if values else None
        write_json(self.path, {"mean": mean, self.key: self.scores, "failed": engine.failures})
        logger.info("Wrote %s", self.path)

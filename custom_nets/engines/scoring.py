"""Scores of segmentations against their labels."""

from __future__ import annotations

import logging
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from ignite.engine import Engine, Events
from monai.transforms import Transform

from custom_nets.metrics import score_masks
from custom_nets.metrics.scoring import class_scores, one_class
from custom_nets.options.training import ScoreOptions
from custom_nets.options.values import as_flag, as_path
from custom_nets.pipelines.core_volumes import ExtraVolumes
from custom_nets.pipelines.scoring import scores_outputs, write_scores
from custom_nets.transforms.segmentation import Segmentation
from custom_nets.utils.conventions import VOID

logger = logging.getLogger(__name__)


class AsMaskd(Transform):
    """Makes ``pred`` and ``label`` (1, *spatial) tensors for MONAI's metrics, or a channel for each class."""

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        pred, label = data["pred"], data["label"]
        if not isinstance(pred, Segmentation) or not pred.classes:
            masks = (pred.array() if isinstance(pred, Segmentation) else pred)[None], label[None]
            return data | {"pred": torch.from_numpy(masks[0]), "label": torch.from_numpy(masks[1])}
        indices, numbers = (
            ExtraVolumes(pred, probability=False).indices(pred.phases()[0]),
            range(len(pred.classes.names)),
        )
        return data | {
            "pred": torch.from_numpy(np.stack([indices == number for number in numbers])),
            "label": torch.from_numpy(np.stack([one_class(label, number) for number in numbers])),
            "class_names": pred.classes.names,
        }


class ScoreReport:
    """Writes ``metrics.json``: each metric's mean, how many images that holds, and their scores under `key`."""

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
            pred, label, names = data["pred"].numpy(), data["label"].numpy(), data.get("class_names")
            void, spacing_mm = VOID if names else 0, self.options.voxel_size or data.get("spacing_mm")
            scores = score_masks(pred[void], label[void], spacing_mm, self.options.connectivity)
            scores |= class_scores(names, pred, label) if names else {}
            self.scores[data["name"]] = scores
            logger.info("%s: Dice %s", data["name"], "undefined" if scores["dice"] is None else f"{scores['dice']:.4f}")

    def _write(self, engine: Any) -> None:
        if not self.scores:
            return
        mean, count = {}, {}
        for key in dict.fromkeys(key for scores in self.scores.values() for key in scores):
            values = [value for scores in self.scores.values() if (value := scores.get(key)) is not None]
            mean[key], count[key] = fmean(values) if values else None, len(values)
        write_scores(
            self.outputs, {"mean": mean, "count": count, self.key: self.scores, "failed": engine.inputs.failures}
        )
        if mean["dice"] is not None:
            logger.info("Mean Dice of %d of %d: %.4f", count["dice"], engine.state.epoch_length, mean["dice"])
        logger.info("Wrote %s", self.path)

"""What a training run has measured so far."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.transforms.log_scaling import ScaledLog
from custom_nets.utils.conventions import UNLABELLED

_GREYS = np.linspace(-4.01, 4.01, 2049)


@dataclass
class History:
    """By epoch. Epoch 0 is the model that training began with, unless that was untrained.

    Attributes:
        scores: the validation's key metric.
        threshold: that of the best threshold; see `best_threshold_dice`.
        metrics: all of the latest validation's.
    """

    steps: dict[int, int] = field(default_factory=lambda: {0: 0})
    losses: dict[int, float] = field(default_factory=dict)
    scores: dict[int, float] = field(default_factory=dict)
    threshold: float | None = None
    metrics: dict[str, float] = field(default_factory=dict)

    @property
    def best_epoch(self) -> int:
        """The latest of the best."""
        return max(self.scores, key=lambda epoch: (np.nan_to_num(self.scores[epoch], nan=-math.inf), epoch))

    @property
    def outcome(self) -> dict[str, float | None]:
        return {"before": self.scores.get(0), "after": self.scores[self.best_epoch], "best_threshold": self.threshold}


def best_threshold_dice(dataset: Any) -> float:
    """The mean Dice of one threshold on the scaled greys, dark or bright, chosen with these very labels in hand."""
    curves = []
    for index in range(len(dataset)):
        data = dataset[index]
        counts = np.zeros((2, len(_GREYS) - 1))
        for greys, label in _labelled_parts(data["image"], data["label"]):
            counts += [
                np.histogram(greys[part], _GREYS)[0] for part in ((label != 1) & (label != UNLABELLED), label == 1)
            ]
        false, true = np.concatenate([counts.cumsum(axis=1), counts[:, ::-1].cumsum(axis=1)], axis=1)
        total = false + true + np.count_nonzero(data["label"] == 1)
        curves.append(np.divide(2 * true, total, out=np.ones_like(total), where=total > 0))
    return float(np.mean(curves, axis=0).max())


def _labelled_parts(image: Any, label: NDArray[np.int8]) -> Iterator[tuple[NDArray[np.float32], NDArray[np.int8]]]:
    """Greys and their label, without the nulls and the air, which the network is spared too."""
    if isinstance(image, ScaledLog):
        for start in range(0, len(label), 4096):
            rows = slice(start, start + 4096)
            known = label[rows] if image.nulls is None else np.where(image.nulls[rows], UNLABELLED, label[rows])
            yield image.read(rows, slice(0, label.shape[1]))[0], known
        return
    for z in np.flatnonzero((label != UNLABELLED).any(axis=(0, 1))).tolist():
        box = np.s_[:, :, z : z + 1]
        yield image.greys(box), np.where(image.sample(z, z + 1)[0], label[box], UNLABELLED)

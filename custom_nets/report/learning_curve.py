"""A picture of a training run."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure

from custom_nets.report.charts import ACCENT, INK, save_chart


def write_learning_curve(
    path: Path,
    steps: Mapping[int, int],
    losses: Mapping[int, float],
    scores: Mapping[int, float],
    threshold: float | None,
) -> None:
    """The loss and the validation Dice, all by epoch, against the steps."""

    def draw(figure: Figure) -> None:
        left, right = figure.subplots(1, 2, sharex=True)
        left.plot([steps[epoch] for epoch in losses], list(losses.values()), marker=".")
        left.set(xlabel="steps", ylabel="training loss")
        right.plot([steps[epoch] for epoch in scores], list(scores.values()), color=ACCENT, marker="o", label="model")
        if threshold is not None:
            right.axhline(threshold, color=INK, linestyle=":", label="best threshold")
        right.set(xlabel="steps", ylabel="validation Dice")
        right.legend()

    with path.open("wb") as file:
        save_chart(draw, (8, 3), file, format="png", dpi=130)

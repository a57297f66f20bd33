"""Handlers that show a training run as it goes."""

from __future__ import annotations

import logging
from functools import cache
from typing import Any

from ignite.engine import Engine, Events
from tqdm import tqdm

from custom_nets.options.values import as_path
from custom_nets.training.run_folder import EVENTS
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.extras import require

logger = logging.getLogger(__name__)


class Progress:
    """A progress bar within each epoch, and a line with the mean loss after it."""

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, lambda: self.bar.update())
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._finish)

    def _start(self, trainer: Any) -> None:
        hidden = True if trainer.processes.rank else None
        self.bar = tqdm(
            desc=_title(trainer), total=trainer.state.epoch_length, unit="step", leave=False, disable=hidden
        )

    def _finish(self, trainer: Any) -> None:
        self.bar.close()
        logger.info("%s: loss %.4f", _title(trainer), trainer.epoch_loss)


def _title(trainer: Any) -> str:
    if trainer.minutes:
        return f"Epoch {trainer.state.epoch}, {trainer.seconds / 60:.1f} of {trainer.minutes:g} minutes"
    return f"Epoch {trainer.state.epoch}/{trainer.state.max_epochs}"


@cache
def _has_tensorboard() -> bool:
    """Says so once if it is missing, however many folds are trained."""
    try:
        require("tensorboard", "No event files are written, as that")
    except LithosegError as missing:
        logger.info("%s", missing)
        return False
    return True


class TensorBoard:
    """Writes each step's loss and learning rate, and each validation's metrics, under ``tensorboard``.

    The tags are those of MONAI's ``TensorBoardStatsHandler``, which in a resumed run would draw lost steps twice.
    Without the tensorboard package, training goes on and there are no such files.
    """

    def __init__(self, output_dir: str, validator: Any) -> None:
        self.folder = as_path("output_dir", output_dir) / EVENTS
        self.validator = validator
        self.writer: Any = None

    def attach(self, engine: Any) -> None:
        if not engine.processes.rank and _has_tensorboard():
            engine.add_event_handler(Events.ITERATION_COMPLETED, self._step)
            engine.add_event_handler(Events.COMPLETED, lambda: self.writer and self.writer.close())
            self.validator.add_event_handler(Events.COMPLETED, self._validated, engine)

    def _add(self, scalars: dict[str, float], step: int) -> None:
        if self.writer is None:
            from torch.utils.tensorboard import SummaryWriter

            self.writer = SummaryWriter(str(self.folder), purge_step=step, flush_secs=10)
        for tag, value in scalars.items():
            self.writer.add_scalar(tag, value, step)

    def _step(self, trainer: Any) -> None:
        rate = trainer.optimizer.param_groups[0]["lr"]
        self._add({"train_loss": trainer.losses[-1], "learning_rate": rate}, trainer.state.iteration)

    def _validated(self, validator: Any, trainer: Any) -> None:
        self._add(validator.state.metrics, trainer.state.iteration)

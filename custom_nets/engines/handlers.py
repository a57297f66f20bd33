"""Handlers of a training run: its progress, its validation and its checkpoints."""

from __future__ import annotations

import logging
from pathlib import Path
from statistics import fmean
from typing import Any

from ignite.engine import Engine, Events
from tqdm import tqdm

from custom_nets import __version__
from custom_nets.conventions import LithosegError
from custom_nets.engines.data import Split
from custom_nets.io.atomic import make_folder, write_json
from custom_nets.io.checkpoint import Model, save_model
from custom_nets.options import as_count, as_flag, as_path

logger = logging.getLogger(__name__)

BEST, LAST, RECORD = "model.pt", "model_last.pt", "training.json"


def claim_folder(folder: Path, overwrite: bool) -> None:
    """Makes a run's folder, and fails if it holds a model that is not to be overwritten."""
    for path in (folder / BEST, folder / LAST):
        if path.exists() and not overwrite:
            raise LithosegError(f"{path}: a model is already there; choose another folder, or add --overwrite true.")
    make_folder(folder)


class Progress:
    """A progress bar within each epoch, and a line with the mean loss after it."""

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.EPOCH_STARTED, self._start)
        engine.add_event_handler(Events.ITERATION_COMPLETED, self._step)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._finish)

    def _start(self, engine: Engine) -> None:
        self.losses: list[float] = []
        self.title = f"Epoch {engine.state.epoch}/{engine.state.max_epochs}"
        self.bar = tqdm(desc=self.title, total=engine.state.epoch_length, unit="step", leave=False, disable=None)

    def _step(self, engine: Any) -> None:
        self.losses.append(engine.state.output["loss"].item())
        self.bar.update()

    def _finish(self, engine: Engine) -> None:
        self.bar.close()
        logger.info("%s: loss %.4f", self.title, fmean(self.losses))


class KeepModels:
    """Validates every `interval` epochs and at the last, and writes the run's files.

    ``model.pt`` has the best validation score so far, ``model_last.pt`` the latest epoch, and ``training.json``
    the split and every score.

    Args:
        overwrite: replace the models of an earlier run, which is otherwise refused.
    """

    def __init__(self, output_dir: str, validator: Any, interval: int, split: Split, overwrite: bool = False) -> None:
        self.folder = as_path("output_dir", output_dir)
        self.best, self.last = self.folder / BEST, self.folder / LAST
        self.validator = validator
        self.interval = as_count("val_interval", interval)
        self.split = split
        self.overwrite = as_flag("overwrite", overwrite)
        self.scores: dict[int, float] = {}

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._check_folder)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._keep)
        engine.add_event_handler(Events.COMPLETED, self._conclude)

    def _check_folder(self) -> None:
        claim_folder(self.folder, self.overwrite)

    def _keep(self, trainer: Any) -> None:
        epoch, recipe = trainer.state.epoch, trainer.recipe
        notes = {"lithoseg": __version__, "epoch": epoch, "steps": trainer.state.iteration}
        if epoch % self.interval == 0 or epoch == trainer.state.max_epochs:
            self.validator.run(epoch)
            name = self.validator.state.key_metric_name
            self.scores[epoch] = notes[name] = float(self.validator.state.metrics[name])
            logger.info("Epoch %d: %s %.4f", epoch, name, notes[name])
        model = Model(trainer.network, recipe.preset, recipe.scaling, notes)
        save_model(self.last, model)
        if epoch in self.scores:
            if epoch == self._best_epoch():
                save_model(self.best, model)
            write_json(self.folder / RECORD, {"split": self.split.names, "validation_by_epoch": self.scores})

    def _best_epoch(self) -> int:
        return max(self.scores, key=lambda epoch: (self.scores[epoch], epoch))

    def _conclude(self) -> None:
        epoch = self._best_epoch()
        logger.info("Wrote %s, from epoch %d, with a validation score of %.4f.", self.best, epoch, self.scores[epoch])

"""The handler that validates a training run, keeps its models, and resumes it."""

from __future__ import annotations

import logging
import time
from copy import deepcopy
from dataclasses import asdict
from typing import Any

from ignite.engine import Engine, Events

from custom_nets import __version__
from custom_nets.io.checkpoint import Model, dump_model
from custom_nets.io.tables import write_json
from custom_nets.options.training import RunOptions
from custom_nets.options.values import as_path
from custom_nets.training.history import History, best_threshold_dice
from custom_nets.training.other_networks import check_storable
from custom_nets.training.resume_state import dump_state, load_state
from custom_nets.training.run_folder import BEST, CURVE, HISTORY, LAST, RESUME, RunFolder
from custom_nets.training.split import Split

logger = logging.getLogger(__name__)

_SUSPECT = 0.5
_FEW_STEPS = 100
_TRAINING_PER_VALIDATION = 12  # In time, under a budget of minutes.


class KeepModels:
    """Validates before training, every `interval` epochs and at the last, and writes the run's files.

    ``model.pt`` has the best validation score so far, be it that of the weights that training began with.
    Under a budget of minutes, validation comes as often as it can in a twelfth of the time.

    Args:
        overwrite: replace the models of an earlier run, which is otherwise refused.
        resume: go on from ``resume.pt``, if there is one.
        bundle_root: the bundle whose configs make the folder a bundle too.
    """

    def __init__(
        self,
        output_dir: str,
        validator: Any,
        interval: int,
        split: Split,
        overwrite: bool = False,
        resume: bool = False,
        bundle_root: str | None = None,
    ) -> None:
        self.folder = as_path("output_dir", output_dir)
        self.validator, self.split = validator, split
        self.options = RunOptions.read(val_interval=interval, overwrite=overwrite, resume=resume)
        self.template = None if bundle_root is None else as_path("bundle_root", bundle_root)
        self.files: RunFolder
        self.history = History()
        self.best: Any = None
        self.written: int | None = None
        self.validated_at = 0.0

    def attach(self, engine: Engine) -> None:
        engine.add_event_handler(Events.STARTED, self._begin)
        engine.add_event_handler(Events.EPOCH_COMPLETED, self._keep)
        engine.add_event_handler(Events.COMPLETED, self._conclude)

    def _settings(self, trainer: Any) -> dict[str, Any]:
        return trainer.settings | {"split": self.split.names, "set of labels": self.split.digest}

    def _data(self) -> dict[str, Any]:
        """What the weights may say of their data. They are passed on, so they name no scan."""
        if not self.split.shapes:
            return {"data": "simulated"}
        return {
            "data": "labelled",
            "images": len({item["image"] for item in (*self.split.train, *self.split.validation)}),
        }

    def _begin(self, trainer: Any) -> None:
        check_storable(trainer.module)
        resuming = self.options.resume and (self.folder / RESUME).is_file()
        if not trainer.processes.rank:
            files = RunFolder(self.folder, self.template, self._settings(trainer), self.options.overwrite or resuming)
            self.files = trainer.at_exit.enter_context(files)
        if resuming:
            state = load_state(self.folder / RESUME, self._settings(trainer))
            trainer.restore(state["trainer"])
            self.history, self.best = History(**state["history"]), state["best"]
            logger.info("Resuming after epoch %d, at step %d.", trainer.state.epoch, trainer.state.iteration)
        trainer.processes.agree(0)  # None writes before all have looked.
        if not resuming and trainer.recipe.start:
            self._validate(trainer)
            if self.history.scores[0] < _SUSPECT and not trainer.recipe.classes:
                logger.warning(
                    "That is low. If the labels cover only part of the data, stop and name it with --labelled_slices "
                    "or --ignore_label, or the rest is learnt as rock."
                )

    def _validate(self, trainer: Any) -> None:
        epoch, start, state = trainer.state.epoch, time.monotonic(), self.validator.state
        self.validator.run(epoch)
        trainer.reserved_seconds, self.validated_at = time.monotonic() - start, time.monotonic()
        self.history.metrics = {name: float(value) for name, value in state.metrics.items()}
        self.history.scores[epoch] = self.history.metrics[state.key_metric_name]
        if self.history.threshold is None:
            self.history.threshold = best_threshold_dice(self.validator.dataset)
        if epoch == self.history.best_epoch:
            self.best = deepcopy(trainer.module.state_dict())
        when = f"Epoch {epoch}" if epoch else "Before training"
        each = ""
        if (classes := trainer.recipe.classes) and state.key_metric_name in state.metric_details:
            means = state.metric_details[state.key_metric_name].nanmean(0).tolist()
            each = f" ({', '.join(f'{name} {mean:.3f}' for name, mean in zip(classes.names, means, strict=True))})"
        logger.info("%s: %s %.4f%s", when, state.key_metric_name, self.history.scores[epoch], each)

    def _keep(self, trainer: Any) -> None:
        epoch = trainer.state.epoch
        self.history.steps[epoch], self.history.losses[epoch] = trainer.state.iteration, trainer.epoch_loss
        affordable = time.monotonic() - self.validated_at >= _TRAINING_PER_VALIDATION * trainer.reserved_seconds
        due = trainer.processes.agree(affordable) if trainer.minutes else epoch % (self.options.val_interval or 1) == 0
        if due or epoch == trainer.state.max_epochs:
            self._validate(trainer)
        if not trainer.processes.rank:
            # This file goes first: from it, a resumed run writes all the others again.
            state = {"trainer": trainer.snapshot(), "history": asdict(self.history), "best": self.best}
            self.files.write(RESUME, dump_state(self._settings(trainer), state))
            self._write_models(trainer)
            self.files.commit()

    def _write_models(self, trainer: Any) -> None:
        history, recipe = self.history, trainer.recipe

        def checkpoint(epoch: int, weights: Any = None) -> bytes:
            notes: dict[str, Any] = {"lithoseg": __version__, "epoch": epoch, "steps": history.steps[epoch]}
            notes |= {"start": "trained" if recipe.start else "random"} | self._data()
            if epoch in history.scores:
                notes[self.validator.state.key_metric_name] = history.scores[epoch]
                notes |= {"dice_before": history.scores.get(0), "dice_of_threshold": history.threshold}
            return dump_model(Model(trainer.module, recipe.preset, recipe.scaling, notes), weights)

        self.files.write(LAST, checkpoint(trainer.state.epoch))
        if not history.scores:
            return
        if self.written != history.best_epoch:
            self.written = history.best_epoch
            self.files.write_best(checkpoint(self.written, self.best))
        by_epoch = {"validation_by_epoch": history.scores, "loss_by_epoch": history.losses}
        with self.files.writing(HISTORY) as path:
            write_json(path, {"split": self.split.names, "dice": history.outcome} | by_epoch)

    def _conclude(self, trainer: Any) -> None:
        history = self.history
        if trainer.state.epoch not in history.scores:  # A run that was resumed with a budget that it had already spent.
            self._validate(trainer)
        trainer.history = history
        if trainer.processes.rank:
            return
        from custom_nets.report.learning_curve import write_learning_curve

        self._write_models(trainer)
        with self.files.writing(CURVE) as path:
            write_learning_curve(path, history.steps, history.losses, history.scores, history.threshold)
        self.files.commit()
        self.files.remove(self.files.outdated)
        before, after, threshold = history.outcome.values()
        began = "" if before is None else f"{before:.4f} before training and "
        steps = trainer.state.iteration
        rival = "the best threshold" + " for the voids alone" * bool(trainer.recipe.classes)
        logger.info("Validation Dice: %s%.4f after %d steps; %s: %.4f.", began, after, steps, rival, threshold)
        if trainer.minutes and steps < _FEW_STEPS:
            logger.warning("That is few steps, as on a busy machine; go on with --resume true and more --minutes.")
        if before == 1:
            logger.warning("The labels are what the starting weights already give; correct them, then train again.")
        if history.best_epoch == 0:
            logger.warning(
                "Training made it worse (%.4f at best), so %s holds the weights that it began with. Check the labels, "
                "or label more; the trained weights are in %s.",
                max(score for epoch, score in history.scores.items() if epoch),
                self.folder / BEST,
                LAST,
            )
        logger.info("Wrote %s, from epoch %d, and %s.", self.folder / BEST, history.best_epoch, CURVE)

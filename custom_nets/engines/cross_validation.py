"""Trains once for each of a config's ``splits``, and tabulates the folds."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
from monai.bundle import ConfigParser

from custom_nets.engines.workflow import build, run_checked
from custom_nets.io.atomic import atomic_write, write_table
from custom_nets.options.values import as_flag, as_path
from custom_nets.training.run_folder import BEST, RESUME, claim_folder, complete_bundle, remove_records, remove_run

logger = logging.getLogger(__name__)

_TABLE = "cross_validation.csv"
_SCORES = ("precision", "recall", "dice", "iou", "mean_iou")


def run_folds(trainer_id: str, validator_id: str) -> None:
    """Runs the trainer, under `run_checked`. Of several folds, each goes to ``fold_N`` in the output folder.

    The folds share a budget of minutes. That folder becomes the best fold's bundle, and gets
    ``cross_validation.csv``. The table scores each fold's last epoch, since the best one is chosen on the very images
    that would score it.
    """
    run_checked(lambda parser: _train(parser, trainer_id, validator_id))


def _train(parser: ConfigParser, trainer_id: str, validator_id: str) -> None:
    splits = build(parser, "splits")
    root = as_path("output_dir", parser.get_parsed_content("output_dir"))
    source = as_path("bundle_root", parser.get_parsed_content("bundle_root"))
    overwrite, resume = (as_flag(name, parser.get_parsed_content(name)) for name in ("overwrite", "resume"))
    replacing = (root / BEST).exists()
    # An earlier cross-validation's folds go with its model, or with --overwrite if it never had one.
    earlier = sorted(root.glob("fold_[1-9]*")) if overwrite or (replacing and (root / _TABLE).exists()) else []
    earlier = [folder for folder in earlier if folder.name.removeprefix("fold_").isdecimal()]
    if len(splits) == 1:
        (trainer := build(parser, trainer_id)).run()
        if not trainer.processes.rank:
            for folder in earlier:
                remove_run(folder, source)
            if replacing:
                (root / _TABLE).unlink(missing_ok=True)
        return
    folders = [root / f"fold_{number}" for number in range(1, len(splits) + 1)]
    for folder in (root, *folders):
        claim_folder(folder, overwrite or (resume and (folders[0] / RESUME).is_file()), source)
    minutes = parser.get_parsed_content("recipe").minutes
    rows: list[dict[str, Any]] = []
    best = []
    for number, (split, folder) in enumerate(zip(splits, folders, strict=True), 1):
        logger.info("Fold %d of %d.", number, len(splits))
        own = {"split": split, "output_dir": folder, "minutes": minutes and minutes / len(splits)}
        (trainer := build(fold := ConfigParser(parser.get() | own), trainer_id)).run()
        key = fold.get_parsed_content(validator_id).state.key_metric_name
        scores = {name: trainer.history.metrics[key if name == "dice" else f"val_{name}"] for name in _SCORES}
        rows.append({"fold": number, "images": len(split.validation)} | scores)
        best.append(trainer.history.outcome["after"])
    if trainer.processes.rank:
        return
    scored = np.ma.masked_invalid([[row[name] for name in _SCORES] for row in rows])  # Precision may be undefined.
    for title, values in (("mean", scored.mean(axis=0)), ("sd", scored.std(axis=0, ddof=1))):
        rows.append({"fold": title} | dict(zip(_SCORES, values.filled(np.nan), strict=True)))
    write_table(root / _TABLE, {name: np.array([row.get(name, "") for row in rows]) for name in rows[0]})
    if replacing:  # What describes the model that is replaced goes with it.
        remove_records(root)
    for folder in set(earlier) - set(folders):
        remove_run(folder, source)
    with atomic_write(root / BEST) as file:
        file.write((folders[best.index(max(best))] / BEST).read_bytes())
    complete_bundle(root, source, "log")
    logger.info("fold %s", "".join(f"{name:>10}" for name in _SCORES))
    for row in rows:
        logger.info("%4s %s", row["fold"], "".join(f"{row[name]:10.4f}" for name in _SCORES))
    logger.info("Wrote %s, and %s from fold %d.", root / _TABLE, root / BEST, best.index(max(best)) + 1)

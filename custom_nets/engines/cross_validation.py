"""Trains once for each of a config's ``splits``, and tabulates the folds."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
from monai.bundle import ConfigParser

from custom_nets.engines.workflow import build, run_checked
from custom_nets.io.tables import write_table
from custom_nets.options.training import RunOptions
from custom_nets.options.values import as_path
from custom_nets.training.run_folder import BEST, RESUME, RunFolder, remove_run

logger = logging.getLogger(__name__)

Row = dict[str, Any]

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
    splits, writes = build(parser, "splits"), not build(parser, "processes").rank
    root, template = (as_path(name, parser.get_parsed_content(name)) for name in ("output_dir", "bundle_root"))
    options = RunOptions.read(**{name: parser.get_parsed_content(name) for name in ("overwrite", "resume")})
    folders = [root / f"fold_{number}" for number in range(1, len(splits) + 1)] if len(splits) > 1 else []
    if not folders:
        build(parser, trainer_id).run()
    else:
        overwrite = options.overwrite or (options.resume and (folders[0] / RESUME).is_file())
        with RunFolder(root, template, _TABLE, overwrite) if writes else nullcontext() as files:
            folds = [_fold(parser, number, folder, trainer_id, validator_id) for number, folder in enumerate(folders)]
            if files:
                _tabulate(files, folders, *zip(*folds, strict=True))
    if writes and options.overwrite:
        for folder in set(root.glob("fold_[1-9]*")) - set(folders):
            remove_run(folder)


def _fold(parser: ConfigParser, index: int, folder: Path, trainer_id: str, validator_id: str) -> tuple[Row, float]:
    """Trains one fold, and gives its row of the table and its best Dice."""
    splits, minutes = parser.get_parsed_content("splits"), parser.get_parsed_content("recipe").minutes
    logger.info("Fold %d of %d.", index + 1, len(splits))
    own = {"split": splits[index], "output_dir": folder, "minutes": minutes and minutes / len(splits)}
    (trainer := build(fold := ConfigParser(parser.get() | own), trainer_id)).run()
    key = fold.get_parsed_content(validator_id).state.key_metric_name
    scores = {name: trainer.history.metrics[key if name == "dice" else f"val_{name}"] for name in _SCORES}
    return {"fold": index + 1, "images": len(splits[index].validation)} | scores, trainer.history.outcome["after"]


def _tabulate(files: RunFolder, folders: list[Path], folds: Sequence[Row], best: Sequence[float]) -> None:
    rows, chosen = list(folds), int(np.argmax(best))
    scored = np.ma.masked_invalid([[row[name] for name in _SCORES] for row in rows])  # Precision may be undefined.
    for title, values in (("mean", scored.mean(axis=0)), ("sd", scored.std(axis=0, ddof=1))):
        rows.append({"fold": title} | dict(zip(_SCORES, values.filled(np.nan), strict=True)))
    with files.writing(_TABLE) as path:
        write_table(path, {name: np.array([row.get(name, "") for row in rows]) for name in rows[0]})
    files.write_best((folders[chosen] / BEST).read_bytes())
    files.commit()
    files.remove(files.outdated)  # What describes an earlier model goes with it.
    logger.info("fold %s", "".join(f"{name:>10}" for name in _SCORES))
    for row in rows:
        logger.info("%4s %s", row["fold"], "".join(f"{row[name]:10.4f}" for name in _SCORES))
    logger.info("Wrote %s, and %s from fold %d.", files.folder / _TABLE, files.folder / BEST, chosen + 1)

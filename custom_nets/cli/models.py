"""The commands that train, score and hand over a model."""

import json
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from custom_nets.bundle.shipped import SHIPPED, shipped_bundle
from custom_nets.io.bundle_files import WEIGHTS
from custom_nets.options.common import Bundle, Overwrite
from custom_nets.options.declaring import REQUIRED, Option, Options
from custom_nets.options.training import (
    CoreDataOptions,
    LogDataOptions,
    LogRecipeOptions,
    RecipeOptions,
    RunOptions,
    ScoreOptions,
)
from custom_nets.options.values import as_choice, as_file, as_path
from custom_nets.utils.conventions import LithosegError

_Data = Annotated[Path, Option(REQUIRED, as_path, "a folder with images/ and labels/, or for logs of Labelme files")]
_Run = Annotated[Path, Option(REQUIRED, as_path, "the folder of the new bundle")]


def train_core(data: _Data, *, out: _Run, recipe: RecipeOptions, labels: CoreDataOptions, run: RunOptions) -> None:
    """Trains on your labelled cores, and writes a bundle for --bundle."""
    _train("core", data, out, recipe, labels, run)


def train_log(data: _Data, *, out: _Run, recipe: LogRecipeOptions, labels: LogDataOptions, run: RunOptions) -> None:
    """Trains on your labelled logs, and writes a bundle for --bundle."""
    _train("log", data, out, recipe, labels, run)


def _train(job: str, data: Path, out: Path, *groups: Options) -> None:
    """Training is wired together in one place, the bundle's config."""
    from custom_nets.engines.workflow import run_training

    given = {name: value for options in groups for name, value in asdict(options).items() if value is not None}
    run_training(shipped_bundle(job), given | {"dataset_dir": data, "output_dir": out})


def evaluate(
    prediction: Annotated[Path, Option(REQUIRED, as_path, "a core's mask, or a log's picture")],
    label: Annotated[Path, Option(REQUIRED, as_path, "the true mask, on the same grid; for a log also a Labelme file")],
    *,
    options: ScoreOptions,
) -> None:
    """Scores a mask against a label, as JSON on standard output."""
    from custom_nets.pipelines.scoring import score_files

    print(json.dumps(score_files(prediction, label, options), indent=2))


def _as_bundle(name: str, value: str) -> Path:
    folder = as_path(name, value)
    if value in SHIPPED:
        if (folder / "configs").is_dir():
            raise LithosegError(f"{value} is both a shipped bundle and a folder here; write the folder as ./{value}.")
        return shipped_bundle(value)
    if not any((folder / file).is_file() for file in (WEIGHTS, "model.pt")):
        raise LithosegError(
            f"{folder}: no bundle with weights is there; give core, log, or the folder of a training run."
        )
    return folder


def pack(
    bundle: Annotated[Path, Option(REQUIRED, _as_bundle, "the folder of a training run; or core or log, as shipped")],
    *,
    out: Annotated[Path, Option(REQUIRED, partial(as_file, suffix=".zip"), "the zip, which also names its folder")],
    overwrite: Overwrite,
) -> None:
    """Writes one zip with a bundle's weights, configs and code, which runs without lithoseg.

    To sign or name the model, first edit authors or name in the bundle's configs/metadata.json.
    """
    from custom_nets.bundle.packing import pack_bundle

    pack_bundle(bundle, out, overwrite)
    print(f"Wrote {out} ({out.stat().st_size / 1e6:.1f} MB).")


def export(
    job: Annotated[str, Option(REQUIRED, partial(as_choice, choices=SHIPPED), "core or log")],
    *,
    out: Annotated[Path, Option(REQUIRED, partial(as_file, suffix=".onnx"), "the file, as NAME.onnx")],
    bundle: Bundle,
    overwrite: Overwrite,
) -> None:
    """Writes a network as ONNX, once ONNX Runtime has given PyTorch's results with it."""
    from custom_nets.bundle.onnx_export import export_onnx

    difference = export_onnx(bundle or shipped_bundle(job), job, out, overwrite)
    print(f"Wrote {out}. Its logits in ONNX Runtime are within {difference:.1g} of PyTorch's.", file=sys.stderr)

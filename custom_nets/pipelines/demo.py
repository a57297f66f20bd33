"""Both jobs, on data that need no download."""

from __future__ import annotations

import json
from pathlib import Path

from custom_nets.options.cores import CoreOptions
from custom_nets.options.logs import LogOptions
from custom_nets.options.training import ScoreOptions
from custom_nets.pipelines.core import segment_cores
from custom_nets.pipelines.log import segment_logs
from custom_nets.pipelines.scoring import score_files, scores_outputs, write_scores
from custom_nets.simulation.dataset import write_cores, write_logs

_CORE_SEED, _LOG_SEED = 24, 20


def run_demo(folder: Path, overwrite: bool) -> tuple[str, str]:
    """Writes the data and the results, and returns the names of the core and of the well."""
    plug, well, cores, logs = f"core_{_CORE_SEED}_000", f"log_{_LOG_SEED}_000", folder / "data", folder / "well"
    write_cores(cores, 1, _CORE_SEED, (128, 128, 128), "air", overwrite, mixture="karst")
    segment_cores([cores / "images" / f"{plug}.nii.gz"], folder, overwrite, CoreOptions.read())
    scores = score_files(folder / f"{plug}_seg.nii.gz", cores / "labels" / f"{plug}.nii.gz", ScoreOptions.read())
    write_scores(scores_outputs(folder / "scores.json", cores / "labels", overwrite), scores)

    write_logs(logs, 1, _LOG_SEED, 700, 360, "optical", overwrite)
    truth = json.loads((logs / "truth" / f"{well}.json").read_bytes())
    hole = {name: f"{truth[name]:.4g}" for name in ("diameter_mm", "step_m")}
    options = LogOptions.read(top_m=1500, inclination_deg=0, **hole)
    segment_logs([logs / "images" / f"{well}.png"], folder, overwrite, options)
    return plug, well

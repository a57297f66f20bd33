"""Reproduces the shipped weights: a bundle's own training, on simulated data alone.

python scripts/train_weights.py core runs/karst            # train, and record how; or: log runs/logs
python scripts/train_weights.py core runs/karst --install  # put that run's weights and record into the bundle
"""

from __future__ import annotations

import argparse
import hashlib
import json
import subprocess
import sys
import time
from pathlib import Path

import torch

from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE
from custom_nets.io.tables import write_json
from custom_nets.utils.hardware import fast_dtype, pick_device

CORE_STAGES: dict[str, dict[str, object]] = {
    "small_blocks": {"preset": "compact", "epochs": 28, "steps_per_epoch": 1000, "val_interval": 2, "seed": 0},
    # Small blocks learn fastest, but every voxel in them is near a border. Large ones look like the tiles of inference.
    "large_blocks": {
        "preset": "compact",
        "epochs": 6,
        "steps_per_epoch": 500,
        "val_interval": 6,
        "seed": 1,
        "block_size": 64,
        "batch_size": 4,
        "learning_rate": 0.001,
        "freeze_norms_at": 0,
    },
}
LOG_STAGES: dict[str, dict[str, object]] = {
    "small_blocks": {"preset": "compact", "epochs": 22, "steps_per_epoch": 1000, "val_interval": 4, "seed": 0},
    "large_blocks": CORE_STAGES["large_blocks"]
    | {"epochs": 16, "val_interval": 4, "block_size": 256, "learning_rate": 0.0015},
    "settling": CORE_STAGES["large_blocks"] | {"epochs": 12, "val_interval": 12, "block_size": 256, "seed": 2},
}
JOBS = {"core": (KARST_BUNDLE, CORE_STAGES), "log": (LOG_BUNDLE, LOG_STAGES)}
WEIGHTS = "model_last.pt"


def train(job: str, run: Path) -> None:
    """Trains or finishes each stage that `run` lacks, from the weights of the one before."""
    bundle, stages = JOBS[job]
    config = bundle / "configs" / "train.json"
    command = [sys.executable, "-m", "monai.bundle", "run", "training", f"--config_file={config}", "--resume=true"]
    device = pick_device()
    hardware = f"{device.type}, {torch.get_num_threads()} threads, {str(fast_dtype(device)).removeprefix('torch.')}"
    start: object = "scratch"
    for stage, options in stages.items():
        folder = run.absolute() / stage
        if not (folder / "provenance.json").exists():
            began = time.monotonic()
            flags = [f"--{name}={value}" for name, value in options.items()]
            subprocess.run([*command, f"--output_dir={folder}", f"--start_from={start}", *flags], check=True)
            minutes = round((time.monotonic() - began) / 60)
            write_json(folder / "provenance.json", {"options": options, "device": hardware, "minutes": minutes})
        start = folder / WEIGHTS


def install(job: str, run: Path) -> None:
    """Replaces the bundle's weights, and their provenance in its metadata."""
    bundle, stages = JOBS[job]
    weights = (run / list(stages)[-1] / WEIGHTS).read_bytes()
    provenance = {
        "script": f"scripts/train_weights.py {job}",
        "data": f"simulated {job}s only (custom_nets.simulation)",
        "stages": {stage: json.loads((run / stage / "provenance.json").read_bytes()) for stage in stages},
        "sha256": hashlib.sha256(weights).hexdigest(),
    }
    (bundle / "models" / "model.pt").write_bytes(weights)
    metadata = bundle / "configs" / "metadata.json"
    write_json(metadata, json.loads(metadata.read_bytes()) | {"weights": provenance})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=JOBS)
    parser.add_argument("run", type=Path, help="the folder of the training run")
    parser.add_argument("--install", action="store_true")
    arguments = parser.parse_args()
    (install if arguments.install else train)(arguments.job, arguments.run)

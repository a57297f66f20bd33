"""Reproduces the shipped log weights: the bundle's own training, on simulated logs alone.

python scripts/train_log_weights.py runs/logs            # train, and record how
python scripts/train_log_weights.py runs/logs --install  # put that run's weights and record into the bundle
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

from custom_nets.bundle.shipped import LOG_BUNDLE
from custom_nets.io.tables import write_json
from custom_nets.utils.hardware import fast_dtype, pick_device

# Small blocks learn fastest, but every voxel in them is near a border. Large ones look like the tiles of inference.
LARGE_BLOCKS: dict[str, object] = {"preset": "compact", "batch_size": 4, "learning_rate": 0.001, "freeze_norms_at": 0}
STAGES: dict[str, dict[str, object]] = {
    "small_blocks": {"preset": "compact", "epochs": 22, "steps_per_epoch": 1000, "val_interval": 4, "seed": 0},
    "large_blocks": LARGE_BLOCKS
    | {"epochs": 16, "steps_per_epoch": 500, "val_interval": 4, "seed": 1, "block_size": 256, "learning_rate": 0.0015},
    "settling": LARGE_BLOCKS | {"epochs": 12, "steps_per_epoch": 500, "val_interval": 12, "seed": 2, "block_size": 256},
}
WEIGHTS = "model_last.pt"


def train(run: Path) -> None:
    """Trains or finishes each stage that `run` lacks, from the weights of the one before."""
    config, start = LOG_BUNDLE / "configs" / "train.json", "scratch"
    command = [sys.executable, "-m", "monai.bundle", "run", "training", f"--config_file={config}", "--resume=true"]
    device = pick_device()
    hardware = f"{device.type}, {torch.get_num_threads()} threads, {str(fast_dtype(device)).removeprefix('torch.')}"
    for stage, options in STAGES.items():
        folder = run.absolute() / stage
        if not (folder / "provenance.json").exists():
            began = time.monotonic()
            flags = [f"--{name}={value}" for name, value in options.items()]
            subprocess.run([*command, f"--output_dir={folder}", f"--start_from={start}", *flags], check=True)
            minutes = round((time.monotonic() - began) / 60)
            write_json(folder / "provenance.json", {"options": options, "device": hardware, "minutes": minutes})
        start = str(folder / WEIGHTS)


def install(bundle: Path, weights: bytes, script: str, data: str, stages: dict[str, object]) -> None:
    """Replaces the bundle's weights, and their provenance in its metadata."""
    provenance = {
        "script": script,
        "data": f"simulated {data} only (custom_nets.simulation)",
        "stages": stages,
        "sha256": hashlib.sha256(weights).hexdigest(),
    }
    (bundle / "models" / "model.pt").write_bytes(weights)
    metadata = bundle / "configs" / "metadata.json"
    write_json(metadata, json.loads(metadata.read_bytes()) | {"weights": provenance})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path, help="the folder of the training run")
    parser.add_argument("--install", action="store_true")
    given = parser.parse_args()
    if given.install:
        records = {stage: json.loads((given.run / stage / "provenance.json").read_bytes()) for stage in STAGES}
        last = (given.run / list(STAGES)[-1] / WEIGHTS).read_bytes()
        install(LOG_BUNDLE, last, "scripts/train_log_weights.py", "logs", records)
    else:
        train(given.run)

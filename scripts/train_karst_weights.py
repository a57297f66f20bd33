"""Reproduces the shipped karst weights: the bundle's own training, on simulated cores alone.

python scripts/train_karst_weights.py runs/karst            # train, and record how
python scripts/train_karst_weights.py runs/karst --install  # put that run's weights and record into the bundle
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

from custom_nets.cli import KARST_BUNDLE
from custom_nets.inferers.hardware import fast_dtype, pick_device
from custom_nets.io.atomic import atomic_write, write_json
from custom_nets.io.checkpoint import load_model

OPTIONS = {"preset": "compact", "epochs": 28, "steps_per_epoch": 1000, "val_interval": 2, "seed": 0}


def train(run: Path) -> None:
    """Trains into `run`, and writes ``provenance.json`` there."""
    options = [f"--{name}={value}" for name, value in OPTIONS.items()]
    config = KARST_BUNDLE / "configs" / "train.json"
    start = time.monotonic()
    command = [sys.executable, "-m", "monai.bundle", "run", "training", f"--config_file={config}"]
    subprocess.run([*command, f"--output_dir={run.absolute()}", *options], check=True)
    device = pick_device()
    provenance = {
        "script": "scripts/train_karst_weights.py",
        "data": "simulated cores only (custom_nets.simulation)",
        "options": OPTIONS,
        "device": f"{device.type}, {torch.get_num_threads()} threads, {str(fast_dtype(device)).removeprefix('torch.')}",
        "minutes": round((time.monotonic() - start) / 60),
        **load_model(run / "model.pt").training,
        "sha256": hashlib.sha256((run / "model.pt").read_bytes()).hexdigest(),
    }
    write_json(run / "provenance.json", provenance)


def install(run: Path) -> None:
    """Replaces the bundle's weights, and their provenance in its metadata."""
    metadata = KARST_BUNDLE / "configs" / "metadata.json"
    provenance, weights = json.loads((run / "provenance.json").read_bytes()), (run / "model.pt").read_bytes()
    with atomic_write(KARST_BUNDLE / "models" / "model.pt") as file:
        file.write(weights)
    write_json(metadata, json.loads(metadata.read_bytes()) | {"weights": provenance})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run", type=Path, help="the folder of the training run")
    parser.add_argument("--install", action="store_true")
    arguments = parser.parse_args()
    (install if arguments.install else train)(arguments.run)

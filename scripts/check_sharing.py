"""Checks that a colleague with nothing but a zip gets our mask, and can train on. It installs packages.

python scripts/check_sharing.py FOLDER  # a new folder to work in

For each job, it trains a bundle briefly and packs it. In a new virtual environment with only the zip's
requirements.txt, it then infers, evaluates, trains for an epoch, and infers with the bundle that results.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import venv
from pathlib import Path
from zipfile import ZipFile

import nibabel as nib
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from custom_nets.cli import main

SIMULATIONS = {"core": ["--size=64"], "log": ["--rows=256"]}
TRAINING = ["--epochs=1", "--batch_size=4", "--block_size=32"]


def masks(folder: Path) -> dict[str, NDArray[np.uint8]]:
    return {
        path.name: np.asarray(
            Image.open(path) if path.suffix == ".png" else nib.Nifti1Image.from_filename(path).dataobj
        )
        for path in folder.glob("*_seg.*")
    }


def send(job: str, work: Path) -> Path:
    """Trains, segments and packs here, and gives the unzipped folder."""
    data, run = work / "data", work / "run"
    main(["simulate", job, f"--out={data}", "--count=4", "--seed=1", *SIMULATIONS[job]])
    # From scratch, the weights cannot be the shipped ones.
    main(["train", job, str(data), f"--out={run}", "--start_from=scratch", "--steps_per_epoch=100", *TRAINING])
    main([job, str(data), f"--out={work / 'ours'}", f"--bundle={run}"])
    main(["pack", str(run), f"--out={work / 'shared.zip'}"])
    with ZipFile(work / "shared.zip") as archive:
        archive.extractall(work)
    return work / "shared"


def receive(python: Path, bundle: Path, work: Path) -> None:
    """Runs the unzipped `bundle` with `python`, from a folder that has no code."""
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}

    def run(folder: Path, config: str, out: str, *options: str) -> None:
        command = [str(python), "-m", "monai.bundle", "run", f"--config_file={folder / 'configs' / config}"]
        command += [f"--dataset_dir={work / 'data'}", f"--output_dir={work / out}", *options]
        subprocess.run(command, check=True, cwd=work / "data", env=environment, stdout=subprocess.DEVNULL)

    found = subprocess.run(
        [python, "-c", "import custom_nets"], cwd=work / "data", env=environment, capture_output=True
    )
    if not found.returncode:
        sys.exit("lithoseg can be imported in the new environment, so the check would show nothing.")
    run(bundle, "inference.json", "theirs")
    run(bundle, "evaluate.json", "scores")
    run(bundle, "train.json", "trained_on", "--steps_per_epoch=10", *TRAINING)
    run(work / "trained_on", "inference.json", "after")


def report(job: str, work: Path) -> bool:
    ours, theirs = masks(work / "ours"), masks(work / "theirs")
    differing = sum(np.count_nonzero(mask != theirs[name]) for name, mask in ours.items())
    marked, size = sum(map(np.count_nonzero, ours.values())), sum(mask.size for mask in ours.values())
    losses = json.loads((work / "trained_on" / "training.json").read_bytes())["loss_by_epoch"]
    print(f"{job}: {differing} of {size} differ in {len(ours)} masks, with {marked} marked; loss by epoch: {losses}")
    return not differing and 0 < marked < size and masks(work / "after").keys() == ours.keys()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    root = parser.parse_args().folder.absolute()
    bundles = {job: send(job, root / job) for job in SIMULATIONS}
    venv.create(root / "venv", with_pip=True, clear=True)
    python = root / "venv" / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
    for job, bundle in bundles.items():
        subprocess.run(
            [python, "-m", "pip", "install", "-q", "--no-compile", "-r", bundle / "requirements.txt"], check=True
        )
        receive(python, bundle, root / job)
    results = [report(job, root / job) for job in bundles]
    sys.exit(not all(results))

"""Times a training step, loading and augmentation included, beside MONAI's usual set-up for the same network and data.

    python scripts/training_speed.py [--steps 40] [--device cpu]

Stock is `CacheDataset`, `RandCropByPosNegLabeld`, flips, turns and grey changes, `DiceCELoss` and AdamW under
`SupervisedTrainer`, with the same blocks and batch. The first steps are not counted.
"""

from __future__ import annotations

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import torch
from ignite.engine import Events
from monai import transforms as t
from monai.bundle import ConfigWorkflow
from monai.data import CacheDataset, DataLoader
from monai.engines import SupervisedTrainer
from monai.losses import DiceCELoss

from custom_nets.commands.bundles import KARST_BUNDLE
from custom_nets.engines import make_network, make_recipe
from custom_nets.memory import keep_freed_memory
from custom_nets.simulation.dataset import write_simulated

KEYS, WARM_UP = ("image", "label"), 5


def stock(data: Path, steps: int, device: str, options: dict[str, str]) -> Any:
    recipe = make_recipe()
    pipeline = [
        t.LoadImaged(KEYS, ensure_channel_first=True),
        t.ScaleIntensityd("image"),
        t.FgBgToIndicesd("label"),
        t.RandCropByPosNegLabeld(
            KEYS,
            "label",
            recipe.block_size,
            num_samples=recipe.batch_size // 2,
            fg_indices_key="label_fg_indices",
            bg_indices_key="label_bg_indices",
        ),
        *(t.RandFlipd(KEYS, 0.5, axis) for axis in range(3)),
        t.RandRotate90d(KEYS, 0.5),
        t.RandScaleIntensityd("image", 0.2, 1),
        t.RandShiftIntensityd("image", 0.03, prob=1),
    ]
    files = [{"image": path, "label": data / "labels" / path.name} for path in (data / "images").iterdir()]
    loader = DataLoader(CacheDataset(files, t.Compose(pipeline), progress=False), batch_size=2, shuffle=True)
    network = make_network(recipe).to(device)
    optimizer = torch.optim.AdamW(network.parameters())
    return SupervisedTrainer(
        device, 1, loader, network, optimizer, DiceCELoss(sigmoid=True), steps, amp=device != "cpu"
    )


def ours(data: Path, steps: int, device: str, options: dict[str, str]) -> Any:
    keep_freed_memory()
    config = str(KARST_BUNDLE / "configs" / "train.json")
    given: dict[str, Any] = {
        "bundle_root": KARST_BUNDLE,
        "dataset_dir": data,
        "labelled_slices": "all",
        "device": device,
        "epochs": 1,
        "steps_per_epoch": steps,
    }
    given |= {"train#handlers": [], "block_size": make_recipe().block_size, "batch_size": make_recipe().batch_size}
    workflow = ConfigWorkflow(config, workflow_type="train", **given | options)
    workflow.initialize()
    return workflow.parser.get_parsed_content("train#trainer")


CASES: dict[str, Any] = {
    "stock MONAI": (stock, {}),
    "from the shipped weights": (ours, {}),
    "from scratch": (ours, {"start_from": "scratch", "recipe#freeze_norms_at": "1"}),
    "from the shipped weights, float32": (ours, {"amp": "false"}),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--case", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.case:
        build, changes = CASES[arguments.case[0]]
        trainer, times = build(Path(arguments.case[1]), WARM_UP + arguments.steps, arguments.device, changes), []
        trainer.add_event_handler(Events.ITERATION_COMPLETED, lambda: times.append(time.perf_counter()))
        trainer.run()
        print((times[-1] - times[WARM_UP - 1]) / arguments.steps)
        sys.exit()
    with tempfile.TemporaryDirectory() as folder:
        write_simulated(Path(folder), 4, 0, (128,) * 3, "cube")
        seconds = {}
        for case in CASES:
            command = [sys.executable, *sys.argv, "--case", case, folder]
            seconds[case] = float(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()[-1])
            print(
                f"{case:34} {1000 * seconds[case]:5.0f} ms {seconds['stock MONAI'] / seconds[case]:4.1f}×", flush=True
            )

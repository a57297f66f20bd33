"""Times karst inference, file to file in fresh processes, beside a stock MONAI pipeline with the same weights.

    python scripts/karst_speed.py [--sizes 128 512] [--setting cube] [--device cpu]

The scan is simulated, 16-bit and compressed. A cube is the slowest case, since there is no air to skip.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
from pathlib import Path
from typing import Any

from timing import LITHOSEG, timed

from custom_nets.commands.bundles import KARST_BUNDLE

CHECKPOINT = KARST_BUNDLE / "models" / "model.pt"


def stock(scan: str, out: str, device: str) -> None:
    """MONAI's usual inference. Its min-max scaling does not suit the weights, so only its time means anything."""
    import torch
    from monai.inferers import SlidingWindowInferer
    from monai.transforms import LoadImage, SaveImage, ScaleIntensity

    from custom_nets.io.checkpoint import load_model

    network = load_model(CHECKPOINT).network.to(device)
    image: Any = ScaleIntensity()(LoadImage(ensure_channel_first=True)(scan))
    # Four windows at a time is the bundles' custom, and faster here than one.
    inferer = SlidingWindowInferer((128, 128, 64), sw_batch_size=4, overlap=0.25, mode="gaussian")
    with torch.no_grad(), torch.autocast("cuda", enabled=device != "cpu"):
        logits = inferer(image[None].to(device), network)
    SaveImage(out, resample=False)(logits[0] > 0)  # type: ignore[index, operator]


def compare(size: int, setting: str, device: str, folder: Path) -> None:
    # Seed 0 draws a noisy 16-bit scanner.
    timed(
        LITHOSEG,
        "simulate",
        "core",
        f"--out={folder}",
        f"--size={size}",
        f"--setting={setting}",
        "--seed=0",
    )
    scan = next((folder / "images").iterdir())
    config = KARST_BUNDLE / "configs" / "inference.json"
    bundle = [sys.executable, "-m", "monai.bundle", "run", "inference", f"--config_file={config}"]
    bundle += [f"--dataset_dir={folder}", f"--output_dir={folder}", f"--device={device}"]
    core: list[object] = [LITHOSEG, "core", scan, f"--out={folder}", f"--device={device}"]
    commands: dict[str, list[object]] = {
        "stock MONAI": [sys.executable, __file__, "--stock", scan, folder / "stock", device],
        "bundle": [*bundle],
        "bundle, --amp false": [*bundle, "--amp=false"],
        "core, --report false": [*core, "--report=false"],
        "lithoseg core": [*core],
    }
    print(f"{size}³ {setting}, {scan.stat().st_size / 1e6:.0f} MB, on {device}")
    results = {name: timed(*command) for name, command in commands.items()}
    for name, (seconds, gigabytes) in results.items():
        print(f"  {name:20} {seconds:6.1f} s {results['stock MONAI'][0] / seconds:5.1f}× {gigabytes:5.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", type=int, default=[128, 512])
    parser.add_argument("--setting", default="cube")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--stock", nargs=3, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.stock:
        stock(*arguments.stock)
    else:
        for side in arguments.sizes:
            with tempfile.TemporaryDirectory() as temporary:
                compare(side, arguments.setting, arguments.device, Path(temporary))

"""Times a whole well from file to picks, and its segmentation beside a standard U-Net under MONAI's sliding window.

    python scripts/log_speed.py [--rows 4000 40000 400000] [--format png] [--device cpu]

The well is simulated: 360 columns, optical and in colour as a picture, and its brightness in the other formats.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from timing import LITHOSEG, timed

from custom_nets.commands.bundles import LOG_BUNDLE

COLUMNS, SECTION_ROWS, SECTIONS = 360, 2000, 20
STEP_M = 0.0025
PEER_ROWS = 2176  # Eleven whole windows at MONAI's overlap.


def well(rows: int) -> np.ndarray:
    """Simulated sections, repeated to `rows`."""
    from custom_nets.simulation import simulate_log

    sections = (simulate_log((1, i), SECTION_ROWS, COLUMNS, "optical").image for i in range(SECTIONS))
    return np.resize(np.concatenate([np.broadcast_to(s, (*s.shape[:2], 3)) for s in sections]), (rows, COLUMNS, 3))


def write(path: Path, rows: int) -> None:
    import tifffile

    from custom_nets.io.logs import write_picture

    if path.suffix == ".png":
        write_picture(path, well(rows))
    elif path.suffix == ".tif":
        tifffile.imwrite(path, well(rows).mean(axis=2, dtype=np.float32))
    else:
        table = np.column_stack([1000 + STEP_M * np.arange(rows), well(rows).mean(axis=2)])
        header = ",".join(["Depth (m)", *(f"AMP{i}" for i in range(COLUMNS))])
        np.savetxt(path, table, ["%.4f", *["%.1f"] * COLUMNS], ",", header=header, comments="")


def segmentation(device: str) -> None:
    """From an array in memory to its mask. The peer is untrained, so only its time means anything."""
    import torch
    from monai.inferers import SlidingWindowInferer
    from monai.networks.nets import BasicUNet

    from custom_nets.inferers import LogInferer
    from custom_nets.io.checkpoint import load_model
    from custom_nets.memory import keep_freed_memory
    from custom_nets.transforms import scale_log

    keep_freed_memory()
    pixels = well(SECTIONS * SECTION_ROWS)
    network = load_model(LOG_BUNDLE, "log").network.to(device)
    peer = BasicUNet(2, 1, 1, (64, 128, 256, 512, 1024, 64), act="relu", norm="batch").eval().to(device)
    windows = SlidingWindowInferer((256, 256), sw_batch_size=4, overlap=0.25, mode="gaussian")

    @torch.no_grad()
    def stock(part: np.ndarray) -> object:
        with torch.autocast("cuda", enabled=device != "cpu"):
            logits = windows(torch.from_numpy(part[..., 0] / np.float32(255))[None, None].to(device), peer)
        return (torch.as_tensor(logits) > 0).cpu()

    def rate(segment: Callable[[np.ndarray], object], rows: int) -> float:
        segment(pixels[:256])
        start = time.perf_counter()
        segment(pixels[:rows])
        return rows / (time.perf_counter() - start)

    rates = {
        "U-Net, 64 to 1024": rate(stock, PEER_ROWS),
        "compact": rate(lambda part: LogInferer().segment(scale_log(part), network), len(pixels)),
        "compact, float32": rate(lambda part: LogInferer(amp=False).segment(scale_log(part), network), len(pixels)),
    }
    for name, rows_a_second in rates.items():
        print(f"{name:20} {rows_a_second:8.0f} rows/s {rows_a_second / rates['U-Net, 64 to 1024']:5.1f}×", flush=True)


def file_to_picks(rows: int, suffix: str, device: str, folder: Path) -> None:
    # A child starts with its parent's peak memory, so this process never holds the well.
    timed(sys.executable, __file__, "--write", path := folder / f"well.{suffix}", "--rows", rows)
    options = ["--diameter_mm=216", f"--step_m={STEP_M}", "--top_m=1000", "--inclination_deg=0", f"--device={device}"]
    bundle = [sys.executable, "-m", "monai.bundle", "run", f"--config_file={LOG_BUNDLE / 'configs' / 'inference.json'}"]
    commands: dict[str, list[object]] = {
        "bundle": [*bundle, f"--dataset_dir={path}", f"--output_dir={folder}"],
        "lithoseg log": [LITHOSEG, "log", path, f"--out={folder}"],
    }
    for name, command in commands.items():
        seconds, gigabytes = timed(*command, *options)
        picks = len((folder / "well_picks.csv").read_bytes().splitlines()) - 1
        print(f"{rows:8,} rows, {suffix}, {name:12} {seconds:6.1f} s {gigabytes:5.2f} GB {picks:6,} picks", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", nargs="*", type=int, default=[4000, 40_000, 400_000])
    parser.add_argument("--format", choices=("png", "tif", "csv"), default="png")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--write", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.write:
        write(arguments.write, arguments.rows[0])
    else:
        for length in arguments.rows:
            with tempfile.TemporaryDirectory() as temporary:
                file_to_picks(length, arguments.format, arguments.device, Path(temporary))
        segmentation(arguments.device)

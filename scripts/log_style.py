"""Ten labelled logs in a style that the shipped weights have not seen, and `lithoseg train` on them.

    python scripts/log_style.py [--minutes 3]

The style is simulated, after a travel-time image: the wall of a fracture scatters the echo, so it shows as speckle,
and is hardly darker than the rock. The weights have learnt dark and bright traces alone. Twenty other logs are scored.
"""

from __future__ import annotations

import argparse
import json
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import LITHOSEG, timed

from custom_nets.bundle.shipped import LOG_BUNDLE
from custom_nets.io.logs import write_picture
from custom_nets.simulation import simulate_log
from custom_nets.transforms import scale_log

ROWS, COLUMNS = 512, 256


def write_logs(folder: Path, seeds: range) -> None:
    for seed in seeds:
        rock, fractures = (simulate_log((seed, part, 7), ROWS, COLUMNS, "acoustic", bool(part)) for part in (0, 1))
        wall = scale_log(rock.image, rock.nulls).read(slice(0, ROWS), slice(0, COLUMNS))[0]
        speckle = np.random.default_rng(seed).normal(size=wall.shape) * np.where(fractures.label, 2.2, 0.25)
        image = 128 + 30 * (wall + speckle - 0.6 * fractures.label)
        write_picture(folder / "images" / f"{seed}.png", image.clip(0, 255).astype(np.uint8))
        write_picture(folder / "labels" / f"{seed}.png", fractures.label)


def mean_dice(bundle: Path, data: Path) -> float:
    config = f"--config_file={bundle / 'configs' / 'evaluate.json'}"
    timed(
        sys.executable,
        "-m",
        "monai.bundle",
        "run",
        "evaluation",
        config,
        f"--dataset_dir={data}",
        f"--output_dir={data}",
    )
    return json.loads((data / "metrics.json").read_bytes())["mean"]["dice"]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--minutes", type=float, default=3)
    with tempfile.TemporaryDirectory() as temporary:
        labelled, unseen, trained = (Path(temporary, name) for name in ("labelled", "unseen", "trained"))
        write_logs(labelled, range(10))
        write_logs(unseen, range(10, 30))
        timed(LITHOSEG, "train", "log", labelled, f"--out={trained}", f"--minutes={parser.parse_args().minutes}")
        before, after = mean_dice(LOG_BUNDLE, unseen), mean_dice(trained, unseen)
    print(f"Dice {before:.3f} before and {after:.3f} after: {(1 - after) / (1 - before):.2f} of the error.")

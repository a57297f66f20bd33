"""Times the analysis of a core's mask beside PoreSpy and scikit-image, and `lithoseg measure` from file to report.

    python scripts/structure_speed.py [--size 512] [--peer PYTHON_WITH_PORESPY] [--masks simulated ketton specks]

The masks are a simulated core's label, Ketton limestone mirrored to size (from LITHOSEG_REAL_DATA), and one small
ball for each 1,300 voxels, which is 103,823 at 512³.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from timing import LITHOSEG, timed

from custom_nets.analysis.voids.structure import measure_structure
from custom_nets.io.volumes import new_header, read_volume, write_volume
from custom_nets.memory import keep_freed_memory
from custom_nets.simulation import simulate_core


def simulated(size: int) -> NDArray[np.bool_]:
    return simulate_core((0, 0), (size,) * 3, "cube", solid=False).label


def ketton(size: int) -> NDArray[np.bool_]:
    pores = read_volume(Path(os.environ["LITHOSEG_REAL_DATA"]) / "ketton_pores" / "pores.nii.gz").data > 0
    return np.pad(pores, (0, max(0, size - len(pores))), "symmetric")[:size, :size, :size]


def specks(size: int) -> NDArray[np.bool_]:
    cell, within = np.divmod(np.arange(size), 11)
    radii = np.random.default_rng(0).uniform(1, 4.4, (cell[-1] + 1,) * 3).astype(np.float32)[np.ix_(cell, cell, cell)]
    x, y, z = np.ix_(*[((within - 5) ** 2).astype(np.float32)] * 3)
    return x + y + z < radii**2


MASKS = {"simulated": simulated, "ketton": ketton, "specks": specks}


def compare(name: str, size: int, peer: str | None, folder: Path) -> None:
    mask = np.asfortranarray(MASKS[name](size))
    start = time.perf_counter()
    structure = measure_structure(mask)
    ours, mean = time.perf_counter() - start, structure.thickness.statistics()["mean"]
    routes = [round(passage.tortuosity, 3) for passage in structure.passages.values()]
    print(f"{name}, {size}³: porosity {mask.mean():.3f}, {len(structure.voids.kind):,} voids")
    print(f"  Python           {ours:6.1f} s; Euler {structure.voids.euler.sum()}, thickness {mean:.3f}, {routes}")
    write_volume(folder / "mask.nii.gz", [mask], new_header(mask.shape, (0.05,) * 3))
    seconds, gigabytes = timed(LITHOSEG, "measure", folder / "mask.nii.gz", f"--out={folder}")
    print(f"  lithoseg measure {seconds:6.1f} s, {gigabytes:.2f} GB", flush=True)
    if peer:
        np.save(folder / "mask.npy", mask)
        script = Path(__file__).with_name("structure_peer.py")
        theirs = json.loads(subprocess.run([peer, script, folder / "mask.npy"], check=True, capture_output=True).stdout)
        whole, part = theirs.pop("seconds"), theirs.pop("seconds_without_tortuosity")
        print(
            f"  peers            {whole:6.1f} s, {whole / ours:.1f}×; without tortuosity {part / ours:.1f}×; {theirs}"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", type=int, default=512)
    parser.add_argument("--masks", nargs="+", choices=MASKS, default=list(MASKS))
    parser.add_argument("--peer", help="a Python that has PoreSpy")
    arguments = parser.parse_args()
    keep_freed_memory()
    measure_structure(np.eye(32, dtype=bool)[:, :, None].repeat(32, axis=2))  # Compiles.
    for chosen in arguments.masks:
        with tempfile.TemporaryDirectory() as temporary:
            compare(chosen, arguments.size, arguments.peer, Path(temporary))

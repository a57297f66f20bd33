"""Measures the accuracy of karst weights with default settings, beside thresholds that are chosen with the labels.

    python scripts/karst_accuracy.py [real ketton simulated earlier solid precision tiling] [--checkpoint FILE]

``real``, ``ketton`` and part of ``precision`` need LITHOSEG_REAL_DATA. ``earlier`` needs this repository's history.
``tiling`` takes about 6 GB of memory.
"""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import count, islice
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.bundle.shipped import KARST_BUNDLE
from custom_nets.inferers import SlabInferer
from custom_nets.io.checkpoint import Model, load_model
from custom_nets.io.labels import read_mask
from custom_nets.io.volumes import read_volume
from custom_nets.memory import keep_freed_memory
from custom_nets.metrics import score_masks
from custom_nets.simulation import Scanner, SimulatedCore, scan_pores, simulate_core
from custom_nets.transforms import survey
from custom_nets.transforms.segmentation import Segmentation, as_codes
from custom_nets.utils.void_sizes import SIZE_CLASSES

Array = NDArray[Any]

SEED = 7001  # Neither training nor any design trial uses it.
CORES = 40
SHAPE = (128, 128, 128)
SCALE = 2  # Voxels of 0.1 mm, so that cores of this size hold all three size classes.
HARD = 0.8
KETTON_NOISES = (0.1, 0.4)
RELEASE_0_4 = "a6c199f"
_SAVE_CORES = """
import numpy, karst_accuracy as old
saved = {"hard": 0, "other": 0}
for core in old._cores(solid=False):
    kind = "hard" if old.best_threshold_dice(core.image, core.label, core.sample) < old.HARD else "other"
    if saved[kind] < old.CORES:
        numpy.savez(f"{kind}_{saved[kind]}", image=core.image, label=core.label, sample=core.sample)
        saved[kind] += 1
    if min(saved.values()) == old.CORES:
        break
"""
POOR_SCANNER = Scanner(contrast=0.6, blur=0.9, overshoot=0.5, noise=0.35, rings=0.05, streaks=0.05, cupping=0.4)


def segment(model: Model, image: Array) -> Array:
    return SlabInferer().segment(survey(image, model.scaling), model.network).array()


def dice(prediction: Array, label: Array) -> float:
    return score_masks(prediction, label, groups=("overlap",))["dice"] or 0.0


def best_threshold_dice(
    image: Array, label: Array, where: Array | None = None, sigmas: tuple[float, ...] = (0,)
) -> float:
    """The best Dice of any threshold after any of the Gaussian smoothings, over the voxels `where`."""
    where = np.ones(label.shape, bool) if where is None else where
    truth, best = label[where] == 1, 0.0
    for sigma in sigmas:
        grey = np.rint(ndimage.gaussian_filter(image.astype(np.float32), sigma)[where] * 8).astype(np.intp)
        found, marked = np.bincount(grey, truth).cumsum(), np.bincount(grey).cumsum()
        best = max(best, float((2 * found / (marked + truth.sum())).max()))
    return best


def real_data() -> Path | None:
    if folder := os.environ.get("LITHOSEG_REAL_DATA"):
        return Path(folder)
    print("Skipped: LITHOSEG_REAL_DATA is not set.")
    return None


def _real_cores() -> Iterator[tuple[Array, Array]]:
    if data := real_data():
        label = read_mask(data / "fractured_core/labels/core.nii.gz", ignored=2).data
        yield read_volume(data / "fractured_core/images/core.nii.gz").data, label


def _ketton_scans() -> Iterator[tuple[Array, Array]]:
    if data := real_data():
        pores = read_mask(data / "ketton_pores/pores.nii.gz").data
        yield from ((scan_pores(pores, Scanner(noise=noise), SEED), pores) for noise in KETTON_NOISES)


def real(model: Model) -> None:
    for image, label in _real_cores():
        scores = score_masks(segment(model, image), label, groups=("overlap",))
        print("fractured_core:", *(f"{key} {scores[key]:.3f}" for key in ("dice", "precision", "recall")))
        print(f"  best threshold in the plug: dice {best_threshold_dice(image, label, (label >= 0) & (image > 0)):.3f}")


def ketton(model: Model) -> None:
    for noise, (image, pores) in zip(KETTON_NOISES, _ketton_scans(), strict=False):
        rival = best_threshold_dice(image, pores, sigmas=(0, 0.5, 0.7, 1, 1.25, 1.5, 2))
        print(f"ketton, noise {noise}: dice {dice(segment(model, image), pores):.4f}; smoothed threshold {rival:.4f}")


def simulated(model: Model) -> None:
    """Hard and easy cores from the simulator's whole range, and hard ones from one poor scanner."""
    for title, scanner, hard in (
        ("any scanner", None, True),
        ("any scanner", None, False),
        ("POOR_SCANNER", POOR_SCANNER, True),
    ):
        rows: list[dict[str, Any]] = []
        for core in _cores(solid=False, scanner=scanner):
            if ((threshold := best_threshold_dice(core.image, core.label, core.sample)) < HARD) == hard:
                mask = segment(model, core.image)
                scores = score_masks(
                    mask, core.label, np.multiply(core.spacing_mm, SCALE).tolist(), groups=("overlap", "structure")
                )
                smoothed = max(threshold, best_threshold_dice(core.image, core.label, core.sample, (0.7, 1.2, 2)))
                rows.append(scores | {"threshold": threshold, "smoothed threshold": smoothed})
            if len(rows) == CORES:
                break
        print(f"{CORES} simulated cores, {title}, best threshold {'under' if hard else 'at least'} {HARD}:")
        keys = ["threshold", "smoothed threshold", "dice", "connectivity_preservation", "integrity"]
        for key in keys + [f"recall_{size}" for size in SIZE_CLASSES]:
            values = [row[key] for row in rows if row[key] is not None]
            print(f"  {key}: mean {np.mean(values):.3f}, median {np.median(values):.3f} ({len(values)} cores)")


def earlier(model: Model) -> None:
    """The cores that release 0.4.0 simulated, which are the same test for every later release."""
    with tempfile.TemporaryDirectory() as folder:
        tree = subprocess.run(
            ["git", "archive", RELEASE_0_4], cwd=Path(__file__).parents[1], capture_output=True, check=True
        )
        subprocess.run(["tar", "-x"], cwd=folder, input=tree.stdout, check=True)
        subprocess.run(
            [sys.executable, "-c", _SAVE_CORES], cwd=folder, env=os.environ | {"PYTHONPATH": "scripts"}, check=True
        )
        for kind in ("hard", "other"):
            rows = []
            for core in map(np.load, Path(folder).glob(f"{kind}_*.npz")):
                smoothed = best_threshold_dice(core["image"], core["label"], core["sample"], (0, 0.7, 1.2, 2))
                rows.append((dice(segment(model, core["image"]), core["label"]), smoothed))
            print(
                f"{len(rows)} {kind} cores of 0.4.0: dice {{:.3f}}; smoothed threshold {{:.3f}}".format(
                    *np.mean(rows, 0)
                )
            )


def solid(model: Model) -> None:
    shares = [100 * segment(model, c.image).sum() / c.sample.sum() for c in islice(_cores(solid=True), CORES)]
    print(
        f"False voids in {CORES} solid cores: mean {np.mean(shares):.4f} %, median {np.median(shares):.4f} %,", end=" "
    )
    print(f"worst {max(shares):.4f} %; {sum(share >= 0.05 for share in shares)} reach 0.05 %")


def precision(model: Model) -> None:
    """What each arithmetic changes in the Dice against the label, beside float32."""
    simulated = ((core.image, core.label) for core in islice(_cores(solid=False), CORES))
    for title, cases in {"fractured_core": _real_cores(), "ketton": _ketton_scans(), "simulated": simulated}.items():
        rows = defaultdict(list)
        for image, label in cases:
            scan = survey(image, model.scaling)
            exact = SlabInferer(amp=False).segment(scan, model.network).array()
            for inferer in SlabInferer(int8=False), SlabInferer(int8=True):
                mask = inferer.segment(scan, model.network).array()
                change = dice(mask, label) - dice(exact, label)
                rows[inferer.precision(model.network, image.shape)].append((change, dice(mask, exact)))
        for name, row in rows.items():
            changes, agreements = np.transpose(row)
            print(
                f"{title}, {name}: Dice changes by {changes.mean():+.4f} (worst {changes.min():+.4f}; "
                f"{np.sum(changes < -0.002)} of {len(row)} lose over 0.002); agreement {agreements.mean():.4f}"
            )


def tiling(model: Model) -> None:
    """Inference in float32 against one pass of the plain network."""
    for i in range(3):
        scan = survey(simulate_core((SEED + 1, i), (320, 320, 320), "cube", solid=False).image, model.scaling)
        with torch.no_grad():
            logits = model.network(torch.from_numpy(scan.scaling(scan.source[:, :, :])).contiguous()[None, None])
        whole = Segmentation([as_codes(logits[0, 0]).numpy()], scan).array()
        inferers = {"streamed": SlabInferer(amp=False), "3×3×3 tiles": SlabInferer(112, amp=False)}
        agreement = (
            f"{name} {dice(one.segment(scan, model.network).array(), whole):.5f}" for name, one in inferers.items()
        )
        print(f"Dice against a whole pass, core {i}:", "; ".join(agreement))


def _cores(solid: bool, scanner: Scanner | None = None) -> Iterator[SimulatedCore]:
    return (simulate_core((SEED, i), SHAPE, scanner=scanner, solid=solid) for i in count())


PARTS: dict[str, Callable[[Model], None]] = {
    part.__name__: part for part in (real, ketton, simulated, earlier, solid, precision, tiling)
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(PARTS))
    parser.add_argument("--checkpoint", default=KARST_BUNDLE / "models" / "model.pt")
    arguments = parser.parse_args()
    keep_freed_memory()
    for name in arguments.parts:
        PARTS[name](load_model(arguments.checkpoint))

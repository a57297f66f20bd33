"""Measures the logging weights and the picks: on simulated wells, and on real logs if LITHOSEG_REAL_DATA is set."""

from __future__ import annotations

import argparse
import os
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from pick_matching import MIN_COVERAGE, count_kept, pair_up, turn_deg

from custom_nets.analysis.log.bedding import find_bedding
from custom_nets.analysis.log.dips import Hole, dip_table
from custom_nets.analysis.log.thin_beds import set_beds_apart
from custom_nets.analysis.sinusoids import Sinusoid, find_sinusoids
from custom_nets.bundle.shipped import LOG_BUNDLE
from custom_nets.inferers import LogInferer
from custom_nets.io.checkpoint import load_model
from custom_nets.io.logs import read_log
from custom_nets.memory import keep_freed_memory
from custom_nets.metrics import score_masks
from custom_nets.simulation import simulate_log
from custom_nets.transforms import scale_log
from custom_nets.utils.hardware import pick_device

Analyse = Callable[[np.ndarray, np.ndarray | None], tuple[np.ndarray, list[Sinusoid]]]

ROWS = 1500
TELEVIEWER = ("optical_fractured.png", "optical_foliated.png", "acoustic_breakouts.tif")


def dice(one: np.ndarray, other: np.ndarray) -> Any:
    return score_masks(one, other, groups=("overlap",))["dice"]


def simulated(analyse: Analyse, seed: int, wells: int) -> None:
    results: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for i in range(wells):
        well = simulate_log((seed, i), ROWS, fractured=True)
        mask, picks = analyse(well.image, well.nulls)
        pairs = dict(pair_up(picks, well.planes))
        counted = [j for j, plane in enumerate(well.planes) if plane.coverage >= MIN_COVERAGE]
        ideal = {j for _, j in pair_up(find_sinusoids(well.label, well.gaps), well.planes)}
        dips = dip_table(picks, Hole(well.diameter_mm, step_m=well.step_m), ROWS)["apparent_dip_deg"]
        for name in ("all", well.look, *(["under 64 columns"] if mask.shape[1] < 64 else [])):
            result = results[name]
            result["dice"].append(dice(mask, well.label))
            result["found"] += [j in pairs.values() for j in counted]
            result["ideal"] += [j in ideal for j in counted]
            result["right"] += [k in pairs for k in range(len(picks)) if k not in pairs or pairs[k] in counted]
            for k, j in pairs.items():
                true = np.degrees(np.arctan(well.planes[j].amplitude_px * well.step_m * 2000 / well.diameter_mm))
                if true > 15:
                    result["errors"].append((abs(dips[k] - true), turn_deg(picks[k], well.planes[j])))
    for name, result in sorted(results.items()):
        print(
            f"{name}: {len(result['dice'])} wells, {len(result['found'])} planes;"
            f" mean Dice {np.mean(result['dice']):.3f},"
            f" pick recall {np.mean(result['found']):.3f} ({np.mean(result['ideal']):.3f} from true masks),"
            f" precision {np.mean(result['right']):.3f};"
            " median error {:.2f}° of dip, {:.2f}° of azimuth".format(*np.median(result["errors"], axis=0))
        )
    sound = [simulate_log((seed + 1, i), ROWS, fractured=False) for i in range(wells // 3)]
    shares, counts = zip(*((m.mean(), len(p)) for m, p in (analyse(w.image, w.nulls) for w in sound)), strict=True)
    print(f"{len(sound)} sound wells: {np.mean(shares):.3%} marked, worst {max(shares):.3%}; {sum(counts)} picks")


def moved(analyse: Analyse, name: str, images: list[tuple[np.ndarray, np.ndarray | None]], trials: int) -> None:
    """Rolls and crops each image at random, and compares the result with that of the whole."""
    rng = np.random.default_rng(0)
    results: dict[str, list[tuple[float, int, int]]] = defaultdict(list)
    for pixels, nulls in images:
        mask, picks = analyse(pixels, nulls)
        rows, columns = mask.shape
        for _ in range(trials):
            crop = slice(int(rng.integers(1, rows // 4)), rows - int(rng.integers(rows // 4)))
            for kind, part, roll in (("rolled", slice(0, rows), int(rng.integers(1, columns))), ("cropped", crop, 0)):
                image, gaps = (None if a is None else np.roll(a[part], roll, axis=1) for a in (pixels, nulls))
                own_mask, own_picks = analyse(image, gaps)  # type: ignore[arg-type]
                kept = count_kept(picks, own_picks, part, 360 * roll / columns)
                results[kind].append((dice(own_mask, np.roll(mask[part], roll, axis=1)), *kept))
    for kind, values in results.items():
        dices, same, total = np.transpose(values)
        print(f"{name} {kind}: Dice {dices.mean():.3f}, least {dices.min():.3f}; picks {same.sum() / total.sum():.1%}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checkpoint", type=Path, default=LOG_BUNDLE)
    parser.add_argument("--wells", type=int, default=150)
    parser.add_argument("--seed", type=int, default=9000)
    arguments = parser.parse_args()
    keep_freed_memory()
    model = load_model(arguments.checkpoint, "log")
    network = model.network.to(pick_device())

    def analyse(pixels: np.ndarray, nulls: np.ndarray | None) -> tuple[np.ndarray, list[Sinusoid]]:
        log = scale_log(pixels, nulls, model.scaling)
        mask = LogInferer().segment(log, network)
        return set_beds_apart(log, mask, find_sinusoids(mask, log.nulls), find_bedding(log, mask))[:2]

    simulated(analyse, arguments.seed, arguments.wells)
    wells = [simulate_log((arguments.seed, i), ROWS, fractured=True) for i in range(arguments.wells // 5)]
    moved(analyse, "simulated", [(well.image, well.nulls) for well in wells], trials=1)
    if folder := os.environ.get("LITHOSEG_REAL_DATA"):
        logs = {name: read_log(Path(folder) / "televiewer" / name) for name in TELEVIEWER}
        for name, log in logs.items():
            mask, picks = analyse(log.pixels, log.nulls)
            print(f"{name}: {mask.mean():.3%} marked, {len(picks)} picks")
        moved(analyse, TELEVIEWER[0], [(logs[TELEVIEWER[0]].pixels, None)], trials=10)


if __name__ == "__main__":
    main()

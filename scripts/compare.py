"""Runs a paper's comparisons and ablations with the same data, loss, seeds and steps, and writes their table.

    python scripts/compare.py core runs/compare                                    # or: log
    python scripts/compare.py core runs/full --scale paper --dataset_dir DATA --seeds 3

`laptop` has a quarter of each width, small blocks and 200 steps; `paper` is the papers' recipe, for a GPU. Without
--dataset_dir the data are simulated. The last weights are scored on the held-out cores or logs, so nothing is
chosen on them. Run it again to resume, or to add seeds or networks. The transformers need einops.
"""

from __future__ import annotations

import argparse
import json
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from compared_networks import NO_BOUNDARY_LOSS, core_networks, log_networks
from ignite.engine import Events

from custom_nets import engines
from custom_nets.inferers import LogInferer, SlabInferer
from custom_nets.io.tables import write_json, write_table
from custom_nets.memory import keep_freed_memory
from custom_nets.metrics import score_masks
from custom_nets.simulation.dataset import write_cores, write_logs
from custom_nets.training.recipes import Recipe, trapezoid
from custom_nets.training.resume_state import dump_state, load_state
from custom_nets.training.split import Split
from custom_nets.transforms import LoadLogd, ScaleLogd, SurveyCored
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.hardware import pick_device

SCORES = {
    "core": ("dice", "iou", "boundary_iou", "hausdorff95", "connectivity_preservation", "integrity"),
    "log": ("dice", "precision", "recall", "iou", "mean_iou"),
}


def recipe_for(arguments: argparse.Namespace) -> Recipe:
    recipe = engines.make_recipe("paper", arguments.job)
    if arguments.scale == "laptop":
        core = arguments.job == "core"
        recipe = replace(
            recipe,
            block_size=(32, 32, 32) if core else (64, 64),
            batch_size=2 if core else 4,
            scaling="rock" if core else "grey",
            learning_rate=3e-3,
            schedule=trapezoid,
            max_gradient_norm=1.0,
            epochs=2,
            steps_per_epoch=100,
        )
    return replace(recipe, epochs=arguments.epochs or recipe.epochs)


def split_for(arguments: argparse.Namespace, recipe: Recipe) -> Split:
    data = arguments.dataset_dir or arguments.run / "simulated"
    if not arguments.dataset_dir and not data.exists():
        unfinished, large = data.with_name("simulating"), arguments.scale == "paper"
        if arguments.job == "core":
            write_cores(unfinished, 32, 5, (256 if large else 64,) * 3, None)
        else:
            write_logs(unfinished, 200 if large else 48, 5, 1024 if large else 256, 256, None)
        unfinished.rename(data)
    labels: dict[str, Any] = {"ignore_label": arguments.ignore_label, "labelled_slices": arguments.labelled_slices}
    if arguments.job == "log":
        return engines.split_logs(data, recipe, LoadLogd(), folds=1, **labels)[0]
    if not arguments.dataset_dir:
        labels["labelled_slices"] = "all"
    return engines.split_cores(data, recipe, **labels)


class Comparison:
    def __init__(self, arguments: argparse.Namespace) -> None:
        self.job, self.folder, self.device = arguments.job, arguments.run, pick_device(arguments.device)
        self.recipe = recipe_for(arguments)
        self.split = split_for(arguments, self.recipe)
        networks = core_networks if self.job == "core" else log_networks
        self.networks = networks(self.blocks(0).block_size, 4 if arguments.scale == "laptop" else 1)
        self.settings = {"--scale": arguments.scale, "--epochs": self.recipe.epochs, "labels": self.split.digest}
        # On a processor, its own time is counted, which other work on the machine changes least.
        self.clock = time.process_time if self.device.type == "cpu" else time.perf_counter

    def load(self, item: dict[str, Any]) -> dict[str, Any]:
        return (SurveyCored if self.job == "core" else ScaleLogd)(self.recipe.scaling)(self.split.load(item))

    def blocks(self, seed: int) -> engines.BlockDataset:
        return engines.BlockDataset(
            self.split.train, self.load, self.recipe, self.split.shapes, seed, None, self.folder
        )

    def result(self, name: str, seed: int) -> dict[str, Any]:
        path = self.folder / "results" / f"{name} {seed}.json"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            network, seconds = self.train(name, seed, path.with_suffix(".pt"))
            costs = {"parameters_m": sum(p.numel() for p in network.parameters()) / 1e6, "training_s": seconds}
            write_json(path, {"settings": self.settings, "scores": self.score(network) | costs})
            path.with_suffix(".pt").unlink()
        if (stored := json.loads(path.read_bytes()))["settings"] != self.settings:
            raise LithosegError(f"{path}: it is from other data or options; choose another folder.")
        return stored["scores"]

    def train(self, name: str, seed: int, state: Path) -> tuple[torch.nn.Module, float]:
        torch.manual_seed(seed)
        network, blocks, recipe = self.networks[name](), self.blocks(seed), self.recipe
        if name.endswith(NO_BOUNDARY_LOSS):
            recipe = replace(recipe, loss={"dice_weight": 1.0})
        # Peers go below the depth at which bfloat16 gradients are right on a CPU, so none uses it there.
        trainer = engines.CoreTrainer(
            *(
                recipe,
                self.device,
                recipe.epochs,
                blocks.steps_per_epoch,
                engines.make_loader(blocks, str(self.device)),
            ),
            *(network, engines.make_optimizer(recipe, network), engines.make_loss(recipe)),
            engines.BlockInferer(amp=self.device.type == "cuda"),
        )
        saved: dict[str, Any] = load_state(state, self.settings) if state.exists() else {"seconds": 0}
        began = self.clock() - saved["seconds"]
        if state.exists():
            trainer.add_event_handler(Events.STARTED, lambda: trainer.restore(saved["trainer"]))

        @trainer.on(Events.EPOCH_COMPLETED)
        def save() -> None:
            content = dump_state(self.settings, {"trainer": trainer.snapshot(), "seconds": self.clock() - began})
            (partial := state.with_suffix(".partial")).write_bytes(content)
            partial.replace(state)

        trainer.run()
        return network, self.clock() - began

    def score(self, network: torch.nn.Module) -> dict[str, float | None]:
        window, amp = self.blocks(0).block_size, self.device.type == "cuda"
        inferer: Any = (
            SlabInferer(window=window, amp=amp)
            if self.job == "core"
            else LogInferer(halo=16, window=window[::-1], overlap=0.25, amp=amp)
        )
        scores, seconds = [], 0.0
        for data in map(self.load, self.split.validation + self.split.test):
            began = self.clock()
            mask = inferer.segment(data["image"], network)
            mask, seconds = mask.array() if self.job == "core" else mask, seconds + self.clock() - began
            if (data["label"] == 1).any():
                scores.append({key.removesuffix("_voxels"): x for key, x in score_masks(mask, data["label"]).items()})
        found: dict[str, Any] = {key: [one[key] for one in scores if one[key] is not None] for key in SCORES[self.job]}
        return {key: float(np.mean(x)) if x else None for key, x in found.items()} | {"inference_s": seconds}


def tabulate(folder: Path, results: dict[str, list[dict[str, Any]]]) -> None:
    """Means over the seeds, with the spread of Dice if there are several."""
    keys = list(next(iter(results.values()))[0])
    values = np.array([[[run[key] for key in keys] for run in runs] for runs in results.values()], float)
    table = dict(zip(keys, values.mean(axis=1).T, strict=True))
    if values.shape[1] > 1:
        table["dice_sd"] = values[:, :, 0].std(axis=1, ddof=1)
    write_table(folder / "table.csv", {"network": np.array(list(results))} | table)
    print(f"| network | {' | '.join(table)} |\n{'|---' * (1 + len(table))}|")
    for row, name in enumerate(results):
        print(f"| {name} | {' | '.join(f'{column[row]:.3g}' for column in table.values())} |")


def main(words: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("job", choices=SCORES)
    parser.add_argument("run", type=Path, help="the folder of the results")
    parser.add_argument("--scale", choices=("laptop", "paper"), default="laptop")
    parser.add_argument("--dataset_dir", type=Path)
    parser.add_argument("--ignore_label")
    parser.add_argument("--labelled_slices")
    parser.add_argument("--networks", nargs="+", help="names in the table; all by default")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--device", default="auto")
    arguments = parser.parse_args(words)
    keep_freed_memory()
    try:
        comparison, results = Comparison(arguments), {}
        if unknown := set(arguments.networks or ()) - set(comparison.networks):
            raise LithosegError(f"There is no network {unknown.pop()!r}; choose from {list(comparison.networks)}.")
        for name in arguments.networks or comparison.networks:
            results[name] = [comparison.result(name, seed) for seed in range(arguments.seeds)]
            print(f"{name}: Dice {results[name][-1]['dice']:.3f}", flush=True)
    except LithosegError as error:
        raise SystemExit(str(error)) from None
    tabulate(arguments.run, results)


if __name__ == "__main__":
    main()

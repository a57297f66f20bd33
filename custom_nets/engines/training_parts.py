"""The data and the start of a training run, as its configs name them. Each reads its options and calls `training`."""

from __future__ import annotations

from pathlib import Path

from custom_nets.engines.workflow import is_overridden
from custom_nets.io.checkpoint import Model
from custom_nets.options.training import CoreDataOptions, LogDataOptions, RecipeOptions, RunOptions
from custom_nets.options.values import as_path
from custom_nets.training import core_data, log_data
from custom_nets.training.initial_weights import initial_model
from custom_nets.training.processes import Processes, join_for_training
from custom_nets.training.recipes import Recipe
from custom_nets.training.split import Split
from custom_nets.transforms import LoadLogd
from custom_nets.utils.classes import Classes, classes_of
from custom_nets.utils.conventions import VOID, Item


def join_processes(distributed: object = False, device: str = "auto") -> Processes:
    options = RunOptions.read(distributed=distributed, device=device)
    return join_for_training(options.distributed, options.device)


def choose_start(start: object, bundle_root: str, preset: object = None, job: str = "core") -> Model | None:
    """The model for ``start_from``. For ``auto`` there is none if the config's ``network_def`` is overridden."""
    start_from = RunOptions.read(start_from=start).start_from
    if start_from == "auto" and is_overridden("network_def", "recipe"):
        return None
    return initial_model(start_from, as_path("bundle_root", bundle_root), RecipeOptions.read(preset=preset).preset, job)


def choose_classes(classes: object = None, void_label: object = None) -> Classes | None:
    return CoreDataOptions.read(classes=classes, void_label=void_label).named_classes


def list_labelled(dataset_dir: object, *values: object, network: object = None, **options: object) -> list[Item]:
    """The cores of a data set with their labels, in the classes of `network`. Without one, the config still parses."""
    if classes := classes_of(network):
        options |= {"classes": classes.as_dict(), "void_label": classes.values[VOID]}
    options |= dict(zip(("ignore_label", "shape", "dtype", "labelled_slices", "axis"), values, strict=False))
    return core_data.labelled_cores(folder, CoreDataOptions.read(**options)) if (folder := _folder(dataset_dir)) else []


def list_labelled_logs(dataset_dir: object, *values: object, **options: object) -> list[Item]:
    """The same for logs."""
    options |= dict(zip(("ignore_label", "classes", "labelled_slices"), values, strict=False))
    return log_data.labelled_logs(folder, LogDataOptions.read(**options)) if (folder := _folder(dataset_dir)) else []


def split_cores(dataset_dir: object, recipe: Recipe, seed: object = 0, **options: object) -> Split:
    return core_data.split_cores(_folder(dataset_dir), recipe, CoreDataOptions.read(**options), _seed(seed))


def split_logs(dataset_dir: object, recipe: Recipe, load: LoadLogd, seed: object = 0, **options: object) -> list[Split]:
    return log_data.split_logs(_folder(dataset_dir), recipe, load, LogDataOptions.read(**options), _seed(seed))


def _folder(dataset_dir: object) -> Path | None:
    return None if dataset_dir is None else as_path("dataset_dir", dataset_dir)


def _seed(seed: object) -> int:
    return RunOptions.read(seed=seed).seed

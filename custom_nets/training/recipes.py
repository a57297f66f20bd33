"""The presets: a network, and how it is trained."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import torch
from torch import nn

from custom_nets.io.checkpoint import Model
from custom_nets.losses import DiceBoundaryLoss
from custom_nets.networks import NETWORKS, presets
from custom_nets.networks.catalogue import build_network
from custom_nets.options.training import LogRecipeOptions, RecipeOptions
from custom_nets.training.initial_weights import weights_for
from custom_nets.training.optimizers import ConvMuon
from custom_nets.transforms.augmentation import compact_augmentation, compact_log_augmentation, paper_augmentation
from custom_nets.transforms.blocks import BlockCutter, LogCutter
from custom_nets.transforms.log_scaling import LOG_SCALINGS
from custom_nets.utils.classes import Classes, classes_of
from custom_nets.utils.conventions import LithosegError


def stepped(progress: float) -> float:
    """The paper's schedule: a tenth at epochs 60, 120 and 160 of 200, and at the same shares of another length."""
    return 0.1 ** sum(progress >= epoch / 200 for epoch in (60, 120, 160))


def trapezoid(progress: float) -> float:
    """A short warm-up, a plateau and a long linear decay."""
    return min(0.05 + progress / 0.02, 1, (1 - progress) / 0.7)


@dataclass(frozen=True)
class Recipe:
    """Everything that a preset decides.

    Attributes:
        job: ``"core"`` or ``"log"``.
        network, loss: constructor arguments.
        scaling: see `survey` and `scale_log`.
        schedule: the learning rate's factor, from the share of the run that is done.
        steps_per_epoch: None for as many as cover the cores once.
        cutter: takes a loaded image and its label, and cuts blocks from them.
        freeze_norms_at: the share of the run after which BatchNorm keeps its statistics, as in inference.
        test_share: the share of the cores that neither trains nor validates.
        folds: of a cross-validation on logs; 1 trains once.
        slice_block: in place of `block_size` where single slices are labelled: its side in them, and across them.
        simulated_share: of the blocks, beside labelled cores. It keeps what the starting weights know of other rocks.
        classes: if there are more than rock and void.
        start: the model that training begins with, or None for random weights.
        minutes: a budget of time, in place of `epochs`.
        budgeted: whether either was asked for. A resumed run otherwise keeps its own.
    """

    preset: str
    network: dict[str, Any]
    loss: dict[str, Any]
    scaling: str
    augmentation: Callable[[], Any]
    optimizer: Callable[..., torch.optim.Optimizer]
    schedule: Callable[[float], float]
    learning_rate: float
    weight_decay: float
    block_size: tuple[int, ...]
    batch_size: int
    epochs: int
    val_interval: int
    steps_per_epoch: int | None = None
    job: str = "core"
    cutter: Callable[[Any, Any], BlockCutter | LogCutter] = BlockCutter
    max_gradient_norm: float | None = None
    freeze_norms_at: float = 1.0
    test_share: float = 0.0
    folds: int = 1
    slice_block: tuple[int, int] | None = None
    simulated_share: float = 0.0
    classes: Classes | None = None
    start: Model | None = None
    minutes: float | None = None
    budgeted: bool = False

    @property
    def channels(self) -> int:
        """Of the network's input."""
        return LOG_SCALINGS.get(self.scaling, 1)


RECIPES = {
    "compact": Recipe(
        preset="compact",
        network=presets.COMPACT,
        loss={"sobel_scale": 1 / 16, "smooth": 50.0, "cross_entropy_weight": 1.0},
        scaling="air",
        augmentation=compact_augmentation,
        optimizer=ConvMuon,
        schedule=trapezoid,
        learning_rate=5e-3,
        weight_decay=0.04,
        block_size=(40, 40, 40),
        batch_size=8,
        epochs=20,
        val_interval=5,
        steps_per_epoch=100,
        cutter=partial(BlockCutter, thin=True),
        slice_block=(64, 24),
        max_gradient_norm=1.0,
        freeze_norms_at=0.6,
    ),
    "paper": Recipe(
        preset="paper",
        network={},
        loss={},
        scaling="minmax",
        augmentation=paper_augmentation,
        optimizer=torch.optim.AdamW,
        schedule=stepped,
        learning_rate=1e-4,
        weight_decay=1e-5,
        block_size=(128, 128, 64),
        batch_size=2,
        epochs=200,
        val_interval=1,
        test_share=1 / 8,
    ),
}

LOG_RECIPES = {
    "compact": replace(
        RECIPES["compact"],
        job="log",
        network=presets.COMPACT_LOG,
        loss={"dice_weight": 1.0, "smooth": 50.0, "cross_entropy_weight": 2.0},
        scaling="colour",
        cutter=LogCutter,
        slice_block=None,
        augmentation=compact_log_augmentation,
        block_size=(128, 128),
    ),
    "paper": replace(
        RECIPES["paper"],
        job="log",
        scaling="grey",
        cutter=LogCutter,
        augmentation=partial(paper_augmentation, axes=2),
        block_size=(256, 256),
        test_share=0.0,
        folds=7,
    ),
}


FINE_TUNING: dict[str, dict[str, Any]] = {
    "core": {
        "learning_rate": 4e-3,
        "freeze_norms_at": 0.0,
        "block_size": (48, 48, 48),
        "batch_size": 4,
        "simulated_share": 0.25,
    },
    "log": {"learning_rate": 3e-3, "freeze_norms_at": 0.0},
}
"""What changes in ``compact`` when it starts from trained weights."""


def make_recipe(
    preset: str | None = None,
    job: str = "core",
    start: Model | None = None,
    classes: Classes | None = None,
    **options: object,
) -> Recipe:
    """The recipe of `preset`, or of the model to `start` from, changed by those of `options` that are not None."""
    recipes, kind = {"core": (RECIPES, RecipeOptions), "log": (LOG_RECIPES, LogRecipeOptions)}[job]
    given = kind.read(preset=start.preset if start else preset, **options)
    recipe = recipes[given.preset or "compact"]
    if start:
        recipe = replace(recipe, start=start, network=start.network.arguments, scaling=start.scaling)
        recipe = replace(recipe, **FINE_TUNING[job]) if recipe.preset == "compact" else recipe
    if classes and len(classes.names) > 2:
        recipe = replace(recipe, classes=classes, network=recipe.network | {"out_channels": len(classes.names)})
    elif start and classes_of(start.network):
        recipe = replace(recipe, network=recipe.network | {"out_channels": 1})
    block_size = given.block_size or (start and getattr(start.network, "window", None))
    values = {name: value for name, value in asdict(given).items() if value is not None}
    values |= {"block_size": tuple(block_size), "slice_block": None} if block_size else {}
    return replace(recipe, budgeted=bool(given.epochs or given.minutes), **values)


def make_network(recipe: Recipe, **changes: Any) -> nn.Module:
    """The recipe's network, with its starting weights if it has any. `changes` are arguments, for ablations."""
    kind = type(recipe.start.network) if recipe.start else NETWORKS[recipe.job]
    return with_initial_weights(build_network(kind.__name__, recipe.network | changes), recipe)


def with_initial_weights(network: nn.Module, recipe: Recipe) -> nn.Module:
    """`network`, with the recipe's classes, and the weights of its start if it has one."""
    vars(network).update({"classes": recipe.classes} if recipe.classes else {})
    if recipe.start:
        if type(network) is not type(recipe.start.network) or network.arguments != recipe.network:
            raise LithosegError("A changed network cannot take the weights of --start_from; use --start_from scratch.")
        network.load_state_dict(weights_for(network, recipe.start.network))
        network.eval()  # For monai.bundle.load, which hands it out as it is. A trainer sets the mode itself.
    return network


def make_loss(recipe: Recipe, **changes: Any) -> DiceBoundaryLoss:
    """The recipe's loss. `changes` are constructor arguments, for ablations."""
    return DiceBoundaryLoss(**recipe.loss | changes)


def make_optimizer(recipe: Recipe, network: nn.Module) -> torch.optim.Optimizer:
    """The recipe's optimiser."""
    return recipe.optimizer(network.parameters(), lr=recipe.learning_rate, weight_decay=recipe.weight_decay)

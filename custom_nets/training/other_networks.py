"""What training must find out about a network that is not ours, before its first step."""

from __future__ import annotations

from collections.abc import Sequence
from pickle import PicklingError

import torch
from torch import nn

from custom_nets.io.checkpoint import dump_tensors, load_tensors
from custom_nets.networks.catalogue import network_class
from custom_nets.networks.logits import output_maps
from custom_nets.training.recipes import Recipe
from custom_nets.training.step import SMALLER, first_line, freeze_norms
from custom_nets.utils.conventions import LithosegError, user_error
from custom_nets.utils.memory_limits import memory_errors


def check_storable(network: nn.Module) -> None:
    """Fails unless a checkpoint can name `network` as plain data."""
    name = type(network).__name__
    if network_class(name) is not type(network):
        raise LithosegError(
            f"A checkpoint cannot name {name}, as it runs no code; use a segmentation network of monai.networks.nets."
        )
    failure = f"A checkpoint cannot store {name}'s arguments; give it as a _target_ with numbers, text and lists alone."
    try:
        load_tensors(dump_tensors(network.arguments), failure)
    except (AttributeError, PicklingError, TypeError) as error:
        raise LithosegError(failure) from error


@torch.no_grad()
def fitting_block(network: nn.Module, recipe: Recipe, block: Sequence[int]) -> list[int]:
    """The least size from `block` up that `network` can segment. Most networks need sides that halve evenly."""
    name, like = type(network).__name__, next(network.parameters())
    rounded = [[-(-side // step) * step for side in block] for step in (1, 8, 16, 32, 64)]
    causes = []
    freeze_norms(network.train())
    for size in [*rounded, list(recipe.block_size)]:
        x = like.new_zeros(1, recipe.channels, *size)
        try:
            with memory_errors(name, SMALLER):
                found = output_maps(network(x), x.ndim)[0].shape
        except Exception as error:  # Networks refuse an input in many ways.
            if user_error(error):
                raise
            causes.append(first_line(error))
            continue
        if recipe.classes and found[1] != (count := len(recipe.classes.names)):
            raise LithosegError(f"{name} gives {found[1]} channels; set out_channels to {count}, as for --classes.")
        if not recipe.classes and found[1] > 2:
            raise LithosegError(f"{name} gives {found[1]} channels; set out_channels to 1, or to 2 for a softmax.")
        if found[2:] == x.shape[2:]:
            return size
        causes.append(f"it gives {tuple(found)}")
    raise LithosegError(
        f"{name} cannot segment blocks of {tuple(x.shape[1:])} ({causes[-1]}); give it spatial_dims {len(block)} and "
        f"in_channels {recipe.channels}, and --block_size if it needs a certain size."
    )

"""One training step's pass through the network, and the checks that a network and a loss can take it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from monai.inferers import Inferer
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from custom_nets.losses.labelled_only import LabelledOnly
from custom_nets.networks import OurNetwork
from custom_nets.networks.layer_sizes import layer_sizes
from custom_nets.networks.logits import output_maps
from custom_nets.options.values import as_flag
from custom_nets.utils.conventions import UNLABELLED, LithosegError
from custom_nets.utils.hardware import fast_dtype
from custom_nets.utils.memory_limits import resident_bytes, usable_bytes

SMALLER = "lower --batch_size or --block_size"


class BlockInferer(Inferer):
    """One pass over a training batch, in the precision that the device is fast at unless `amp` is false."""

    def __init__(self, amp: bool = True) -> None:
        self.amp = as_flag("amp", amp)
        self._dtypes: dict[object, torch.dtype] = {}

    def __call__(self, inputs: Tensor, network: Any, *args: Any, **kwargs: Any) -> Any:
        dtype = self._dtype(inputs, getattr(network, "module", network))
        with torch.autocast(inputs.device.type, dtype, enabled=dtype != torch.float32):
            return network(inputs)

    def _dtype(self, inputs: Tensor, network: nn.Module) -> torch.dtype:
        if (key := (id(network), inputs.shape[1:], inputs.device)) not in self._dtypes:
            dtype = fast_dtype(inputs.device, self.amp)
            # PyTorch 2.13 gives garbage for the bfloat16 weight gradient of a CPU convolution whose first side is 2.
            if inputs.is_cpu and dtype == torch.bfloat16 and layer_sizes(network, inputs[:1]).shortest_side <= 2:
                dtype = torch.float32
            self._dtypes[key] = dtype
        return self._dtypes[key]


def freeze_norms(network: nn.Module) -> None:
    """Has BatchNorm use and keep its statistics, as in inference. Dropout and the like stay as they are."""
    for layer in network.modules():
        if isinstance(layer, _BatchNorm):
            layer.eval()


def check_step(network: nn.Module, loss: Any, inferer: Any, shape: Sequence[int]) -> None:
    """Fails if a step on a batch of `shape` cannot be taken. A CPU's process would be killed for memory unannounced."""
    # Ours take any size, and a step of the largest takes a minute.
    sides = np.minimum(shape[2:], 32) if isinstance(network, OurNetwork) else shape[2:]
    block = next(network.parameters()).new_zeros(1, shape[1], *sides)
    with torch.no_grad():
        _check_loss(loss, network.eval()(block), block)
    if block.is_cpu:
        values = layer_sizes(network, block).total * shape[0] * math.prod(shape[2:])
        needed, free = values * fast_dtype(block.device, inferer.amp).itemsize, usable_bytes() - resident_bytes()
        if needed > free:
            raise LithosegError(
                f"A training step needs {needed / 1e9:.2f} GB of memory, and {free / 1e9:.2f} GB is free; {SMALLER}."
            )


def _check_loss(loss: LabelledOnly, output: Any, block: Tensor) -> None:
    name, channels = type(loss.loss).__name__, output_maps(output, block.ndim)[0].shape[1]
    fix = 'set "sigmoid": true' if channels == 1 else 'set "softmax": true and "to_onehot_y": true'
    parts: list[Any] = [part for part in loss.modules() if hasattr(part, "other_act")]
    if not all(part.sigmoid or part.other_act or (part.softmax and channels > 1) for part in parts):
        raise LithosegError(f"{name} would take the network's logits for probabilities; {fix}.")
    fix = fix if parts else "use one of monai.losses, such as DiceCELoss"
    label = torch.zeros_like(block[:, :1], dtype=torch.int8)
    label[:, :, :2], label[:, :, -4:] = UNLABELLED, 1
    try:
        loss(output, label)
    except Exception as error:  # Losses refuse an input in many ways.
        raise LithosegError(f"{name} does not fit the network's output ({first_line(error)}); {fix}.") from error


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:160] or type(error).__name__

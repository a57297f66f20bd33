"""The networks that a checkpoint may name: ours, and MONAI's for segmentation."""

from __future__ import annotations

from collections.abc import Mapping
from inspect import signature
from typing import Any

from torch import nn

from custom_nets.networks.multiscale_unet import MultiScaleAttentionUNet
from custom_nets.networks.swsds_net import SWSDSNet

OurNetwork = MultiScaleAttentionUNet | SWSDSNet
NETWORKS: dict[str, type[OurNetwork]] = {"core": MultiScaleAttentionUNet, "log": SWSDSNet}
"""Our network for each job."""

_MONAI_MODULES = {
    *("ahnet", "attentionunet", "autoencoder", "basic_unet", "basic_unetplusplus", "daf3d", "dynunet", "flexible_unet"),
    *("highresnet", "hyena_nd_unetr", "mednext", "quicknat", "regunet", "segresnet", "segresnet_ds", "swin_unetr"),
    *("unet", "unetr", "vitautoenc", "vnet"),
}
"""Of ``monai.networks.nets``, those that map an image to an image. Some others download or open files when built."""


def network_class(name: str) -> type[nn.Module] | None:
    """The class of that name, if a checkpoint may name it."""
    if ours := [kind for kind in NETWORKS.values() if kind.__name__ == name]:
        return ours[0]
    from monai.networks import nets

    kind = vars(nets).get(name)
    known = isinstance(kind, type) and issubclass(kind, nn.Module)
    return kind if known and kind.__module__.rpartition(".")[2] in _MONAI_MODULES else None


def build_network(name: str, arguments: Mapping[str, Any]) -> nn.Module:
    """An untrained network, which keeps its `arguments` for the next checkpoint. It never fetches weights."""
    if (kind := network_class(name)) is None:
        raise LookupError(name)
    offline = {"pretrained": False} if "pretrained" in signature(kind).parameters else {}
    network: Any = kind(**{**arguments, **offline})
    if not isinstance(network, OurNetwork):
        network.arguments = dict(arguments)
    return network

"""The papers' networks. Their ``forward`` keeps to the Python that TorchScript compiles, and traces for any size."""

from custom_nets.networks.catalogue import NETWORKS, OurNetwork
from custom_nets.networks.multiscale_unet import MultiScaleAttentionUNet
from custom_nets.networks.swsds_net import SWSDSNet

__all__ = ["NETWORKS", "MultiScaleAttentionUNet", "OurNetwork", "SWSDSNet"]

"""The papers' networks. Their ``forward`` keeps to the Python that TorchScript compiles, and traces for any size."""

from custom_nets.networks.multiscale_unet import MultiScaleAttentionUNet
from custom_nets.networks.swsds_net import SWSDSNet

Network = MultiScaleAttentionUNet | SWSDSNet
NETWORKS: dict[str, type[Network]] = {"core": MultiScaleAttentionUNet, "log": SWSDSNet}
"""The network of each job."""

__all__ = ["NETWORKS", "MultiScaleAttentionUNet", "Network", "SWSDSNet"]

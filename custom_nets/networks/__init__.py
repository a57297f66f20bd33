"""The papers' networks."""

from custom_nets.networks.multiscale_unet import MultiScaleAttentionUNet

__all__ = ["MultiScaleAttentionUNet"]

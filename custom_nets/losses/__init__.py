"""The papers' losses."""

from custom_nets.losses.dice_boundary import DiceBoundaryLoss, sobel_magnitude

__all__ = ["DiceBoundaryLoss", "sobel_magnitude"]

"""Fits sinusoids, the traces of planes, to the mask of a borehole image."""

from custom_nets.analysis.sinusoids.picking import Sinusoid, find_sinusoids

__all__ = ["Sinusoid", "find_sinusoids"]

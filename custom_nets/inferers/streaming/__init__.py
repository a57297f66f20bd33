"""Runs `compact` along z with no halo: each layer carries the planes that it still needs from one slab to the next."""

from custom_nets.inferers.streaming.graph import can_stream
from custom_nets.inferers.streaming.streamed_network import StreamedNetwork

__all__ = ["StreamedNetwork", "can_stream"]

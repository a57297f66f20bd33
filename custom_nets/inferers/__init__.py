"""From a network and a scan to logits and masks."""

from custom_nets.inferers.log_inferer import LogInferer
from custom_nets.inferers.slab_inferer import SlabInferer

__all__ = ["LogInferer", "SlabInferer"]

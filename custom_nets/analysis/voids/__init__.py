"""From a core's mask to its structure. `structure.measure_structure` is the way in."""

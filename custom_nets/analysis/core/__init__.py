"""From the mask of a core to its summary and tables. `analysis.voids` measures the geometry."""

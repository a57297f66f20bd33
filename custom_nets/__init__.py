"""lithoseg: networks, simulators and pipelines that find voids in rock."""

__version__ = "0.1.0"

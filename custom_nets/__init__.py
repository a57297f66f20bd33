"""lithoseg: networks, simulators and pipelines that find voids and fractures in rock."""

__version__ = "0.4.0"

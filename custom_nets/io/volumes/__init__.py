"""Cores in every format. Arrays have the file's axes, (x, y, z), and are never resampled or reoriented."""

from custom_nets.io.volumes.formats import open_volume, read_volume
from custom_nets.io.volumes.geometry import new_header
from custom_nets.io.volumes.names import volume_name
from custom_nets.io.volumes.raw import RawLayout, raw_layout
from custom_nets.io.volumes.stream import Stream
from custom_nets.io.volumes.volume import MAX_VOXELS, Volume, check_same_grid, with_voxel_size
from custom_nets.io.volumes.writing import write_volume

__all__ = [
    "MAX_VOXELS",
    "RawLayout",
    "Stream",
    "Volume",
    "check_same_grid",
    "new_header",
    "open_volume",
    "raw_layout",
    "read_volume",
    "volume_name",
    "with_voxel_size",
    "write_volume",
]

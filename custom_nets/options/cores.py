"""The options for segmenting and measuring cores."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

from custom_nets.options import values
from custom_nets.options.common import Amp, Bundle, Device, Preview
from custom_nets.options.declaring import Option, Options
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY, MASK_FORMATS, SAMPLES, LithosegError

VoxelSize = Annotated[
    tuple[float, ...] | None,
    Option(None, values.as_spacing, "in mm, one number or x,y,z, in place of the file's", keyword="voxel_size_mm"),
]
Sample = Annotated[
    str,
    Option("auto", partial(values.as_choice, choices=SAMPLES), "auto finds the core; box takes the whole scan as rock"),
]
Connectivity = Annotated[
    int,
    Option(
        DEFAULT_CONNECTIVITY, values.as_connectivity, "26 joins voxels that touch at all; 6 those that share a face"
    ),
]
Mesh = Annotated[
    bool, Option(False, values.as_flag, "also write the voids' surface as NAME_voids.ply", selects_files=True)
]
Axis = Annotated[
    str | None,
    Option(None, partial(values.as_choice, choices=tuple("xyz")), "x, y or z (the default): the slices lie across it"),
]
IgnoreLabel = Annotated[
    float | None, Option(None, values.as_number, "the value of voxels that are not labelled, or outside the sample")
]


@dataclass(frozen=True)
class RawOptions(Options):
    """The layout of a file of voxels alone. Other formats ignore it."""

    shape: Annotated[tuple[int, ...] | None, Option(None, values.as_raw_shape, "of a raw file, as columns,rows,slices")]
    dtype: Annotated[
        str | None, Option(None, values.as_raw_type, "of a raw file, such as uint16, or uint16be for big-endian")
    ]

    def __post_init__(self) -> None:
        if (self.shape is None) != (self.dtype is None):
            raise LithosegError(
                "A raw file needs both --shape and --dtype, such as --shape 512,512,300 --dtype uint16."
            )


@dataclass(frozen=True)
class ScanOptions(RawOptions):
    """How a scan is read and segmented."""

    voxel_size: VoxelSize
    sample: Sample
    bundle: Bundle
    device: Device
    amp: Amp


@dataclass(frozen=True)
class CoreOptions(ScanOptions):
    connectivity: Connectivity
    format: Annotated[
        str,
        Option(
            "nifti",
            partial(values.as_choice, choices=MASK_FORMATS),
            "of the mask; tiff writes NAME_seg.tif for Fiji, and zarr an OME-Zarr folder",
            selects_files=True,
        ),
    ]
    report: Annotated[
        bool,
        Option(True, values.as_flag, "measure the voids; false needs little memory at any length", selects_files=True),
    ]
    preview: Preview
    mesh: Mesh


@dataclass(frozen=True)
class MeasureOptions(RawOptions):
    voxel_size: VoxelSize
    ignore_label: IgnoreLabel
    connectivity: Connectivity
    mesh: Mesh


@dataclass(frozen=True)
class SuggestOptions(ScanOptions):
    count: Annotated[int, Option(3, values.as_count, "how many slices of each scan")]
    axis: Axis

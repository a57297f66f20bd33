"""The options for segmenting and measuring cores."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

from custom_nets.options import values
from custom_nets.options.common import Amp, Bundle, Device, Preview
from custom_nets.options.declaring import Option, Options
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY, MASK_FORMATS, LithosegError

VoxelSize = Annotated[
    tuple[float, ...] | None,
    Option(None, values.as_spacing, "in mm, one number or x,y,z, in place of the file's", keyword="voxel_size_mm"),
]
Sample = Annotated[
    Any, Option("auto", values.as_sample, "auto finds the core, box takes the whole scan, or give a mask of the sample")
]
Invert = Annotated[
    bool | None,
    Option(None, values.as_flag, "the pores are the bright phase; false says that a bright phase is a dense mineral"),
]
TopDepth = Annotated[
    float | None, Option(None, values.as_number, "the well depth of the first slice along the core, for the profile")
]
MeasuredPorosity = Annotated[
    float | None, Option(None, values.as_porosity, "from helium, such as 0.18 or 18%; it sets the total porosity")
]
VoidLabel = Annotated[float | None, Option(None, values.as_number, "the value of the pores; by default the higher one")]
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
class RegionOptions(RawOptions):
    """Which part of a scan is segmented, and which way its greys run."""

    crop: Annotated[
        tuple[tuple[int, int | None], ...] | None,
        Option(None, values.as_crop, "X0:X1,Y0:Y1,Z0:Z1 in voxels from 0; results keep their place in the scan"),
    ]
    sample: Sample
    rim_mm: Annotated[
        float | None,
        Option(None, partial(values.as_within, least=0, most=1000), "leave out this much below the sample's surface"),
    ]
    invert: Invert


@dataclass(frozen=True)
class ScanOptions(RegionOptions):
    """How a scan is read and segmented."""

    voxel_size: VoxelSize
    bundle: Bundle
    device: Device
    amp: Amp


@dataclass(frozen=True)
class CoreOptions(ScanOptions):
    measured_porosity: MeasuredPorosity
    top_m: TopDepth
    probability: Annotated[bool, Option(False, values.as_flag, "also give the network's probability of void, 0 to 1")]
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
    void_label: VoidLabel
    invert: Invert
    ignore_label: IgnoreLabel
    measured_porosity: MeasuredPorosity
    top_m: TopDepth
    connectivity: Connectivity
    mesh: Mesh


@dataclass(frozen=True)
class SuggestOptions(ScanOptions):
    count: Annotated[int, Option(3, values.as_count, "how many slices of each scan")]
    axis: Axis

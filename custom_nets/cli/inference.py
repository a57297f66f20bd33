"""The commands that turn a scan, a mask or a log into results. Each imports its pipeline only when it runs."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from custom_nets.options.common import Overwrite, ResultFolder
from custom_nets.options.cores import CoreOptions, MeasureOptions, SuggestOptions
from custom_nets.options.declaring import REQUIRED, Option
from custom_nets.options.logs import LogOptions
from custom_nets.options.values import as_path
from custom_nets.utils.conventions import LithosegError

_Scan = Annotated[
    Path, Option(REQUIRED, as_path, "NIfTI, NRRD, MetaImage, TIFF, OME-Zarr, raw, slices or DICOM, or folders of these")
]


def core(*scans: _Scan, out: ResultFolder, options: CoreOptions, overwrite: Overwrite) -> None:
    """Segments the voids in core scans and measures them.

    For each it writes NAME_seg.nii.gz, NAME_report.html, NAME_summary.json, NAME_voids.csv, NAME_profile.csv and
    NAME_preview.png.
    """
    _check_present(scans, options.bundle)
    from custom_nets.pipelines.core import segment_cores

    segment_cores(scans, out, overwrite, options)


def log(
    *images: Annotated[Path, Option(REQUIRED, as_path, "PNG, JPEG, TIFF, NIfTI, CSV, LAS or DLIS files, or folders")],
    out: ResultFolder,
    options: LogOptions,
    overwrite: Overwrite,
) -> None:
    """Segments the fractures in borehole images, and picks their dips and those of the bedding.

    For each it writes NAME_seg.png, NAME_report.html, NAME_picks.csv, NAME_bedding.csv, NAME_density.csv and .las,
    NAME_summary.json and NAME_preview.png. With --join, the pictures of each folder are one log, named after it.
    """
    _check_present(images, options.bundle)
    from custom_nets.pipelines.log import segment_logs

    segment_logs(images, out, overwrite, options)


def _as_sample(name: str, value: str) -> Path | None:
    return None if value == "box" else as_path(name, value)


def measure(
    mask: Annotated[
        Path, Option(REQUIRED, as_path, "two values, of which the higher is void, in any format of a scan")
    ],
    *,
    out: ResultFolder,
    sample: Annotated[
        Path | None, Option(None, _as_sample, "a mask of the sample, or the scan; without it, the whole box is sample")
    ],
    options: MeasureOptions,
    overwrite: Overwrite,
) -> None:
    """Measures the voids in any core mask.

    It writes NAME_report.html, NAME_summary.json, NAME_voids.csv and NAME_profile.csv.
    """
    from custom_nets.pipelines.measure import measure_file

    measure_file(mask, sample, out, overwrite, options)


def suggest(
    *scans: _Scan,
    out: Annotated[Path, Option(Path("to_label"), as_path, "the folder of the data set")],
    options: SuggestOptions,
    overwrite: Overwrite,
) -> None:
    """Finds the slices of a core that are most worth labelling.

    It writes images/NAME.nii.gz, and labels/NAME.nii.gz to correct on those slices. The others have the label 2.
    """
    _check_present(scans, options.bundle)
    from custom_nets.pipelines.suggest import suggest_slices

    suggest_slices(scans, out.absolute(), overwrite, options)


def _check_present(inputs: Sequence[Path], bundle: Path | None) -> None:
    """Refuses a run with nothing to work on. Beside others, a missing input fails in its turn and spares them."""
    missing = [path for path in inputs if not path.exists()]
    for name in (path.name for path in missing if re.fullmatch(r"[\d.,]+", path.name)):
        raise LithosegError(f"{name}: no such file; if it belongs to an option, join its numbers with commas alone.")
    if len(missing) == len(inputs):
        raise LithosegError(f"{missing[0]}: no such file; check the path.")
    if bundle and not bundle.exists():
        raise LithosegError(f"{bundle}: no such checkpoint or bundle; check the path.")

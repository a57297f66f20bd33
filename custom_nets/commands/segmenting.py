"""From a scan, a mask or a log to its results."""

from __future__ import annotations

import logging
from typing import Any

from custom_nets.commands.bundles import KARST_BUNDLE, LOG_BUNDLE, as_text, infer, scan_options
from custom_nets.options.values import as_choice, as_connectivity, as_flag, as_number, as_path, as_spacing
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY, MASK_FORMATS, REFERENCES


def core(
    *scans: str,
    out: str,
    voxel_size: str | None = None,
    shape: str | None = None,
    dtype: str | None = None,
    format: str = "nifti",
    report: bool = True,
    mesh: bool = False,
    connectivity: int = DEFAULT_CONNECTIVITY,
    bundle: str | None = None,
    device: str = "auto",
    sample: str = "auto",
    amp: bool = True,
    overwrite: bool = False,
) -> None:
    """Segments the voids in core scans and measures them.

    For each it writes NAME_seg.nii.gz, NAME_report.html, NAME_summary.json, NAME_voids.csv, NAME_profile.csv and
    NAME_preview.png.

    Args:
        scans: NIfTI, NRRD, MetaImage, TIFF, OME-Zarr or raw scans, slices or DICOM, or folders of these.
        out: the folder for the results.
        voxel_size: in mm, one number or x,y,z, in place of the file's.
        shape: of a raw file, as columns,rows,slices.
        dtype: of a raw file, such as uint16, or uint16be for big-endian.
        format: of the mask; tiff writes NAME_seg.tif for Fiji, and zarr an OME-Zarr folder.
        report: false writes the mask and its preview alone, in little memory whatever the length.
        mesh: also write the voids' surface as NAME_voids.ply, for ParaView.
        connectivity: 26 joins voxels that touch at all; 6 only those that share a face.
        bundle: a bundle's zip or folder, a training run or a checkpoint, in place of the shipped weights.
        device: auto, cpu, cuda or cuda:N.
        sample: auto finds the core in the scan; box takes the whole scan as rock.
        amp: false computes in float32.
        overwrite: true also computes what an earlier run has finished.
    """
    options = scan_options(voxel_size, shape, dtype, sample) | {
        "format": as_choice("format", format, MASK_FORMATS),
        "report": as_flag("report", report),
        "mesh": as_flag("mesh", mesh),
        "connectivity": as_connectivity(connectivity),
        "overwrite": as_flag("overwrite", overwrite),
    }
    infer(KARST_BUNDLE, scans, out, bundle, device, amp, options)


def measure(
    mask: str,
    *,
    out: str,
    voxel_size: str | None = None,
    sample: str | None = None,
    ignore_label: str | None = None,
    shape: str | None = None,
    dtype: str | None = None,
    mesh: bool = False,
    connectivity: int = DEFAULT_CONNECTIVITY,
) -> None:
    """Measures the voids in any core mask.

    It writes NAME_report.html, NAME_summary.json, NAME_voids.csv and NAME_profile.csv.

    Args:
        mask: two values, of which the higher is void, in any format that lithoseg core reads.
        out: the folder for the results.
        voxel_size: in mm, one number or x,y,z, in place of the file's.
        sample: a mask of the sample, or the scan to find its outline in. Without it, the whole box is sample.
        ignore_label: the mask's value for voxels that are not labelled, or outside the sample.
        shape: of a raw file, as columns,rows,slices.
        dtype: of a raw file, such as uint8.
        mesh: also write the voids' surface as NAME_voids.ply, for ParaView.
        connectivity: 26 joins voxels that touch at all; 6 only those that share a face.
    """
    paths = as_path("mask", mask), None if sample in (None, "box") else as_path("sample", sample)
    folder, spacing_mm = as_path("out", out), as_spacing(voxel_size)
    choices = as_connectivity(connectivity), as_flag("mesh", mesh)
    from custom_nets.io.labels import ignored_value
    from custom_nets.io.volumes import raw_layout
    from custom_nets.memory import keep_freed_memory
    from custom_nets.pipelines.measure import measure_mask

    ignored, raw = ignored_value(ignore_label), raw_layout(shape, dtype)
    keep_freed_memory()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("custom_nets").setLevel(logging.INFO)
    measure_mask(*paths, folder, spacing_mm, ignored, raw, *choices)


def log(
    *images: str,
    out: str,
    diameter_mm: str | None = None,
    top_m: str | None = None,
    step_m: str | None = None,
    survey: str | None = None,
    inclination_deg: str | None = None,
    hole_azimuth_deg: str | None = None,
    reference: str = "auto",
    channel: str | None = None,
    window_m: str | None = None,
    bundle: str | None = None,
    device: str = "auto",
    amp: bool = True,
    overwrite: bool = False,
) -> None:
    """Segments the fractures in borehole images and picks their dips.

    For each it writes NAME_seg.png, NAME_report.html, NAME_picks.csv, NAME_density.csv and .las, NAME_summary.json
    and NAME_preview.png.

    Args:
        images: PNG, JPEG, TIFF, NIfTI, CSV, LAS or DLIS files, or folders of them.
        out: the folder for the results.
        diameter_mm: the hole's diameter, for dips and apertures.
        top_m: the depth of the shallowest row, in place of the file's.
        step_m: the depth from one row to the next, in place of the file's.
        survey: a CSV file of depth, inclination and azimuth, for true dips.
        inclination_deg: in place of a survey, for a straight hole; 0 is vertical.
        hole_azimuth_deg: where an inclined straight hole heads.
        reference: north or high_side, for the image's left edge; auto takes north in a hole within 5° of vertical.
        channel: the image to read from a file that has several.
        window_m: the length of the intervals of fracture density.
        bundle: a bundle's zip or folder, a training run or a checkpoint, in place of the shipped weights.
        device: auto, cpu, cuda or cuda:N.
        amp: false computes in float32.
        overwrite: true also computes what an earlier run has finished.
    """
    numbers = {
        "window_m": window_m,
        "diameter_mm": diameter_mm,
        "top_m": top_m,
        "step_m": step_m,
        "inclination_deg": inclination_deg,
        "hole_azimuth_deg": hole_azimuth_deg,
    }
    options: dict[str, Any] = {name: as_number(name, value) for name, value in numbers.items() if value is not None}
    options["survey"] = None if survey is None else as_path("survey", survey)
    options["reference"] = as_choice("reference", reference, REFERENCES)
    options["channel"] = as_text(channel)
    options["overwrite"] = as_flag("overwrite", overwrite)
    from custom_nets.log_options import as_window, make_hole

    make_hole(diameter_mm, top_m, step_m, survey, inclination_deg, hole_azimuth_deg, reference)
    if window_m is not None:
        as_window(window_m)
    infer(LOG_BUNDLE, images, out, bundle, device, amp, options)

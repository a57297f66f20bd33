"""The part of a scan that the user has chosen, and the checks that it is a CT scan with dark pores."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.io.labels import distinct_values, label_values
from custom_nets.io.sources import open_mask
from custom_nets.io.volumes import Stream, Volume, check_same_grid
from custom_nets.io.volumes.crop import Crop
from custom_nets.options.cores import RegionOptions
from custom_nets.transforms.first_pass import SurveyedScan, survey
from custom_nets.utils.conventions import LithosegError

_MASK_VALUES = 3
_BRIGHT_PORES = 0.08  # Of the sample. A smaller share of a bright phase is usually a dense mineral.


def survey_region(volume: Volume, scaling: str, options: RegionOptions) -> SurveyedScan:
    """`survey` of the crop, the sample and the greys that `options` choose."""
    crop, data = Crop.of(volume, options.crop), volume.data
    if 1 < len(values := distinct_values(data)) <= _MASK_VALUES:
        raise LithosegError(
            f"{volume.path}: it has only {len(values)} values, so it is a mask and not a scan; "
            "measure it with lithoseg measure."
        )
    data = crop.cut(data) if crop else data
    if options.invert:
        data = data.mapped(_negated) if isinstance(data, Stream) else _negated(data)
    if options.rim_mm and not volume.spacing_mm:
        raise LithosegError(f"{volume.path}: its voxel size is unknown, so --rim_mm has no scale; add --voxel_size MM.")
    rim = np.divide(options.rim_mm, volume.spacing_mm).tolist() if options.rim_mm and volume.spacing_mm else None
    sample = options.sample if isinstance(options.sample, str) else _sample_mask(volume, options, crop)
    try:
        scan = survey(data, scaling, sample, rim)
    except LithosegError as error:
        raise (error if str(volume.path) in str(error) else LithosegError(f"{volume.path}: {error}")) from None
    if options.invert is None:
        _check_dark_pores(volume, scan)
    return replace(scan, crop=crop)


def _negated(values: NDArray[Any]) -> NDArray[Any]:
    return -values if values.dtype.kind == "f" else ~values


def _sample_mask(volume: Volume, options: RegionOptions, crop: Crop | None) -> Any:
    """True where the file or array has its higher value."""
    mask = open_mask("sample", options.sample, options)
    check_same_grid(volume, mask)
    inside = max(label_values(mask) - {0}, default=np.inf)
    data = crop.cut(mask.data) if crop else mask.data
    return data.mapped(lambda values: values == inside) if isinstance(data, Stream) else data == inside


def _check_dark_pores(volume: Volume, scan: SurveyedScan) -> None:
    if scan.levels.bright_air:
        raise LithosegError(f"{volume.path}: the air in it is brighter than the rock; add --invert.")
    if scan.levels.bright_pores > _BRIGHT_PORES:
        raise LithosegError(
            f"{volume.path}: it has no dark pores, and {scan.levels.bright_pores:.0%} of a bright phase; "
            "add --invert if those are the pores, or --invert false if they are a dense mineral."
        )

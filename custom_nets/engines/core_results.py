"""What becomes of a core's segmentation: its mask file, and on request its preview and its measurements."""

from __future__ import annotations

import logging
import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from monai.transforms import Transform
from numpy.typing import NDArray

from custom_nets.analysis.voids import budget
from custom_nets.bundle.provenance import with_precision
from custom_nets.engines.batch import Saver
from custom_nets.engines.stamps import seal
from custom_nets.inferers import Segmentation
from custom_nets.io.datasets import MASK_SUFFIX
from custom_nets.io.replacing import check_replaceable
from custom_nets.io.volumes import is_our_own, read_stamp, write_volume
from custom_nets.options.values import as_choice, as_connectivity, as_flag, as_path, as_spacing
from custom_nets.report.core_files import CoreFiles, earlier_measurements, measurement_paths
from custom_nets.report.core_preview import Preview, is_our_preview
from custom_nets.report.core_views import Core
from custom_nets.transforms.first_pass import SurveyedScan
from custom_nets.transforms.thumbnail import slabs_of
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY, MASK_FORMATS, VOID

logger = logging.getLogger(__name__)

_PREVIEW = "_preview.png"


class CheckMemoryd(Transform):
    """Refuses a ``volume`` that is too large to measure, from its shape alone, if a `report` or `mesh` is wanted."""

    def __init__(self, report: object = False, mesh: object = False) -> None:
        self.report, self.mesh = as_flag("report", report), as_flag("mesh", mesh)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        if self.report or self.mesh:
            budget.check_memory(data["volume"].path, data["image"].shape, _fix(self.mesh))
        return data


class SaveMaskd(Saver):
    """Writes ``pred`` as ``NAME_seg.nii.gz`` on the grid of ``volume``, and logs the porosity.

    The mask and the preview are made slab by slab. A report or a mesh holds the mask in memory.

    Args:
        inputs: the data of the whole run, none of whose images is overwritten.
        preview: also write ``NAME_preview.png``.
        voxel_size: in mm, in place of ``spacing_mm``.
        format: ``"tiff"`` or ``"zarr"`` in place of NIfTI.
        report, mesh: also write what `CoreFiles` does.
        provenance: what the report says of the model; see `describe_run`.
    """

    def __init__(
        self,
        output_dir: str,
        inputs: Sequence[dict[str, Any]] = (),
        preview: bool = False,
        voxel_size: object = None,
        format: str = "nifti",
        report: bool = False,
        mesh: bool = False,
        connectivity: int = DEFAULT_CONNECTIVITY,
        provenance: Mapping[str, str] | None = None,
    ) -> None:
        self.output_dir = as_path("output_dir", output_dir)
        self.inputs = {Path(item["image"]).resolve() for item in inputs}
        self.preview = as_flag("preview", preview)
        self.spacing_mm = as_spacing(voxel_size)
        self.suffix = MASK_SUFFIX + MASK_FORMATS[as_choice("format", format, MASK_FORMATS)]
        self.report, self.mesh = as_flag("report", report), as_flag("mesh", mesh)
        self.connectivity = as_connectivity(connectivity)
        self.provenance = provenance

    def wanted(self, name: str) -> list[Path]:
        pictures = [self.output_dir / f"{name}{suffix}" for suffix in [self.suffix] + [_PREVIEW] * self.preview]
        return pictures + measurement_paths(self.output_dir, name, self.report, self.mesh)

    def read_stamp(self, mask: Path) -> str | None:
        return read_stamp(mask)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        name, volume, stamp = data["name"], data["volume"], data.get("stamp") or ""
        segmentation: Segmentation = data["pred"]
        spacing_mm = self.spacing_mm or data["spacing_mm"]
        mask, *pictures = self._claim(name)
        files = CoreFiles(self.output_dir, name, self.inputs, self.report, self.mesh)
        outdated = (
            [] if stamp and read_stamp(mask) == stamp else self._earlier(name, [*pictures, *files.wanted.values()])
        )
        preview = Preview(volume.data, data["image"].scaling) if self.preview else None
        core = self._empty_core(volume.path, data["image"], spacing_mm) if files.wanted else None

        slabs = _void_slabs(segmentation, preview, core) if preview or core else segmentation
        # Compressed bytes depend on how the data is cut, and slabs on the machine and the count of processes.
        slices = (one for slab in slabs for _, one in slabs_of(slab, 1))
        write_volume(mask, slices, volume.header, spacing_mm=spacing_mm, stamp=stamp)
        if preview:
            preview.write(pictures[0], spacing_mm)
        seal(mask, pictures)
        _announce(name, segmentation, spacing_mm, [mask, *pictures], outdated)
        if core:
            fix = f"its mask is written; {_fix(self.mesh)}"
            budget.check_memory(volume.path, core.phases.shape, fix, segmentation.void_voxels)
            files.write(core, self.connectivity, with_precision(self.provenance, data))
            seal(mask, files.wanted.values())
        return {"name": name, "path": mask, "porosity": segmentation.porosity}

    def _claim(self, name: str) -> list[Path]:
        """The mask and any preview, both replaceable."""
        paths = self.wanted(name)[: 1 + self.preview]
        for path, is_ours in zip(paths, (is_our_own, is_our_preview), strict=False):
            check_replaceable(path, self.inputs, is_ours)
        return paths

    def _earlier(self, name: str, renewed: Collection[Path]) -> list[Path]:
        """The preview and the measurements that an earlier run wrote, and this one leaves."""
        previews = filter(is_our_preview, [self.output_dir / f"{name}{_PREVIEW}"])
        return [path for path in (*previews, *earlier_measurements(self.output_dir, name)) if path not in renewed]

    def _empty_core(self, path: Path, scan: SurveyedScan, spacing_mm: tuple[float, ...] | None) -> Core:
        budget.check_memory(path, shape := scan.source.shape, _fix(self.mesh))
        phases, unsure = np.empty(shape, np.uint8, "F"), np.empty(shape, bool, "F")
        return Core(path.name, phases, spacing_mm, scan.extent, scan.greys, unsure)


def _announce(
    name: str, segmentation: Segmentation, spacing_mm: Sequence[float] | None, written: list[Path], outdated: list[Path]
) -> None:
    if spacing_mm:
        voids = f"{segmentation.void_voxels * math.prod(spacing_mm):.4g} mm3 of voids"
    else:
        voids = f"{segmentation.void_voxels:,} void voxels; --voxel_size MM gives mm3"
    paths = " and ".join(map(str, written))
    logger.info("%s: porosity %.2f %% (%s). Wrote %s", name, 100 * segmentation.porosity, voids, paths)
    if outdated:
        names = ", ".join(path.name for path in outdated)
        logger.warning("%s: left from an earlier run, and may not fit this mask: %s.", name, names)


def _void_slabs(segmentation: Segmentation, preview: Preview | None, core: Core | None) -> Iterator[NDArray[np.bool_]]:
    """The mask's slabs, which fill `preview` and `core` as they pass."""
    done = 0
    for phases, unsure in segmentation.chunks():
        zs = slice(done, done := done + phases.shape[2])
        if preview:
            preview.phases.note(zs.start, phases)
        if core and core.unsure is not None:
            core.phases[:, :, zs], core.unsure[:, :, zs] = phases, unsure
        yield phases == VOID


def _fix(mesh: bool) -> str:
    return f"crop it, or add --report false{' and leave out --mesh' * mesh}"

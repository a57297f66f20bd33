"""What becomes of a core's segmentation: its mask file, and on request its preview and its measurements."""

from __future__ import annotations

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from monai.transforms import Transform

from custom_nets.conventions import DEFAULT_CONNECTIVITY, MASK_FORMATS, VOID
from custom_nets.inferers import Segmentation
from custom_nets.io.datasets import MASK_SUFFIX
from custom_nets.io.replacing import check_replaceable
from custom_nets.io.volumes import is_our_own, write_volume
from custom_nets.options import as_choice, as_connectivity, as_flag, as_path, as_spacing
from custom_nets.report.core_files import CoreFiles, check_memory
from custom_nets.report.core_views import Core
from custom_nets.report.preview import write_preview
from custom_nets.transforms.thumbnail import slabs_of

logger = logging.getLogger(__name__)


class CheckMemoryd(Transform):
    """Refuses a ``volume`` that is too large to measure, from its shape alone, if a `report` or `mesh` is wanted."""

    def __init__(self, report: object = False, mesh: object = False) -> None:
        self.report, self.mesh = as_flag("report", report), as_flag("mesh", mesh)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        return data


class SaveMaskd(Transform):
    """Writes ``pred`` as ``NAME_seg.nii.gz`` on the grid of ``volume``, and logs the porosity.

    The mask alone is written slab by slab. Anything more holds it in memory.

    Args:
        inputs: the data of the whole run, none of whose images is overwritten.
        preview: also write ``NAME_preview.png``.
        voxel_size: in mm, in place of ``spacing_mm``.
        format: ``"tiff"`` writes ``NAME_seg.tif`` instead.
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

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        name, volume, scan = data["name"], data["volume"], data["image"]
        segmentation: Segmentation = data["pred"]
        spacing_mm = self.spacing_mm or data["spacing_mm"]
        written = [self.output_dir / f"{name}{self.suffix}"]
        check_replaceable(written[0], self.inputs, is_our_own)
        if self.preview:  # Those of earlier releases carry no mark to know them by.
            written.append(self.output_dir / f"{name}_preview.png")
            check_replaceable(written[1], self.inputs, Path.is_file)
        files = CoreFiles(self.output_dir, name, self.inputs, self.report, self.mesh)
        core, slabs = None, iter(segmentation)
        if self.preview or files.wanted:
            phases, unsure = segmentation.phases()
            sample = "outline" if scan.outline.bodies else "scan"
            core = Core(volume.path.name, phases, spacing_mm, sample, scan.greys, unsure)
            slabs = (slab == VOID for _, slab in slabs_of(phases))
        write_volume(written[0], slabs, volume.header, spacing_mm=spacing_mm)
        if core and self.preview:
            write_preview(written[1], core)
        if spacing_mm:
            voids = f"{segmentation.void_voxels * math.prod(spacing_mm):.4g} mm3 of voids"
        else:
            voids = f"{segmentation.void_voxels:,} void voxels; --voxel_size MM gives mm3"
        paths = " and ".join(map(str, written))
        logger.info("%s: porosity %.2f %% (%s). Wrote %s", name, 100 * segmentation.porosity, voids, paths)
        if core and files.wanted:
            check_memory(volume.path, core.phases, "its mask is written; crop it, or add --report false")
            files.write(core, self.connectivity, self.provenance)
        return {"name": name, "path": written[0], "porosity": segmentation.porosity}

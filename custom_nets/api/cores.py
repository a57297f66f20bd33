"""Segmenting and measuring a core."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from custom_nets.api.arguments import ARRAY, Place, Source, Table, array_of, checkpoint_of, named_as_keywords, path_of
from custom_nets.commands.bundles import KARST_BUNDLE
from custom_nets.io.labels import ignored_value, open_core_label
from custom_nets.io.volumes import Volume, open_volume
from custom_nets.io.volumes.geometry import unplaced_header
from custom_nets.options.values import as_connectivity, as_spacing
from custom_nets.pipelines.measure import core_of
from custom_nets.report.core_files import check_memory
from custom_nets.report.core_views import Core
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY, OUTSIDE, VOID

if TYPE_CHECKING:
    from custom_nets.analysis.voids.structure import Structure

VoxelSize = float | Sequence[float] | NDArray[Any] | None


@dataclass(frozen=True, eq=False)
class CoreResult:
    """A core's mask and its measurements. These are made at the first use of `summary`, `voids` or `profile`.

    Attributes:
        mask: (x, y, z), true in the voids.
    """

    mask: NDArray[np.bool_] = field(repr=False)
    _core: Core = field(repr=False)
    _connectivity: int = field(repr=False)
    _model: Mapping[str, str] | None = field(repr=False)

    @property
    def sample(self) -> NDArray[np.bool_]:
        """(x, y, z), true in rock and voids, and false in the air around them and where nothing was measured."""
        return self._core.phases != OUTSIDE

    @cached_property
    def summary(self) -> dict[str, Any]:
        """The content of ``NAME_summary.json``."""
        from custom_nets.analysis.core.summary import summarise_core

        return summarise_core(self._core, self._structure, self._model)

    @cached_property
    def voids(self) -> Table:
        """The columns of ``NAME_voids.csv``: a row for each void, largest first."""
        from custom_nets.analysis.core.summary import void_table

        return void_table(self._structure)

    @cached_property
    def profile(self) -> Table:
        """The columns of ``NAME_profile.csv``: a row for each slice across each axis."""
        from custom_nets.analysis.core.summary import profile_table

        return profile_table(self._core, self._structure)

    @cached_property
    def _structure(self) -> Structure:
        from custom_nets.analysis.voids.structure import measure_structure

        check_memory(Path(self._core.source), self._core.phases, "crop it")
        return measure_structure(self._core.phases, self._core.spacing_mm, self._connectivity)

    def __repr__(self) -> str:
        porosity = np.count_nonzero(self.mask) / (np.count_nonzero(self.sample) or 1)
        return f"<CoreResult of {self._core.source}: {self.mask.shape} voxels, porosity {100 * porosity:.2f} %>"


def segment_core(
    scan: Source,
    *,
    voxel_size_mm: VoxelSize = None,
    bundle: Place | None = None,
    sample: Literal["auto", "box"] = "auto",
    connectivity: int = DEFAULT_CONNECTIVITY,
    device: str = "auto",
    amp: bool = True,
) -> CoreResult:
    """Finds the voids in a CT scan, as ``lithoseg core`` does.

    Args:
        scan: a file or a folder of slices, or grey levels with axes (x, y, z). A stack of pages, such as
            ``tifffile.imread`` gives, is (z, y, x): pass ``stack.T``. One slice (x, y) gets a z of length 1.
        voxel_size_mm: one number or (x, y, z), in place of the file's. With neither, lengths are in voxels.
        bundle: a bundle's zip or folder, a training run or a checkpoint, in place of the shipped weights.
        sample: ``"auto"`` finds the core in the scan; ``"box"`` takes the whole scan as rock.
        connectivity: 26 joins voxels that touch at all; 6 only those that share a face.
        device: ``"auto"``, ``"cpu"``, ``"cuda"`` or ``"cuda:N"``.
        amp: False computes in float32.

    Example:
        >>> core = segment_core("scan.nii.gz")
        >>> core.mask.shape, core.summary["porosity"], core.voids["diameter_mm"]
    """
    from custom_nets.engines import describe_run
    from custom_nets.inferers import SlabInferer
    from custom_nets.io.checkpoint import load_model
    from custom_nets.transforms.first_pass import check_measured, survey
    from custom_nets.utils.hardware import pick_device

    with named_as_keywords():
        spacing_mm, neighbours = _spacing(voxel_size_mm), as_connectivity(connectivity)
        model = load_model(checkpoint := checkpoint_of(bundle, KARST_BUNDLE))
        network, inferer = model.network.to(pick_device(device)), SlabInferer(amp=amp)
        volume = open_volume(path) if (path := path_of("scan", scan)) else _volume("scan", scan, "iuf")
        check_measured(volume)
        surveyed = survey(volume.data, model.scaling, sample)
        phases, unsure = inferer.segment(surveyed, network).phases()
        core = Core(volume.path.name, phases, spacing_mm or volume.spacing_mm, surveyed.extent, unsure=unsure)
        provenance = describe_run(checkpoint, model.preset, KARST_BUNDLE, device, amp)
        provenance["precision"] = inferer.precision(network, phases.shape)
    return CoreResult(phases == VOID, core, neighbours, provenance)


def measure_core(
    mask: Source,
    *,
    voxel_size_mm: VoxelSize = None,
    sample: Source | None = None,
    ignore_label: float | None = None,
    connectivity: int = DEFAULT_CONNECTIVITY,
) -> CoreResult:
    """Measures the voids in any mask, as ``lithoseg measure`` does. Only a scan as `sample` loads PyTorch.

    Args:
        mask: a file or an array (x, y, z) with two values, of which the higher is void.
        voxel_size_mm, connectivity: as for `segment_core`.
        sample: a mask of the sample, or the scan to find its outline in, as a file or an array.
        ignore_label: a third value, for voxels outside the sample. With neither, the whole box is sample.
    """
    with named_as_keywords():
        spacing_mm, neighbours = _spacing(voxel_size_mm), as_connectivity(connectivity)
        bounds = None if sample is None else _label("sample", sample, Path("sample"))
        core = core_of(_label("mask", mask), bounds, spacing_mm, ignored_value(ignore_label))
    # Only pictures need the greys, which would keep the scan in memory.
    return CoreResult(core.phases == VOID, replace(core, greys=None), neighbours, None)


def _spacing(voxel_size_mm: VoxelSize) -> tuple[float, ...] | None:
    return as_spacing(voxel_size_mm.tolist() if isinstance(voxel_size_mm, np.ndarray) else voxel_size_mm)


def _label(name: str, value: Source, called: Path = ARRAY) -> Volume:
    return open_core_label(path) if (path := path_of(name, value)) else _volume(name, value, "biuf", called)


def _volume(name: str, value: Source, kinds: str, called: Path = ARRAY) -> Volume:
    """In the order of memory that files are read in."""
    values = np.asfortranarray(np.atleast_3d(array_of(name, value, "(x, y, z)", kinds)))
    return Volume(called, values, unplaced_header(values.shape))

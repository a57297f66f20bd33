"""Measures a core, and writes the files of the result."""

from __future__ import annotations

import logging
from collections.abc import Collection, Mapping
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from custom_nets.analysis.voids import budget
from custom_nets.io.atomic import make_folder, write_json, write_table
from custom_nets.io.mesh import MESH_START, write_mesh
from custom_nets.io.replacing import begins_with, check_replaceable, is_our_summary
from custom_nets.report.core_views import Core
from custom_nets.report.page import REPORT_START
from custom_nets.utils.conventions import VOID, LithosegError

logger = logging.getLogger(__name__)

_MEASUREMENTS = {
    "_report.html": begins_with(REPORT_START),
    "_summary.json": is_our_summary,
    "_voids.csv": begins_with(b"void,kind,voxels,"),
    "_profile.csv": begins_with(b"axis,slice,"),
}
_MESH, _is_our_mesh = "_voids.ply", begins_with(MESH_START)


def check_memory(path: Path, phases: NDArray[np.uint8], fix: str) -> None:
    """Fails if measuring `phases` would take more memory than there is."""
    budget.check_memory(path, phases.shape, fix, sum(int(np.count_nonzero(layer == VOID)) for layer in phases.T))


def measurement_paths(folder: Path, name: str, report: bool, mesh: bool) -> list[Path]:
    """The files that `CoreFiles` is sure to write."""
    return [folder / f"{name}{suffix}" for suffix in [*_MEASUREMENTS] * report + [_MESH] * mesh]


def earlier_measurements(folder: Path, name: str) -> list[Path]:
    """The files of `CoreFiles` that are there."""
    ours = _MEASUREMENTS | {_MESH: _is_our_mesh}
    return [path for suffix, is_ours in ours.items() if is_ours(path := folder / f"{name}{suffix}")]


class CoreFiles:
    """The files in `folder` for the core `name`. It fails at once if one of them may not be replaced.

    Args:
        report: ``NAME_report.html``, ``NAME_summary.json``, ``NAME_voids.csv`` and ``NAME_profile.csv``.
        mesh: ``NAME_voids.ply``. Beside a new report, an earlier run's is renewed anyway, or it would mislead.
    """

    def __init__(self, folder: Path, name: str, inputs: Collection[Path], report: bool, mesh: bool) -> None:
        self.name, self.report = name, report
        self.mesh = mesh or (report and _is_our_mesh(folder / f"{name}{_MESH}"))
        ours = (_MEASUREMENTS if report else {}) | ({_MESH: _is_our_mesh} if self.mesh else {})
        self.wanted = {suffix: folder / f"{name}{suffix}" for suffix in ours}
        for suffix, path in self.wanted.items():
            check_replaceable(path, inputs, ours[suffix])

    def write(self, core: Core, connectivity: int, provenance: Mapping[str, str] | None = None) -> None:
        """`provenance` is what is known of the model, if one made the mask."""
        first, *others = self.wanted.values()
        make_folder(first.parent)
        found = f"{self._write_measurements(core, connectivity, provenance)}. " if self.report else ""
        if self.mesh:
            write_mesh(self.wanted[_MESH], core.phases == VOID, core.spacing, "mm" if core.spacing_mm else "voxels")
        logger.info("%s: %sWrote %s", self.name, found, ", ".join([str(first), *(path.name for path in others)]))

    def _write_measurements(self, core: Core, connectivity: int, provenance: Mapping[str, str] | None) -> str:
        # A run that writes the mask alone does not wait for these imports.
        from custom_nets.analysis.core.summary import profile_table, summarise_core, void_table
        from custom_nets.analysis.voids.structure import measure_structure
        from custom_nets.report.core_report import write_core_report

        try:
            structure = measure_structure(core.phases, core.spacing_mm, connectivity)
        except LithosegError as error:
            raise LithosegError(f"{core.source}: {error}") from None
        summary, profile = summarise_core(core, structure, provenance), profile_table(core, structure)
        write_json(self.wanted["_summary.json"], summary)
        write_table(self.wanted["_voids.csv"], void_table(structure), ".6g")
        write_table(self.wanted["_profile.csv"], profile, ".6g")
        write_core_report(self.wanted["_report.html"], self.name, core, structure, summary, profile)
        for note in summary["notes"]:
            logger.info("%s: %s", self.name, note)
        crossed = ", ".join(axis for axis, percolates in summary["percolates"].items() if percolates) or "no axis"
        voids = f"{summary['void_count']:,} void{'s' * (summary['void_count'] != 1)}"
        return f"{voids}, porosity {100 * summary['porosity']:.2f} %, percolating along {crossed}"

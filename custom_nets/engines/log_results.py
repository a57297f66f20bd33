"""What becomes of a log's mask: picks, structure, and files."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from monai.transforms import Transform

from custom_nets.analysis.log.density import WINDOW_M
from custom_nets.analysis.log.dips import Hole, dip_table
from custom_nets.analysis.log.structure import measure_structure
from custom_nets.analysis.log.summary import summarise
from custom_nets.analysis.sinusoids import find_sinusoids
from custom_nets.bundle.provenance import with_precision
from custom_nets.engines.batch import Saver
from custom_nets.engines.stamps import seal
from custom_nets.io.atomic import write_json
from custom_nets.io.datasets import MASK_SUFFIX
from custom_nets.io.logs import ImageLog, is_our_las, is_our_picture, write_picture
from custom_nets.io.logs.pictures import read_picture_stamp
from custom_nets.io.replacing import IsOurs, begins_with, check_replaceable, is_our_summary
from custom_nets.log_options import MAX_STEP_M, as_window
from custom_nets.options.values import as_flag, as_path
from custom_nets.report.log_preview import write_log_preview
from custom_nets.report.log_report import write_log_report
from custom_nets.report.log_tables import are_our_picks, is_our_density, write_density, write_density_las, write_picks
from custom_nets.report.page import REPORT_START
from custom_nets.utils.conventions import LithosegError

logger = logging.getLogger(__name__)

_RESULTS: dict[str, tuple[str, IsOurs]] = {
    "report": ("_report.html", begins_with(REPORT_START)),
    "mask": (f"{MASK_SUFFIX}.png", is_our_picture),
    "picks": ("_picks.csv", are_our_picks),
    "density": ("_density.csv", is_our_density),
    "las": ("_density.las", is_our_las),
    "summary": ("_summary.json", is_our_summary),
    "preview": ("_preview.png", is_our_picture),
}
_has_depths = begins_with(b"top_row,bottom_row,top_m,")


class PickDipsd(Transform):
    """Adds the ``sinusoids`` of the mask ``pred``, the log's ``hole``, their table ``picks``, and the ``structure``.

    Args:
        hole: what the user knows. The top and the step that it lacks come from the file.
        window_m: the length of the intervals that density is measured in.
    """

    def __init__(self, hole: Hole | None = None, window_m: object = WINDOW_M) -> None:
        self.hole = hole or Hole()
        self.window_m = as_window(window_m)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        log: ImageLog = data["log"]
        # A file with a coarser step counts its depths in some unit that it does not name.
        names = ("top_m", "step_m") if log.step_m and log.step_m <= MAX_STEP_M else ()
        hole = replace(self.hole, **{name: getattr(log, name) for name in names if getattr(self.hole, name) is None})
        if hole.step_m and self.window_m < hole.step_m:
            raise LithosegError(f"{log.path}: its rows are {hole.step_m:g} m apart; give a longer --window_m.")
        mask, nulls = data["pred"], data["image"].nulls
        sinusoids = find_sinusoids(mask, nulls)
        picks = dip_table(sinusoids, hole, len(log.pixels))
        structure = measure_structure(mask, nulls, sinusoids, picks, hole, self.window_m)
        if log.file_rows is not None:  # A row is the mask's, which has one for each of the file's.
            even, first, count = np.unique(log.file_rows, return_index=True, return_counts=True)
            picks["row"] = picks["row"] + np.interp(picks["row"], even, first + (count - 1) / 2 - even)
        return data | {"sinusoids": sinusoids, "hole": hole, "picks": picks, "structure": structure}


class SaveLogd(Saver):
    """Writes a log's mask, picks, densities, summary and report, and logs what is known and what is not.

    Args:
        inputs: the data of the whole run, none of whose images is overwritten.
        preview: also write ``NAME_preview.png``.
        provenance: what `describe_run` says of the model.
    """

    def __init__(
        self,
        output_dir: str,
        inputs: Sequence[dict[str, Any]] = (),
        preview: bool = False,
        provenance: Mapping[str, str] | None = None,
    ) -> None:
        self.output_dir = as_path("output_dir", output_dir)
        self.inputs = {Path(item["image"]).resolve() for item in inputs}
        self.preview = as_flag("preview", preview)
        self.provenance = provenance

    def wanted(self, name: str) -> list[Path]:
        paths = self._paths(name)
        optional = {"preview": self.preview, "las": _has_depths(paths["density"])}
        return [paths.pop("mask"), *(path for result, path in paths.items() if optional.get(result, True))]

    def read_stamp(self, mask: Path) -> str | None:
        return read_picture_stamp(mask)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        name, log, image, mask = data["name"], data["log"], data["image"], data["pred"]
        sinusoids, picks, hole, structure = data["sinusoids"], data["picks"], data["hole"], data["structure"]
        paths = self._claim(name, las=structure.edge_depths_m is not None)
        provenance = with_precision(self.provenance, data)
        summary = summarise(log, image.nulls, mask, hole, picks, structure, data.get("channel"), provenance)
        write_picture(paths["mask"], mask if log.file_rows is None else mask[log.file_rows], data.get("stamp"))
        write_picks(paths["picks"], picks, structure)
        write_density(paths["density"], structure, hole, log.file_rows)
        if "las" in paths:
            write_density_las(paths["las"], name, structure, summary)
        write_json(paths["summary"], summary)
        if "preview" in paths:
            write_log_preview(paths["preview"], image, mask, sinusoids, hole)
        write_log_report(paths["report"], name, image, mask, sinusoids, picks, hole, structure, summary)
        seal(paths["mask"], paths.values())
        logger.info(
            "%s: %d picks; fractures cover %.2f %% of the wall. Wrote %s",
            name,
            summary["pick_count"],
            100 * summary["fracture_share"],
            ", ".join(str(path) if result == "report" else path.name for result, path in paths.items()),
        )
        for note in summary["notes"]:
            logger.info("%s: %s", name, note)
        return {"name": name, "path": paths["mask"], "pick_count": summary["pick_count"]}

    def _paths(self, name: str) -> dict[str, Path]:
        return {result: self.output_dir / f"{name}{suffix}" for result, (suffix, _) in _RESULTS.items()}

    def _claim(self, name: str, las: bool) -> dict[str, Path]:
        """The files to write, all replaceable. No earlier result stays: a preview is drawn again, and a LAS deleted."""
        paths = self._paths(name)
        if not (self.preview or is_our_picture(paths["preview"])):
            del paths["preview"]
        stale = None if las else paths.pop("las")
        for result, path in paths.items():
            check_replaceable(path, self.inputs, _RESULTS[result][1])
        if stale and is_our_las(stale):
            try:
                stale.unlink()
            except OSError as error:
                raise LithosegError(f"{stale}: cannot delete this old result ({error.strerror}); close it.") from error
        return paths

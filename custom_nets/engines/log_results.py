"""What becomes of a log's mask: picks, and files."""

from __future__ import annotations

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from monai.transforms import Transform

from custom_nets.analysis.dips import Hole, dip_table
from custom_nets.analysis.sinusoids import find_sinusoids
from custom_nets.conventions import REFERENCES, LithosegError
from custom_nets.io.atomic import write_csv, write_json
from custom_nets.io.datasets import MASK_SUFFIX
from custom_nets.io.logs import ImageLog, Survey, is_our_picture, read_survey, write_picture
from custom_nets.io.replacing import begins_with, check_replaceable, is_our_summary
from custom_nets.options import as_choice, as_flag, as_number, as_path, as_within
from custom_nets.report.log_preview import write_log_preview
from custom_nets.report.log_summary import summarise

logger = logging.getLogger(__name__)

_MAX_STEP_M = 0.5


def make_hole(
    diameter_mm: object = None,
    top_m: object = None,
    step_m: object = None,
    survey: object = None,
    inclination_deg: object = None,
    hole_azimuth_deg: object = None,
    reference: object = "auto",
) -> Hole:
    """The geometry that the options give. The ranges catch inches for millimetres, and millimetres for metres."""
    stations = None if survey is None else read_survey(as_path("survey", survey))
    if inclination_deg is not None or hole_azimuth_deg is not None:
        if stations is not None:
            raise LithosegError(f"{stations.path}: a survey and a constant orientation are both given; keep one.")
        inclination = None if inclination_deg is None else as_within("inclination_deg", inclination_deg, 0, 180)
        if inclination is None or (inclination and hole_azimuth_deg is None):
            raise LithosegError("An inclined hole needs both --inclination_deg and --hole_azimuth_deg; add the other.")
        azimuth = as_within("hole_azimuth_deg", hole_azimuth_deg or 0, 0, 360)
        stations = Survey(Path(), *np.array([[0], [inclination], [azimuth]]))
    return Hole(
        None if diameter_mm is None else as_within("diameter_mm", diameter_mm, 20, 10_000),
        None if top_m is None else as_number("top_m", top_m),
        None if step_m is None else as_within("step_m", step_m, 1e-5, _MAX_STEP_M),
        stations,
        as_choice("reference", reference, REFERENCES),
    )


class PickDipsd(Transform):
    """Adds the ``sinusoids`` of the mask ``pred``, the log's ``hole``, and their table as ``picks``.

    Args:
        hole: what the user knows. The top and the step that it lacks come from the file.
    """

    def __init__(self, hole: Hole | None = None) -> None:
        self.hole = hole or Hole()

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        log: ImageLog = data["log"]
        # A file with a coarser step counts its depths in some unit that it does not name.
        names = ("top_m", "step_m") if log.step_m and log.step_m <= _MAX_STEP_M else ()
        hole = replace(self.hole, **{name: getattr(log, name) for name in names if getattr(self.hole, name) is None})
        sinusoids = find_sinusoids(data["pred"], data["image"].nulls)
        picks = dip_table(sinusoids, hole, len(log.pixels))
        if log.file_rows is not None:  # A row is the mask's, which has one for each of the file's.
            even, first, count = np.unique(log.file_rows, return_index=True, return_counts=True)
            picks["row"] = picks["row"] + np.interp(picks["row"], even, first + (count - 1) / 2 - even)
        return data | {"sinusoids": sinusoids, "hole": hole, "picks": picks}


class SaveLogd(Transform):
    """Writes ``NAME_seg.png``, ``NAME_picks.csv`` and ``NAME_summary.json``, and logs what is known and what is not.

    Args:
        inputs: the data of the whole run, none of whose images is overwritten.
        preview: also write ``NAME_preview.png``.
    """

    def __init__(self, output_dir: str, inputs: Sequence[dict[str, Any]] = (), preview: bool = False) -> None:
        self.output_dir = as_path("output_dir", output_dir)
        self.inputs = {Path(item["image"]).resolve() for item in inputs}
        self.preview = as_flag("preview", preview)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        name, log, mask, picks = data["name"], data["log"], data["pred"], data["picks"]
        preview = self.preview or is_our_picture(self.output_dir / f"{name}_preview.png")  # An old one would mislead.
        ours: dict[str, Callable[[Path], bool]] = {
            f"{MASK_SUFFIX}.png": is_our_picture,
            "_picks.csv": begins_with(b"row,amplitude_px,apparent_azimuth_deg,"),
            "_summary.json": is_our_summary,
        } | ({"_preview.png": is_our_picture} if preview else {})
        paths = [self.output_dir / f"{name}{suffix}" for suffix in ours]
        for path, is_ours in zip(paths, ours.values(), strict=True):
            check_replaceable(path, self.inputs, is_ours)
        write_picture(paths[0], mask if log.file_rows is None else mask[log.file_rows])
        write_csv(
            paths[1], list(picks), (dict(zip(picks, row, strict=True)) for row in zip(*picks.values(), strict=True))
        )
        write_json(
            paths[2], summary := summarise(log, data["image"].nulls, mask, data["hole"], picks, data.get("channel"))
        )
        if preview:
            write_log_preview(paths[3], data["image"], mask, data["sinusoids"], data["hole"])
        logger.info(
            "%s: %d picks; fractures cover %.2f %% of the wall. Wrote %s",
            name,
            summary["pick_count"],
            100 * summary["fracture_share"],
            ", ".join([str(paths[0]), *(path.name for path in paths[1:])]),
        )
        for note in summary["notes"]:
            logger.info("%s: %s", name, note)
        return {"name": name, "path": paths[0], "pick_count": summary["pick_count"]}

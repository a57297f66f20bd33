"""Segmenting and picking a borehole image."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from custom_nets.api.arguments import ARRAY, Place, Source, Table, array_of, checkpoint_of, named_as_keywords, path_of
from custom_nets.commands.bundles import LOG_BUNDLE
from custom_nets.io.logs import ImageLog, read_log
from custom_nets.io.logs.image_log import new_log
from custom_nets.log_options import make_hole
from custom_nets.utils.conventions import LithosegError


@dataclass(frozen=True, eq=False, repr=False)
class LogResult:
    """A log's mask and its measurements.

    Attributes:
        mask: (rows, columns), shallowest first, true on fractures.
        summary: the content of ``NAME_summary.json``.
        picks: the columns of ``NAME_picks.csv``. A pick in no set has the ``set`` 0.
    """

    mask: NDArray[np.bool_]
    summary: dict[str, Any]
    picks: Table

    def __repr__(self) -> str:
        return f"<LogResult of {self.summary['source']}: {self.mask.shape} pixels, {self.summary['pick_count']} picks>"


def segment_log(
    image: Source,
    *,
    diameter_mm: float | None = None,
    top_m: float | None = None,
    step_m: float | None = None,
    survey: Place | None = None,
    inclination_deg: float | None = None,
    hole_azimuth_deg: float | None = None,
    reference: Literal["auto", "north", "high_side"] = "auto",
    channel: str | None = None,
    bundle: Place | None = None,
    device: str = "auto",
    amp: bool = True,
) -> LogResult:
    """Finds the fractures in a borehole image and picks their dips, as ``lithoseg log`` does.

    Args:
        image: a file, or an array (rows, columns) or (rows, columns, 1, 3 or 4), with the shallowest row first and
            columns once around the hole. NaN, the usual nulls such as −999.25, and an alpha of 0 are not measured.
        diameter_mm: the hole's, for dips and apertures.
        top_m, step_m: the depth of row 0, and from one row to the next, in place of the file's.
        survey: a CSV file of depth, inclination and azimuth, for true dips.
        inclination_deg, hole_azimuth_deg: in place of a survey, for a straight hole; 0 is vertical.
        reference: what the left edge faces; ``"auto"`` takes north in a hole within 5° of vertical.
        channel: the image to read from a file that has several.
        bundle, device, amp: as for `segment_core`.

    Example:
        >>> well = segment_log("well.png", diameter_mm=216, top_m=1500, step_m=0.005, inclination_deg=0)
        >>> well.picks["depth_m"], well.picks["dip_deg"]
    """
    from custom_nets.analysis.log.summary import summarise
    from custom_nets.engines import PickDipsd, describe_run
    from custom_nets.inferers import LogInferer
    from custom_nets.io.checkpoint import load_model
    from custom_nets.transforms import scale_log
    from custom_nets.utils.hardware import pick_device

    with named_as_keywords():
        hole = make_hole(diameter_mm, top_m, step_m, survey, inclination_deg, hole_azimuth_deg, reference)
        model = load_model(checkpoint := checkpoint_of(bundle, LOG_BUNDLE), "log")
        network, inferer = model.network.to(pick_device(device)), LogInferer(amp=amp)
        log = read_log(path, channel) if (path := path_of("image", image)) else _log_of(image)
        scaled = scale_log(log.pixels, log.nulls, model.scaling)
        mask = inferer.segment(scaled, network)
        found = PickDipsd(hole)({"log": log, "image": scaled, "pred": mask})
        picks, structure = found["picks"], found["structure"]
        provenance = describe_run(checkpoint, model.preset, LOG_BUNDLE, device, amp)
        provenance["precision"] = inferer.precision(network, mask.shape)
        summary = summarise(log, scaled.nulls, mask, found["hole"], picks, structure, channel, provenance)
    mask = mask if log.file_rows is None else mask[log.file_rows]
    return LogResult(mask, summary, picks | {"set": structure.set_numbers})


def _log_of(image: Source) -> ImageLog:
    values = np.atleast_3d(array_of("image", image, "(rows, columns) or (rows, columns, colours)"))
    if values.shape[2] not in (1, 3, 4):
        raise LithosegError(f"image: its shape is {values.shape}; give (rows, columns), with 1, 3 or 4 colours last.")
    return new_log(ARRAY, values[..., :3], alpha=values[..., 3] if values.shape[2] == 4 else None)

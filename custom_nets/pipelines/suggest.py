"""The slices of a core that are most worth labelling, as a data set to correct and then train on."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.bundle.provenance import open_model
from custom_nets.inferers import SlabInferer
from custom_nets.io.datasets import find_scans
from custom_nets.io.outputs import Outputs
from custom_nets.io.sources import open_scan
from custom_nets.io.volumes import write_volume
from custom_nets.options.cores import SuggestOptions
from custom_nets.pipelines.batch import BatchRun
from custom_nets.pipelines.destination import Destination, settings_of
from custom_nets.pipelines.pipeline import Pipeline, Prepared, Segmented
from custom_nets.training.processes import join_for_inference
from custom_nets.transforms.region import survey_region
from custom_nets.transforms.thumbnail import slabs_of
from custom_nets.utils.conventions import OUTSIDE, VOID

logger = logging.getLogger(__name__)

NOT_LABELLED = 2
_FILES = "images/{}.nii.gz", "labels/{}.nii.gz"
_MOST_CANDIDATES, _MARGIN_SLICES, _GRID = 256, 4, 8
_GREYS = np.linspace(-1.5, 1, 17)


def suggest_slices(scans: Sequence[Path], out: Path, overwrite: bool, options: SuggestOptions) -> None:
    """Writes a data set whose labels have the network's mask on a few slices, and `NOT_LABELLED` on the others."""
    inputs, (model, provenance) = find_scans(scans), open_model("core", options.bundle, options.device, options.amp)

    def prepare(scan: Path) -> Prepared:
        return Prepared(volume := open_scan(scan, options), survey_region(volume, model.scaling, options))

    pipeline = Pipeline(prepare, model.network, SlabInferer(amp=options.amp, progress=True), partial(_write, options))
    destination = Destination(out, _FILES, settings_of(options, provenance), overwrite)
    BatchRun(pipeline, inputs, destination, join_for_inference()).run()


def _write(options: SuggestOptions, found: Segmented, outputs: Outputs) -> None:
    volume, axis, (phases, unsure) = found.original, "xyz".index(options.axis or "z"), found.mask.phases()
    chosen = choose_slices(found.image, phases, unsure, axis, options.count)
    prefilled = np.full_like(phases, NOT_LABELLED)
    np.moveaxis(prefilled, axis, 0)[chosen] = np.moveaxis(phases, axis, 0)[chosen] == VOID
    if crop := found.image.crop:
        prefilled, chosen = crop.placed(prefilled, NOT_LABELLED), [crop.origin[axis] + index for index in chosen]
    image, label = files = [file.format(outputs.name) for file in _FILES]
    for file, data in zip(files, (volume.data, prefilled), strict=True):
        with outputs.writing(file) as path:
            write_volume(path, (slab for _, slab in slabs_of(data)), volume.header, data.dtype)
    outputs.commit()
    for note in volume.notes:
        logger.info("%s: %s", outputs.name, note)
    folder, slices = outputs.folder, ", ".join(map(str, chosen))
    logger.info(
        "%s: label %s = %s, counted from 0 (ITK-SNAP shows one more). Open %s with %s, and on those slices make "
        'voids 1 and the rest 0. Then: lithoseg train core "%s" --ignore_label %d --minutes 3 --out BUNDLE',
        *(outputs.name, "xyz"[axis], slices, folder / image, folder / label, folder, NOT_LABELLED),
    )


def choose_slices(scan: Any, phases: NDArray[np.uint8], unsure: NDArray[np.bool_], axis: int, count: int) -> list[int]:
    """The least sure slice, then each time the one whose doubt times its unlikeness to those chosen is greatest."""
    phases, unsure = np.moveaxis(phases, axis, 0), np.moveaxis(unsure, axis, 0)
    areas = np.array([np.count_nonzero(layer != OUTSIDE) for layer in phases])
    candidates = np.flatnonzero(areas >= 0.5 * areas.max())
    if len(candidates) >= count + 4 * _MARGIN_SLICES:  # A slice at an end has context on one side only.
        candidates = candidates[_MARGIN_SLICES:-_MARGIN_SLICES]
    candidates = candidates[:: -(-len(candidates) // max(_MOST_CANDIDATES, 2 * count))]
    doubts = np.array([1 + np.count_nonzero(unsure[index]) for index in candidates])

    histograms = _histograms(scan, np.moveaxis(phases, 0, axis), axis, candidates.tolist())

    def look(index: int) -> NDArray[np.float64]:
        parts = histograms[index], _layout(phases[index] == VOID)
        return np.sqrt(np.concatenate([part / max(1, part.sum()) for part in parts]))

    # Neighbours are alike in more than a summary shows, so the distance along the axis counts too.
    looks = np.array([[*look(index), 2 * index / len(phases)] for index in candidates.tolist()])
    chosen, unlikeness = [int(doubts.argmax())], np.full(len(candidates), np.inf)
    while len(chosen) < min(count, len(candidates)):
        unlikeness = np.minimum(unlikeness, np.linalg.norm(looks - looks[chosen[-1]], axis=1))
        chosen.append(int((doubts * unlikeness).argmax()))
    return sorted(candidates[chosen].tolist())


def _histograms(scan: Any, phases: NDArray[np.uint8], axis: int, indices: list[int]) -> dict[int, NDArray[np.intp]]:
    """The greys of the sample on each of some slices across `axis`, in one read of the scan."""
    counts = {index: np.zeros(len(_GREYS) - 1, np.intp) for index in indices}
    for start, slab in slabs_of(phases):
        greys = np.moveaxis(scan.in_steps(np.s_[:, :, start : start + slab.shape[2]]), axis, 0)
        for index, (layer, own) in enumerate(zip(greys, np.moveaxis(slab, axis, 0), strict=True), start * (axis == 2)):
            if index in counts:
                counts[index] += np.histogram(layer[own != OUTSIDE].clip(*_GREYS[[0, -1]]), _GREYS)[0]
    return counts


def _layout(voids: NDArray[np.bool_]) -> NDArray[Any]:
    """The voids in each cell of a coarse grid."""
    return np.histogramdd(np.argwhere(voids), _GRID, [(0, side) for side in voids.shape])[0].ravel()

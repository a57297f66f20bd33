"""The slices of a core that are most worth labelling, as a data set to correct and then train on."""

from __future__ import annotations

import logging
from typing import Any

import numpy as np
from monai.transforms import Transform
from numpy.typing import NDArray

from custom_nets.io.atomic import make_folder
from custom_nets.io.volumes import write_volume
from custom_nets.options.values import as_axis, as_count, as_path
from custom_nets.transforms.thumbnail import slabs_of
from custom_nets.utils.conventions import OUTSIDE, VOID, LithosegError

logger = logging.getLogger(__name__)

NOT_LABELLED = 2
_MOST_CANDIDATES, _MARGIN_SLICES, _GRID = 256, 4, 8
_GREYS = np.linspace(-1.5, 1, 17)


class SuggestSlicesd(Transform):
    """Writes ``images/NAME.nii.gz``, and ``labels/NAME.nii.gz`` with the mask on `count` slices and 2 on the others.

    Neither is ever replaced, since the label may have been corrected.
    """

    def __init__(self, output_dir: str, count: int = 3, axis: str = "z") -> None:
        self.output_dir = as_path("output_dir", output_dir)
        self.count, self.axis = as_count("count", count), as_axis(axis)

    def __call__(self, data: dict[str, Any]) -> dict[str, Any]:
        name, volume, scan = data["name"], data["volume"], data["image"]
        image, label = (self.output_dir / part / f"{name}.nii.gz" for part in ("images", "labels"))
        for path in (label, image):
            if path.exists():
                raise LithosegError(f"{path}: it may hold your corrections, so it stays; choose another folder.")
            make_folder(path.parent)
        phases, unsure = data["pred"].phases()
        chosen = choose_slices(scan, phases, unsure, self.axis, self.count)
        prefilled = np.full_like(phases, NOT_LABELLED)
        np.moveaxis(prefilled, self.axis, 0)[chosen] = np.moveaxis(phases, self.axis, 0)[chosen] == VOID
        write_volume(image, (slab for _, slab in slabs_of(volume.data)), volume.header, volume.data.dtype)
        write_volume(label, (slab for _, slab in slabs_of(prefilled)), volume.header)
        logger.info(
            "%s: label %s = %s, counted from 0 (ITK-SNAP shows one more). Open %s with %s, and on those slices make "
            'voids 1 and the rest 0. Then: lithoseg train core "%s" --ignore_label %d --minutes 3 --out BUNDLE',
            *(name, "xyz"[self.axis], ", ".join(map(str, chosen)), image, label, self.output_dir, NOT_LABELLED),
        )
        return {"name": name, "path": label, "slices": chosen}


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
        greys = np.moveaxis(scan.greys(np.s_[:, :, start : start + slab.shape[2]]), axis, 0)
        for index, (layer, own) in enumerate(zip(greys, np.moveaxis(slab, axis, 0), strict=True), start * (axis == 2)):
            if index in counts:
                counts[index] += np.histogram(layer[own != OUTSIDE].clip(*_GREYS[[0, -1]]), _GREYS)[0]
    return counts


def _layout(voids: NDArray[np.bool_]) -> NDArray[Any]:
    """The voids in each cell of a coarse grid."""
    return np.histogramdd(np.argwhere(voids), _GRID, [(0, side) for side in voids.shape])[0].ravel()

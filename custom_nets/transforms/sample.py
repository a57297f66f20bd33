"""Finds the sample in a scan's thumbnail, with a network that has learnt holders from the simulator."""

from __future__ import annotations

from functools import cache
from pathlib import Path

import cc3d
import edt
import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage

from custom_nets.networks.sample_net import LOGITS_PER_PIXEL, SampleNet
from custom_nets.transforms.outline import Outline
from custom_nets.transforms.sections import Positions, Sections, Window, close_up, resampled, section_grid
from custom_nets.transforms.thumbnail import Thumbnail

WEIGHTS = Path(__file__).with_name("sample_net.pt")

_LEAST_CELLS = 8  # Across the core.
_OVERVIEW_SECTIONS, _MOST_SECTIONS, _BATCH = 24, 2048, 32
_CLOSER = 0.75  # A close-up of more than this share of the section would show nothing new.
_LEAST_OUTSIDE, _LARGEST_NODULE = 0.005, 0.12
_SKIN_VOXELS, _SKIN_PIXELS = 1.5, 0.5


def find_outline(thumbnail: Thumbnail) -> Outline:
    """The outline of the sample, or the whole scan where nothing surrounds it."""
    if sorted(thumbnail.means.shape)[1] < _LEAST_CELLS:
        return Outline(axis=int(np.argmax(thumbnail.shape)))
    view = _View(thumbnail)
    whole = Outline(axis=view.order[0] if thumbnail.shape[view.order[0]] > thumbnail.shape[2] else 2)
    window: Window = [(-0.5, thumbnail.shape[axis] - 0.5) for axis in view.order]
    overview, (logits, air), bounded = view.look(window, _OVERVIEW_SECTIONS)
    if not bounded or not (inside := _bodies(logits)).any() or view.is_nodule(inside, overview):
        return whole
    closer = close_up(inside, overview, window)
    if np.diff(closer).prod() > _CLOSER * np.diff(window).prod():
        closer = window
    grid, (logits, _), _ = view.look(closer, _MOST_SECTIONS)
    logits = _median_of_three(logits)
    for axis in (1, 2):  # Nothing beyond a close-up is sample.
        for end in (0, -1):
            if closer[axis][end] != window[axis][end]:
                np.moveaxis(logits, axis, 0)[end] = -2 * LOGITS_PER_PIXEL
    if not (inside := _bodies(logits)).any() or (closer is window and inside.mean() > 1 - _LEAST_OUTSIDE):
        return whole
    steps = np.diff(closer)[:, 0] / logits.shape
    pixel, back = float(np.sqrt(steps[1] * steps[2])), np.argsort(view.order)
    in_air = (resampled(np.minimum(air, 4), overview, view.centres) > 1) & (view.blank == 0)
    return Outline(
        np.asfortranarray(_depths(logits, inside, steps, pixel).transpose(back)),
        [grid[axis] for axis in back],
        _SKIN_VOXELS + _SKIN_PIXELS * max(pixel, thumbnail.cell / 2),
        view.order[0],
        in_air.transpose(back) if in_air.mean() > 0.01 else None,
        view.padding,
    )


class _View:
    """A thumbnail with the core's axis first, and its greys from about 0 to 1."""

    def __init__(self, thumbnail: Thumbnail) -> None:
        self.padding = thumbnail.corner if _is_padded(thumbnail) else None
        blank = thumbnail.blank * np.float32(self.padding is not None)
        measured = (blank == 0) & np.isfinite(thumbnail.probes)
        measured |= not measured.any()
        means, probes = thumbnail.means[measured][::3], thumbnail.probes[measured][::3]
        low, high = np.quantile(means, [0.002, 0.995])
        low = np.fmin(low, np.quantile(probes, 0.002))
        # Padding counts as the darkest grey, in the cells that it partly fills too.
        filling = thumbnail.corner if np.isfinite(thumbnail.corner) else thumbnail.means
        greys = thumbnail.means - blank * filling - (1 - blank) * low
        greys = np.where(blank < 1, greys / (high - low or 1), 0).clip(-0.2, 1.5).astype(np.float32)
        axis = _core_axis(greys)
        self.order = [axis, *(other for other in (2, 1, 0) if other != axis)]
        self.greys, self.blank = greys.transpose(self.order), blank.transpose(self.order)
        self.centres = [thumbnail.centres[axis] for axis in self.order]

    def is_nodule(self, body: NDArray[np.bool_], grid: Positions) -> bool:
        """Whether a small `body` lies in rock. It looks like a chip in air, but air has no darker voids in it."""
        around = ~ndimage.binary_dilation(body, iterations=4)
        if self.padding is not None or body.mean() > _LARGEST_NODULE or around.mean() < 0.3:
            return False
        greys = resampled(self.greys, self.centres, grid)[around]
        darkest, dark, usual, bright = np.quantile(greys, (0.003, 0.12, 0.5, 0.9))
        return bool(usual - darkest > max(0.1, 4 * (bright - usual), 4 * (usual - dark)))

    @torch.no_grad()
    def look(self, window: Window, most: int) -> tuple[Positions, NDArray[np.float32], bool]:
        """Up to `most` sections of `window`: their grid, the logits of sample and air, and if there is an outside."""
        grid = section_grid(window, min(_MOST_SECTIONS, 2 * len(self.greys)))
        sections = Sections(*(resampled(values, self.centres, grid) for values in (self.greys, self.blank)))
        chosen = np.unique(np.linspace(0, len(sections) - 1, min(most, len(sections))).round().astype(int))
        batches = [_network()(sections[chosen[at : at + _BATCH].tolist()]) for at in range(0, len(chosen), _BATCH)]
        maps, bounded = (torch.cat(parts) for parts in zip(*batches, strict=True))
        return [grid[0][chosen], *grid[1:]], maps.movedim(1, 0).contiguous().numpy(), bool(bounded.mean() > 0)


@cache
def _network() -> SampleNet:
    with torch.random.fork_rng(devices=[]):  # Its initial weights would use up a caller's random numbers.
        network = SampleNet()
    network.load_state_dict(torch.load(WEIGHTS, weights_only=True))
    return network.eval()


def _is_padded(thumbnail: Thumbnail) -> bool:
    """Whether a constant fills the corners. In a drawing without noise, a bright constant is the rock itself."""
    blank, other = thumbnail.blank == 1, thumbnail.blank < 0.5
    if blank.mean() < 0.02 or other.sum() < 27:
        return False
    centre = blank[tuple(slice(n // 4, n - n // 4) for n in blank.shape)]
    return not (thumbnail.corner > np.median(thumbnail.means[other]) and centre.mean() > 0.5 * blank.mean())


def _core_axis(greys: NDArray[np.float32]) -> int:
    """That of a thin or a long scan, or else the one along which the greys change least; z if it is nearly as good."""
    thin, middle, long = np.argsort(greys.shape).tolist()
    if 5 * greys.shape[thin] < greys.shape[middle]:
        return int(thin)
    if greys.shape[long] > 2.5 * greys.shape[middle]:
        return int(long)
    return int(np.argmax([greys.mean(axis).var() * favour for axis, favour in enumerate((1, 1, 1.3))]))


def _median_of_three(logits: NDArray[np.float32]) -> NDArray[np.float32]:
    """Along the core, which outvotes a single section's mistake."""
    before, after = logits[np.r_[0, : len(logits) - 1]], logits[np.r_[1 : len(logits), -1]]
    return logits.clip(np.minimum(before, after), np.maximum(before, after))


def _bodies(logits: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Where the logits are positive, without crumbs."""
    inside = logits > 0
    return cc3d.dust(inside.view(np.uint8), threshold=max(2, int(inside.sum()) // 200), connectivity=6).astype(bool)


def _depths(
    logits: NDArray[np.float32], inside: NDArray[np.bool_], steps: NDArray[np.float64], pixel: float
) -> NDArray[np.float32]:
    """Near the surface the logits give it to a fraction of a pixel. Further in, they only tell certainty."""
    near = (logits * np.float32(pixel / LOGITS_PER_PIXEL)).clip(-1.5 * pixel, 1.5 * pixel)
    near[~inside & (logits > 0)] = -pixel
    far = np.minimum(edt.edt(inside, anisotropy=tuple(steps)), 1e4) - np.float32(pixel / 2)
    return np.where(ndimage.binary_erosion(inside, np.ones((3, 3, 3)), border_value=1), far, near).astype(np.float32)

"""Finds the image in a plot, which may have margins, a depth track, a header and other tracks around it.

A pad gap or a breakout at the edge of a true image looks much like a margin. So a picture is cut only if there is
print beside the image, or if what is left goes once around the hole.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import compress, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from custom_nets.transforms.seams import Seams

Grey = NDArray[np.uint8]
Span = tuple[int, int]
"""The first row or column, and the one after the last."""

_PROBES, _END_ROWS = 1024, 2048
_PLAIN = 0.8  # The share of a column that has one of two tones, where it is paper, a frame or print.
_CLEAN = 0.95  # The share of a line that has one tone, where nothing is printed on it.
_RIPPLE = 24  # How far JPEG moves the tone of paper beside an image.
_INK = 80  # How much ink differs from paper.
_LINE = 3  # The widest line of a frame or a grid, in pixels.
_LEAST_SIDE = 32
_LEAST_MARGINS = 0.015  # Of the width. Narrower ones turn no azimuth by 3°.
_WIDEST_GAP = 1.5  # How much wider than the others a pad gap at the edge may be.
_WIDEST_BLANK = 1 / 8  # Of the width: the widest single gap that a wall is believed to have across its edge.
_MOST_COLUMNS = 8192
_TONES = np.r_[np.zeros(9), 9:243, np.full(13, 255)].astype(np.uint8)  # Without JPEG's ripples in black and white.


@dataclass(frozen=True)
class Layout:
    """Where the images of a picture lie.

    Attributes:
        tracks: the columns of each.
        in_doubt: it has margins, but gaps in the wall may hide where they end.
    """

    rows: Span
    tracks: list[Span]
    in_doubt: bool = False


def find_layout(pixels: NDArray[Any]) -> Layout:
    """Of a (rows, columns, channels) picture. A true image is one track that fills it."""
    if len(pixels) <= 3 * _END_ROWS:
        return _layout(pixels)
    # Of a long well, its two ends and some stretches between them are enough.
    starts = np.linspace(_END_ROWS, len(pixels) - _END_ROWS - 64, _END_ROWS // 64).astype(int)
    layout = _layout(pixels[np.r_[:_END_ROWS, (starts[:, None] + np.arange(64)).ravel(), -_END_ROWS:0]])
    top, below = layout.rows[0], 3 * _END_ROWS - layout.rows[1]
    return replace(layout, rows=(min(top, _END_ROWS), len(pixels) - min(below, _END_ROWS)))


def _layout(pixels: NDArray[Any]) -> Layout:
    height, width = pixels.shape[:2]
    whole = Layout((0, height), [(0, width)])
    if not (height >= _LEAST_SIDE <= width <= _MOST_COLUMNS):
        return whole
    rows, probe = whole.rows, _grey(_spread(pixels))
    if has_margins := _are_wide(pieces := _pieces(probe), width):
        paper = _paper(probe, pieces)
        rows = _wall_rows(_across(pixels, _extent(pieces)), paper, _width(_extent(pieces)))
        probe = _grey(_spread(pixels[slice(*rows)]))
        pieces = _without_ripples(probe, _pieces(probe), paper)
    if not pieces:
        return whole
    seams, span, gap = Seams(pixels[slice(*rows)]), _extent(pieces), _widest_gap(pieces)
    margins = probe[:, : span[0]][:, ::-1], probe[:, span[1] :]
    if has_margins and any(_has_print(margin, gap, paper) for margin in margins):
        lines = _lines(probe, pieces, paper)
        groups = [twin for group in _between_frames(pieces, lines, seams) for twin in _twins(group, seams)]
        framed = [_framed(group, lines, seams) for group in groups]
        tracks = [track or _extent(group) for track, group in zip(framed, groups, strict=True)]
        return Layout(_framed_rows(pixels, rows, tracks[0]), tracks, in_doubt=None in framed)
    if len(twins := _twins(pieces, seams)) > 1:
        return Layout(rows, list(map(_extent, twins)))
    if not has_margins or width - _width(span) <= _WIDEST_GAP * gap + _LINE:
        return whole
    if closes := seams.closes(*span):
        return Layout(rows, [span])
    # Blank paper on both sides is no single gap in the wall, unless the texture says so.
    blank = all(side.shape[1] > _LINE and _is_paper(side[:, -_LINE:], paper).mean() > 0.99 for side in margins)
    if blank and pixels.dtype == np.uint8 and (gap or closes is None or _width(span) < (1 - _WIDEST_BLANK) * width):
        return Layout(rows, [span], in_doubt=bool(gap) or closes is False)
    return whole


def runs_across(pixels: NDArray[Any]) -> bool:
    """Whether a wide picture has its pads across it, or goes around the hole from top to bottom."""
    height, width = pixels.shape[:2]
    if not _LEAST_SIDE <= height < width or height > _MOST_COLUMNS:
        return False
    turned = pixels.swapaxes(0, 1)
    gaps = [b[0] - a[1] > _LINE for a, b in pairwise(_pieces(_grey(_spread(turned))))]
    if sum(gaps) >= 3 and width > 2 * height and not _widest_gap(_pieces(_grey(_spread(pixels[:, :_MOST_COLUMNS])))):
        return True
    if not (downwards := Seams(turned)).closes(0, height):
        return False
    if width > _MOST_COLUMNS:
        return True
    sideways = Seams(pixels)
    return sideways.closes(0, width) is False or downwards.contrast_across() > 3 * abs(sideways.contrast_across())


def _pieces(grey: Grey) -> list[Span]:
    """The runs of columns that show wall. A curve is mostly paper, and a colour bar's columns are all the same."""
    busy = grey[_share_of_tones(grey.T, 1) < _CLEAN]
    if len(busy) < _LEAST_SIDE // 2:
        return []
    runs = [(a, b) for a, b in _runs(_share_of_tones(busy, 2) < _PLAIN) if b - a > _LINE]
    inner = [busy[:, a + 1 : b - 1] for a, b in runs]
    is_wall = [np.quantile(np.ptp(run, axis=1), 0.9) > 2 and np.mean(run == 255) < 0.7 for run in inner]
    pieces = list(compress(runs, is_wall))
    return pieces if pieces and _width(_extent(pieces)) >= _LEAST_SIDE else []


def _wall_rows(grey: Grey, paper: int, width: int) -> Span:
    """From the first to the last block of rows that is neither print nor a colour bar, without their frame."""
    tones = grey.astype(np.int16)
    on_paper = (abs(tones - paper) <= _RIPPLE * (paper in (0, 255))).mean(axis=1)
    solid = (on_paper < 0.25) & (np.mean(tones != np.roll(tones, 2, axis=0), axis=1) > 0.5)
    blocks = _runs(on_paper < _CLEAN)
    blocks = [
        (a, b) for a, b in blocks if b - a >= max(_LEAST_SIDE, width / 8) or solid[a:b].sum() > max(8, 0.7 * (b - a))
    ]
    if not blocks:
        return 0, len(grey)
    inner = tones[blocks[0][0] : blocks[-1][1], 2:-2]
    spread = np.quantile(abs(inner - np.median(inner, axis=1, keepdims=True)), 0.9, axis=1)
    is_line = spread <= min(4, np.median(spread) / 4)
    above, below = (int(ends[: _LEAST_SIDE // 2].argmin()) for ends in (is_line, is_line[::-1]))
    return blocks[0][0] + above, blocks[-1][1] - below


def _without_ripples(grey: Grey, pieces: list[Span], paper: int) -> list[Span]:
    """JPEG spreads an image's texture over the next few columns of paper."""
    near = _is_paper(grey, paper).mean(axis=0) > _PLAIN
    if not pieces or near[slice(*_extent(pieces))].mean() > 0.7:
        return pieces
    kept = [(a, b) for a, b in pieces if not near[a:b].all()]
    return [(a + int(near[a:b][:9].argmin()), b - int(near[a:b][::-1][:9].argmin())) for a, b in kept]


def _has_print(margin: Grey, gap: int, paper: int) -> bool:
    """Whether a margin, from the image outwards, is paper with ink on it.

    A pad that drifts into a `gap` also marks it, and a breakout has no straight edge.
    """
    ink, blank = abs(margin.astype(np.int16) - paper) > _INK, _is_paper(margin, paper)
    if margin.shape[1] <= _WIDEST_GAP * gap + 2 * _LINE or blank.mean() < 0.5:
        return False
    straight = (ink.mean(axis=0) >= _CLEAN).any() or (blank.mean(axis=0) >= _CLEAN)[:_LINE].any()
    return bool(straight and ink.mean() > 0.002)


def _is_paper(grey: Grey, paper: int) -> NDArray[np.bool_]:
    return abs(grey.astype(np.int16) - paper) <= _RIPPLE


def _lines(grey: Grey, pieces: list[Span], paper: int) -> list[Span]:
    """The runs of columns that are dark from top to bottom, and are no wall."""
    dark, tones = (grey < paper - _INK).mean(axis=0) >= _CLEAN, np.median(grey, axis=0)
    for first, stop in pieces:  # JPEG can make a frame look like the first or last column of the wall.
        dark[first + 1 : stop - 1] = False
        dark[[first, stop - 1]] &= tones[[first, stop - 1]] < np.median(tones[first:stop]) - _INK / 2
    return _runs(dark)


def _between_frames(pieces: list[Span], lines: list[Span], seams: Seams) -> list[list[Span]]:
    """The pieces of each track. Two lines end a track; one may be a grid's, so it does only if the track closes."""
    groups, cuts = [pieces[:1]], []
    for before, piece in pairwise(pieces):
        count = sum(before[1] < b and a < piece[0] for a, b in lines)
        groups += [[]] * (count > 1)
        groups[-1] = [*groups[-1], piece]
        cuts += [piece] * (count == 1)
    tracks = []
    for group in (group for group in groups if _width(_extent(group)) >= _LEAST_SIDE):
        ends = [0, *(at for at, piece in enumerate(group) if piece in cuts), len(group)]
        parts = [group[a:b] for a, b in pairwise(ends) if _width(_extent(group[a:b])) >= 2 * _LEAST_SIDE]
        tracks += [part for part in parts if seams.closes(*_extent(part))] or [group]
    return tracks or [pieces]


def _twins(pieces: list[Span], seams: Seams) -> list[list[Span]]:
    """Two tracks of one width, side by side or with a gap between them, or else the one that `pieces` are."""
    left, right = _extent(pieces)
    for end, start in [*((a[1], b[0]) for a, b in pairwise(pieces)), ((left + right) // 2,) * 2]:
        if end - left < _LEAST_SIDE or abs((end - left) - (right - start)) > 2 * _LINE:
            continue
        halves = (left, end), (start, right)
        repeated = any(seams.repeats(left, end, shift) for shift in {start - left, right - end})
        # A true image may close at both halves by chance, but then it runs on through its middle too.
        if repeated or (all(seams.closes(*half) for half in halves) and not seams.runs_on(end - 1, start)):
            return [
                [(max(a, first), min(b, stop)) for a, b in pieces if a < stop and b > first] for first, stop in halves
            ]
    return [pieces]


def _framed(pieces: list[Span], lines: list[Span], seams: Seams) -> Span | None:
    """A track with the pad gaps between it and its frame; None if there may be such gaps, and there is no frame."""
    (left, right), gap = _extent(pieces), _widest_gap(pieces)
    if not gap and seams.closes(left, right):
        return left, right
    reach = max(_WIDEST_GAP * gap + _LINE, (right - left) / 12)
    # A black gap and the frame are one dark run.
    before = [min(b, a + _LINE) for a, b in lines if left - reach <= b and a < left]
    after = [max(a, b - _LINE) for a, b in lines if right <= b and a <= right + reach]
    if before and after:
        return min(before[-1], left), max(after[0], right)
    return (left, right) if not gap or (not before and not after and seams.closes(left, right)) else None


def _framed_rows(pixels: NDArray[Any], rows: Span, track: Span) -> Span:
    """`rows` with all that lie between them and a frame. Blank ones were not logged, but have their depths."""
    beside = _grey(pixels[:, max(0, track[0] - _LINE) : track[0] + 1]).min(axis=1) < 255 - _INK
    line = _across(pixels, (track[0] + 2, track[1] - 2)).max(axis=1) < 255 - _INK

    def reach(outwards: NDArray[np.intp]) -> int:
        count = int(np.append(beside[outwards] & ~line[outwards], False).argmin())
        return count if count > _LINE and line[outwards[count : count + 1]].any() else 0

    return rows[0] - reach(np.arange(rows[0])[::-1]), rows[1] + reach(np.arange(rows[1], len(pixels)))


def _paper(grey: Grey, pieces: list[Span]) -> int:
    """The usual tone of the margins."""
    margins = np.c_[grey[:, : pieces[0][0]], grey[:, pieces[-1][1] :]]
    return int(np.bincount(margins.ravel(), minlength=256).argmax()) if margins.size else 255


def _widest_gap(pieces: list[Span]) -> int:
    """0 if there are only lines between them."""
    return max((gap for a, b in pairwise(pieces) if (gap := b[0] - a[1]) > _LINE), default=0)


def _extent(pieces: list[Span]) -> Span:
    return pieces[0][0], pieces[-1][1]


def _width(span: Span) -> int:
    return span[1] - span[0]


def _are_wide(pieces: list[Span], width: int) -> bool:
    """Whether the margins beside `pieces` matter."""
    return bool(pieces) and width - _width(_extent(pieces)) > max(_LINE, _LEAST_MARGINS * width)


def _spread(pixels: NDArray[Any]) -> NDArray[Any]:
    return pixels[:: 1 + (len(pixels) - 1) // _PROBES]


def _across(pixels: NDArray[Any], columns: Span) -> Grey:
    """Every row, at some of `columns`."""
    return _grey(pixels[:, columns[0] : columns[1] : 1 + _width(columns) // 128])


def _grey(pixels: NDArray[Any]) -> Grey:
    """Other values than bytes are stretched over the range of a byte."""
    grey = np.nan_to_num(pixels.mean(axis=2, dtype=np.float32), posinf=0, neginf=0)
    if pixels.dtype != np.uint8:
        grey = (grey - grey.min()) * (255 / max(float(np.ptp(grey)), 1e-30))
    return _TONES[grey.astype(np.uint8)]


def _share_of_tones(grey: Grey, count: int) -> NDArray[np.float64]:
    """For each column, the share of it that has one of its `count` commonest tones."""
    width = grey.shape[1]
    counts = np.bincount((grey + 256 * np.arange(width)).ravel(), minlength=256 * width).reshape(width, 256)
    return np.sort(counts, axis=1)[:, -count:].sum(axis=1) / len(grey)


def _runs(mask: NDArray[np.bool_]) -> list[Span]:
    edges = np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))

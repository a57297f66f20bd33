from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_helpers import PLANES, draw
from PIL import Image, ImageDraw

from custom_nets.analysis.sinusoids import find_sinusoids
from custom_nets.analysis.sinusoids.trace_runs import find_runs


def assert_found(picks, planes, rows=0.7, degrees=1.5):
    assert len(picks) == len(planes)
    for pick, (row, amplitude, azimuth) in zip(picks, sorted(planes), strict=True):
        assert (pick.row, pick.amplitude_px) == pytest.approx((row, amplitude), abs=rows)
        assert abs((pick.apparent_azimuth_deg - azimuth + 180) % 360 - 180) < degrees


@given(st.integers(0, 2**32), st.floats(0.05, 0.95))
def test_runs_hold_the_whole_mask(seed, share):
    mask = np.random.default_rng(seed).random((12, 9)) < share
    runs, again = find_runs(mask), np.zeros_like(mask)
    for column, centre, height in zip(runs.column, runs.centre, runs.height, strict=True):
        again[round(centre - (height - 1) / 2) :, column][: int(height)] = True
    assert np.array_equal(again, mask)


@given(st.integers(0, 2**32), st.floats(0.01, 0.95))
def test_the_nearest_run_is_that_with_the_nearest_edge(seed, share):
    rng = np.random.default_rng(seed)
    mask, rows = rng.random((70, 5)) < share, rng.uniform(-30, 100, (20, 5))
    mask[rng.integers(70, size=5), range(5)] = True
    runs = find_runs(mask)
    gaps = np.abs(rows[..., None] - runs.centre) - runs.height / 2
    expected = np.where(runs.column == np.arange(5)[:, None], gaps, np.inf).argmin(axis=2)
    assert np.array_equal(runs.nearest(rows, np.arange(5)), expected)


def test_trying_curves_ahead_of_their_turn_changes_no_pick(monkeypatch):
    rng = np.random.default_rng(0)
    mask = draw(rng.uniform((50, 5, 0), (550, 90, 360), (25, 3)), (600, 180)) & (rng.random((600, 180)) < 0.9)
    ahead = [astuple(pick) for pick in find_sinusoids(mask)]
    monkeypatch.setattr("custom_nets.analysis.sinusoids.picking._Chooser._holds", lambda *_: False)
    monkeypatch.setattr("custom_nets.analysis.sinusoids.picking.batch_size", lambda _: 1)
    assert len(ahead) > 10
    np.testing.assert_allclose(ahead, [astuple(pick) for pick in find_sinusoids(mask)], atol=1e-6)


@given(st.floats(15, 400), st.floats(0, 360), st.sampled_from([72, 180, 360, 864]))
def test_one_plane_of_any_steepness(amplitude, azimuth, columns):
    planes = [(420.3, amplitude, azimuth)]
    picks = find_sinusoids(draw(planes, (840, columns)))
    assert_found(picks, planes)
    assert picks[0].coverage > 0.97 and picks[0].confidence > 0.85


def test_sixteen_sectors():
    assert_found(find_sinusoids(draw([(30, 9, 200)], (60, 16), width=2)), [(30, 9, 200)], degrees=4)


def test_a_level_plane():
    (pick,) = find_sinusoids(draw([(50, 0, 0)], (100, 120), width=5))
    assert (pick.row, pick.amplitude_px, pick.aperture_px, pick.height_px) == pytest.approx((50, 0, 5, 5), abs=1e-3)


def test_crossing_and_close_planes_are_separated():
    planes = [*PLANES, (100, 31, 44), (215, 120, 170)]
    assert_found(find_sinusoids(draw(planes, (460, 360))), planes)


@pytest.mark.parametrize("start", [0, 100, 290])
def test_a_partial_trace(start):
    picks = find_sinusoids(draw([(100, 40, 70)], (200, 360), arc=(start, start + 180)))
    assert_found(picks, [(100, 40, 70)])
    assert picks[0].coverage == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("pads", [4, 8])
def test_traces_are_followed_across_gaps_of_half_the_wall(pads):
    nulls = (np.arange(360) + np.arange(460)[:, None] // 9) * pads % 360 < 180
    picks = find_sinusoids(draw(PLANES, (460, 360)) & ~nulls, nulls)
    assert_found(picks, PLANES)
    assert min(pick.coverage for pick in picks) > 0.95


def test_a_wide_fracture_is_one_pick_with_its_aperture():
    picks = find_sinusoids(draw([(150, 40, 10)], (300, 360), width=30))
    assert_found(picks, [(150, 40, 10)])
    assert picks[0].aperture_px == pytest.approx(30, abs=1)


def test_apertures_resolve_part_of_a_pixel():
    heights = [find_sinusoids(draw([(50, 8, 10)], (100, 360), width))[0].height_px for width in (2, 2.5, 3)]
    assert heights == pytest.approx([2, 2.5, 3], abs=0.15)


def test_what_is_no_plane_is_not_picked():
    canvas = Image.new("1", (360, 900))
    pen = ImageDraw.Draw(canvas)
    pen.line([(50, 0), (55, 300)], 1, 3)
    pen.ellipse((100, 20, 200, 90), outline=1, width=3)
    pen.ellipse((250, 100, 300, 160), 1)
    pen.line([(x, 220 + 25 * (x // 20 % 2)) for x in range(0, 361, 20)], 1, 3)
    plane = [(780, 50, 300)]
    assert_found(find_sinusoids(np.asarray(canvas) | draw(plane, (900, 360))), plane)


def test_dense_random_networks_seldom_line_up_as_a_plane():
    picks = []
    for seed in range(20):
        canvas, rng = Image.new("1", (360, 900)), np.random.default_rng(seed)
        for start in rng.uniform((0, 350), (360, 600), (25, 2)):
            ImageDraw.Draw(canvas).line((start + rng.normal(0, 22, (5, 2)).cumsum(axis=0)).ravel().tolist(), 1, 2)
        picks += find_sinusoids(np.asarray(canvas))
    assert len(picks) <= 1  # Of 500 cracks.


@pytest.mark.parametrize("fill", [0, 0.002, 0.3, 1])
def test_noise_and_blank_masks_give_nothing(fill):
    assert find_sinusoids(np.random.default_rng(0).random((200, 120)) < fill) == []


@given(st.integers(1, 179), st.integers(1, 55))
def test_picks_move_with_the_mask(roll, top):
    picks = find_sinusoids(np.roll(draw(PLANES), roll, axis=1)[top:])
    assert_found(picks, [(row - top, amplitude, azimuth + 2 * roll) for row, amplitude, azimuth in PLANES])

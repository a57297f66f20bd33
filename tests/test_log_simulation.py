import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from custom_nets.simulation import LOOKS, simulate_log
from custom_nets.simulation.wall import Wall
from custom_nets.utils.conventions import LithosegError


@given(st.integers(0, 10**6), st.integers(16, 90), st.sampled_from([None, 16, 17, 130]), st.sampled_from(LOOKS))
def test_any_seed_and_size_gives_a_consistent_log(seed, rows, columns, look):
    well, again = (simulate_log(seed, rows, columns, look) for _ in range(2))
    assert np.array_equal(well.image, again.image, equal_nan=True) and well.planes == again.planes
    assert well.image.shape[:2] == well.label.shape == (rows, columns or well.label.shape[1])
    assert not (well.label & well.gaps).any()
    assert np.isfinite(well.image[~well.gaps]).all()


def test_labels_lie_on_the_planted_planes():
    on_label = []
    for seed in range(12):
        well = simulate_log(seed, 400, 180, "optical", fractured=True)
        near = ndimage.maximum_filter(well.label, (9, 3))
        for plane in (plane for plane in well.planes if plane.coverage == 1):
            angles = np.radians(np.arange(1, 360, 2) - plane.apparent_azimuth_deg)
            rows = np.rint(plane.row + plane.amplitude_px * np.cos(angles)).astype(int)
            on_label.append(near[rows.clip(0, 399), np.arange(180)].mean())
    assert len(on_label) > 10 and np.mean(on_label) > 0.9


def test_sound_rock_has_no_label():
    wells = [simulate_log(seed, 64, fractured=False) for seed in range(10)]
    assert not any(well.label.any() or well.planes for well in wells)


def test_fields_and_strokes_close_around_the_hole():
    wall = Wall(300, 90)
    field = wall.field(np.random.default_rng(0), 10, 15)
    assert np.abs(field[:, 0] - field[:, -1]).mean() < 1.5 * np.abs(np.diff(field, axis=1)).mean()
    stroke = wall.strokes([(np.array([[80, 50], [100, 50.0]]), 3)])
    assert stroke[50, 81:].min() == stroke[50, :10].min() == 1 and not stroke[:, 12:78].any()


def test_a_log_past_the_limit_is_refused():
    with pytest.raises(LithosegError, match="50,000"):
        simulate_log(0, 10**7)

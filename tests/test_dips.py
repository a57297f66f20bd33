import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from log_helpers import make_hole
from scipy.spatial.transform import Rotation

from custom_nets.analysis.log.dips import dip_table
from custom_nets.analysis.log.orientation import hole_orientation, true_dip
from custom_nets.analysis.sinusoids import Sinusoid
from custom_nets.utils.conventions import LithosegError


def pole(dip, azimuth):
    """The downward normal of a plane, in north, east and down."""
    return Rotation.from_euler("ZY", [azimuth, -dip], degrees=True).apply([0, 0, 1])


def seen_in_hole(dip, azimuth, inclination, heading):
    """The apparent dip and azimuth, from the trace that the plane cuts on a rotated cylinder."""
    hole = Rotation.from_euler("ZY", [heading, inclination], degrees=True)
    angles = np.radians(np.arange(0, 360, 30))
    wall = hole.apply(np.column_stack([np.cos(angles), np.sin(angles), 0 * angles]))
    along = -(wall @ pole(dip, azimuth)) / (hole.apply([0, 0, 1]) @ pole(dip, azimuth))
    wave = 2 * np.mean(along * np.exp(1j * angles))
    return math.degrees(math.atan(abs(wave))), math.degrees(np.angle(wave)), hole


def test_the_worked_example():
    np.testing.assert_allclose(true_dip(60.36961, 315.2664, 88.68559, 131.8563), (51.04794, 3.732219), atol=2e-4)


@pytest.mark.parametrize("inclination", [0.5, 5, 30, 60, 89, 90, 91, 135, 179])
def test_planes_are_recovered_at_every_hole_orientation(inclination):
    rng = np.random.default_rng(0)
    for heading in range(7, 360, 15):
        dip, azimuth = rng.uniform(0, 90), rng.uniform(0, 360)
        a, b, hole = seen_in_hole(dip, azimuth, inclination, heading)
        north = hole.inv().apply([1, 0, 0])
        from_north = b - math.degrees(math.atan2(north[1], north[0]))
        for found in (true_dip(a, b, inclination, heading), true_dip(a, from_north, inclination, heading, north=True)):
            np.testing.assert_allclose(found, (dip, azimuth), atol=1e-6)


@given(st.floats(1, 89), st.floats(1, 359), st.floats(0, 360), st.booleans())
def test_a_vertical_hole_changes_nothing_whatever_its_azimuth(dip, azimuth, heading, north):
    np.testing.assert_allclose(true_dip(dip, azimuth, 0, heading, north), (dip, azimuth), atol=1e-6)


def test_a_level_hole_along_north_has_no_north():
    assert np.isnan(true_dip(30, 40, 90, 0, north=True)).all()


def test_a_survey_is_followed_through_north_and_not_far_past_its_ends():
    stations = np.array([[100, 200], [40, 40], [350, 10.0]])
    inclination, azimuth = hole_orientation(np.array([150, 220, 300.0]), *stations)
    assert min(azimuth[0], 360 - azimuth[0]) < 1e-6 and inclination[0] == pytest.approx(39.57, abs=0.01)
    assert (inclination[1], azimuth[1]) == pytest.approx((40, 10))
    assert np.isnan(inclination[2])


PICK = Sinusoid(100, 50, 120, height_px=4, aperture_px=3, coverage=1, confidence=1)


def test_the_table_has_only_what_the_geometry_gives():
    assert not {"depth_m", "apparent_dip_deg", "dip_deg", "aperture_mm"} & set(dip_table([PICK], make_hole(), 500))
    table = dip_table([PICK], make_hole(200, 1000, 0.002), 500)
    assert "dip_deg" not in table
    found = [table[name][0] for name in ("depth_m", "apparent_dip_deg", "aperture_mm")]
    assert found == pytest.approx([1000.2, 45, 8 / math.sqrt(2)])


@pytest.mark.parametrize(
    ("inclination", "reference", "north"),
    [(2, "auto", True), (40, "auto", False), (40, "North", True), (2, "high_side", False)],
)
def test_the_left_edge_faces_north_in_a_steep_hole_and_else_the_high_side(inclination, reference, north):
    hole = make_hole(200, step_m=0.002, inclination_deg=inclination, hole_azimuth_deg=77, reference=reference)
    table = dip_table([PICK], hole, 500)
    assert (table["dip_deg"][0], table["azimuth_deg"][0]) == pytest.approx(true_dip(45, 120, inclination, 77, north))


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"diameter_mm": 8.5}, "diameter_mm"),
        ({"step_m": 2.5}, "step_m"),
        ({"step_m": 0}, "step_m"),
        ({"inclination_deg": 30}, "hole_azimuth_deg"),
        ({"hole_azimuth_deg": 30}, "inclination_deg"),
        ({"reference": "up"}, "high_side"),
    ],
)
def test_an_impossible_geometry_is_refused(options, named):
    with pytest.raises(LithosegError, match=named):
        make_hole(**options)

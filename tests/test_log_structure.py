import json
from pathlib import Path

import lasio
import numpy as np
import pytest
from helpers import files_in
from hypothesis import given, settings
from hypothesis import strategies as st
from log_helpers import draw, image_of, make_hole, read_table, write_results
from scipy.spatial.transform import Rotation
from scipy.special import ellipe
from scipy.stats import vonmises_fisher

from custom_nets.analysis.log.dips import dip_table
from custom_nets.analysis.log.sets import find_sets, poles_of
from custom_nets.analysis.log.structure import measure_structure
from custom_nets.analysis.sinusoids import Sinusoid, find_sinusoids
from custom_nets.io.logs import ImageLog, read_survey
from custom_nets.transforms import scale_log
from custom_nets.utils.conventions import LithosegError

HOLE = make_hole(200, 100, 0.002, inclination_deg=0)  # Its radius is 50 rows, and an interval 500.
BLANK = np.zeros((1500, 90), bool)


def plane(row, dip_deg=0, azimuth_deg=0, coverage=1):
    return Sinusoid(row, 50 * np.tan(np.radians(dip_deg)), azimuth_deg, 3, 3, coverage, 1)


def measure(planes, mask=BLANK, nulls=None, hole=HOLE, window_m=1):
    return measure_structure(mask, nulls, planes, dip_table(planes, hole, len(mask)), hole, window_m)


def test_p10_and_its_capped_correction():
    density = measure([plane(100), plane(200, 60), plane(700, 89)]).by_interval
    np.testing.assert_allclose(density["p10_per_m"], [2, 1, 0])
    np.testing.assert_allclose(density["p10_corrected_per_m"], [3, 10, 0])


@pytest.mark.parametrize("columns", [16, 90, 864])
@pytest.mark.parametrize("dip_deg", [0, 45, 75])
def test_p21_is_the_ellipses_perimeter_whatever_the_pixels_shape(columns, dip_deg):
    perimeter_m = 4 * 0.1 / np.cos(np.radians(dip_deg)) * ellipe(np.sin(np.radians(dip_deg)) ** 2)
    planes = [plane(250, dip_deg, 70), plane(750, dip_deg, 200, coverage=0.5)]
    p21 = measure(planes, np.zeros((1000, columns), bool)).by_interval["p21_per_m"]
    np.testing.assert_allclose(p21, np.array([1, 0.5]) * perimeter_m / (np.pi * 0.2), rtol=1e-4)


def test_a_trace_is_shared_between_the_intervals_that_it_runs_through():
    density = measure([plane(499.5, 60)]).by_interval
    assert density["pick_count"].sum() == 1 and density["p21_per_m"][0] == pytest.approx(density["p21_per_m"][1])


def test_pad_gaps_dilute_nothing():
    mask = draw([(120, 40, 30), (250, 60, 200), (400, 25, 110)], (500, 180))
    gaps = np.broadcast_to(np.arange(180) % 30 < 12, mask.shape)
    whole = measure(find_sinusoids(mask), mask).whole_log
    padded = measure(find_sinusoids(mask & ~gaps, gaps), mask & ~gaps, gaps).whole_log
    assert whole["areal_porosity"] == mask.mean() and whole["p10_per_m"] == 3
    assert padded == pytest.approx(whole | {"imaged_share": 0.6}, rel=0.02)


def test_blank_rows_are_no_length_and_a_blank_interval_is_null():
    nulls = BLANK.copy()
    nulls[250:1000] = True
    nulls[250:300, :5] = False  # Too little wall to pick on.
    structure = measure([plane(-3, 40), plane(100), plane(600), plane(1200)], nulls=nulls)
    np.testing.assert_allclose(structure.by_interval["p10_per_m"], [2, np.nan, 1])
    np.testing.assert_allclose(structure.by_interval["areal_porosity"], [0, np.nan, 0])
    assert structure.whole_log["p10_per_m"] == pytest.approx(2 / 1.5)


def test_intervals_end_on_round_depths_and_a_short_one_has_its_own_length():
    structure = measure([plane(10), plane(1490)], hole=make_hole(200, 100.3, 0.002), window_m=2)
    assert list(structure.edge_depths_m) == [100, 102, 104] and list(structure.edge_rows) == [0, 850, 1500]
    np.testing.assert_allclose(structure.by_interval["p10_per_m"], [1 / 1.7, 1 / 1.3])


def test_without_geometry_densities_are_in_pixels():
    structure = measure([plane(100), plane(1100)], BLANK[:1200], hole=make_hole())
    assert not {"p10_per_m", "p10_corrected_per_m", "p21_per_m"} & set(structure.by_interval)
    np.testing.assert_allclose(
        [structure.by_interval[n] for n in ("p10_per_1000_rows", "p21_per_1000_px")], [[2, 0, 5]] * 2
    )
    assert structure.frame is None and not structure.sets


def scatter(dip_deg, azimuth_deg, k, count, seed=0):
    return vonmises_fisher(poles_of(dip_deg, azimuth_deg), k).rvs(count, random_state=seed)


def as_planes(poles):
    """Picks at even steps down a vertical hole."""
    north, east, down = (poles * np.sign(poles[:, 2:])).T
    angles = np.degrees([np.arccos(down), np.arctan2(-east, -north) % (2 * np.pi)])
    return [plane(row, *pair) for row, pair in zip(np.linspace(0, 1499, len(poles)), angles.T, strict=True)]


PLANTED = np.vstack([scatter(89, 355, 60, 120), scatter(20, 200, 40, 80, 1), scatter(55, 100, 100, 30, 2)])
STRAYS = poles_of([70, 50, 85, 60], [235, 310, 130, 30])
POLES = np.vstack([PLANTED, STRAYS])


def test_planted_sets_are_found_and_a_steep_one_that_dips_both_ways_is_one():
    structure = measure(as_planes(POLES))
    assert 30 < np.count_nonzero(np.abs(structure.azimuth_deg[:120] - 175) < 40) < 90
    assert (structure.set_numbers[:-4] == np.repeat([1, 2, 3], [120, 80, 30])).mean() > 0.97
    assert not structure.set_numbers[-4:].any()
    for found, (dip_deg, azimuth_deg, k) in zip(
        structure.sets, [(89, 355, 60), (20, 200, 40), (55, 100, 100)], strict=True
    ):
        assert abs(poles_of(found.dip_deg, found.azimuth_deg) @ poles_of(dip_deg, azimuth_deg)) > np.cos(np.radians(3))
        assert found.fisher_k == pytest.approx(k, rel=0.3)
        assert found.dispersion_deg == pytest.approx(81 / np.sqrt(k), rel=0.15)


@settings(max_examples=15)
@given(st.tuples(*[st.floats(-180, 180)] * 3), st.integers(0, 1000))
def test_sets_depend_on_neither_frame_nor_order_nor_sign(angles, seed):
    rng = np.random.default_rng(seed)
    order, signs = rng.permutation(len(POLES)), rng.choice([-1, 1], (len(POLES), 1))
    turned = Rotation.from_euler("zxz", angles, degrees=True).apply(POLES * signs)
    np.testing.assert_array_equal(find_sets(turned[order]), find_sets(POLES)[order])


def test_the_number_of_sets_comes_from_the_data():
    rng = np.random.default_rng(0)
    uniform = Rotation.random(1200, rng=rng).apply([0, 0, 1])
    cases = {
        "random": (uniform, 0),
        "random, as a hole meets them": (uniform[rng.random(1200) < np.abs(uniform[:, 2])], 0),
        "two picks": (PLANTED[:2], 0),
        "wide": (scatter(40, 10, 12, 300), 1),
        "elongated": (poles_of(rng.normal(60, 5, 400), rng.normal(100, 18, 400)), 1),
        "close": (np.vstack([scatter(40, 30, 100, 100), scatter(65, 30, 100, 100, 1)]), 2),
        "few": (np.vstack([PLANTED[:5], PLANTED[-5:]]), 2),
        "among as many strays": (np.vstack([PLANTED, uniform[:230]]), 3),
    }
    assert {name: find_sets(poles).max() for name, (poles, _) in cases.items()} == {n: c[1] for n, c in cases.items()}


def test_true_spacing_and_the_frame_of_the_sets():
    planes = [plane(row, 60, 180) for row in range(50, 1500, 100)]  # 0.2 m apart along the hole.
    for hole, frame, dip_deg in (
        (make_hole(200, 0, 0.002), "apparent", 60),
        (make_hole(200, 0, 0.002, None, 20, 0), "true", 80),
    ):
        structure = measure(planes, hole=hole)
        (found,) = structure.sets
        assert (structure.frame, found.count, found.fisher_k) == (frame, 15, None)
        assert (found.dip_deg, found.azimuth_deg, found.true_spacing_m) == pytest.approx((dip_deg, 180, 0.1))


def test_picks_beyond_the_survey_join_no_set_of_true_dips(tmp_path):
    (survey := tmp_path / "survey.csv").write_text("MD (m),INC,AZI\n0,0,0\n51.5,0,0\n")
    structure = measure([plane(row, 30) for row in range(100, 1500, 200)], hole=make_hole(200, 100, 0.002, survey))
    assert list(structure.set_numbers) == [1, 1, 1, 1, 0, 0, 0]


def test_a_wordy_title_is_no_header_between_spaces(tmp_path):
    (path := tmp_path / "survey.csv").write_text("Depth log of well 7\n\nmd inc azi\nft deg deg\n0 0 0\n100 5 60\n")
    assert list(read_survey(path).depth_m) == pytest.approx([0, 30.48])


MASK = draw([(80, 30, 40), (190, 32, 45), (300, 29, 36), (420, 30, 220)], (1100, 90))
NULLS = np.broadcast_to((np.arange(1100) // 500 == 1)[:, None], MASK.shape)


def save_results(folder, hole=HOLE, name="w", window_m=1):
    log = ImageLog(Path("field", f"{name}.png"), image_of(MASK)[..., None], NULLS)
    data = {"name": name, "log": log, "image": scale_log(log.pixels, NULLS), "pred": MASK}
    write_results(folder, data, hole, window_m)


def test_the_tables_agree_and_a_name_cannot_break_the_las(tmp_path):
    name = "A: 7.M\n~ASCII #é"
    save_results(tmp_path, name=name)
    table = read_table(tmp_path / f"{name}_density.csv")
    with (tmp_path / f"{name}_density.las").open(encoding="ascii") as file:
        las = lasio.read(file)
    assert (las.version.VERS.value, las.well.WELL.value) == (2, "A_ 7.M_~ASCII #_")
    assert [las.well[item].value for item in ("STRT", "STOP", "STEP")] == [100, 102, 1]
    np.testing.assert_allclose(table["p10_per_m"], [4, np.nan, 0])
    curves = {"DEPT": "top_m", "P10": "p10_per_m", "P10C": "p10_corrected_per_m", "P21": "p21_per_m"}
    for mnemonic, column in (curves | {"PHIF": "areal_porosity", "LOGGED": "logged_m"}).items():
        np.testing.assert_allclose(las[mnemonic], table[column], atol=1e-4)
    assert [row.rpartition(",")[2] for row in (tmp_path / f"{name}_picks.csv").read_text().splitlines()] == [
        "set",
        *"111",
        "",
    ]
    summary = json.loads((tmp_path / f"{name}_summary.json").read_text())
    assert (summary["p10_per_m"], summary["areal_porosity"]) == pytest.approx((4 / 1.2, MASK.sum() / 600 / 90))
    assert [group["count"] for group in summary["sets"]] == [3]


def test_an_earlier_las_goes_with_the_depths_and_a_users_stays(tmp_path):
    save_results(tmp_path)
    las = tmp_path / "w_density.las"
    assert las.exists()
    save_results(tmp_path, make_hole())
    assert not las.exists()
    las.write_text("~Version information\n")
    save_results(tmp_path, make_hole())
    assert las.read_text() == "~Version information\n"


@pytest.mark.parametrize("name", ["w_density.csv", "w_density.las", "w_report.html"])
def test_nothing_is_written_if_a_users_file_is_in_the_way(tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(LithosegError, match="no record of writing it"):
        save_results(tmp_path)
    assert files_in(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("window_m", [0, "wide", 0.05])
def test_a_bad_interval_is_refused(tmp_path, window_m):
    with pytest.raises(LithosegError, match="--window_m"):
        save_results(tmp_path, make_hole(step_m=0.1), window_m=window_m)

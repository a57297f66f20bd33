"""From files to picks: units, the hole's own curves, joined pictures, intervals and feet, by every interface."""

import json
import logging

import lasio
import numpy as np
import pytest
from helpers import run_bundle
from log_helpers import PLANES, draw, image_of, load, read_table, save
from markupsafe import escape
from test_log_bundle import log, write_csv

from custom_nets import LithosegError, segment_log
from custom_nets.analysis.log.orientation import true_dip
from custom_nets.bundle.shipped import LOG_BUNDLE
from custom_nets.io.logs.series import named_depths

IMAGE = image_of(draw(PLANES))
ROWS, AMPLITUDES, AZIMUTHS = np.transpose(PLANES)
DEPTH = 1000 + 0.0025 * np.arange(460)
APPARENT = np.degrees(np.arctan(AMPLITUDES * 2.5 / 100))
FOOT = 0.3048


def write_las(path, index="DEPT.M", depth=DEPTH, **curves):
    names = [index, *(name.replace("_", ".") for name in curves), *(f"AMP{i}." for i in range(180))]
    head = "\n".join(
        ["~V", "VERS. 2.0 :", "WRAP. NO :", "~W", "NULL. -999.25 :", "~C", *(f"{n} :" for n in names), "~A"]
    )
    table = np.column_stack([depth, *(np.broadcast_to(values, 460) for values in curves.values()), IMAGE])
    np.savetxt(path, table, "%.10g", header=head, comments="")
    return path


def notes(result):
    return " ".join(result.summary["notes"])


def test_dips_wait_for_the_unit_of_depth(tmp_path):
    path = write_las(tmp_path / "w.las", "DEPT.", DEPTH / FOOT)
    unknown = segment_log(path, diameter_mm=200)
    assert not {"depth_m", "apparent_dip_deg"} & set(unknown.picks) and "--depth_unit" in notes(unknown)
    known = segment_log(path, diameter_mm=200, depth_unit="ft")
    np.testing.assert_allclose(known.picks["apparent_dip_deg"], APPARENT, atol=1)
    assert "--depth_unit" not in notes(known)


def test_vertical_depths_serve_only_in_a_vertical_hole(tmp_path):
    path, inclined = write_las(tmp_path / "w.las", "TVD.M", DEPTH / 2), {"inclination_deg": 60, "hole_azimuth_deg": 30}
    with pytest.raises(LithosegError, match=r"true vertical depths.*step_m"):
        segment_log(path, diameter_mm=200, **inclined)
    picks = segment_log(path, diameter_mm=200, step_m=0.0025, **inclined).picks
    assert "depth_m" not in picks and picks["apparent_dip_deg"] == pytest.approx(APPARENT, abs=1)
    assert segment_log(path, inclination_deg=0).picks["depth_m"] == pytest.approx(500 + ROWS * 0.00125, abs=0.002)


def test_a_survey_without_a_unit_follows_the_log(tmp_path):
    (survey := tmp_path / "survey.csv").write_text("MD,INC,AZI\n1000,0,0\n3200,60,130\n3400,60,130\n")
    result = segment_log(write_las(tmp_path / "w.las", "DEPT.F", DEPTH / FOOT), diameter_mm=200, survey=survey)
    assert result.summary["middle_inclination_deg"] == 60 and "in ft, like the log" in notes(result)
    path = write_las(tmp_path / "w.las", "DEPT..1IN", DEPTH / 0.00254)
    with pytest.raises(LithosegError, match=r"survey\.csv: its depths have no unit"):
        segment_log(path, survey=survey)
    assert segment_log(path, survey=survey, depth_unit="ft").summary["middle_inclination_deg"] == 60


def test_the_files_own_curves_give_true_dips_unless_the_user_knows_better(tmp_path):
    calliper = np.where(np.arange(460) < 300, 200, 300) + 200 * (abs(np.arange(460) - 90) < 5)
    path = write_las(tmp_path / "w.las", DEVI_deg=60, HAZI_deg=130, CALI_in=calliper / 25.4)
    result, apparent = segment_log(path), np.degrees(np.arctan(AMPLITUDES * 5 / np.array([200, 200, 200, 300])))
    found = [result.picks["dip_deg"], result.picks["azimuth_deg"]]
    np.testing.assert_allclose(found, true_dip(apparent, AZIMUTHS, 60, 130), atol=1)
    assert "DEVI and HAZI" in notes(result) and "CALI" in notes(result)
    assert segment_log(path, top_m=50, from_m=50.8).picks["dip_deg"] == pytest.approx(found[0][-1:], abs=1)
    given = segment_log(path, diameter_mm=200, inclination_deg=0)
    assert given.picks["dip_deg"] == pytest.approx(APPARENT, abs=1) and "CALI" not in notes(given)


def test_azimuths_in_a_header_reach_the_picks(tmp_path):
    names = ",".join(["Depth (m)", *(f"{a} deg" for a in range(-179, 1, 2))])
    np.savetxt(path := tmp_path / "w.csv", np.c_[DEPTH, IMAGE[:, 90:]], "%.10g", ",", header=names, comments="")
    result = segment_log(path)
    assert result.picks["apparent_azimuth_deg"][0] == pytest.approx(AZIMUTHS[0], abs=3)
    assert result.mask.shape == (460, 90) and result.summary["null_share"] == pytest.approx(0.5)


def test_every_note_on_the_console_is_in_the_summary_and_the_report(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)
    (survey := tmp_path / "<b>.csv").write_text("Depth,Dip,Azimuth\n990,-60,45\n1000,,45\n1010,-60,45\n")
    log(write_las(tmp_path / "w.las"), "--out", tmp_path / "out", "--survey", survey, "--diameter_mm", 200)
    shown = [text.removeprefix("w: ") for text in caplog.messages if "Wrote" not in text]
    assert len(shown) >= 4 and shown == json.loads((tmp_path / "out" / "w_summary.json").read_text())["notes"]
    page = (tmp_path / "out" / "w_report.html").read_text("utf-8")
    assert all(escape(note[1:]) in page for note in shown)


def test_an_interval_has_the_whole_logs_picks_between_its_depths(tmp_path):
    path = write_csv(tmp_path / "w.csv", DEPTH, IMAGE)
    part = segment_log(path, from_m=1000.25, to_m=1000.85)
    assert part.picks["depth_m"] == pytest.approx(1000 + ROWS[1:3] * 0.0025, abs=0.003)
    assert part.mask.shape == (240, 180) and (part.summary["top_m"], part.summary["logged_m"]) == (1000.25, 0.6)
    for image, options, cause in [
        (path, {"from_m": 5, "to_m": 6}, "1000.00 to 1001.15 m"),
        (path, {"from_m": 6, "to_m": 5}, "shallower"),
        (IMAGE, {"to_m": 5}, "top_m and step_m"),
    ]:
        with pytest.raises(LithosegError, match=cause):
            segment_log(image, **options)


@pytest.mark.parametrize(
    ("name", "depths"),
    [
        ("0-1m", (0, 1, "m")),
        ("ZK1-2_10.5m-11m", (10.5, 11, "m")),
        ("BH-3-40-45 ft (2)", (40, 45, "ft")),
        ("hole_2_3,5_4m", (3.5, 4, "m")),
        ("100 to 110", (100, 110, "")),
        ("img_001", None),
    ],
)
def test_depths_in_a_pictures_name(tmp_path, name, depths):
    assert named_depths(tmp_path / f"{name}.jpg") == depths


def write_hole(folder, names=("9-9.4m", "9.4-10m", "10-11.3m")):
    """The cuts go through traces."""
    return [save(folder / f"{name}.png", part) for name, part in zip(names, np.split(IMAGE, [80, 200]), strict=True)]


def test_consecutive_pictures_are_one_log(tmp_path):
    paths, whole = write_hole(tmp_path / "hole"), segment_log(IMAGE, top_m=9, step_m=0.005)
    for given in (tmp_path / "hole", paths[::-1]):
        joined = segment_log(given, join=True)
        np.testing.assert_array_equal(joined.mask, whole.mask)
        np.testing.assert_allclose(joined.picks["depth_m"], whole.picks["depth_m"])
    assert segment_log(paths[::2], join=True).summary["logged_m"] == pytest.approx(1.7)
    numbered = segment_log(write_hole(tmp_path / "numbered", ("p9", "p10", "p11")), join=True)
    assert np.array_equal(numbered.mask, whole.mask) and "depth_m" not in numbered.picks


@pytest.mark.parametrize(
    ("name", "cause"), [("overview", "no depths"), ("B_9-9.4m", "same depths"), ("40-41ft", "units")]
)
def test_pictures_that_do_not_follow_each_other_are_refused(tmp_path, name, cause):
    with pytest.raises(LithosegError, match=cause):
        segment_log([*write_hole(tmp_path), save(tmp_path / f"{name}.png", IMAGE)], join=True)


def test_pictures_are_joined_only_on_request_and_by_folder(tmp_path):
    def results(*arguments):
        log(*arguments, "--out", out := tmp_path / f"out{len(arguments)}")
        return {path.name.removesuffix("_picks.csv"): path for path in out.glob("*_picks.csv")}

    first, second = write_hole(tmp_path / "h1"), write_hole(tmp_path / "h2")
    assert results(tmp_path / "h1").keys() == {"9-9.4m", "9.4-10m", "10-11.3m"}
    assert results(first[0], second[0]).keys() == {"h1_9-9.4m", "h2_9-9.4m"}
    assert results(tmp_path / "h1", *second[:2], "--join").keys() == {"h1", "h2"}
    assert len(read_table(results(tmp_path / "h1", *second[1:], "--join")["h2"])["row"]) >= 3  # It is not skipped.


def test_results_in_feet(tmp_path):
    path, hole = write_csv(tmp_path / "w.csv", 3000 + np.arange(460) / 60, IMAGE, "ft"), ["--diameter_mm", 200]
    log(path, "--out", tmp_path, "--result_unit", "ft", *hole)
    assert read_table(tmp_path / "w_picks.csv")["depth_ft"] == pytest.approx(3000 + ROWS / 60, abs=0.02)
    density, las = read_table(tmp_path / "w_density.csv"), lasio.read(tmp_path / "w_density.las")
    assert density["top_ft"].tolist() == las["DEPT"].tolist() == [3000, 3005] and las.index_unit == "FT"
    assert density["p10_per_ft"][0] == las["P10"][0] == 0.6 and las.curves["P10"].unit == "1/FT"
    summary = json.loads((tmp_path / "w_summary.json").read_text())
    assert summary["p10_per_ft"] == pytest.approx(4 * 60 / 460) and not [key for key in summary if key.endswith("_m")]
    assert "3000.00 to 3007.65 ft" in (tmp_path / "w_report.html").read_text("utf-8")


def test_the_three_interfaces_agree_on_every_option_for_reading(tmp_path):
    for name, part in zip(("30-32", "32-37.2"), np.split(IMAGE, [128]), strict=True):
        save(tmp_path / "hole" / f"{name}.png", np.pad(part, ((0, 0), (30, 0))).T)
    options = {"join": True, "turn": "transpose", "track": "30:210", "depth_unit": "ft", "from_m": 9.3, "to_m": 11.2}
    options |= {"result_unit": "ft", "diameter_mm": 200, "inclination_deg": 20, "hole_azimuth_deg": 40}
    log(tmp_path / "hole", "--out", tmp_path / "a", *(f"--{name}={value}" for name, value in options.items()))
    run_bundle("inference", LOG_BUNDLE, dataset_dir=tmp_path / "hole", output_dir=tmp_path / "b", **options)
    for name in ("seg.png", "picks.csv", "density.csv", "density.las", "summary.json", "report.html"):
        assert (tmp_path / "a" / f"hole_{name}").read_bytes() == (tmp_path / "b" / f"hole_{name}").read_bytes()
    result = segment_log(tmp_path / "hole", **options)
    assert result.summary == json.loads((tmp_path / "a" / "hole_summary.json").read_text())
    assert result.summary["pick_count"] == 4 and np.array_equal(result.mask, load(tmp_path / "a" / "hole_seg.png") > 0)

import hashlib
import json

import nibabel as nib
import numpy as np
import pytest
from helpers import dice, run_bundle
from log_helpers import PLANES, draw, image_of, load, read_table, save

from custom_nets.analysis.log.orientation import true_dip
from custom_nets.bundle.shipped import LOG_BUNDLE
from custom_nets.cli import main

MASK = draw(PLANES)
IMAGE = image_of(MASK)
ROWS, AMPLITUDES, AZIMUTHS = np.transpose(PLANES)


def log(*arguments):
    main(["log", *map(str, arguments)])


def write_csv(path, depths, pixels, unit="m"):
    header = ",".join([f"Depth ({unit})", *(f"AMP{i}" for i in range(pixels.shape[1]))])
    np.savetxt(path, np.column_stack([depths, pixels]), "%.10g", ",", header=header, comments="")
    return path


def test_the_command_and_the_bundle_give_one_result_and_say_what_is_unknown(tmp_path):
    image = save(tmp_path / "Well #3.png", IMAGE)
    log(image, "--out", tmp_path / "a")
    run_bundle("inference", LOG_BUNDLE, dataset_dir=tmp_path, output_dir=tmp_path / "b")
    for result in ("seg.png", "picks.csv", "density.csv", "summary.json", "report.html"):
        name = f"Well #3_{result}"
        assert (tmp_path / "a" / name).read_bytes() == (tmp_path / "b" / name).read_bytes()
    mask, picks = load(tmp_path / "a" / "Well #3_seg.png"), read_table(tmp_path / "a" / "Well #3_picks.csv")
    assert set(np.unique(mask)) == {0, 255} and dice(mask, MASK) > 0.9
    np.testing.assert_allclose(
        [picks[n] for n in ("row", "amplitude_px", "apparent_azimuth_deg")], np.transpose(PLANES), atol=1
    )
    assert "depth_m" not in picks and "apparent_dip_deg" not in picks
    summary = json.loads((tmp_path / "a" / "Well #3_summary.json").read_text())
    assert "--diameter_mm" in summary["notes"][0] and summary["p10_per_m"] is None and summary["sets"] == []
    assert summary["p10_per_1000_rows"] == pytest.approx(4000 / 460)
    page = (tmp_path / "a" / "Well #3_report.html").read_text(encoding="utf-8")
    assert hashlib.sha256((LOG_BUNDLE / "models" / "model.pt").read_bytes()).hexdigest() in page
    assert summary["model"]["model"] in page and tmp_path.name not in page + str(summary)


def test_the_bundle_takes_an_interval(tmp_path):
    save(tmp_path / "w.png", IMAGE)
    run_bundle("inference", LOG_BUNDLE, dataset_dir=tmp_path, output_dir=tmp_path, top_m=7, step_m=0.005, window_m=0.25)
    density = read_table(tmp_path / "w_density.csv")
    assert list(density["bottom_m"][[0, -2, -1]]) == [7.25, 9.25, 9.3] and density["pick_count"].sum() == 4


def test_true_dips_from_a_survey(tmp_path):
    (survey := tmp_path / "survey.csv").write_text("MD,INC,AZI\n900,60,130\n1100,60,130\n")
    save(tmp_path / "w.png", IMAGE)
    log(tmp_path, "--out", tmp_path, "--diameter_mm", 200, "--top_m", 1000, "--step_m", 0.0025, "--survey", survey)
    picks, apparent = read_table(tmp_path / "w_picks.csv"), np.degrees(np.arctan(AMPLITUDES * 2.5 / 100))
    np.testing.assert_allclose(picks["depth_m"], 1000 + ROWS * 0.0025, atol=0.002)
    np.testing.assert_allclose([picks["dip_deg"], picks["azimuth_deg"]], true_dip(apparent, AZIMUTHS, 60, 130), atol=1)
    log(tmp_path, "--out", tmp_path, "--survey", survey)  # Its own results are no logs, and may be replaced.
    assert not (tmp_path / "w_seg_seg.png").exists()


def test_every_format_gives_one_mask(tmp_path):
    save(tmp_path / "grey.png", IMAGE)
    save(tmp_path / "deep.png", IMAGE * np.uint16(200))
    save(tmp_path / "rgb.tif", np.dstack([IMAGE] * 3))
    save(tmp_path / "float.tif", IMAGE / np.float32(7) - 50)
    nib.save(nib.Nifti1Image(IMAGE.T, np.eye(4)), tmp_path / "itk.nii.gz")
    write_csv(tmp_path / "upward.csv", (3000 + np.arange(460) / 120)[::-1], IMAGE[::-1], "ft")
    log(tmp_path, "--out", tmp_path / "out")
    for name in ("deep", "rgb", "float", "itk", "upward"):
        assert dice(load(tmp_path / "out" / f"{name}_seg.png"), load(tmp_path / "out" / "grey_seg.png")) > 0.999
    depths = read_table(tmp_path / "out" / "upward_picks.csv")["depth_m"]
    np.testing.assert_allclose(depths, 914.4 + ROWS * 0.00254, atol=0.002)


def test_repeated_and_missing_depths_keep_the_files_size_and_the_true_depths(tmp_path):
    rows = np.r_[0:20, [20] * 9, 21:290, 310:460]
    log(write_csv(tmp_path / "w.csv", 100 + rows * 0.005, IMAGE[rows]), "--out", tmp_path)
    picks = read_table(tmp_path / "w_picks.csv")
    assert dice(load(tmp_path / "w_seg.png"), MASK[rows]) > 0.9
    np.testing.assert_allclose(picks["depth_m"], 100 + ROWS * 0.005, atol=0.004)
    np.testing.assert_allclose(picks["row"], np.searchsorted(rows, ROWS), atol=1)
    density = read_table(tmp_path / "w_density.csv")
    assert list(density["bottom_row"]) == [208, 388, 448] and list(density["logged_m"]) == [1, 0.9, 0.3]


@pytest.mark.parametrize("gap", [np.float32("nan"), np.float32(-999.25), np.uint8(255), np.uint8(0)])
def test_pad_gaps_are_no_fractures_and_break_no_trace(tmp_path, gap):
    gaps = (np.arange(180) + np.arange(460)[:, None] // 15) % 45 < 18
    log(save(tmp_path / "w.tif", np.where(gaps, gap, IMAGE)), "--out", tmp_path)
    assert not load(tmp_path / "w_seg.png")[gaps].any()
    np.testing.assert_allclose(read_table(tmp_path / "w_picks.csv")["row"], ROWS, atol=1)


def test_a_log_without_fractures_gets_an_empty_table(tmp_path):
    log(
        save(tmp_path / "w.png", image_of(MASK & False)),
        "--out",
        tmp_path,
        "--diameter_mm=90",
        "--step_m=0.01",
        "--inclination_deg=0",
    )
    assert len((tmp_path / "w_picks.csv").read_text().splitlines()) == 1


@pytest.mark.parametrize("name", ["w_picks.csv", "w_seg.png", "w_summary.json"])
def test_a_users_own_file_is_not_overwritten(tmp_path, name):
    (tmp_path / name).write_text("depth,dip\n1,2\n")
    with pytest.raises(SystemExit, match="no record of writing it"):
        log(save(tmp_path / "w.png", IMAGE), "--out", tmp_path)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["w.png", name]
    assert (tmp_path / name).read_text() == "depth,dip\n1,2\n"


def test_depths_in_doubt_give_no_dips(tmp_path):
    with pytest.raises(SystemExit, match="elevations"):
        log(write_csv(tmp_path / "w.csv", -1000 - np.arange(460) / 200, IMAGE), "--out", tmp_path)
    log(write_csv(tmp_path / "w.csv", 1e6 + 5 * np.arange(460), IMAGE), "--out", tmp_path, "--diameter_mm", 100)
    assert not {"depth_m", "apparent_dip_deg"} & set(read_table(tmp_path / "w_picks.csv"))
    assert "too coarse" in (tmp_path / "w_summary.json").read_text()


def test_a_blank_edge_that_may_be_a_gap_is_kept_and_pointed_out(tmp_path):
    log(save(tmp_path / "w.png", np.where(np.arange(180) < 20, np.uint8(255), IMAGE)), "--out", tmp_path)
    assert "20 columns at its edges" in (tmp_path / "w_summary.json").read_text()
    np.testing.assert_allclose(read_table(tmp_path / "w_picks.csv")["apparent_azimuth_deg"], AZIMUTHS, atol=1)


def test_a_bad_log_spares_the_others(tmp_path):
    (tmp_path / "a.png").write_bytes(save(tmp_path / "b.png", IMAGE).read_bytes()[:5000])
    with pytest.raises(SystemExit, match="1 of 2"):
        log(tmp_path, "--out", tmp_path / "out")
    assert {path.name[0] for path in (tmp_path / "out").glob("[!.]*")} == {"b"}


def test_a_channels_name_stays_text(tmp_path):
    path = write_csv(tmp_path / "w.csv", np.arange(460) / 100, IMAGE)
    with pytest.raises(SystemExit, match=r"\$1/0"):
        log(path, "--out", tmp_path, "--channel", "$1/0")


def test_simulated_logs_go_through_inference_and_evaluation(tmp_path, capsys):
    main(["simulate", "log", f"--out={tmp_path}", "--count=3", "--rows=400", "--seed=5"])
    log(tmp_path, "--out", tmp_path / "out")
    run_bundle("evaluation", LOG_BUNDLE, dataset_dir=tmp_path, output_dir=tmp_path / "out")
    capsys.readouterr()
    main(["evaluate", str(tmp_path / "out" / "log_5_001_seg.png"), str(tmp_path / "labels" / "log_5_001.png")])
    assert (
        json.loads(capsys.readouterr().out)
        == json.loads((tmp_path / "out" / "metrics.json").read_text())["logs"]["log_5_001"]
    )
    with pytest.raises(SystemExit, match="made from a simulation with other options"):
        main(["simulate", "log", f"--out={tmp_path}", "--rows=300", "--seed=5"])

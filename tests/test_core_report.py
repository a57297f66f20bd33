"""What `lithoseg core` and `lithoseg measure` write, and the page in a real browser."""

import csv
import json
import re

import numpy as np
import pytest
import tifffile
from browser import console_errors
from helpers import ball, dice, image_of, load, radius_from_axis, run_bundle, save

from custom_nets.cli import main
from custom_nets.report.page import figure, percent

SHAPE = (72, 72, 56)
PLUG = radius_from_axis(SHAPE) < 30
VUG, FRACTURE = ball(SHAPE, (48, 36, 20), 7), PLUG & (np.abs(np.indices(SHAPE)[0] - 24.5) < 2)
VOIDS = VUG | FRACTURE
NAME = "岩心 <img src=x onerror=alert(1)> & =1+1"
MEASUREMENTS = ["profile.csv", "report.html", "summary.json", "voids.csv"]


def run(*words):
    main([str(word) for word in words])


def summary_of(folder, name):
    return json.loads((folder / f"{name}_summary.json").read_bytes())


def rows_of(path):
    return list(csv.DictReader(path.read_text().splitlines()))


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plug")
    scan = save(folder / f"{NAME}.nii.gz", image_of(PLUG & ~VOIDS))
    run("core", scan, "--out", folder / "out", "--voxel_size", 0.2, "--mesh")
    return folder / "out"


def test_one_command_goes_from_a_scan_to_its_structure(done):
    suffixes = sorted(path.name.removeprefix(f"{NAME}_") for path in done.glob("[!.]*"))
    assert suffixes == sorted([*MEASUREMENTS, "preview.png", "seg.nii.gz", "voids.ply"])
    summary, (fracture, vug) = summary_of(done, NAME), rows_of(done / f"{NAME}_voids.csv")
    assert summary["porosity"] == pytest.approx(VOIDS.sum() / PLUG.sum(), rel=0.1)
    assert summary["void_count"] == 2 and summary["percolates"] == {"x": False, "y": True, "z": True}
    assert summary["isolated_porosity"] == pytest.approx(VUG.sum() / PLUG.sum(), rel=0.1)
    assert summary["unsure"]["least_porosity"] < summary["porosity"] < summary["unsure"]["most_porosity"]
    assert [group["count"] for group in summary["size_classes"].values()] == [0, 1, 1]
    assert (fracture["kind"], vug["kind"], vug["aperture_mm"]) == ("fracture", "vug", "")
    assert float(fracture["aperture_mm"]) == pytest.approx(0.8, abs=0.1)
    assert [float(vug[name]) for name in ("diameter_mm", "x_mm", "z_mm")] == pytest.approx([2.8, 9.6, 4], rel=0.03)
    assert summary["model"]["model"].startswith("Karst CT segmentation")
    assert not any(str(done.parent).encode() in path.read_bytes() for path in done.glob("[!.]*"))


def test_the_bundle_writes_the_same_mask_alone(done, tmp_path):
    run_bundle("inference", dataset_dir=done.parent, output_dir=tmp_path)
    assert [path.name for path in tmp_path.glob("[!.]*")] == [f"{NAME}_seg.nii.gz"]
    assert np.array_equal(load(tmp_path / f"{NAME}_seg.nii.gz"), load(done / f"{NAME}_seg.nii.gz"))


def test_measuring_that_mask_with_its_scan_gives_the_same_figures(done, tmp_path):
    scan = done.parent / f"{NAME}.nii.gz"
    run("measure", done / f"{NAME}_seg.nii.gz", "--sample", scan, "--out", tmp_path, "--voxel_size", 0.2)
    ours, theirs = summary_of(tmp_path, f"{NAME}_seg"), summary_of(done, NAME)
    assert {key for key in ours if ours[key] != theirs[key]} == {"source", "unsure", "model"}


def test_the_mesh_is_closed_faces_outwards_and_is_in_millimetres(done):
    header, _, body = (done / f"{NAME}_voids.ply").read_bytes().partition(b"end_header\n")
    count = int(re.search(rb"element vertex (\d+)", header)[1])
    vertices = np.frombuffer(body, "<f4", 3 * count).reshape(-1, 3).astype(float)
    corners = vertices[np.frombuffer(body, [("n", "u1"), ("i", "<i4", 3)], offset=12 * count)["i"]]
    volumes = [np.linalg.det(corners + shift).sum() / 6 for shift in (0, 100)]
    assert volumes == pytest.approx([summary_of(done, NAME)["void_volume_mm3"]] * 2, rel=0.03)
    assert vertices[:, 0].max() == pytest.approx(0.2 * 55.5, abs=0.21)


def test_a_raw_scan_gives_a_tiff_for_fiji(done, tmp_path):
    load(done.parent / f"{NAME}.nii.gz").T.astype(">u2").tofile(raw := tmp_path / "plug.raw")
    layout = "--shape", "72,72,56", "--dtype", "uint16be", "--voxel_size", "0.2,0.2,0.5"
    run("core", raw, "--out", tmp_path, *layout, "--format", "TIFF", "--report", "false")
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["plug.raw", "plug_preview.png", "plug_seg.tif"]
    with tifffile.TiffFile(tmp_path / "plug_seg.tif") as tiff:
        assert dice(tiff.asarray().T, load(done / f"{NAME}_seg.nii.gz")) == 1
        assert (tiff.imagej_metadata["spacing"], tiff.imagej_metadata["unit"]) == (0.5, "mm")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--shape=56,72,72", "--dtype=uint16"], "--shape 72,72,56"),
        (["--shape=72,72,56", "--dtype=uint16be"], "other byte order"),
        (["--shape=72,72,56", "--dtype=uint16", "--voxel_size", 0.2, 0.2, 0.4], "with commas"),
    ],
)
def test_options_that_would_give_a_wrong_result_are_refused(tmp_path, options, cause):
    image_of(PLUG & ~VOIDS).T.tofile(tmp_path / "plug.raw")
    with pytest.raises(SystemExit, match=cause):
        run("core", tmp_path / "plug.raw", "--out", tmp_path / "out", *options)
    assert not list(tmp_path.glob("out/[!.]*"))


def test_a_mask_alone_is_measured_in_its_box_and_in_voxels_and_says_so(tmp_path):
    run("measure", save(tmp_path / "m.nii.gz", VOIDS * np.uint8(255)), "--out", tmp_path / "out")
    assert sorted(path.name for path in (tmp_path / "out").glob("[!.]*")) == [f"m_{suffix}" for suffix in MEASUREMENTS]
    summary, voids = summary_of(tmp_path / "out", "m"), rows_of(tmp_path / "out" / "m_voids.csv")
    assert summary["porosity"] == VOIDS.mean() and summary["size_classes"] is None
    assert "--sample" in summary["notes"][0] and "--voxel_size" in summary["notes"][1]
    assert int(voids[1]["volume_voxels"]) == VUG.sum() and not [name for name in voids[0] if "_mm" in name]
    along_z = [float(row["porosity"]) for row in rows_of(tmp_path / "out" / "m_profile.csv") if row["axis"] == "z"]
    assert along_z == pytest.approx(VOIDS.mean(axis=(0, 1)), rel=1e-5)


def test_a_sample_is_a_second_mask_or_an_ignored_value(tmp_path):
    mask, sample = (save(tmp_path / f"{name}.nii", data.astype(np.uint8)) for name, data in (("a", VOIDS), ("s", PLUG)))
    run("measure", mask, "--sample", sample, "--out", tmp_path)
    run(
        "measure",
        save(tmp_path / "b.nii", np.where(PLUG, VOIDS, 7).astype(np.uint8)),
        "--ignore_label",
        7,
        "--out",
        tmp_path,
    )
    assert summary_of(tmp_path, "a")["porosity"] == summary_of(tmp_path, "b")["porosity"] == VOIDS.sum() / PLUG.sum()
    with pytest.raises(SystemExit, match=r"rock\.nii: most voids lie outside it"):
        run(
            "measure",
            mask,
            "--sample",
            save(tmp_path / "rock.nii", (PLUG & ~VOIDS).astype(np.uint8)),
            "--out",
            tmp_path,
        )


def test_micrometre_voxels_keep_their_digits(tmp_path):
    run("measure", save(tmp_path / "m.nii", VUG.astype(np.uint8)), "--out", tmp_path, "--voxel_size", 0.0005)
    assert float(rows_of(tmp_path / "m_voids.csv")[0]["volume_mm3"]) == pytest.approx(
        VUG.sum() * 0.0005**3, rel=1e-5, abs=0
    )


@pytest.mark.parametrize("suffix", [*MEASUREMENTS, "voids.ply"])
def test_a_users_own_file_is_not_replaced(tmp_path, suffix):
    (own := tmp_path / f"m_{suffix}").write_text("mine")
    with pytest.raises(SystemExit, match="no record of writing it"):
        run("measure", save(tmp_path / "m.nii", VUG.astype(np.uint8)), "--out", tmp_path, "--mesh")
    assert own.read_text() == "mine" and len(list(tmp_path.glob("[!.]*"))) == 2


def test_a_scan_too_large_to_measure_is_refused_before_it_is_read(done, tmp_path, monkeypatch):
    monkeypatch.setattr("custom_nets.analysis.voids.budget.usable_bytes", lambda: 10**6)
    monkeypatch.setattr("custom_nets.io.volumes.Stream.__getitem__", lambda *_: pytest.fail("a voxel was read"))
    with pytest.raises(SystemExit, match=r"measuring it needs .* --report false"):
        run("core", done.parent / f"{NAME}.nii.gz", "--out", tmp_path)
    with pytest.raises(SystemExit, match="measuring it needs"):
        run("measure", done / f"{NAME}_seg.nii.gz", "--out", tmp_path)
    assert not list(tmp_path.glob("[!.]*"))


def test_a_scan_too_porous_to_measure_keeps_its_mask(done, tmp_path, monkeypatch):
    monkeypatch.setattr("custom_nets.analysis.voids.budget._ASSUMED_POROSITY", 0)
    monkeypatch.setattr("custom_nets.analysis.voids.budget.BYTES_PER_VOID_VOXEL", 1e15)
    with pytest.raises(SystemExit, match=r"measuring it needs .* mask is written.* --report false"):
        run("core", done.parent / f"{NAME}.nii.gz", "--out", tmp_path)
    assert np.array_equal(load(tmp_path / f"{NAME}_seg.nii.gz"), load(done / f"{NAME}_seg.nii.gz"))


def test_every_void_gets_its_row_up_to_the_limit(tmp_path, monkeypatch):
    specks = np.zeros((60, 60, 60), np.uint8)
    specks[::2, ::2, ::2] = 1
    run("measure", mask := save(tmp_path / "m.nii", specks), "--out", tmp_path)
    assert [int(row["void"]) for row in rows_of(tmp_path / "m_voids.csv")] == list(range(1, 27_001))
    monkeypatch.setattr("custom_nets.analysis.voids.structure.MAX_VOIDS", 26_999)
    with pytest.raises(SystemExit, match=r"m\.nii: its mask has 27,000 voids"):
        run("measure", mask, "--out", tmp_path, "--overwrite")


def drawn(browser, after=0):
    """Waits for the 3D view, and gives how often it has been drawn, and its picture."""
    from selenium.webdriver.support.wait import WebDriverWait

    canvas = browser.find_element("id", "solid")
    WebDriverWait(browser, 20, 0.05).until(lambda _: int(canvas.get_attribute("data-drawn") or 0) > after)
    return int(canvas.get_attribute("data-drawn")), browser.execute_script("return arguments[0].toDataURL()", canvas)


def test_the_page_works_in_a_browser(done, browser):
    from selenium.webdriver import ActionChains, Keys

    def shown():
        place = re.match(r"(\w) = (\d+).*porosity ([\d.]+) %", browser.find_element("id", "place").text)
        return place[1], int(place[2]), float(place[3]), browser.find_element("id", "slice-voids").get_attribute("src")

    browser.get((done / f"{NAME}_report.html").as_uri())
    assert browser.find_element("tag name", "h1").text == NAME
    assert "Karst CT segmentation" in browser.find_element("id", "settings").text
    count, first_view = drawn(browser)
    ActionChains(browser).drag_and_drop_by_offset(browser.find_element("id", "solid"), 60, 20).perform()
    assert drawn(browser, count)[1] != first_view

    middle = shown()
    browser.find_element("id", "slider").send_keys(Keys.HOME, *[Keys.RIGHT] * 12)
    axis, index, porosity, overlay = shown()
    assert axis == "z" and index < middle[1] and overlay != middle[3]
    assert porosity == pytest.approx(100 * VOIDS[..., index].sum() / PLUG[..., index].sum(), rel=0.1)
    assert browser.find_element("id", "slice-scan").get_property("naturalWidth") == SHAPE[0]
    browser.find_element("id", "least-sure").click()
    assert browser.find_element("id", "slice-unsure").is_displayed()
    browser.find_element("id", "axis").send_keys("x")
    browser.find_element("id", "cut").click()
    assert shown()[0] == "x"
    assert console_errors(browser) == []


@pytest.mark.parametrize("mask", [np.zeros((9, 8, 7)), np.ones((9, 8, 7)), np.eye(30)[..., None], np.ones((1, 1, 1))])
def test_a_mask_with_little_to_measure_still_gives_a_page(mask, browser, tmp_path):
    run("measure", save(tmp_path / "m.nii", mask.astype(np.uint8)), "--out", tmp_path, "--mesh")
    browser.get((tmp_path / "m_report.html").as_uri())
    assert float(browser.find_element("id", "porosity").text[:-2]) == pytest.approx(100 * mask.mean(), rel=0.01)
    assert "nan" not in browser.find_element("tag name", "main").text.lower() and console_errors(browser) == []


def test_figures_show_no_more_digits_than_they_have():
    assert [figure(value) for value in (92.0, 0.0, 1.04, 12345.6, None)] == ["92", "0", "1.04", "12,346", "–"]
    assert [percent(share).split()[0] for share in (0.0893, 2.81e-6)] == ["8.93", "0.0003"]

import csv
import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from custom_nets import segment_log
from custom_nets.analysis.log.bedding import find_bedding
from custom_nets.cli import main
from custom_nets.transforms import scale_log
from custom_nets.utils.angles import column_angles

ROWS = 700
HOLE = {"diameter_mm": 200, "step_m": 0.0025, "top_m": 100, "inclination_deg": 0}


def heights(amplitude, azimuth_deg, columns=240):
    return np.arange(ROWS)[:, None] - amplitude * np.cos(column_angles(columns) - np.radians(azimuth_deg))


def wall(amplitude, azimuth_deg, columns=240, thickness=3.0, strength=14, seed=0):
    rng = np.random.default_rng(seed)
    layers = ndimage.gaussian_filter1d(rng.normal(size=ROWS + 800), thickness)
    beds = np.interp(heights(amplitude, azimuth_deg, columns) + 400, range(len(layers)), layers / layers.std())
    return (150 + strength * beds + rng.normal(0, 5, beds.shape)).astype(np.float32)


def darkened(image, row, amplitude, azimuth_deg, by):
    return image - by * np.exp(-0.5 * ((heights(amplitude, azimuth_deg) - row) / 1.8) ** 2)


def beds_of(image):
    nulls = np.isnan(image)
    return find_bedding(scale_log(image[..., None], nulls if nulls.any() else None), np.zeros(image.shape, bool))


@settings(max_examples=12)
@given(st.floats(3, 72), st.floats(0, 360), st.sampled_from([96, 250, 360]), st.booleans(), st.integers(0, 99))
def test_bedding_has_its_dip_within_a_degree_and_a_half(dip_deg, azimuth_deg, columns, pads, seed):
    radius = 40
    image = wall(radius * np.tan(np.radians(dip_deg)), azimuth_deg, columns, 2 + dip_deg / 20, seed=seed)
    image[:, (np.arange(columns) * 4 / columns % 1 > 0.7) & pads] = np.nan
    beds = beds_of(image)
    dips, azimuths = np.arctan([bed.amplitude_px / radius for bed in beds]), [bed.apparent_azimuth_deg for bed in beds]
    true, turn = np.radians(dip_deg), np.radians(np.subtract(azimuths, azimuth_deg))
    cosines = np.cos(dips) * np.cos(true) + np.sin(dips) * np.sin(true) * np.cos(turn)
    assert len(beds) > 10 and np.quantile(np.degrees(np.arccos(cosines.clip(-1, 1))), 0.9) < 1.5


@settings(max_examples=8)
@given(st.floats(0.5, 8), st.sampled_from([16, 144, 360]), st.integers(0, 99))
def test_rock_without_layers_has_no_bedding_whatever_the_tool_marks(grain, columns, seed):
    rng = np.random.default_rng(seed)
    texture = ndimage.gaussian_filter(rng.normal(size=(ROWS, columns)), (grain, grain * columns / 360), mode="wrap")
    marks = 3 * (rng.random((ROWS, 1)) < 0.03) + np.sin(2 * column_angles(columns))
    assert len(beds_of((texture / texture.std() + marks).astype(np.float32))) == 0


def test_thin_beds_are_not_fractures_but_what_cuts_them_or_gapes_is(tmp_path):
    image = darkened(wall(14, 80, strength=9), 420, 65, 230, 70)
    for row in (60, 130, 210, 560, 640):
        image = darkened(image, row, 14, 80, 42)
    Image.fromarray(darkened(image, 290, 14, 80, 150).clip(0, 255).astype(np.uint8)).save(path := tmp_path / "w.png")
    found = segment_log(path, **HOLE)
    assert found.picks["row"] == pytest.approx([290, 420], abs=2)
    assert not found.mask[:260].any() and not found.mask[510:].any()

    main(["log", str(path), "--out", str(tmp_path), *(f"--{name}={value}" for name, value in HOLE.items())])
    rows = list(csv.DictReader((tmp_path / "w_bedding.csv").read_text().splitlines()))
    assert [float(row["depth_m"]) for row in rows] == pytest.approx(found.bedding["depth_m"], abs=1e-3)
    mean = json.loads((tmp_path / "w_summary.json").read_text())["bedding"]
    assert (mean["dip_deg"], mean["azimuth_deg"]) == pytest.approx((np.degrees(np.arctan(14 / 40)), 80), abs=1)


def test_real_pad_images_get_bedding_and_hardly_a_fracture(real_data):
    found = {path.stem: segment_log(path) for path in sorted((real_data / "electrical_bedded").glob("*.png"))}
    assert sum(result.summary["pick_count"] for result in found.values()) <= 4
    conglomerates = {"other2_00003", "other2_00016"}
    assert {name for name, result in found.items() if not result.summary["bedding"]["count"]} == conglomerates

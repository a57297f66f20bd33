import hashlib
import json

import numpy as np
import pytest
from helpers import ball, dice, image_of, load, radius_from_axis, vuggy_cube

from custom_nets.bundle.shipped import KARST_BUNDLE
from custom_nets.inferers import SlabInferer
from custom_nets.transforms import survey


@pytest.fixture
def segment(shipped):
    return lambda image, **options: SlabInferer(**options).segment(survey(image), shipped.network).array()


def test_the_metadata_describes_these_weights():
    weights = (KARST_BUNDLE / "models" / "model.pt").read_bytes()
    metadata = json.loads((KARST_BUNDLE / "configs" / "metadata.json").read_bytes())
    assert metadata["weights"]["sha256"] == hashlib.sha256(weights).hexdigest()
    assert len(weights) <= 5e6


def test_a_real_fractured_core(segment, real_data):
    image, label = (load(real_data / "fractured_core" / part / "core.nii.gz") for part in ("images", "labels"))
    assert dice(segment(image)[label != 2], label[label != 2]) >= 0.78


def test_air_is_no_void_but_open_fractures_and_vugs_are(segment):
    shape = (96, 96, 48)
    x, _, z = np.indices(shape)
    radius = radius_from_axis(shape)
    voids = (radius < 38) & (ball(shape, (82, 48, 24), 10) | (np.abs(x + 0.4 * z - 50) < 1.6))
    mask = segment(image_of((radius < 38) & ~voids))
    assert dice(mask, voids) > 0.93
    assert not mask[radius > 39.5].any()
    assert mask[voids & (radius > 34) & (radius < 37)].mean() > 0.85


def test_a_cave_wider_than_a_tile_is_filled(segment):
    cave = ball((128, 128, 128), (64, 64, 64), 52)
    assert dice(segment(image_of(~cave), tile=64), cave) > 0.99


@pytest.mark.parametrize("noise", [0, 0.02, 0.2])
@pytest.mark.parametrize("kind", ["even", "cupped", "speck", "plug"])
def test_solid_rock_has_no_voids(segment, kind, noise):
    shape = (64, 64, 48)
    radius = radius_from_axis(shape)
    density = {
        "even": np.ones(shape),
        "cupped": 1 + 0.2 * (radius / 45) ** 2,
        "speck": 1 + 4 * ball(shape, (20, 30, 20), 2),
        "plug": radius < 28,
    }[kind]
    assert segment(image_of(density, noise)).mean() < 0.0005


@pytest.mark.parametrize("shape", [(60, 50, 1), (60, 1, 50), (60, 50, 3), (21, 23, 19)])
def test_thin_and_odd_scans(segment, shape):
    image, voids = vuggy_cube(shape)
    assert dice(segment(image), voids) > 0.9


@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 1, 1), (2, 3, 2)])
def test_tiny_scans(segment, shape):
    assert np.array_equal(segment(np.full(shape, 7, np.uint8)), np.zeros(shape, bool))


@pytest.mark.parametrize("plug", [False, True], ids=["cube", "plug"])
@pytest.mark.parametrize(
    ("gap", "value"),
    [
        (np.s_[:, :, -1], 0),
        (np.s_[:, :, :9], 0),
        (np.s_[:, :, 20], 0),
        (np.s_[:2], 0),
        (np.s_[:, :, 20:22], np.nan),
        (np.s_[:, :, :2], np.inf),
        (np.s_[22:34, 22:34, 10:22], np.nan),
        (np.s_[22:34, 22:34, 10:22], -9999),
    ],
)
def test_what_was_not_measured_is_no_void_and_hides_none(segment, plug, gap, value):
    shape = (56, 56, 40)
    sample = radius_from_axis(shape) < (24 if plug else 99)
    image = image_of(sample & ~vuggy_cube(shape)[1]).astype(np.float32) + 50_000
    expected = segment(image)
    image[gap], expected[gap] = value, False
    mask = segment(image)
    assert not mask[gap].any()
    assert dice(mask, expected) > 0.93


@pytest.mark.parametrize("noise", [0, 8])
def test_voids_of_exactly_zero_are_voids(segment, noise):
    voids = vuggy_cube()[1]
    image = np.where(voids, 0, np.random.default_rng(0).normal(180, noise, voids.shape)).astype(np.uint8)
    assert dice(segment(image), voids) > 0.9

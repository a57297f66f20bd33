import numpy as np
import pytest
from helpers import ball, image_of, radius_from_axis, vuggy_cube
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from scipy.interpolate import RegularGridInterpolator

from custom_nets.io.volumes import read_volume
from custom_nets.transforms import survey
from custom_nets.transforms.outline import Outline
from custom_nets.transforms.thumbnail import ThumbnailMaker

SHAPE = (96, 96, 48)
RADIUS = radius_from_axis(SHAPE)
PLUG = RADIUS <= 34
X, Y, Z = np.indices(SHAPE)
VOIDS = ball(SHAPE, (80, 48, 24), 9) | (np.abs(X + 0.4 * Z - 50) < 1.5)


def ring(inner, outer):
    return (inner < RADIUS) & (outer >= RADIUS)


def found(image):
    return survey(image).outline.slab(image.shape, 0, image.shape[2], 0)[0]


def assert_outlines(image, sample):
    """The outline is within two voxels of the truth everywhere."""
    outline = found(image)
    assert not (ndimage.binary_erosion(sample, iterations=2, border_value=1) & ~outline).any()
    assert not (outline & ~ndimage.binary_dilation(sample, iterations=2)).any()


@pytest.mark.parametrize(
    "surroundings",
    [0, 0.35 * ring(34, 41), 1.0 * ring(39, 43), 2.5 * ring(39, 42), 0.35 * ring(34, 100)],
    ids=["air", "rubber", "aluminium", "steel", "brine"],
)
def test_a_plug_is_found_with_the_voids_at_its_surface(surroundings):
    assert_outlines(image_of((PLUG & ~VOIDS) + surroundings), PLUG)


@pytest.mark.parametrize("axes", [(2, 0, 1), (0, 2, 1)])
def test_a_plug_may_lie_along_any_axis(axes):
    assert_outlines(image_of(PLUG & ~VOIDS).transpose(axes), PLUG.transpose(axes))


@pytest.mark.parametrize(
    "sample",
    [PLUG & (Z > 8) & (Z < 40), PLUG & (X < 55), (np.hypot(X - 22, Y - 48) < 18) | (np.hypot(X - 74, Y - 48) < 18)],
    ids=["with ends", "slabbed", "two plugs"],
)
def test_other_shapes(sample):
    assert_outlines(image_of(sample), sample)


@pytest.mark.parametrize("padding", [0, 65535, np.nan])
def test_padding_is_outside_and_leaves_the_scaling_alone(padding):
    image = np.where(PLUG, image_of(~VOIDS), padding).astype(np.float32)
    assert_outlines(image, PLUG)
    scaled = survey(image).scaling(image)
    assert np.median(scaled[PLUG & ~VOIDS]) == pytest.approx(0, abs=0.05)
    assert -2.2 < np.median(scaled[PLUG & VOIDS]) < -1.2
    assert scaled[~PLUG].max() <= 0


def test_air_within_a_round_field_of_view_is_outside():
    assert_outlines(image_of(PLUG & ~VOIDS) * (RADIUS < 47), PLUG)


@pytest.mark.parametrize(
    "density",
    [
        ~VOIDS,
        np.ones(SHAPE),
        ~ball(SHAPE, (0, 0, 24), 40),
        ~VOIDS * (1 - 0.25 * (Z > 24)),
        ~VOIDS + 2 * (RADIUS < 15),
    ],
    ids=["porous", "solid", "cave on an edge", "dark bed", "bright nodule"],
)
def test_a_cropped_cube_stays_whole(density):
    assert found(image_of(density)).all()


def test_rock_without_noise_is_not_taken_for_padding():
    assert survey(np.where(VOIDS, 0, 200).astype(np.uint8)).outline.padding is None


def test_one_slice_of_patchy_real_rock_is_sample_up_to_its_padding(real_data):
    image = read_volume(real_data / "carbonate_slices" / "slice_16bit.tiff").data
    assert found(image).mean() == pytest.approx(np.mean(image > 1), rel=0.02)


@given(st.floats(1e-6, 1e6), st.floats(-1e3, 1e3))
def test_scaling_undoes_any_gain_and_offset(gain, offset):
    image = vuggy_cube()[0]
    changed = (image + offset * 1e4) * gain
    np.testing.assert_allclose(survey(changed).scaling(changed), survey(image).scaling(image), atol=1e-3)


def test_a_metal_speck_leaves_the_scaling_alone():
    image = image_of(~VOIDS).astype(np.float32)
    clean = survey(image).scaling
    image[10:14, 10:14, 10:14] = 1e9
    assert survey(image).scaling.unit == pytest.approx(clean.unit, rel=0.02)
    assert survey(image, "minmax").scaling(image).max() == pytest.approx(1)


@given(st.tuples(*[st.integers(1, 12)] * 3))
def test_thumbnail_cells_are_block_means(shape):
    image = np.random.default_rng(0).integers(0, 60000, shape, dtype=np.uint16)
    (maker := ThumbnailMaker(shape)).add(0, image)
    thumbnail = maker.thumbnail()
    for index in np.ndindex(thumbnail.means.shape):
        block = image[tuple(slice(i * thumbnail.cell, (i + 1) * thumbnail.cell) for i in index)]
        assert thumbnail.means[index] == pytest.approx(block.mean())


@given(st.integers(0, 1000), st.floats(0, 3))
def test_an_outline_is_drawn_where_its_depths_say(seed, inset):
    shape, rng = (20, 18, 16), np.random.default_rng(seed)
    grid = [np.linspace(0, n - 1, 7) for n in shape]
    depths = rng.uniform(-4, 6, (7, 7, 7)).astype(np.float32)
    expected = RegularGridInterpolator(grid, depths)(np.moveaxis(np.indices(shape), 0, -1))
    clear = np.abs(expected - inset) > 1e-3
    assert np.array_equal(Outline(depths, grid).slab(shape, 0, 16, inset)[0][clear], (expected > inset)[clear])


@given(st.tuples(*[st.sampled_from([1, 2, 5, 17, 40])] * 3), st.sampled_from([2, 3, 256]), st.floats(0, 1))
def test_any_volume_can_be_surveyed(shape, levels, share):
    rng = np.random.default_rng(0)
    image = (rng.integers(0, levels, shape) * (radius_from_axis(shape) <= share * max(shape))).astype(np.uint8)
    assert np.isfinite(survey(image).scaling(image)).all()


@pytest.mark.parametrize(("slack", "shift"), [(2, 0), (4, 0), (7, 0), (12, 0), (5, 4), (10, 9)])
def test_air_that_a_loose_mask_leaves_is_outside_or_within_the_skin(slack, shift):
    shape = (300, 300, 60)
    radius = radius_from_axis(shape)
    image = image_of(radius < 120) * np.roll(radius < 120 + slack, shift, axis=0)
    outline = survey(image).outline
    deep = outline.slab(shape, 0, shape[2], outline.skin)[0]
    assert (deep & (radius > 120)).sum() < 0.001 * deep.sum()
    assert deep[radius < 108].all()

"""Porosity and the sample's volume on plugs that owe nothing to the simulator, drawn at random within each kind."""

import numpy as np
import pytest
from helpers import load, radius_from_axis
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from custom_nets import LithosegError, segment_core

SHAPE = (104, 104, 48)
RADIUS = radius_from_axis(SHAPE)
X, Y, Z = np.indices(SHAPE) - (np.reshape(SHAPE, (3, 1, 1, 1)) - 1) / 2
seeds = st.integers(0, 10**6)
few = settings(max_examples=5)


def pores(share, seed, size=3.5, shape=SHAPE):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).standard_normal(shape, np.float32), size, mode="wrap")
    return field < np.quantile(field, share)


def scan_of(density, seed=0, noise=0.03):
    blurred = ndimage.gaussian_filter(np.asarray(density, np.float32), 0.7, mode="nearest")
    return (3000 + 12000 * (blurred + noise * np.random.default_rng(seed).normal(size=blurred.shape))).astype(np.uint16)


def assert_measures(density, voids, sample, seed):
    found = segment_core(scan_of(density, seed))
    assert found.summary["porosity"] == pytest.approx(voids[sample].mean(), rel=0.1, abs=0.005)
    assert found.sample.sum() == pytest.approx(sample.sum(), rel=0.05)


@few
@given(st.floats(0.3, 0.8), st.booleans(), seeds)
def test_very_porous_rock(share, in_air, seed):
    voids, sample = pores(min(share, 0.6) if in_air else share, seed), (44 if in_air else 999) > RADIUS
    assert_measures(sample & ~voids, voids, sample, seed)


@few
@given(st.floats(0.3, 0.65) | st.floats(1.6, 3), st.floats(3, 8), st.sampled_from([0, 3]), seeds)
def test_a_plug_in_a_tube(density, wall, gap, seed):
    voids, sample = pores(0.12, seed), RADIUS < 38
    tube = (38 + gap <= RADIUS) & (38 + gap + wall > RADIUS)
    assert_measures((sample & ~voids) + density * tube, voids, sample, seed)


@few
@given(st.floats(0.3, 1.1), st.floats(1.1, 1.5), seeds)
def test_a_core_in_a_cradle_on_a_table(density, wider, seed):
    voids, sample = pores(0.04, seed), RADIUS < 26
    from_pipe = np.hypot(X, Y + 26 * (wider - 1)) - 26 * wider
    rest = density * ((from_pipe > 0) & (from_pipe < 3) & (Y > 0)) + 0.4 * ((Y > 34) & (Y < 48))
    assert_measures((sample & ~voids) + rest, voids, sample, seed)


@few
@given(st.floats(4, 18), st.floats(0, np.pi), seeds)
def test_a_plug_that_a_wide_fracture_splits(width, turn, seed):
    voids, sample = np.abs(X * np.cos(turn) + Y * np.sin(turn) + 2 * np.sin(Z / 7)) < width / 2, RADIUS < 46
    assert_measures(sample & ~voids, voids, sample, seed)


@few
@given(st.floats(0.85, 0.95), st.booleans(), seeds)
def test_darker_grains_and_laminae_are_rock(grey, layered, seed):
    dark, sample = (Z + 0.3 * Y) % 11 < 3 if layered else pores(0.2, seed), RADIUS < 44
    assert_measures(sample * np.where(dark, grey, 1), np.zeros(SHAPE, bool), sample, seed)


@few
@given(st.floats(0.55, 0.9), st.booleans(), seeds)
def test_greys_may_step_or_drift_along_the_core(gain, step, seed):
    shape = (72, 72, 128)
    voids, sample = pores(0.12, seed, shape=shape), radius_from_axis(shape) < 32
    along = np.where(np.arange(128) < 40 + seed % 50, gain, 1) if step else np.linspace(gain, 1, 128)
    assert_measures((sample & ~voids) * along, voids, sample, seed)


@few
@given(st.floats(0.3, 1), seeds)
def test_a_hairline_has_its_true_volume_and_aperture(aperture, seed):
    normal = np.random.default_rng(seed).uniform(0.3, 1, 3)
    across = np.abs(np.tensordot(normal / np.linalg.norm(normal), [X, Y, Z], 1))
    crack, sample = aperture * np.clip(1 - across, 0, 1), RADIUS < 44
    summary = segment_core(scan_of(sample * (1 - crack), seed, 0.02)).summary
    assert summary["porosity"] == pytest.approx(crack[sample].mean(), rel=0.2)
    assert summary["fracture_aperture_voxels"]["median"] == pytest.approx(aperture, rel=0.2)
    assert summary["mask_porosity"] > 1.2 * summary["porosity"]
    assert summary["connected_porosity"] + summary["isolated_porosity"] == pytest.approx(summary["porosity"])


def binned_plug(fine, binning):
    side = len(fine) // binning
    share = np.pad(fine.reshape((side, binning) * 3).mean((1, 3, 5)), ((8, 8), (8, 8), (0, 0)))
    sample = radius_from_axis(share.shape) < side / 2 - 0.5
    return scan_of(sample * (1 - share), noise=0.02), share[sample].mean()


@pytest.mark.parametrize("binning", [2, 4, 8])
def test_total_porosity_of_a_real_limestone_at_any_resolution(real_data, binning):
    scan, truth = binned_plug(load(real_data / "ketton_pores" / "pores.nii.gz"), binning)
    assert segment_core(scan).summary["total_porosity"] == pytest.approx(truth, rel=0.1)


def test_total_porosity_holds_pores_too_fine_to_segment():
    scan, truth = binned_plug(pores(0.15, 0, 5, (240,) * 3), 4)
    summary = segment_core(scan).summary
    assert summary["total_porosity"] == pytest.approx(truth, rel=0.1) and summary["porosity"] < 0.95 * truth
    assert summary["total_porosity_basis"] == "one_mineral"


@pytest.mark.parametrize("typed", [0.15, "15", "15 %"])
def test_a_measured_porosity_sets_the_total_and_the_profile_follows_the_beds(typed):
    voids, sample = pores(0.05, 0), RADIUS < 44
    fine = np.where(Z < 0, 0.02, 0.2)
    found = segment_core(scan_of((sample & ~voids) * (1 - fine)), measured_porosity=typed, top_m=900, voxel_size_mm=0.5)
    summary, along = found.summary, found.profile["axis"] == "z"
    assert summary["total_porosity"] == 0.15 and summary["microporosity"] == pytest.approx(0.15 - summary["porosity"])
    truth = (1 - ~voids * (1 - fine)).mean((0, 1), where=sample)
    np.testing.assert_allclose(found.profile["total_porosity"][along][:22], truth[:22], atol=0.025)
    np.testing.assert_allclose(found.profile["total_porosity"][along][26:], truth[26:], atol=0.025)
    np.testing.assert_allclose(found.profile["depth_m"][along], 900 + 0.0005 * np.arange(48))


def test_without_air_or_an_open_void_total_porosity_is_unknown():
    summary = segment_core(scan_of(np.ones((48, 48, 48)))).summary
    assert summary["total_porosity"] is None and summary["porosity"] == 0


def test_a_network_of_bright_veins_is_not_the_rock():
    veins = np.any([np.abs((axis + 9 * np.sin(other / 15)) % 60 - 30) < 1.2 for axis, other in ((X, Y), (Y, X))], 0)
    assert segment_core(scan_of(1 + 3 * veins), invert=False).summary["porosity"] < 0.005


@pytest.mark.parametrize("kind", ["negative plug", "negative cube", "doped brine"])
def test_bright_pores_are_refused_until_the_scan_is_inverted(kind):
    voids, sample = pores(0.15, 1), (999 if "cube" in kind else 44) > RADIUS
    scan = scan_of(sample * (1 + 0.8 * voids) if "brine" in kind else ~sample | voids)
    with pytest.raises(LithosegError, match="add invert"):
        segment_core(scan)
    assert segment_core(scan, invert=True).summary["porosity"] == pytest.approx(voids[sample].mean(), rel=0.1)


def test_a_mask_is_not_taken_for_a_scan():
    with pytest.raises(LithosegError, match="lithoseg measure"):
        segment_core(pores(0.2, 0) * np.uint8(255))

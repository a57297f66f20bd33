import numpy as np
import pytest

from custom_nets.simulation import SETTINGS, Scanner, scan_pores, simulate_core
from custom_nets.simulation.grid import Grid
from custom_nets.simulation.shapes import Canvas
from custom_nets.utils.conventions import LithosegError


def canvas(shape, z_step=1.0, seed=0):
    grid = Grid(shape, z_step)
    return Canvas(grid, np.random.default_rng(seed), grid.zeros())


def test_a_seed_decides_the_core():
    first, again, other = (simulate_core(seed, (32, 30, 28)) for seed in (1, 1, 2))
    assert np.array_equal(first.image, again.image) and np.array_equal(first.label, again.label)
    assert not np.array_equal(first.image, other.image)


def test_cores_span_the_stated_range():
    cores = [simulate_core(seed, (48, 48, 40)) for seed in range(80)]
    porosities = [core.label.sum() / core.sample.sum() for core in cores]
    assert min(porosities) == 0 and 0.6 < max(porosities) <= 0.85
    assert {core.setting for core in cores} == set(SETTINGS)
    assert {core.image.dtype.name for core in cores} == {"uint8", "uint16"}
    assert any(core.spacing_mm[2] > 1.5 * core.spacing_mm[0] for core in cores)
    for core in cores:
        assert not (core.label & ~core.sample).any()
        if core.label.sum() > 1000:
            assert core.image[core.label].mean() < core.image[core.sample & ~core.label].mean()


@pytest.mark.parametrize("z_step", [1.0, 2.0])
def test_a_blob_has_a_balls_volume(z_step):
    voids = canvas((32, 32, 32), z_step)
    voids.blob(np.array([15.3, 16.0, 15.6]), 9.0)
    assert voids.share.sum() * z_step == pytest.approx(4 / 3 * np.pi * 9**3, rel=0.02)


def test_a_fracture_below_a_voxel_is_faint_but_traced():
    voids = canvas((40, 40, 40))
    voids.fractures(1, thinnest=0.2, widest=0.2)
    assert voids.traces.sum() > 300
    assert 0.05 < np.median(voids.share[voids.traces]) < 0.5


def test_fields_have_unit_variance_and_the_asked_length():
    field = Grid((128, 128, 64)).field(np.random.default_rng(0), 2.0)
    assert field.std() == pytest.approx(1, abs=0.05)
    assert np.mean(field[4:] * field[:-4]) == pytest.approx(np.exp(-1), abs=0.05)


def test_the_scanner_adds_the_stated_noise_and_overshoot():
    pores = np.zeros((64, 32, 32), bool)
    pores[32:] = True
    noisy = scan_pores(pores, Scanner(contrast=0.5, noise=0.2)).astype(float)
    assert noisy[:24].std() / (noisy[:24].mean() - noisy[40:].mean()) == pytest.approx(0.2, rel=0.05)
    profile = scan_pores(pores, Scanner(contrast=0.5, noise=0, overshoot=3))[:, 0, 0].astype(float)
    assert profile.max() > profile[0] + 0.1 * (profile[0] - profile[-1])


@pytest.mark.parametrize("shape", [(8, 64, 64), (1000, 1000, 1000), (64, 64)])
def test_sizes_past_the_limits_are_refused(shape):
    with pytest.raises(LithosegError, match="Cannot simulate"):
        simulate_core(0, shape)

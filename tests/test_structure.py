"""The measurements of a core's mask, against closed forms, scikit-image, SciPy and slow, plain versions."""

import numpy as np
import pytest
from helpers import load
from hypothesis import given
from hypothesis import strategies as st
from phantoms import direction, helix, helix_tortuosity, positions, slab, sphere, tube
from scipy import ndimage
from skimage.graph import MCP_Geometric
from skimage.measure import euler_number

from custom_nets.analysis.voids.structure import measure_structure
from custom_nets.analysis.voids.table import KINDS
from custom_nets.utils.conventions import OUTSIDE

SPACINGS = [(0.1, 0.1, 0.1), (0.1, 0.1, 0.25), (0.08, 0.2, 0.12)]
every_spacing = pytest.mark.parametrize("spacing", SPACINGS)
NEIGHBOURS = {26: np.ones((3, 3, 3)), 6: ndimage.generate_binary_structure(3, 1)}


def kinds(structure):
    return [KINDS[kind] for kind in structure.voids.kind]


def blobs(shape, porosity, seed, sigma=2.0):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=shape), sigma)
    return field > np.quantile(field, 1 - porosity)


@every_spacing
def test_balls_have_their_volume_surface_place_and_class(spacing):
    points = positions((12, 8, 8), spacing)
    radii, centres = np.array([3, 1.2, 0.45]), np.array([(-2.5, 0.02, 0.03), (3, 1.51, -1), (4, -2, 2.03)])
    structure = measure_structure(
        np.any([sphere(points, *ball) for ball in zip(radii, centres, strict=True)], 0), spacing
    )
    voids = structure.voids
    assert kinds(structure) == ["cave", "vug", "pore"]
    # The smallest is under four voxels across along the coarse axis, and its voxels are themselves 3 % short.
    np.testing.assert_allclose(voids.volume[:2], 4 / 3 * np.pi * radii[:2] ** 3, rtol=0.03)
    np.testing.assert_allclose(voids.surface[:2], 4 * np.pi * radii[:2] ** 2, rtol=0.03)
    np.testing.assert_allclose(voids.diameter, 2 * radii, rtol=0.03)
    np.testing.assert_allclose(voids.centre, centres - points[0, 0, 0], atol=0.03)
    np.testing.assert_allclose(voids.thickness, 2 * radii, atol=3 * min(spacing) + max(spacing))
    assert (voids.sphericity > 0.97).all() and (voids.euler == 1).all() and not voids.connected.any()
    assert np.isnan(voids.dip_deg[:2]).all() and not structure.passages


@every_spacing
@pytest.mark.parametrize("aperture", [0.3, 0.55, 1.2])
@pytest.mark.parametrize(("dip", "azimuth"), [(8, 10), (25, 160), (55, 45), (80, 290)])
def test_slabs_have_their_aperture_and_dip(spacing, aperture, dip, azimuth):
    points = positions((7, 7, 7), spacing)
    structure = measure_structure(slab(points, aperture, dip, azimuth) & sphere(points, 3.4), spacing)
    voids = structure.voids
    assert kinds(structure) == ["fracture"]
    assert voids.aperture[0] == pytest.approx(aperture, abs=min(spacing) / 2)
    assert structure.aperture.statistics()["mean"] == pytest.approx(voids.aperture[0])
    pole = direction(90 - voids.dip_deg[0], voids.azimuth_deg[0] + 180)
    assert pole @ direction(90 - dip, azimuth + 180) > np.cos(np.radians(1))


@every_spacing
@pytest.mark.parametrize("layers", [1, 2, 3, 4, 7])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_slabs_along_the_grid_odd_or_even(spacing, layers, axis):
    mask = np.zeros(np.rint(8 / np.array(spacing)).astype(int), bool)
    np.moveaxis(mask, axis, 0)[10 : 10 + layers] = True
    structure = measure_structure(mask, spacing)
    assert structure.voids.aperture == pytest.approx([layers * spacing[axis]], abs=min(spacing) / 4)
    assert set(structure.passages) == {0, 1, 2} - {axis}
    assert [passage.tortuosity for passage in structure.passages.values()] == pytest.approx([1, 1])


def test_crossing_and_bent_fractures_are_fractures_of_their_mean_aperture():
    points = positions((8, 8, 8), SPACINGS[0])
    crossing = measure_structure(slab(points, 0.4, 20, 0) | slab(points, 0.4, 85, 100), SPACINGS[0])
    shell = measure_structure(sphere(points, 3.5) & ~sphere(points, 3.1), SPACINGS[0])
    for structure in (crossing, shell):
        assert kinds(structure) == ["fracture"]
        assert structure.voids.aperture[0] == pytest.approx(0.4, abs=0.05)
    assert shell.voids.euler[0] == 2


@every_spacing
@pytest.mark.parametrize(("radius", "pitch", "bore"), [(2, 4, 0.3), (2.5, 8, 0.4), (1.5, 6, 0.3)])
def test_a_helix_has_the_tortuosity_of_its_inner_wall_and_of_its_centre_line(spacing, radius, pitch, bore):
    structure = measure_structure(helix(positions((6.4, 6.4, 16), spacing), radius, pitch, bore), spacing)
    assert kinds(structure) == ["channel"] and set(structure.passages) == {2}
    passage = structure.passages[2]
    assert passage.tortuosity == pytest.approx(helix_tortuosity(radius - bore, pitch), rel=0.05)
    assert passage.centre_line_tortuosity == pytest.approx(helix_tortuosity(radius, pitch), rel=0.05)
    assert passage.throat == pytest.approx(2 * bore, abs=max(spacing))


@every_spacing
def test_a_slanting_slab_is_crossed_along_its_steepest_line(spacing):
    passages = measure_structure(slab(positions((8, 8, 8), spacing), 0.3, 55, 45), spacing).passages
    expected = 1 / np.sqrt(1 - direction(35, 225) ** 2)
    assert [passages[axis].tortuosity for axis in range(3)] == pytest.approx(expected, rel=0.05)


@every_spacing
def test_a_tube_has_its_plunge_and_its_neck_is_the_throat(spacing):
    points = positions((8, 8, 8), spacing)
    neck = np.abs(points[..., 2]) < 0.6
    structure = measure_structure(np.where(neck, tube(points, 0.35, 70, 30), tube(points, 0.8, 70, 30)), spacing)
    assert kinds(structure) == ["channel"]
    assert (structure.voids.plunge_deg[0], structure.voids.trend_deg[0]) == pytest.approx((70, 30), abs=2)
    assert structure.passages[2].throat == pytest.approx(0.7, abs=max(spacing))


@pytest.mark.parametrize("step", [(0, 0, 1), (1, 1, 0), (1, 1, 1)])
@pytest.mark.parametrize("length", [9, 38])
def test_a_thread_is_a_channel(step, length):
    mask = np.zeros((40, 40, 40), bool)
    mask[tuple(1 + np.outer(step, np.arange(length)))] = True
    assert kinds(measure_structure(mask)) == ["channel"]


def test_in_a_plug_the_ends_are_the_samples_and_air_is_no_porosity():
    points = positions((8, 8, 10), SPACINGS[0])
    plug = tube(points, 3) & slab(points, 7, dip_deg=10)
    through, dead_end = tube(points - (1.5, 0, 0), 0.3), tube(points - (-1.5, 0, 0), 0.3) & (points[..., 2] < 2.6)
    across = tube(points - (0, 1, 0), 0.3, plunge_deg=0)
    closed = sphere(points, 0.5, (0, -1.5, 0))
    structure = measure_structure(np.where(plug, through | dead_end | across | closed, OUTSIDE), SPACINGS[0])
    assert structure.sample_voxels == plug.sum()
    assert structure.percolating_voxels == {0: (across & plug).sum(), 1: 0, 2: (through & plug).sum()}
    assert structure.voids.voxels[~structure.voids.connected].tolist() == [closed.sum()]
    assert structure.passages[2].throat == pytest.approx(0.6, abs=0.1)


@given(
    st.tuples(*[st.integers(1, 9)] * 3),
    st.sampled_from([0, 0.1, 0.3, 0.6, 0.95, 1]),
    st.sampled_from([26, 6]),
    st.sampled_from([*SPACINGS, (0.001, 0.001, 2.0)]),
    st.integers(0, 99),
)
def test_topology_agrees_with_scipy_and_scikit_image(shape, porosity, connectivity, spacing, seed):
    mask = np.random.default_rng(seed).random(shape) < porosity
    structure = measure_structure(mask, spacing, connectivity)
    labels = ndimage.label(mask, NEIGHBOURS[connectivity])[0]
    assert structure.voids.voxels.tolist() == sorted(np.bincount(labels.ravel())[1:], reverse=True)
    assert structure.voids.euler.sum() == euler_number(mask, 3 if connectivity == 26 else 1)
    assert np.array_equal(structure.kinds > 0, mask)
    for axis in range(3):
        assert np.array_equal(structure.void_profiles[axis], np.moveaxis(mask, axis, 0).sum(axis=(1, 2)))
        crossing = (set(labels.take(0, axis).flat) & set(labels.take(-1, axis).flat)) - {0}
        expected = np.isin(labels, list(crossing)).sum() if shape[axis] > 1 else None
        assert structure.percolating_voxels.get(axis) == expected
        assert (axis in structure.passages) == bool(expected)


@pytest.mark.parametrize("connectivity", [26, 6])
@pytest.mark.parametrize("spacing", SPACINGS[:2])
def test_throats_and_routes_agree_with_plain_searches(spacing, connectivity):
    mask = blobs((48, 40, 44), 0.3, seed=1)
    distances = ndimage.distance_transform_edt(mask, spacing)
    passages = measure_structure(mask, spacing, connectivity).passages
    assert len(passages) == 3
    for axis, passage in passages.items():

        def crosses(space, axis=axis):
            labels = ndimage.label(space, NEIGHBOURS[26])[0]
            return (set(labels.take(0, axis).flat) & set(labels.take(-1, axis).flat)) - {0}

        widest = next(radius for radius in np.unique(distances)[::-1] if crosses(distances >= radius))
        assert passage.throat == pytest.approx(2 * widest, abs=0.005)
        inlets = np.argwhere(mask & (np.indices(mask.shape)[axis] == 0))
        lengths = MCP_Geometric(np.where(mask, 1.0, np.inf), sampling=spacing).find_costs(inlets)[0]
        zigzag = lengths.take(-1, axis).min() / ((mask.shape[axis] - 1) * spacing[axis])
        assert zigzag / 1.25 < passage.tortuosity < zigzag * 1.02


@pytest.mark.parametrize("spacing", SPACINGS[:2])
def test_local_thickness_agrees_with_an_opening_for_each_radius(spacing):
    mask, step = blobs((90, 80, 60), 0.4, seed=2, sigma=0.6 / np.array(spacing)), min(spacing)
    distances, plain = ndimage.distance_transform_edt(mask, spacing), np.zeros(mask.shape)
    for radius in step * np.arange(1, int(distances.max() / step) + 1):
        plain[ndimage.distance_transform_edt(distances < radius - 1e-6, spacing) < radius - 1e-6] = 2 * radius
    assert plain.max() > 16 * step
    assert measure_structure(mask, spacing).thickness.statistics()["mean"] == pytest.approx(
        plain[mask].mean(), rel=0.05
    )


def test_a_single_slice_is_measured_in_its_plane():
    points = positions((12, 12, 0.1), SPACINGS[0])
    disc, line = sphere(points, 1.5, (-3, 3, 0)), slab(points - (2, -2, 0), 0.5, 90, 160)
    structure = measure_structure(disc | line, SPACINGS[0])
    voids = structure.voids
    assert kinds(structure) == ["vug", "fracture"] and voids.connected.tolist() == [False, True]
    assert (voids.diameter[0], voids.sphericity[0], voids.aperture[1]) == pytest.approx((3, 1, 0.5), rel=0.03)
    assert voids.trend_deg[1] == pytest.approx(70, abs=1) and np.isnan(voids.dip_deg).all()
    assert set(structure.percolating_voxels) == {0, 1} and set(structure.passages) == {1}


def test_ketton_limestone(real_data):
    mask = load(real_data / "ketton_pores" / "pores.nii.gz") > 0
    structure = measure_structure(mask)
    assert round(structure.share(structure.voids.voxels), 6) == 0.126862
    assert (len(structure.voids.kind), len(measure_structure(mask, None, 6).voids.kind)) == (124, 2266)
    assert kinds(structure)[0] == "channel" and set(structure.passages) == {0, 1, 2}
    # Twice the mean of PoreSpy 3.3's local_thickness, which gives radii.
    assert structure.thickness.statistics()["mean"] == pytest.approx(7.141, rel=0.05)

import math
from itertools import pairwise
from unittest.mock import patch

import numpy as np
import pytest
import torch
from helpers import dice, image_of, radius_from_axis
from hypothesis import given
from hypothesis import strategies as st
from monai.inferers import sliding_window_inference
from scipy import ndimage

from custom_nets.inferers import SlabInferer
from custom_nets.inferers.tiling import halo_spans, window_starts
from custom_nets.networks import MultiScaleAttentionUNet
from custom_nets.simulation import Scanner, simulate_core
from custom_nets.transforms import survey
from custom_nets.transforms.segmentation import Segmentation, as_codes, probabilities
from custom_nets.utils.conventions import OUTSIDE

SHAPE = (64, 64, 40)
PLUG_SCAN = survey(image_of(radius_from_axis(SHAPE) < 26))


@given(st.integers(1, 700), st.data(), st.integers(1, 300), st.integers(0, 40), st.sampled_from([1, 8, 16]))
def test_halo_tiles_cover_the_range_once_on_the_strides_grid(length, data, size, halo, stride):
    start = data.draw(st.integers(0, length - 1))
    stop = data.draw(st.integers(start + 1, length))
    spans = halo_spans(length, start, stop, size, halo, stride)
    assert spans[0].keep.start <= start and stop <= spans[-1].keep.stop <= length
    assert all(a.keep.stop == b.keep.start for a, b in pairwise(spans))
    for span in spans:
        assert span.read.start % stride == 0 and 0 < span.keep.stop - span.keep.start < size + stride
        assert span.read.start <= max(0, span.keep.start - halo) and span.read.stop >= min(
            length, span.keep.stop + halo
        )
        assert range(length)[span.read][span.inner] == range(length)[span.keep]


@given(st.integers(1, 500), st.integers(1, 130), st.floats(0, 0.9))
def test_windows_cover_the_axis(length, size, overlap):
    starts = window_starts(length, size, overlap)
    assert starts[0] == 0 and starts[-1] == max(0, length - size)
    assert all(0 < b - a <= size for a, b in pairwise(starts))


def test_compact_tiles_agree_with_one_pass_of_the_plain_network(shipped):
    scan = survey(simulate_core(4, (150, 141, 133), "cube", Scanner(noise=0.2), solid=False).image)
    with torch.no_grad():
        whole = shipped.network(torch.from_numpy(scan.scaling(scan.source[:, :, :]))[None, None])[0, 0].numpy() > 0
    assert whole.mean() > 0.01
    assert dice(SlabInferer(tile=56, amp=False).segment(scan, shipped.network).array(), whole) >= 0.999
    # Rounding in a 16-bit type flips the voxels that the network is least sure of, wherever the tiles fall.
    assert dice(SlabInferer().segment(scan, shipped.network).array(), whole) >= 0.998
    assert not any(parameter.dtype != torch.float32 for parameter in shipped.network.parameters())


def test_group_norm_blends_its_windows_as_monai_does():
    torch.manual_seed(0)
    network = MultiScaleAttentionUNet(features=((8, 8),), head_features=(8,), attention_kernel=3).eval()
    x = torch.randn(1, 1, 50, 37, 61)
    # MONAI's own Gaussian is floored, which differs in a window's corners.
    bell = torch.exp(-0.5 * ((torch.arange(24) - 11.5) / 3) ** 2)
    weights = bell[:, None, None] * bell[:, None] * bell
    with torch.no_grad():
        expected = sliding_window_inference(x, 24, 1, network, overlap=0.25, roi_weight_map=weights)
    inferer = SlabInferer(window=24, amp=False)
    torch.testing.assert_close(inferer(x, network), expected, atol=1e-4, rtol=1e-4)


def codes_of(voids, rock=-5.0):
    return as_codes(torch.from_numpy(np.where(voids, 5.0, rock))).numpy()


@given(st.floats(-30, 30, width=32))
def test_a_code_keeps_the_side_and_the_probability_of_its_logit(logit):
    codes = as_codes(torch.full((1, 1, 1), logit)).numpy()
    phases, unsure = Segmentation([codes], survey(np.zeros((1, 1, 1)))).phases()
    probability = 1 / (1 + math.exp(-logit))
    assert phases.item() == (logit > 0)
    assert probabilities(codes, phases).item() == pytest.approx(probability, abs=0.008)
    assert unsure.item() == (0.25 < probability < 0.75) or abs(abs(probability - 0.5) - 0.25) < 1e-6


@given(st.lists(st.integers(0, SHAPE[2]), max_size=8))
def test_the_mask_does_not_depend_on_how_slabs_are_cut(cuts):
    voids = np.random.default_rng(0).random(SHAPE) < 0.12
    pieces = Segmentation(np.split(codes_of(voids), sorted(cuts), axis=2), PLUG_SCAN)
    with patch("custom_nets.transforms.segmentation._CHUNK_VOXELS", 1):
        mask = pieces.array()
    assert np.array_equal(mask, Segmentation([codes_of(voids)], PLUG_SCAN).array())
    assert pieces.void_voxels == mask.sum()


def test_voids_in_the_skin_are_those_that_scipy_reaches_from_below_it():
    voids = np.random.default_rng(1).random(SHAPE) < 0.15
    (sample, deep), skin = PLUG_SCAN.sample(0, SHAPE[2]), PLUG_SCAN.outline.skin
    expected = ndimage.binary_dilation(voids & deep, np.ones((3, 3, 3)), math.ceil(skin) + 1, voids & sample)
    assert (voids & deep).sum() < expected.sum() < (voids & sample).sum()
    phases, unsure = Segmentation([codes_of(voids, rock=-0.5)], PLUG_SCAN).phases()
    assert np.array_equal(phases, np.where(sample, expected, OUTSIDE))
    assert np.array_equal(unsure, deep & ~voids)


def test_a_film_of_air_goes_and_a_fracture_keeps_its_mouth():
    radius = radius_from_axis(SHAPE)
    fracture = np.zeros(SHAPE, bool)
    fracture[31:33] = True
    mask = Segmentation([codes_of(fracture | (radius > 25))], PLUG_SCAN).array()
    assert mask[fracture & (radius < 25.5)].all()
    assert not mask[:24].any() and not mask[40:].any()

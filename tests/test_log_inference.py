import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from log_helpers import PLANES, draw, image_of
from torch import nn

from custom_nets.inferers import LogInferer
from custom_nets.inferers.fold_batch_norm import tune
from custom_nets.inferers.gathered_strip import GatheredStrip
from custom_nets.networks import SWSDSNet
from custom_nets.networks.strip_convolution import DeformableStrip
from custom_nets.simulation.logging_tool import jpeg
from custom_nets.transforms import scale_log
from custom_nets.transforms.pad_gaps import painted_gaps

IMAGE = image_of(draw(PLANES))[..., None]


def whole(log):
    return log.read(slice(None), slice(0, log.shape[1]))


@pytest.mark.parametrize(
    ("gain", "offset", "dtype"), [(257, 0, np.uint16), (1e-3, -5, np.float32), (3, -900, np.int16)]
)
def test_gain_and_offset_change_nothing(gain, offset, dtype):
    other = (IMAGE.astype(float) * gain + offset).astype(dtype)
    np.testing.assert_allclose(whole(scale_log(other)), whole(scale_log(IMAGE)), atol=1e-3)


def test_resistivities_are_read_by_their_logarithm():
    tone = (IMAGE - 170.0) / 12 + np.sin(np.arange(460) / 30)[:, None, None] * 2
    seen, expected = (whole(scale_log(values.astype(np.float32)))[0] for values in (np.exp(tone), tone))
    assert np.corrcoef(seen.ravel(), expected.ravel())[0, 1] > 0.999


def test_levels_follow_the_well_and_ignore_nulls_and_spikes():
    long = np.tile(IMAGE, (4, 1, 1)).astype(np.float32)
    changed, nulls = long.copy(), np.zeros(long.shape[:2], bool)
    changed[920:] = 7 * changed[920:] + 1000
    nulls[100:110] = nulls[:, 5] = True
    changed[nulls], changed[300:900:50, 40] = np.nan, 1e9
    seen = whole(scale_log(changed, nulls))
    assert np.array_equal(seen[3], nulls) and not seen[:3, nulls].any()
    far = np.r_[0:650, 1200:1840]
    assert np.median(np.abs(seen[0] - whole(scale_log(long))[0])[far]) < 0.02


@pytest.mark.parametrize("value", [0, 7.5, np.nan])
def test_a_blank_log_scales_to_zero(value):
    pixels = np.full((20, 16, 1), value, np.float32)
    assert not whole(scale_log(pixels, np.isnan(pixels[..., 0])))[:3].any()


@pytest.mark.parametrize(("colour", "lossy"), [(255, False), (0, False), (128, False), (255, True), (0, True)])
def test_painted_pad_gaps_are_found(colour, lossy):
    gaps = (np.arange(180) + np.arange(460)[:, None] // 12) % 45 < 16
    image = np.where(gaps, np.uint8(colour), IMAGE[..., 0])
    found = painted_gaps((jpeg(image, np.random.default_rng(4)) if lossy else image)[..., None])
    assert found[gaps].mean() > (0.6 if lossy else 0.99) and found[~gaps].mean() < 0.002


def test_flat_rock_and_saturated_fractures_are_no_gaps():
    wide = draw(PLANES, width=25)[..., None]
    assert painted_gaps(np.where(wide, np.uint8(0), IMAGE)) is None
    assert painted_gaps(np.where(draw(PLANES)[..., None], 30, 200).astype(np.uint8)) is None


def assert_like_one_pass(rows, columns, **options):
    torch.manual_seed(0)
    network, x = SWSDSNet(features=(4, 4), deformable=False, attention="none").eval(), torch.randn(1, 1, rows, columns)
    expected = network(x[..., torch.arange(-40, columns + 40) % columns])[..., 40:-40]
    torch.testing.assert_close(LogInferer(halo=10, amp=False, **options)(x, network), expected, atol=1e-6, rtol=0)


@given(st.integers(1, 90), st.integers(1, 50), st.integers(1, 40))
def test_tiles_equal_one_pass_around_a_cylinder(rows, columns, tile):
    assert_like_one_pass(rows, columns, tile=tile)


@given(st.integers(1, 90), st.integers(1, 50), st.integers(8, 40))
def test_blended_windows_cover_every_pixel_once(rows, columns, window):
    network, x = nn.Conv2d(1, 1, 1), torch.randn(1, 1, rows, columns)
    torch.testing.assert_close(LogInferer(window=window, halo=12, amp=False)(x, network), network(x))


def test_a_log_wider_than_a_tile():
    assert_like_one_pass(6, 2500)


@pytest.mark.parametrize("attention", ["sws", "sliding"])
def test_nulls_are_never_fractures(attention):
    network = SWSDSNet(features=(4, 8), attention=attention)
    nn.init.constant_(network.head.bias, 100)
    nulls = np.random.default_rng(0).random((300, 40)) < 0.2
    assert np.array_equal(LogInferer().segment(scale_log(IMAGE[:300, :40], nulls, "grey"), network), ~nulls)


@given(st.integers(1, 9), st.integers(1, 9), st.sampled_from([1, 3, 5]), st.sampled_from([0, 0.5, 20]))
def test_gathered_strips_equal_sampled_ones(rows, columns, taps, spread):
    torch.manual_seed(0)
    strip, x = DeformableStrip(6, taps, groups=3).requires_grad_(False), torch.randn(2, 6, rows, columns)
    strip.offsets.weight.normal_(0, spread)
    tuned = tune(nn.Sequential(strip), torch.float32)
    assert isinstance(tuned[0], GatheredStrip)
    torch.testing.assert_close(tuned(x), strip(x), atol=1e-4, rtol=1e-4)


def test_gathered_strips_keep_half_precision_and_their_device():
    strip, x = nn.Sequential(DeformableStrip(8)).requires_grad_(False), torch.randn(1, 8, 5, 700)
    torch.testing.assert_close(tune(strip, torch.bfloat16)(x.bfloat16()), strip(x).bfloat16(), atol=0.1, rtol=0.02)
    assert tune(strip, torch.float16).to("meta")(x.half().to("meta")).is_meta

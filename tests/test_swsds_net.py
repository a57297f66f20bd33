import math
from itertools import product

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch import nn

from custom_nets.inferers.fold_batch_norm import tune
from custom_nets.networks import SWSDSNet, presets
from custom_nets.networks.simam import SlicedSimAM, SlidingSimAM
from custom_nets.networks.strip_convolution import DeformableStrip


def bent_strip(channels=4, kernel_size=3, groups=2):
    torch.manual_seed(0)
    strip = DeformableStrip(channels, kernel_size, groups).double()
    for parameter in strip.offsets.parameters():
        nn.init.normal_(parameter, std=1.5)
    return strip


def interpolate(line, position):
    below = math.floor(position)
    return sum((1 - abs(position - i)) * line[i] for i in (below, below + 1) if 0 <= i < len(line))


@pytest.mark.parametrize(("taps", "groups"), [(3, 2), (5, 1), (3, 4)])
@torch.no_grad()
def test_dscn_follows_equations_4_and_5(taps, groups):
    strip = bent_strip(4, taps, groups)
    x = torch.randn(2, 4, 5, 7, dtype=torch.float64)
    offsets = strip.offsets(strip.context(x)).reshape(2, 2, groups, taps, 5, 7)
    assert offsets.abs().max() > 2
    first, second = torch.zeros_like(x), torch.zeros_like(x)
    places = list(product(*map(range, x.shape), range(taps)))
    for b, c, i, j, k in places:
        position = j + k - taps // 2 + offsets[b, 0, c * groups // 4, k, i, j]
        first[b, c, i, j] += strip.weight[c, k] * interpolate(x[b, c, i], position)
    for b, c, i, j, k in places:
        second[b, c, i, j] += interpolate(
            first[b, c, :, j], i + k - taps // 2 + offsets[b, 1, c * groups // 4, k, i, j]
        )
    torch.testing.assert_close(strip(x), second)


def test_dscn_gradients_reach_input_weights_and_offsets():
    strip = bent_strip()
    names, parameters = zip(*strip.named_parameters(), strict=True)
    x = torch.randn(1, 4, 4, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(
        lambda x, *values: torch.func.functional_call(strip, dict(zip(names, values, strict=True)), x), (x, *parameters)
    )


def test_offsets_start_at_zero_and_learn():
    strip = DeformableStrip(4, groups=2)
    x = torch.randn(2, 4, 6, 6)
    kernel = strip.weight[:, None, None, :].expand(4, 1, 3, 3)
    torch.testing.assert_close(strip(x), nn.functional.conv2d(x, kernel, padding=1, groups=4), atol=1e-5, rtol=0)
    strip(x).square().sum().backward()
    assert strip.offsets.weight.grad.abs().min() > 0


def test_dscn_keeps_its_positions_in_half_precision():
    strip, x = bent_strip().float(), torch.randn(1, 4, 900, 4).cumsum(2) / 30
    error = tune(strip, torch.bfloat16)(x.bfloat16()).float() - strip(x)
    assert error.abs().mean() < 0.03 * strip(x).abs().mean()


def test_sws_is_simam_in_each_quarter():
    x = torch.randn(2, 3, 6, 8, dtype=torch.float64)
    for rows, columns in product((slice(0, 3), slice(3, 6)), (slice(0, 4), slice(4, 8))):
        block = x[:, :, rows, columns]
        variance, mean = torch.var_mean(block, (2, 3), keepdim=True)
        expected = block * torch.sigmoid((block - mean) ** 2 / (4 * (variance + 1e-4)) + 0.5)
        torch.testing.assert_close(SlicedSimAM()(x)[:, :, rows, columns], expected)


def test_sliding_simam_uses_the_pixels_around_each():
    x = torch.randn(1, 1, 9, 9, dtype=torch.float64)
    around = x[0, 0, 2:7, 0:4]
    expected = x[0, 0, 4, 1] * torch.sigmoid(
        (x[0, 0, 4, 1] - around.mean()) ** 2 / (4 * (around.var(correction=0) + 1e-4)) + 0.5
    )
    torch.testing.assert_close(SlidingSimAM(5)(x)[0, 0, 4, 1], expected)


def count(network, kind):
    return sum(isinstance(module, kind) for module in network.modules())


def test_the_default_is_the_papers_network():
    network = SWSDSNet().eval()
    assert (count(network, DeformableStrip), count(network, SlicedSimAM)) == (18, 9)
    assert not any(m.kernel_size == (3, 3) and m.groups == 1 for m in network.modules() if isinstance(m, nn.Conv2d))
    deepest = []
    network.encoder[-1].register_forward_hook(lambda _, __, output: deepest.append(output.shape))
    with torch.no_grad():
        assert network(torch.zeros(1, 1, 64, 64)).shape == (1, 1, 64, 64)
    assert deepest == [(1, 1024, 4, 4)]


def test_the_ablations_switch_parts_off():
    plain = SWSDSNet(features=(8, 16), deformable=False, attention="none")
    assert count(plain, DeformableStrip | SlicedSimAM) == 0
    assert plain.is_local and not SWSDSNet(features=(8, 16), attention="simam").is_local
    with pytest.raises(ValueError, match="sws, simam"):
        SWSDSNet(attention="cbam")


@given(st.integers(1, 40), st.integers(1, 40), st.booleans())
def test_any_size_works_and_tuning_changes_nothing(rows, columns, smooth):
    torch.manual_seed(0)
    network = SWSDSNet(features=(4, 8, 8), smooth=smooth, attention="sliding" if smooth else "sws").eval()
    x = torch.randn(1, 1, rows, columns)
    assert network(x).shape == x.shape
    torch.testing.assert_close(tune(network, torch.float32)(x), network(x), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("arguments", [{"features": (8, 16, 32)}, presets.COMPACT_LOG])
def test_every_parameter_gets_a_gradient(arguments):
    torch.manual_seed(0)
    network = SWSDSNet(**arguments)
    for strip in (module for module in network.modules() if isinstance(module, DeformableStrip)):
        nn.init.normal_(strip.offsets.weight, std=0.1)
    network(torch.randn(2, network.stem.in_channels, 48, 40)).square().mean().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for p in network.parameters())

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.nn import functional as F

from custom_nets.inferers.fold_batch_norm import tune
from custom_nets.networks import MultiScaleAttentionUNet
from custom_nets.networks.blocks import Down, SpatialAttention, channels_to_space, space_to_channels
from custom_nets.networks.presets import COMPACT

SMALL_PAPER = {"features": ((8, 8, 16), (8, 16), (8, 8)), "head_features": (16, 8)}
VARIANTS = {
    "compact": COMPACT,
    "paper, narrowed": SMALL_PAPER,
    "one path": SMALL_PAPER | {"features": ((8, 16),)},
    "no attention": SMALL_PAPER | {"attention_kernel": 0},
    "group norm and relu": SMALL_PAPER | {"norm": "group", "act": "relu"},
}


def test_default_is_the_papers_size():
    with torch.device("meta"):
        network = MultiScaleAttentionUNet()
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(27.8e6, rel=0.05)
    assert sum(isinstance(module, SpatialAttention) for module in network.modules()) == 3 * 4


@pytest.mark.parametrize("arguments", VARIANTS.values(), ids=VARIANTS)
def test_contract(arguments):
    torch.manual_seed(0)
    network = MultiScaleAttentionUNet(**arguments)
    x = torch.randn(2, 1, 19, 16, 9)
    network(x).square().mean().backward()
    assert all(p.grad.isfinite().all() and p.grad.any() for name, p in network.named_parameters() if "weight" in name)

    network.eval()
    twin = MultiScaleAttentionUNet(**network.arguments).eval()
    twin.load_state_dict(network.state_dict())
    with torch.no_grad():
        assert torch.equal(twin(x), network(x))
        torch.testing.assert_close(tune(network, torch.float32)(x), network(x), atol=1e-3, rtol=1e-4)
        for size in [(17, 5, 1), (3, 34, 7)]:
            assert network(torch.randn(1, 1, *size)).shape == (1, 1, *size)


def test_compact_moves_with_its_input():
    torch.manual_seed(0)
    network = MultiScaleAttentionUNet(**COMPACT).eval()
    x = torch.randn(1, 1, 160, 8, 8)
    with torch.no_grad():
        moved = network(x[:, :, network.stride :])[:, :, 72:]
        torch.testing.assert_close(moved, network(x)[:, :, 72 + network.stride :], atol=1e-4, rtol=1e-4)


def test_down_is_a_stride_one_average_then_a_strided_convolution():
    down, x = Down(2, 3, "batch", "relu", pool=True).eval(), torch.randn(1, 2, 7, 6, 5)
    pooled = F.avg_pool3d(F.pad(x, (0, 1) * 3, mode="replicate"), 2, stride=1)
    torch.testing.assert_close(down(x), down.unit(pooled))


def test_attention_weighs_by_channel_mean_and_maximum():
    attention, x = SpatialAttention(7), torch.randn(2, 5, 8, 6, 4)
    summary = torch.cat([x.mean(1, keepdim=True), x.max(1, keepdim=True).values], 1)
    torch.testing.assert_close(attention(x), x * attention.conv(summary).sigmoid())


@given(st.tuples(*[st.integers(1, 3)] * 3), st.integers(1, 3))
def test_patches_fold_into_channels_and_back(size, patch):
    x = torch.randn(2, 2, *(n * patch for n in size))
    folded = space_to_channels(x, patch)
    assert torch.equal(folded[1, :, 0, 0, 0], x[1, :, :patch, :patch, :patch].flatten())
    assert torch.equal(channels_to_space(folded, patch), x)


def test_a_wrong_shape_is_named():
    with pytest.raises(ValueError, match=r"got \(1, 8, 8, 8\)"):
        MultiScaleAttentionUNet(**COMPACT)(torch.zeros(1, 8, 8, 8))

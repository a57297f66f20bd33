import numpy as np
import pytest
import torch
from monai.losses import DiceLoss
from scipy import ndimage
from torch.nn import functional as F

from custom_nets.losses import DiceBoundaryLoss, sobel_magnitude
from custom_nets.utils.conventions import UNLABELLED


def scipy_magnitude(batch):
    def one(x):
        return np.sqrt(sum(ndimage.sobel(x, axis, mode="nearest") ** 2 for axis in range(x.ndim)))

    return np.stack([one(sample[0].numpy()) for sample in batch])[:, None]


def example(size):
    generator = torch.Generator().manual_seed(0)
    logits = torch.randn(2, 1, *size, generator=generator, dtype=torch.float64)
    return logits, (torch.rand(logits.shape, generator=generator) > 0.7).double()


@pytest.mark.parametrize("size", [(7, 6, 5), (9, 8), (6, 5, 1)])
def test_agrees_with_scipy_and_monai(size):
    logits, label = example(size)
    np.testing.assert_allclose(sobel_magnitude(logits), scipy_magnitude(logits), atol=1e-5)
    region = DiceLoss(sigmoid=True, squared_pred=True)(logits, label).item()
    edge = np.abs(scipy_magnitude(logits.sigmoid()) - scipy_magnitude(label)).mean()
    entropy = F.binary_cross_entropy_with_logits(logits, label).item()
    assert DiceBoundaryLoss()(logits, label).item() == pytest.approx(0.6 * region + 0.4 * edge)
    assert DiceBoundaryLoss(dice_weight=1)(logits, label).item() == pytest.approx(region)
    changed = DiceBoundaryLoss(sobel_scale=1 / 16, cross_entropy_weight=2)
    assert changed(logits, label).item() == pytest.approx(0.6 * region + 0.4 * edge / 16 + 2 * entropy)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
@pytest.mark.parametrize("level", [-60.0, 0.0, 60.0])
def test_gradient_is_finite_on_flat_regions(dtype, level):
    logits = torch.full((1, 1, 48, 48, 48), level, dtype=dtype, requires_grad=True)
    loss = DiceBoundaryLoss()(logits, torch.zeros_like(logits))
    loss.backward()
    assert loss.isfinite() and logits.grad.isfinite().all()


def test_unlabelled_voxels_reach_no_term():
    logits, label = example((8, 7, 6))
    label[..., 3:] = UNLABELLED
    DiceBoundaryLoss(cross_entropy_weight=1)(logits.requires_grad_(), label).backward()
    assert not logits.grad[..., 3:].any()
    assert logits.grad[..., :3].all()

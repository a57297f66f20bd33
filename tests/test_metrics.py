"""The metrics against MONAI, SciPy, closed forms and planted truths."""

import json
import math
import re
import subprocess
import sys
from pathlib import Path

import nibabel as nib
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from monai import metrics as monai_metrics
from monai.bundle import ConfigParser
from monai.data import DataLoader, MetaTensor
from monai.engines import SupervisedEvaluator
from monai.transforms import AsDiscreted
from scipy import ndimage
from scipy.spatial.distance import cdist

from custom_nets.metrics import GROUPS, VoidMetric, VoidMetricHandler, metric_groups, score_masks
from custom_nets.utils.conventions import UNLABELLED, LithosegError

ROOT = Path(__file__).parents[1]
quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)


def blobs(shape, seed):
    """A prediction and a label that overlap in part and reach the array's faces."""
    rng = np.random.default_rng(seed)
    field, error = (ndimage.gaussian_filter(rng.normal(size=shape), 1.2) for _ in range(2))
    return field + 0.7 * error > field.std(), (field > field.std()).astype(np.int8)


@st.composite
def cases(draw, unlabelled=(0.0, 0.3), smallest=1):
    """A small random prediction, label and spacing, in 2D or 3D, from empty to full."""
    shape = draw(st.lists(st.integers(smallest, 9), min_size=2, max_size=3))
    rng = np.random.default_rng(draw(st.integers(0, 2**16)))
    true = rng.random(shape) < draw(st.sampled_from([0.2, 0.05, 0.6, 0.0, 1.0]))
    prediction = true ^ (rng.random(shape) < draw(st.sampled_from([0.1, 0.5, 0.0])))
    label = np.where(rng.random(shape) < draw(st.sampled_from(unlabelled)), UNLABELLED, true)
    return prediction, label, tuple(rng.uniform(0.2, 2.0, len(shape)))


def test_overlap_follows_the_confusion_matrix():
    counts = [6, 2, 4, 8]  # Hits, false alarms, misses, true rock.
    prediction, label = (np.repeat(values, counts).reshape(4, 5) for values in ([1, 1, 0, 0], [1, 0, 1, 0]))
    assert score_masks(prediction, label, groups=["overlap"]) == pytest.approx(
        {
            "dice": 12 / 18,
            "iou": 6 / 12,
            "mean_iou": (6 / 12 + 8 / 14) / 2,
            "precision": 6 / 8,
            "recall": 6 / 10,
            "false_positive_rate": 2 / 10,
            "false_negative_rate": 4 / 10,
            "relative_volume_difference": -0.2,
            "integrity": 0.8,
        }
    )


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(
    ("shape", "spacing"),
    [((20, 17, 13), None), ((20, 17, 13), 0.05), ((20, 17, 13), (0.05, 0.08, 0.3)), ((40, 31), (0.4, 1.5))],
)
def test_scores_agree_with_monai(shape, spacing, order):
    prediction, label = blobs(shape, seed=1)
    pair = [torch.from_numpy(mask)[None, None].float() for mask in (prediction, label)]
    unit = "voxels" if spacing is None else "mm"
    hausdorff, average = monai_metrics.compute_hausdorff_distance, monai_metrics.compute_average_surface_distance
    expected = {
        "dice": monai_metrics.compute_dice(*pair),
        "iou": monai_metrics.compute_iou(*pair),
        "mean_iou": monai_metrics.compute_iou(*(torch.cat([1 - mask, mask], 1) for mask in pair)).mean(),
        f"hausdorff_{unit}": hausdorff(*pair, spacing=spacing),
        f"hausdorff95_{unit}": hausdorff(*pair, percentile=95, spacing=spacing),
        f"max_boundary_distance_{unit}": hausdorff(*pair, directed=True, spacing=spacing),
        f"average_surface_distance_{unit}": average(*pair, symmetric=True, spacing=spacing),
        f"mean_boundary_distance_{unit}": average(*pair, symmetric=False, spacing=spacing),
        "surface_dice": monai_metrics.compute_surface_dice(*pair, class_thresholds=[1.0]),
    }
    scores = score_masks(np.asarray(prediction, order=order), np.asarray(label, order=order), spacing)
    assert {key: scores[key] for key in expected} == pytest.approx({k: v.item() for k, v in expected.items()}, 1e-5)


@quick
@given(cases(unlabelled=[0.0], smallest=2))
def test_surface_scores_agree_with_all_pairs_distances(case):
    prediction, label, spacing = case
    predicted, true = (mask & ~ndimage.binary_erosion(mask) for mask in (prediction, label == 1))
    scores = score_masks(prediction, label, spacing, groups=["surface"])
    if not (predicted.any() and true.any()):
        assert scores["hausdorff_mm"] is None
        return
    distances = cdist(np.argwhere(predicted) * spacing, np.argwhere(true) * spacing)
    both_ways = np.concatenate([distances.min(0), distances.min(1)])
    assert scores["hausdorff_mm"] == pytest.approx(both_ways.max(), rel=1e-5)
    assert scores["average_surface_distance_mm"] == pytest.approx(both_ways.mean(), rel=1e-5)
    assert scores["boundary_iou"] == pytest.approx((predicted & true).sum() / (predicted | true).sum())


@quick
@given(st.integers(0, 2**16), st.sampled_from([0.001, 0.02, 0.3]), st.sampled_from([0.001, 0.02, 0.3]), st.booleans())
def test_near_and_far_distances_agree_with_scipy(seed, predicted_share, true_share, apart):
    rng = np.random.default_rng(seed)
    shape, spacing = rng.integers(12, 40, rng.integers(2, 4)), rng.uniform(0.2, 2.0, 3)
    masks = [rng.random(shape) < share for share in (predicted_share, true_share)]
    masks[0].flat[0] = masks[1].flat[-1] = True
    if apart:
        masks[0][..., 4:] = masks[1][..., :-4] = False
    predicted, true = (mask & ~ndimage.binary_erosion(mask) for mask in masks)
    to_true = ndimage.distance_transform_edt(~true, spacing[: len(shape)])[predicted]
    scores = score_masks(*masks, spacing[: len(shape)], groups=["surface"])
    assert scores["mean_boundary_distance_mm"] == pytest.approx(to_true.mean(), rel=1e-12)
    assert scores["max_boundary_distance_mm"] == pytest.approx(to_true.max(), rel=1e-12)


def test_distances_along_a_well_of_more_rows_than_16_bits_count():
    prediction, label = np.zeros((2, 70_000, 4), bool)
    prediction[0, 0] = label[-1, 3] = True
    assert score_masks(prediction, label)["hausdorff_voxels"] == pytest.approx(math.hypot(69_999, 3), rel=1e-12)


def test_boundary_distances_ignore_a_missed_void_and_hausdorff_does_not():
    label = np.zeros((5, 5, 12), int)
    label[2, 2, [1, 10]] = 1
    prediction = np.zeros_like(label)
    prediction[2, 2, 2] = 1
    scores = score_masks(prediction, label, (1.0, 1.0, 0.5))
    assert scores["max_boundary_distance_mm"] == scores["mean_boundary_distance_mm"] == 0.5
    assert scores["hausdorff_mm"] == 4.0
    assert scores["average_surface_distance_mm"] == pytest.approx((0.5 + 0.5 + 4.0) / 3)
    assert scores["surface_dice"] == pytest.approx(2 / 3)


@quick
@given(cases(), st.sampled_from([6, 26]))
def test_components_agree_with_a_plain_loop_over_scipy_labels(case, connectivity):
    prediction, label, _ = case
    neighbours = ndimage.generate_binary_structure(label.ndim, 1 if connectivity == 6 else label.ndim)
    true, true_count = ndimage.label(label == 1, neighbours)
    predicted, predicted_count = ndimage.label(prediction & (label != UNLABELLED), neighbours)
    matches = sum(
        ((true == i) & (predicted == j)).sum() / ((true == i) | (predicted == j)).sum() > 0.5
        for i in range(1, true_count + 1)
        for j in set(predicted[true == i]) - {0}
    )
    scores = score_masks(prediction, label, connectivity=connectivity, groups=["structure"])
    assert (scores["true_components"], scores["predicted_components"]) == (true_count, predicted_count)
    assert scores["connectivity_preservation"] == (matches / true_count if true_count else None)


@pytest.mark.parametrize(("found", "preserved"), [(5, 0.0), (6, 1.0)])
def test_a_match_needs_more_than_half(found, preserved):
    label = np.ones((10, 2, 2), int)
    prediction = np.zeros_like(label)
    prediction[:found] = 1
    assert score_masks(prediction, label)["connectivity_preservation"] == preserved


def test_over_a_hundred_thousand_components_keep_their_identity():
    label = np.zeros((100, 100, 100), np.int8)
    label[::2, ::2, ::2] = 1
    prediction = label.copy()
    prediction[:20] = 0
    scores = score_masks(prediction, label, groups=["structure"])
    assert (scores["true_components"], scores["predicted_components"]) == (125_000, 100_000)
    assert scores["connectivity_preservation"] == 0.8


def test_the_densest_speckle_of_an_odd_sized_image_is_counted():
    label = np.zeros((9, 5), bool)
    label[::2, ::2] = True
    assert score_masks(label, label)["true_components"] == 5 * 3


def test_recall_splits_by_equivalent_diameter():
    # A voxel is 0.125 mm³, so 1 mm falls at 4.19 voxels and 5 mm at 523.6.
    label = np.zeros((7, 3, 530), int)
    prediction = np.zeros_like(label)
    for row, size, found in [(0, 4, 1), (2, 5, 5), (4, 523, 127), (6, 524, 393)]:
        label[row, 1, :size] = 1
        prediction[row, 1, :found] = 1
    scores = score_masks(prediction, label, (0.25, 0.5, 1.0), groups=["structure"])
    names = ("micro", "small", "large")
    assert [scores[f"true_components_{name}"] for name in names] == [1, 2, 1]
    assert [scores[f"recall_{name}"] for name in names] == [1 / 4, 132 / 528, 393 / 524]
    unscaled = score_masks(prediction, label)
    assert {unscaled[f"{kind}_{name}"] for kind in ("recall", "true_components") for name in names} == {None}


def test_size_classes_use_area_in_2d():
    label = np.zeros((3, 80), int)  # At 0.1 mm a disc of 1 mm covers 78.5 pixels.
    label[0, :78] = label[2, :79] = 1
    scores = score_masks(label, label, 0.1)
    assert (scores["true_components_micro"], scores["true_components_small"], scores["recall_large"]) == (1, 1, None)


@pytest.mark.parametrize("axis", range(3))
def test_a_single_slice_scores_as_its_2d_image(axis):
    prediction, label = blobs((30, 24), seed=2)
    spacing = np.insert([0.2, 0.3], axis, 9.0)
    scores = score_masks(np.expand_dims(prediction, axis), np.expand_dims(label, axis), spacing)
    assert scores == score_masks(prediction, label, (0.2, 0.3))


@pytest.mark.parametrize("index", [0, 2, 4])
def test_one_labelled_slice_has_the_overlap_and_surface_of_its_2d_image(index):
    prediction, full = blobs((30, 24, 5), seed=3)
    label = np.full_like(full, UNLABELLED)
    label[..., index] = full[..., index]
    groups = ("overlap", "surface")
    expected = score_masks(prediction[..., index], full[..., index], 0.1, groups=groups)
    assert score_masks(prediction, label, 0.1, groups=groups) == pytest.approx(expected)


def test_the_edge_of_an_unlabelled_region_is_no_surface():
    label = np.full((12, 8, 8), UNLABELLED)
    label[2:10, 2:6, 2:6] = 0
    label[2:5, 2:6, 2:6] = 1
    prediction = np.zeros_like(label)
    prediction[:7] = 1
    # Two parallel walls, two voxels apart. Any cut face would add distances of 0.
    scores = score_masks(prediction, label, (0.5, 1.0, 1.0))
    assert scores["hausdorff_mm"] == scores["average_surface_distance_mm"] == 1.0
    assert scores["surface_dice"] == scores["boundary_iou"] == 0.0


@quick
@given(cases(unlabelled=[0.3, 0.9]))
def test_the_prediction_at_unlabelled_voxels_changes_nothing(case):
    prediction, label, spacing = case
    assert score_masks(prediction ^ (label == UNLABELLED), label, spacing) == score_masks(prediction, label, spacing)


@quick
@given(cases(), st.sampled_from(["CF", "FC", "FF"]), st.sampled_from([bool, np.uint8, np.float32]))
def test_memory_order_flips_and_dtype_change_nothing(case, orders, dtype):
    prediction, label, spacing = case
    scores = score_masks(prediction.astype(dtype, orders[0])[::-1], label.copy(orders[1])[::-1], spacing)
    expected = score_masks(prediction, label, spacing)
    assert scores == {key: value and pytest.approx(value, rel=1e-5) for key, value in expected.items()}


@quick
@given(cases())
def test_scores_are_strict_json_with_fixed_keys_and_inputs_stay_untouched(case):
    prediction, label, spacing = case
    prediction.flags.writeable = label.flags.writeable = False
    scores = score_masks(prediction, label, spacing)
    assert json.loads(json.dumps(scores, allow_nan=False)) == scores
    assert list(scores) == list(metric_groups(has_spacing=True))


def test_empty_masks():
    rock, void = np.zeros((4, 4, 4), int), np.ones((4, 4, 4), int)
    keys = ("dice", "iou", "precision", "recall", "integrity", "hausdorff_mm", "surface_dice")
    for prediction, label, expected in [
        (rock, rock, [1, 1, None, None, None, None, None]),
        (rock, void, [0, 0, 0, 0, 0, pytest.approx(48**0.5), 0]),
        (void, rock, [0, 0, 0, None, None, None, 0]),
        (void, UNLABELLED * void, [None] * 7),
    ]:
        scores = score_masks(prediction, label, 1.0)
        assert [scores[key] for key in keys] == expected


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"prediction": np.zeros((3, 4))}, r"\(3, 4\) and the label \(3, 3\)"),
        ({"prediction": np.zeros((1, 3, 3, 3)), "label": np.zeros((1, 3, 3, 3))}, "2D or 3D"),
        ({"prediction": np.full((3, 3), 0.25)}, "holds 0.25: threshold"),
        ({"prediction": np.full((3, 3), np.nan)}, "holds nan"),
        ({"label": np.eye(3, dtype=np.uint8) * 255}, "label holds 255"),
        ({"spacing_mm": (1, 1, 1)}, "one per axis"),
        ({"spacing_mm": (1, 0)}, "positive"),
        ({"connectivity": 18}, "18; give one of 26, 6"),
        ({"groups": ["shape"]}, "overlap, surface, structure"),
    ],
)
def test_bad_input_says_what_is_wrong(change, message):
    with pytest.raises(LithosegError, match=message):
        score_masks(**{"prediction": np.zeros((3, 3)), "label": np.zeros((3, 3))} | change)


def test_scoring_imports_neither_torch_nor_monai():
    code = (
        "import sys; from custom_nets.metrics import score_masks; score_masks([[1, 0]], [[1, 1]]);"
        "print({'torch', 'monai'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], cwd=ROOT, text=True).strip() == "set()"


def test_the_evaluate_command_imports_no_torch(tmp_path):
    nib.save(nib.Nifti1Image(blobs((8, 8, 8), 0)[1], np.eye(4)), mask := tmp_path / "mask.nii.gz")
    code = "import sys; from custom_nets.cli import main; main(sys.argv[1:]); sys.exit('torch' in sys.modules)"
    assert json.loads(subprocess.check_output([sys.executable, "-c", code, "evaluate", mask, mask]))["dice"] == 1


def test_the_docs_define_every_key():
    documented = set(re.findall(r"`(\w+)`", (ROOT / "docs" / "metrics.md").read_text(encoding="utf-8")))
    assert {*metric_groups(has_spacing=True), *GROUPS} <= documented


@pytest.mark.parametrize("spacing", [None, (0.2, 0.3, 0.5)])
def test_void_metric_gives_every_key(spacing):
    prediction, label = blobs((12, 10, 8), seed=4)
    label[:2] = UNLABELLED
    batch = MetaTensor(prediction[None, None]).bfloat16(), MetaTensor(label[None, None])
    for name, value in score_masks(prediction, label, spacing, connectivity=6).items():
        score = VoidMetric(name, spacing, connectivity=6)(*batch).item()
        assert score == pytest.approx(math.nan if value is None else value, nan_ok=True), name


@pytest.mark.parametrize("pack", [list, torch.stack])
def test_void_metric_leaves_undefined_scores_out_of_the_mean(pack):
    rock, void, diagonal = torch.zeros(1, 4, 4), torch.ones(1, 4, 4), torch.eye(4)[None]
    metric = VoidMetric("recall")
    metric(pack([void]), pack([rock]))
    assert metric.aggregate().isnan().all()
    metric(pack([void, diagonal]), pack([void, void]))
    assert metric.aggregate().item() == (1 + 0.25) / 2
    assert metric.aggregate("none")[:, 0].tolist() == pytest.approx([math.nan, 1, 0.25], nan_ok=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: VoidMetric("f1"), "'f1'; give one of dice, iou"),
        (lambda: VoidMetricHandler("hausdorff_mm"), "without spacing_mm.*hausdorff_voxels"),
        (lambda: VoidMetric(connectivity=8), "give one of 26, 6"),
        (lambda: VoidMetric(reduction="median"), "give one of none, mean"),
        (lambda: VoidMetric()(torch.ones(1, 2, 3, 3), torch.ones(1, 2, 3, 3)), "batch × 1 × spatial"),
        (lambda: VoidMetric()(torch.ones(1, 1, 3, 3)), "no label"),
        (lambda: VoidMetric().aggregate(), "no scores"),
    ],
)
def test_void_metric_says_what_is_wrong(call, message):
    with pytest.raises(LithosegError, match=message):
        call()


def test_a_bundle_config_builds_the_key_metric_of_an_evaluator():
    pairs = [[torch.from_numpy(mask)[None].float() for mask in blobs((10, 10, 8), seed)] for seed in range(3)]
    parser = ConfigParser(
        {
            "handler": {"_target_": "custom_nets.metrics.VoidMetricHandler", "name": "dice"},
            "metric": {"_target_": "custom_nets.metrics.VoidMetric", "name": "iou"},
        }
    )
    evaluator = SupervisedEvaluator(
        device=torch.device("cpu"),
        val_data_loader=DataLoader([{"image": 0.8 * image, "label": label} for image, label in pairs], batch_size=2),
        network=torch.nn.Identity(),
        postprocessing=AsDiscreted("pred", threshold=0.5),
        key_val_metric={"val_dice": parser.get_parsed_content("handler")},
    )
    evaluator.run()
    batch = [torch.stack(masks) for masks in zip(*pairs, strict=True)]
    expected = monai_metrics.compute_dice(*batch)
    assert evaluator.state.best_metric == pytest.approx(expected.mean().item())
    torch.testing.assert_close(evaluator.state.metric_details["val_dice"], expected)
    torch.testing.assert_close(parser.get_parsed_content("metric")(*batch), monai_metrics.compute_iou(*batch))

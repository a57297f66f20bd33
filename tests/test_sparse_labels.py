"""Labels on some slices only: how they are declared, split, sampled and suggested."""

import json
from pathlib import Path

import numpy as np
import pytest
from helpers import ball, dice, image_of, load, save, vuggy_cube
from hypothesis import given
from hypothesis import strategies as st
from log_helpers import write_dataset
from scipy import ndimage

from custom_nets.cli import main
from custom_nets.engines import BlockDataset, list_labelled_logs, make_recipe, split_cores
from custom_nets.io.sparse import labelled_slices, refuse_if_sparse
from custom_nets.options.values import as_slice_ranges
from custom_nets.transforms import LoadLogd, SurveyCored
from custom_nets.utils.conventions import UNLABELLED, LithosegError

SHAPE = (64, 60, 56)
VOIDS = ndimage.gaussian_filter(np.random.default_rng(0).normal(size=SHAPE), 2.5) > 0.035
IMAGE = image_of(~VOIDS)


def on_slices(slices, axis=2, elsewhere=0):
    label = np.full(SHAPE, elsewhere, np.uint8)
    np.moveaxis(label, axis, 0)[slices] = np.moveaxis(VOIDS, axis, 0)[slices]
    return label


def dataset(folder, label):
    save(folder / "images" / "a.nii", IMAGE), save(folder / "labels" / "a.nii", label)
    return folder


@given(st.lists(st.tuples(st.integers(0, 40), st.integers(0, 9)), min_size=1), st.sampled_from([",", ", ", " ", ";"]))
def test_slices_are_read_as_people_type_them(runs, separator):
    text = separator.join(f"{first} - {first + more}" if more else str(first) for first, more in runs)
    expected = sorted({index for first, more in runs for index in range(first, first + more + 1)})
    ranges = as_slice_ranges("labelled_slices", text)
    assert as_slice_ranges("labelled_slices", ranges) == ranges
    assert labelled_slices(ranges, "y").listed(Path(), SHAPE).tolist() == expected


@pytest.mark.parametrize("text", ["", "some", "3-1", "-4", "2.5", "1,,x", True])
def test_other_text_is_refused(text):
    with pytest.raises(LithosegError, match="--labelled_slices is"):
        as_slice_ranges("labelled_slices", text)


@pytest.mark.parametrize(
    ("slices", "axis"), [([5, 30, 50], 2), ([20], 2), (range(10, 25), 2), ([9, 40], 0), ([9, 40], 1)]
)
def test_a_mostly_empty_label_stops_and_names_the_option(tmp_path, slices, axis):
    with pytest.raises(
        SystemExit, match=r"a\.nii: only .* --labelled_slices nonempty" + ("" if axis == 2 else " --axis")
    ):
        main(["train", "core", str(dataset(tmp_path, on_slices(list(slices), axis))), f"--out={tmp_path / 'out'}"])
    assert not (tmp_path / "out").exists()


def test_slices_across_another_axis_than_the_default_are_noticed(tmp_path):
    with pytest.raises(LithosegError, match="--labelled_slices nonempty --axis y"):
        split_cores(dataset(tmp_path, on_slices([20, 40], axis=1)), make_recipe(), labelled_slices="nonempty")


@pytest.mark.parametrize("option", ["--axis=x", "--axis=z", "--count=20"])
def test_validation_segments_as_inference_does(tmp_path, option):
    main(["simulate", "core", f"--out={tmp_path}", "--size=64"])
    main(["suggest", str(tmp_path / "images"), f"--out={tmp_path / 'data'}", option])
    quick = "--epochs=1", "--steps_per_epoch=1", "--block_size=24"
    main(["train", "core", str(tmp_path / "data"), f"--out={tmp_path / 'run'}", "--ignore_label=2", *quick])
    assert json.loads((tmp_path / "run" / "training.json").read_bytes())["dice"]["before"] == 1


def test_a_lone_vug_or_an_upright_fracture_is_a_whole_label():
    fracture = np.abs(np.indices(SHAPE)[0] - 30) < 3
    for label in (ball(SHAPE, (30, 30, 20), 8), fracture, np.zeros(SHAPE, bool)):
        assert refuse_if_sparse(Path(), label.view(np.int8)) is None


@pytest.mark.parametrize("axis", [0, 1, 2])
@pytest.mark.parametrize("slices", [[20], [5, 30, 50], list(range(8, 40))])
def test_however_slices_are_declared_both_parts_have_true_labels_and_do_not_touch(tmp_path, slices, axis):
    ways = [
        (0, {"labelled_slices": "nonempty", "axis": "xyz"[axis]}),
        (7, {"labelled_slices": slices, "axis": "xyz"[axis]}),
        (7, {"ignore_label": 7}),
    ]
    parts = []
    for elsewhere, options in ways:
        split = split_cores(dataset(tmp_path, on_slices(slices, axis, elsewhere)), make_recipe(), **options)
        parts.append(np.array([split.load(item)["label"] for item in split.train + split.validation]))
    assert split.normal == (axis if len(slices) < 10 else None)
    assert np.array_equal(parts[0], parts[1]) and np.array_equal(parts[0], parts[2])
    train, validation = parts[0] != UNLABELLED
    for label, known in zip(parts[0], (train, validation), strict=True):
        assert np.array_equal(label[known], on_slices(slices, axis, 7)[known]) and (label == 1).any()
    assert (
        train.sum() > 1.5 * validation.sum() and not (ndimage.binary_dilation(validation, iterations=2) & train).any()
    )


def test_blocks_go_where_scribbles_are(tmp_path):
    label = np.full(SHAPE, 9, np.uint8)
    label[:, 50, 44], label[7, :, 40] = VOIDS[:, 50, 44], VOIDS[7, :, 40]
    recipe = make_recipe(block_size=24)
    split = split_cores(dataset(tmp_path, label), recipe, ignore_label=9)
    blocks = BlockDataset(split.train, lambda item: SurveyCored()(split.load(item)), recipe, split.shapes)
    images, labels = np.array(
        [[block["image"], block["label"]] for block, _ in zip(blocks, range(60), strict=False)]
    ).swapaxes(0, 1)
    assert (labels != UNLABELLED).any(axis=(1, 2, 3, 4)).all()
    assert dice((images < -0.42)[labels != UNLABELLED], labels[labels != UNLABELLED]) > 0.85


def test_a_log_can_be_labelled_over_an_interval(tmp_path):
    write_dataset(tmp_path, "a")
    whole, part = (LoadLogd()(*list_labelled_logs(tmp_path, labelled_slices=rows))["label"] for rows in (None, "30-59"))
    assert np.array_equal(part[30:60], whole[30:60]) and (np.delete(part, range(30, 60), 0) == UNLABELLED).all()


def test_scores_leave_out_the_other_slices(tmp_path, capsys):
    files = save(tmp_path / "mask.nii", VOIDS.astype(np.uint8)), save(tmp_path / "label.nii", on_slices([5, 30]))
    main(["evaluate", *map(str, files), "--labelled_slices", "5,30"])
    assert json.loads(capsys.readouterr().out)["dice"] == 1
    with pytest.raises(SystemExit, match=r"label\.nii: it has slices 0 to 55, not 56"):
        main(["evaluate", *map(str, files), "--labelled_slices", "5,56"])


def test_suggested_slices_are_doubtful_and_apart_and_a_corrected_file_stays(tmp_path):
    _, voids = vuggy_cube((48, 48, 120))
    faint = np.zeros(voids.shape)
    for z in (25, 90):
        faint[..., z - 5 : z + 5] = 0.3 * VOIDS[:48, :48, :10]
    scan = save(tmp_path / "s.nii.gz", image_of(~voids * (1 - faint), noise=0.1))
    words = ["suggest", str(scan), f"--out={tmp_path / 'data'}", "--count=2"]
    main(words)
    label = load(tmp_path / "data" / "labels" / "s.nii.gz")
    chosen = np.flatnonzero((label != 2).any(axis=(0, 1)))
    assert np.abs(chosen - (25, 90)).max() <= 6 and np.array_equal(
        load(tmp_path / "data" / "images" / "s.nii.gz"), load(scan)
    )
    main(["core", str(scan), f"--out={tmp_path}", "--report=false"])
    assert np.array_equal(label[..., chosen], load(tmp_path / "s_seg.nii.gz")[..., chosen])
    assert split_cores(tmp_path / "data", make_recipe(), ignore_label=2).validation
    save(tmp_path / "data" / "labels" / "s.nii.gz", label[::-1])
    with pytest.raises(SystemExit, match="has been changed since"):
        main(words)

"""Labels as people have them: with either value for the pores, with the air as pore, and with several classes."""

import json

import numpy as np
import onnx
import pytest
import torch
from helpers import ball, dice, image_of, load, radius_from_axis, run_bundle, save, vuggy_cube

from custom_nets import LithosegError, measure_core, segment_core
from custom_nets.cli import main
from custom_nets.inferers import SlabInferer
from custom_nets.io.checkpoint import load_model
from custom_nets.networks.logits import void_logit
from custom_nets.training.block_dataset import BlockDataset
from custom_nets.training.recipes import make_network, make_recipe
from custom_nets.transforms import survey
from custom_nets.utils.classes import Classes
from custom_nets.utils.conventions import ANY_SOLID

CLASSES = "rock=0,void=10,clay=20,dense=30"
SHAPE = (48, 48, 40)


def run(*words):
    main([str(word) for word in words])


def scores(capsys, *words):
    capsys.readouterr()
    run("evaluate", *words)
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize(("pore", "rock"), [(1, 2), (0, 1), (0, 255)])
def test_a_mask_whose_lower_value_is_pore_needs_its_void_label(pore, rock):
    image, voids = vuggy_cube()
    mask = np.where(voids, pore, rock).astype(np.uint8)
    for options in ({}, {"sample": image}, {"sample": image, "void_label": rock}):
        with pytest.raises(LithosegError, match="void_label"):
            measure_core(mask, **options)
    assert measure_core(mask, void_label=pore).summary["porosity"] == pytest.approx(voids.mean())
    with pytest.raises(LithosegError, match="not 7"):
        measure_core(mask, void_label=7)


def test_one_phase_of_several_is_measured():
    mask = np.arange(24, dtype=np.uint8).reshape(2, 3, 4) % 4
    assert measure_core(mask, void_label=2).summary["porosity"] == 0.25


def test_training_and_scoring_stop_at_labels_whose_void_is_the_rock(tmp_path, capsys):
    image, voids = vuggy_cube()
    for name in "ab":
        save(tmp_path / "images" / f"{name}.nii", image)
        label = save(tmp_path / "labels" / f"{name}.nii", np.where(voids, 1, 2).astype(np.uint8))
    mask, quick = save(tmp_path / "mask.nii", voids.astype(np.uint8)), ["--epochs", 1, "--steps_per_epoch", 1]
    for command in (["train", "core", tmp_path, "--out", tmp_path / "run", *quick], ["evaluate", mask, label]):
        with pytest.raises(SystemExit, match="--void_label"):
            run(*command)
        run(*command, "--void_label", 1)
    assert json.loads((tmp_path / "run" / "training.json").read_text())["dice"]["before"] > 0.9
    assert scores(capsys, mask, label, "--void_label", 1)["dice"] == 1


def test_air_that_is_labelled_as_pore_is_not_scored(tmp_path, capsys):
    shape = (72, 72, 40)
    plug = radius_from_axis(shape) < 30
    voids = vuggy_cube(shape)[1] & plug
    scan = save(tmp_path / "images" / "a.nii", image_of(plug & ~voids))
    label = save(tmp_path / "labels" / "a.nii", (voids | ~plug).astype(np.uint8))
    mask = save(tmp_path / "mask.nii", voids.astype(np.uint8))
    assert scores(capsys, mask, label)["dice"] > 0.98 and scores(capsys, mask, label, "--sample", scan)["dice"] > 0.98
    run_bundle("evaluation", dataset_dir=tmp_path, output_dir=tmp_path / "out")
    assert json.loads((tmp_path / "out" / "metrics.json").read_text())["mean"]["dice"] > 0.9


def test_a_missed_core_makes_every_mean_worse(tmp_path):
    image, voids = vuggy_cube()
    for name, scan in {"found": image, "missed": image_of(np.ones(image.shape))}.items():
        save(tmp_path / "images" / f"{name}.nii", scan)
        save(tmp_path / "labels" / f"{name}.nii", voids.astype(np.uint8))
    run_bundle("evaluation", dataset_dir=tmp_path, output_dir=tmp_path / "out")
    report = json.loads((tmp_path / "out" / "metrics.json").read_text())
    mean, found = report["mean"], report["cores"]["found"]
    assert mean["precision"] == found["precision"] / 2 and mean["hausdorff95_voxels"] > 10 * found["hausdorff95_voxels"]
    assert report["count"]["precision"] == report["count"]["hausdorff95_voxels"] == 2


def phases(seed):
    rng, label = np.random.default_rng(seed), np.zeros(SHAPE, np.uint8)
    for value in [10, 20, 30] * 5:
        label[ball(SHAPE, rng.random(3) * SHAPE, rng.uniform(5, 8))] = value
    return image_of(np.choose(label // 10, [1, 0, 0.7, 1.6]), 0.04, seed), label


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("classes")
    for seed in range(4):
        for part, values in zip(("images", "labels"), phases(seed), strict=True):
            save(folder / part / f"c{seed}.nii", values)
    options = ["--classes", CLASSES, "--epochs", 1, "--steps_per_epoch", 90, "--block_size", 24]
    run("train", "core", folder, "--out", folder / "run", *options)
    return folder


def test_classes_are_learnt_written_counted_and_scored(trained, tmp_path, capsys):
    image, label = phases(9)
    run("pack", trained / "run", "--out", tmp_path / "model.zip")
    run("core", save(tmp_path / "s.nii", image), "--out", tmp_path, "--bundle", tmp_path / "model.zip")
    found, summary = load(tmp_path / "s_classes.nii.gz"), json.loads((tmp_path / "s_summary.json").read_text())
    assert np.array_equal(found == 10, load(tmp_path / "s_seg.nii.gz"))
    assert np.array_equal(found, segment_core(image, bundle=trained / "run").classes)
    scored = scores(capsys, tmp_path / "s_classes.nii.gz", save(tmp_path / "l.nii", label), "--classes", CLASSES)
    for name, value in {"rock": 0, "void": 10, "clay": 20, "dense": 30}.items():
        assert scored[f"dice_{name}"] == pytest.approx(dice(found == value, label == value))
        assert scored[f"dice_{name}"] > 0.75
        assert summary["class_shares"][name] == pytest.approx(np.mean(found == value))
    run_bundle("evaluation", trained / "run", dataset_dir=trained, output_dir=tmp_path / "scores")
    assert json.loads((tmp_path / "scores" / "metrics.json").read_text())["mean"]["dice_clay"] > 0.75


def test_onnx_and_the_metadata_name_the_classes(trained, tmp_path):
    run("export", "core", "--bundle", trained / "run", "--out", tmp_path / "a.onnx")
    properties = {entry.key: entry.value for entry in onnx.load(tmp_path / "a.onnx").metadata_props}
    assert json.loads(properties["classes"]) == {"rock": 0, "void": 10, "clay": 20, "dense": 30}
    metadata = json.loads((trained / "run" / "configs" / "metadata.json").read_text())
    channels = metadata["network_data_format"]["outputs"]["pred"]["channel_def"]
    assert channels == {"0": "rock", "1": "void", "2": "clay", "3": "dense"}


@pytest.mark.parametrize("streamed", [True, False])
def test_the_inferer_gives_every_classs_logits(trained, monkeypatch, streamed):
    monkeypatch.setattr("custom_nets.inferers.slab_inferer.can_stream", lambda _: streamed)
    network, x = load_model(trained / "run").network, torch.randn(1, 1, 30, 26, 40)
    with torch.no_grad():
        torch.testing.assert_close(SlabInferer(amp=False)(x, network), network(x), atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_a_change_of_classes_keeps_what_is_known_of_voids(shipped, trained):
    x, classes = torch.randn(1, 1, 24, 24, 24), Classes.named({"pore": 1, "calcite": 2, "clay": 3})
    widened = make_network(make_recipe(start=shipped, classes=classes))
    torch.testing.assert_close(void_logit(widened(x)), shipped.network(x), atol=0.13, rtol=1e-4)
    start = load_model(trained / "run")
    torch.testing.assert_close(make_network(make_recipe(start=start, classes=classes))(x), start.network(x)[:, :3])
    torch.testing.assert_close(make_network(make_recipe(start=start))(x), void_logit(start.network(x)[:, :2]))


@pytest.mark.parametrize(
    ("classes", "message"),
    [
        ("rock=0,void=10,clay=20", "it has 30"),
        ("rock=0,holes=10,clay=20,dense=30", "call it void"),
        (CLASSES + ",oil=40", "lacks oil"),
        ("rock=0,void=0", "its own value"),
    ],
)
def test_classes_that_do_not_fit_the_labels_are_refused(trained, tmp_path, classes, message):
    with pytest.raises(SystemExit, match=message):
        run("train", "core", trained, "--out", tmp_path, "--classes", classes)


def test_adapting_mixes_in_simulated_rock_whose_solids_have_no_class(shipped):
    recipe = make_recipe(start=shipped, classes=Classes.named({"rock": 0, "void": 1, "clay": 2}), block_size=24)
    own = {"image": survey(vuggy_cube(SHAPE)[0]), "label": np.full(SHAPE, 2, np.int8)}
    blocks = iter(BlockDataset([own], lambda item: item, recipe, [SHAPE]))
    labels = [set(next(blocks)["label"].unique().tolist()) for _ in range(12)]
    assert labels.count({2}) == 9 and all(label <= {ANY_SOLID, -1, 1} for label in labels if label != {2})

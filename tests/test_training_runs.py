"""A run from start to end: its budget, its bundle, its interruption, and its processes."""

import json
import os
import socket
import subprocess
import sys
import tracemalloc
from itertools import islice

import numpy as np
import pytest
import torch
from helpers import dice, load, run_bundle, save, vuggy_cube, write_dataset
from log_helpers import write_dataset as write_logs
from scipy import ndimage
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE
from custom_nets.cli import main
from custom_nets.engines import (
    BlockDataset,
    BlockInferer,
    CoreTrainer,
    make_loss,
    make_network,
    make_optimizer,
    make_recipe,
    split_cores,
    split_logs,
)
from custom_nets.inferers import SlabInferer
from custom_nets.io.checkpoint import load_model
from custom_nets.training.history import best_threshold_dice
from custom_nets.transforms import LoadLogd, ScaleLogd, SurveyCored, survey

SMALL = "--batch_size=2", "--block_size=24"


def train(data, out, *options, job="core"):
    main(["train", job, str(data), f"--out={out}", *SMALL, *options])
    return json.loads((out / "training.json").read_bytes()) if (out / "training.json").exists() else None


def weights(path, job="core"):
    return torch.cat([x.flatten().float() for x in load_model(path, job).network.state_dict().values()])


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Its labels are wider than the shipped weights would draw them."""
    folder = write_dataset(tmp_path_factory.mktemp("data"))
    for path in (folder / "labels").iterdir():
        save(path, ndimage.binary_dilation(load(path)).astype(np.uint8))
    return folder


@pytest.fixture(scope="module")
def trained(data, tmp_path_factory):
    train(data, out := tmp_path_factory.mktemp("trained"), "--epochs=2", "--steps_per_epoch=20")
    return out


def test_it_ends_with_the_scores_before_and_after_a_curve_and_tensorboard_logs(trained):
    record = json.loads((trained / "training.json").read_bytes())
    assert record["dice"]["after"] > max(record["dice"]["before"] + 0.1, record["dice"]["best_threshold"])
    assert (trained / "learning_curve.png").read_bytes().startswith(b"\x89PNG")
    events = EventAccumulator(str(trained / "tensorboard")).Reload()
    assert [event.step for event in events.Scalars("train_loss")] == list(range(1, 41))
    assert [event.value for event in events.Scalars("val_mean_dice")] == pytest.approx(
        list(record["validation_by_epoch"].values())
    )


def test_the_folder_is_a_bundle_that_infers_and_trains_on(data, trained, tmp_path):
    main(["core", str(data / "images" / "c0.nii.gz"), f"--out={tmp_path}", f"--bundle={trained}"])
    run_bundle("inference", trained, dataset_dir=data, output_dir=tmp_path / "own")
    assert np.array_equal(mask := load(tmp_path / "c0_seg.nii.gz"), load(tmp_path / "own" / "c0_seg.nii.gz"))
    assert dice(mask, load(data / "labels" / "c0.nii.gz")) > 0.9
    assert "trained" in json.loads((tmp_path / "c0_summary.json").read_bytes())["model"]["model"]
    run_bundle(
        "training", trained, dataset_dir=data, output_dir=tmp_path / "on", epochs=1, steps_per_epoch=1, batch_size=2
    )
    first, second = (json.loads((run / "training.json").read_bytes())["dice"] for run in (trained, tmp_path / "on"))
    assert second["before"] == first["after"]
    assert not any(str(data).encode() in path.read_bytes() for path in trained.rglob("*") if path.is_file())


def test_a_run_that_makes_it_worse_hands_back_what_it_began_with_and_says_so(data, tmp_path, capsys):
    record = train(data, tmp_path, "--epochs=1", "--steps_per_epoch=2", "--learning_rate=0.5")
    assert record["validation_by_epoch"]["1"] < record["dice"]["before"] == record["dice"]["after"]
    assert torch.equal(weights(tmp_path), weights(KARST_BUNDLE)) and "Training made it worse" in capsys.readouterr().err


def test_the_threshold_is_the_best_there_is():
    image, voids = vuggy_cube()
    best = max(dice(image < level, voids) for level in range(6000, 15000, 50))
    assert best_threshold_dice([{"image": survey(image), "label": voids.view(np.int8)}]) == pytest.approx(
        best, abs=0.003
    )


def test_minutes_fit_the_schedule_to_the_clock(data, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(CoreTrainer, "seconds", property(lambda trainer: 2.0 * trainer.state.iteration))
    train(data, tmp_path, "--minutes=1", "--steps_per_epoch=8")
    rates = [event.value for event in EventAccumulator(str(tmp_path / "tensorboard")).Reload().Scalars("learning_rate")]
    assert 27 <= len(rates) <= 31 and rates[-1] < 0.1 * max(rates)
    assert f"after {len(rates)} steps" in (said := "".join(capsys.readouterr())) and "more --minutes" in said
    assert load_model(tmp_path / "model_last.pt").training["steps"] == len(rates)
    train(data, tmp_path, "--resume", "--steps_per_epoch=8")
    assert load_model(tmp_path / "model_last.pt").training["steps"] == len(rates)


@pytest.mark.parametrize("writes", [0, 1, 2, 4, 9])
def test_stopped_at_any_write_a_run_resumes_to_the_same_model(data, trained, tmp_path, monkeypatch, writes):
    options, count, rename = ("--epochs=2", "--steps_per_epoch=20"), iter(range(writes)), os.replace
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="130"):
        patch.setattr(os, "replace", lambda *paths: rename(*paths) if next(count, None) is not None else interrupt())
        train(data, tmp_path, *options)
    train(data, tmp_path, "--resume", *options[writes > 1 :])
    for name in ("model.pt", "models/model.pt", "model_last.pt", "training.json", "configs/metadata.json"):
        assert (tmp_path / name).read_bytes() == (trained / name).read_bytes()


def interrupt():
    raise KeyboardInterrupt


def test_a_run_resumes_only_with_its_own_data_and_options_but_may_go_on_longer(data, tmp_path):
    train(data, tmp_path / "run", "--epochs=1", "--steps_per_epoch=2")
    again = "--resume", "--epochs=2", "--steps_per_epoch=2"
    with pytest.raises(SystemExit, match="another --learning_rate"):
        train(data, tmp_path / "run", *again, "--learning_rate=0.1")
    with pytest.raises(SystemExit, match="another set of labels"):
        train(write_dataset(tmp_path / "other"), tmp_path / "run", *again)
    assert list(train(data, tmp_path / "run", *again)["loss_by_epoch"]) == ["1", "2"]


def test_a_users_own_configs_and_docs_are_not_replaced(data, tmp_path):
    for path in (tmp_path / "docs" / "README.md", tmp_path / "LICENSE", tmp_path / "configs" / "train.json"):
        path.parent.mkdir(exist_ok=True), path.write_text("mine")
    with pytest.raises(SystemExit, match=r"train\.json: lithoseg has no record"):
        train(data, tmp_path)
    (tmp_path / "configs" / "train.json").rename(tmp_path / "training.json")
    with pytest.raises(SystemExit, match=r"training\.json: lithoseg has no record"):
        train(data, tmp_path)
    (tmp_path / "training.json").unlink()
    train(data, tmp_path, "--epochs=1", "--steps_per_epoch=1")
    assert (tmp_path / "docs" / "README.md").read_text() == (tmp_path / "LICENSE").read_text() == "mine"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--minutes=1", "--epochs=1"], "keep one"),
        (["--folds=2"], "--folds is not understood"),
        (["--start_from=shipped", "--preset=paper"], "of the preset compact"),
        ([f"--start_from={LOG_BUNDLE}"], "model for logs"),
    ],
)
def test_options_that_do_not_fit_are_refused(data, tmp_path, options, cause):
    with pytest.raises(SystemExit, match=cause):
        train(data, tmp_path, *options)


@pytest.mark.parametrize("job", ["core", "log"])
def test_data_beyond_the_memory_allowed_wait_on_disk_and_give_the_same_blocks(tmp_path, monkeypatch, job):
    recipe = make_recipe(job=job, block_size=24)
    if job == "core":
        split, scale = (
            split_cores(write_dataset(tmp_path, 16, shape=(80, 80, 80)), recipe, labelled_slices="all"),
            SurveyCored(),
        )
    else:
        split, scale = split_logs(write_logs(tmp_path), recipe, LoadLogd())[0], ScaleLogd()

    def blocks():
        dataset = BlockDataset(
            split.train, lambda item: scale(split.load(item)), recipe, split.shapes, spool_dir=tmp_path
        )
        tracemalloc.start()
        cut = [block["image"].sum() + block["label"].sum() for block in islice(dataset, 40)]
        held = tracemalloc.get_traced_memory()[0]
        tracemalloc.stop()
        return cut, held

    in_memory = blocks()
    monkeypatch.setattr("custom_nets.training.block_dataset.HELD_VOXELS", 0)
    monkeypatch.setattr("custom_nets.training.core_data.HELD_VOXELS", 0)
    on_disk = blocks()
    assert on_disk[0] == in_memory[0] and (job == "log" or on_disk[1] < in_memory[1] / 10)


@pytest.mark.parametrize(("job", "start"), [("core", "scratch"), ("log", "shipped")])
def test_two_processes_take_the_steps_of_one(data, tmp_path, job, start):
    """Plain SGD shows the gradients themselves; Adam would magnify the rounding of those near zero."""
    bundle, data = (KARST_BUNDLE, data) if job == "core" else (LOG_BUNDLE, write_logs(tmp_path / "logs"))
    sgd = {"_target_": "torch.optim.SGD", "params": "$@network_def.parameters()", "lr": 0.02}
    options = {
        "dataset_dir": data,
        "start_from": start,
        "epochs": 1,
        "steps_per_epoch": 4,
        "batch_size": 4,
        "block_size": 32,
    }
    options |= {"amp": False, "optimizer": sgd, "labelled_slices": "2-27", "recipe#freeze_norms_at": 1}
    run_bundle("training", bundle, output_dir=tmp_path / "one", **options)
    run_bundle("training", bundle, output_dir=tmp_path / "none", **options | {"optimizer": sgd | {"lr": 0.0}})
    configs = [str(bundle / "configs" / name) for name in ("train.json", "multi_gpu_train.json")]
    command = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", "--master_addr=127.0.0.1"]
    command += [f"--master_port={free_port()}", "-m", "monai.bundle", "run", "training", f"--config_file={configs}"]
    flags = [f"--{name}={value}" for name, value in options.items()]
    subprocess.run([*command, *flags, f"--output_dir={tmp_path / 'two'}"], check=True, timeout=200)
    one, two, none = (
        load_model(tmp_path / run / "model_last.pt", job).network.state_dict() for run in ("one", "two", "none")
    )
    learnt, statistics = ([name for name in one if word in name] for word in ("weight", "running"))
    difference, change = (
        torch.cat([(one[name] - other[name]).flatten() for name in learnt]).norm() for other in (two, none)
    )
    print(f"{difference / change:.2g} of the change")
    assert difference < 0.01 * change
    torch.testing.assert_close(*({name: run[name] for name in statistics} for run in (one, two)), rtol=1e-3, atol=1e-4)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def test_processes_without_the_config_for_them_are_refused(data, tmp_path, monkeypatch):
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(SystemExit, match=r"add multi_gpu_train\.json"):
        run_bundle("training", dataset_dir=data, output_dir=tmp_path)
    with pytest.raises(SystemExit, match="WORLD_SIZE is 2, but RANK is not set"):
        run_bundle("training", dataset_dir=data, output_dir=tmp_path, distributed=True)


def test_cudnn_times_its_algorithms_for_blocks_but_not_for_validation(data, tmp_path, monkeypatch):
    seen = []
    for inferer, method in ((BlockInferer, "__call__"), (SlabInferer, "segment")):

        def noting(self, *args, original=getattr(inferer, method)):  # noqa: B008
            seen.append((type(self), torch.backends.cudnn.benchmark))
            return original(self, *args)

        monkeypatch.setattr(inferer, method, noting)
    run_bundle("training", dataset_dir=data, output_dir=tmp_path, epochs=1, steps_per_epoch=1, block_size=24)
    assert seen == [(SlabInferer, False), (BlockInferer, True), (SlabInferer, False)]


@pytest.mark.parametrize("job", ["core", "log"])
def test_a_step_makes_no_tensor_on_another_device_and_waits_for_no_value(job):
    """The meta device fails on both, as it has no values."""
    recipe = make_recipe("compact", job)
    network = make_network(recipe).to("meta")
    optimizer = make_optimizer(recipe, network)
    image = torch.empty(2, network.arguments["in_channels"], *recipe.block_size, device="meta")
    make_loss(recipe)(network(image), image[:, :1].to(torch.int8)).backward()
    optimizer.step()
    assert all(optimizer.state[parameter] for parameter in network.parameters())

"""The functions for notebooks against the command line's files, and our parts in someone else's bundle."""

import csv
import dataclasses
import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from helpers import ball, dice, load, save, vuggy_cube, write_dataset
from monai.bundle import ConfigParser
from monai.data import MetaTensor
from PIL import Image

from custom_nets import LithosegError, measure_core, segment_core, segment_log
from custom_nets.cli import main
from custom_nets.simulation import Scanner, simulate_core, simulate_log


def assert_same_table(table, path):
    with path.open(newline="") as file:
        rows = list(csv.DictReader(file))
    assert rows and list(table) == list(rows[0])
    for name, values in table.items():
        cells = [row[name] or ("0" if name == "set" else "nan") for row in rows]
        if values.dtype.kind == "U":
            assert values.tolist() == cells
        else:
            np.testing.assert_allclose(values, np.array(cells, float), rtol=1e-5, atol=1e-4)


def assert_same_summary(summary, path, source):
    assert json.loads(json.dumps(summary)) == json.loads(path.read_bytes()) | {"source": source}


def test_a_core_is_the_command_lines(tmp_path, monkeypatch):
    scan = np.ascontiguousarray(simulate_core((22, 0), (56, 48, 40), "air", Scanner(), False, "karst").image)
    path, before = save(tmp_path / "plug.nii.gz", scan), scan.copy()
    main(["core", str(path), "--out", str(tmp_path), "--voxel_size", "0.1,0.1,0.2"])
    monkeypatch.chdir(tmp_path)
    files = set(tmp_path.rglob("*"))
    for given, source in ((scan, "array"), (path, path.name)):
        core = segment_core(given, voxel_size_mm=np.array([0.1, 0.1, 0.2]))
        assert core.mask.any() and np.array_equal(core.mask, load(tmp_path / "plug_seg.nii.gz"))
        assert core.mask[core.sample].mean() == pytest.approx(core.summary["mask_porosity"]) and not core.sample.all()
        assert_same_summary(core.summary, tmp_path / "plug_summary.json", source)
        assert_same_table(core.voids, tmp_path / "plug_voids.csv")
        assert_same_table(core.profile, tmp_path / "plug_profile.csv")
    assert np.array_equal(scan, before) and scan.flags.writeable and set(tmp_path.rglob("*")) == files
    with pytest.raises(dataclasses.FrozenInstanceError):
        core.mask = None


def test_a_mask_is_measured_as_by_the_command_line(tmp_path):
    mask = np.asfortranarray(ball((30, 24, 20), (10, 12, 9), 6) * np.uint8(255))
    mask[25:] = 7
    path, before = save(tmp_path / "ball.nii.gz", mask), mask.copy()
    main(["measure", str(path), "--out", str(tmp_path), "--voxel_size", "0.5", "--ignore_label", "7"])
    for given, source in ((mask, "array"), (str(path), path.name)):
        core = measure_core(given, voxel_size_mm=0.5, ignore_label=7)
        assert_same_summary(core.summary, tmp_path / "ball_summary.json", source)
        assert_same_table(core.voids, tmp_path / "ball_voids.csv")
    assert np.array_equal(mask, before)
    voids = measure_core(mask == 255).voids
    assert [voids[f"{axis}_voxels"].item() for axis in "xyz"] == pytest.approx([10, 12, 9])


def test_a_log_is_the_command_lines(tmp_path):
    image = simulate_log((20, 0), 300, 120, "optical", fractured=True).image
    Image.fromarray(image).save(path := tmp_path / "well.png")
    hole = {"diameter_mm": 216, "top_m": 1500, "step_m": 0.005, "inclination_deg": 0}
    main(["log", str(path), "--out", str(tmp_path), *(f"--{name}={value}" for name, value in hole.items())])
    opaque = np.dstack([image, np.full_like(image[..., 0], 255)])
    for given, source in ((image, "array"), (opaque, "array"), (path, path.name)):
        well = segment_log(given, **hole)
        assert np.array_equal(well.mask, np.asarray(Image.open(tmp_path / "well_seg.png")) > 0)
        assert_same_summary(well.summary, tmp_path / "well_summary.json", source)
        assert_same_table(well.picks, tmp_path / "well_picks.csv")


def test_other_arrays_are_read_and_left_as_they_were():
    scan = vuggy_cube()[0]
    expected = segment_core(scan, amp=False).mask
    for given in (scan.astype(">u2"), scan.astype(np.int64), torch.from_numpy(scan.astype(np.float32))):
        assert np.count_nonzero(segment_core(given, amp=False).mask != expected) <= 2
    assert segment_core(scan[:, :, 9]).mask.shape == (40, 36, 1)

    gapped = np.asfortranarray(scan, np.float32)
    gapped[:, :, 12:15] = np.nan
    before = gapped.copy()
    assert not segment_core(gapped).sample[:, :, 12:15].any()
    assert not segment_core(np.ma.masked_array(scan, np.isnan(gapped))).sample[:, :, 12:15].any()
    assert segment_log(gapped[0]).summary["null_share"] == pytest.approx(3 / 32)
    assert np.array_equal(gapped, before, equal_nan=True)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: segment_core(np.zeros((1, 1, 8, 8, 8))), r"scan: its shape is \(1, 1, 8, 8, 8\); .* \(x, y, z\)"),
        (lambda: segment_core(np.zeros((8, 0, 8))), r"its shape is \(8, 0, 8\)"),
        (lambda: segment_core(None), "of type NoneType"),
        (lambda: segment_core([[1, 2], [3]]), "cannot read this list"),
        (lambda: segment_core(np.zeros((8, 8, 8), complex)), "complex128"),
        (lambda: segment_core(np.full((8, 8, 8), np.nan)), "no voxel has a finite value"),
        (lambda: segment_core("absent.nii.gz"), "no such file"),
        (lambda: segment_core(np.ones((8, 8, 8)), voxel_size_mm=-1), "^voxel_size_mm is -1"),
        (lambda: measure_core(np.arange(8).reshape(2, 2, 2)), "a mask has two values.* with ignore_label"),
        (lambda: measure_core(np.ones((4, 4, 4)), ignore_label=1), "no voxel is inside"),
        (lambda: measure_core(np.ones((4, 4, 4)), sample=np.ones((4, 4, 5))), r"^sample: its shape is \(4, 4, 5\)"),
        (lambda: measure_core(np.ones((4, 4, 4)), sample=np.full((4, 4, 4), np.nan)), "^sample: no voxel has a finite"),
        (lambda: segment_log(np.zeros((3, 40, 40))), "colours last"),
        (lambda: segment_log(np.zeros((40, 40)), diameter_mm=8.5), "^diameter_mm is 8.5; check its unit"),
    ],
)
def test_a_mistake_is_told_in_one_line(call, message):
    with pytest.raises(LithosegError, match=message) as caught:
        call()
    assert "\n" not in str(caught.value)


def test_measuring_needs_no_torch():
    code = "import sys, custom_nets as c; c.measure_core([[0, 1], [0, 0]]).summary; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("axes", [3, 2])
def test_our_network_and_loss_train_in_a_plain_bundle(tmp_path, axes):
    write_dataset(tmp_path, 2, shape=(27, 22, 14))
    keys = ["image", "label"]
    volumes = {
        "_target_": "custom_nets.networks.MultiScaleAttentionUNet",
        "features": [[8, 8], [8]],
        "head_features": [8],
    }
    images = {"_target_": "custom_nets.networks.SWSDSNet", "features": [4, 8]}
    transforms = [
        {"_target_": "LoadImaged", "keys": keys, "ensure_channel_first": True},
        {"_target_": "NormalizeIntensityd", "keys": "image"},
        {"_target_": "Lambdad", "keys": keys, "func": "$lambda x: x[..., 7]", "_disabled_": axes == 3},
    ]
    data = [{key: str(tmp_path / f"{key}s" / f"c{i}.nii.gz") for key in keys} for i in range(2)]
    config = {
        "network_def": volumes if axes == 3 else images,
        "loss": {"_target_": "custom_nets.losses.DiceBoundaryLoss", "sobel_scale": 1 / 16},
        "dataset": {
            "_target_": "CacheDataset",
            "data": data,
            "transform": {"_target_": "Compose", "transforms": transforms},
        },
        "trainer": {
            "_target_": "SupervisedTrainer",
            "device": "cpu",
            "max_epochs": 40,
            "train_data_loader": {"_target_": "DataLoader", "dataset": "@dataset", "batch_size": 2},
            "network": "@network_def",
            "optimizer": {"_target_": "torch.optim.Adam", "params": "$@network_def.parameters()", "lr": 0.03},
            "loss_function": "@loss",
        },
        "inferer": {"_target_": "SlidingWindowInferer", "roi_size": [16] * axes, "sw_batch_size": 2},
    }
    torch.manual_seed(0)
    bundle = ConfigParser(config)
    image, label = (bundle.dataset[0][key][None] for key in keys)
    bundle.trainer.run()
    logits = bundle.inferer(image, bundle.network_def.eval())
    assert isinstance(logits, MetaTensor) and logits.shape == image.shape and torch.equal(logits.affine, image.affine)
    assert dice(logits.detach().numpy() > 0, label.numpy()) > 0.8


def test_a_sample_is_a_second_mask_or_the_scan(tmp_path):
    core = simulate_core((22, 0), (56, 48, 40), "air", Scanner(), False, "karst")
    within = measure_core(core.label, sample=core.sample)
    assert within.summary["porosity"] == pytest.approx(core.label[core.sample].mean())
    assert np.array_equal(within.sample, core.sample)
    mask, scan = save(tmp_path / "m.nii", core.label.astype(np.uint8)), save(tmp_path / "s.nii.gz", core.image)
    main(["measure", str(mask), "--sample", str(scan), "--out", str(tmp_path), "--voxel_size", "1"])
    for given in (core.image, scan):
        outlined = measure_core(core.label, sample=given, voxel_size_mm=1)
        assert_same_summary(outlined.summary, tmp_path / "m_summary.json", "array")
        assert dice(outlined.sample, core.sample) > 0.95


def test_a_scan_as_sample_is_not_held_and_may_have_no_outline(tmp_path, monkeypatch):
    image, voids = vuggy_cube()
    monkeypatch.setattr("custom_nets.io.volumes.Stream.__array__", lambda *_, **__: pytest.fail("it was read whole"))
    assert measure_core(voids, sample=save(tmp_path / "s.nii", image)).summary["sample"] == "scan"


def test_measuring_on_the_command_line_says_what_it_found(tmp_path):
    save(tmp_path / "~ball.nii", ball((12, 12, 12), (6, 6, 6), 3).astype(np.uint8))
    words = [sys.executable, "-m", "custom_nets", "measure", "~ball.nii", "--out", "."]
    told = subprocess.run(words, cwd=tmp_path, check=True, capture_output=True, text=True).stderr
    assert "1 void, porosity" in told and "~ball_report.html" in told

"""MONAI's networks and losses, from training to a packed zip."""

import io
import json
import re
from pathlib import Path

import log_helpers
import monai.bundle
import monai.losses
import numpy as np
import pytest
import torch
from helpers import dice, load, run_bundle, save, vuggy_cube, write_dataset

from custom_nets import LithosegError, segment_core, segment_log
from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE
from custom_nets.cli import main
from custom_nets.engines import Progress
from custom_nets.inferers import LogInferer, SlabInferer
from custom_nets.io.checkpoint import Model, dump_model, load_model
from custom_nets.losses import DiceBoundaryLoss
from custom_nets.losses.labelled_only import LabelledOnly
from custom_nets.networks import MultiScaleAttentionUNet, SWSDSNet, presets
from custom_nets.networks.catalogue import build_network
from custom_nets.networks.layer_sizes import halo_of
from custom_nets.transforms.blocks import BlockCutter
from custom_nets.utils.conventions import UNLABELLED

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file", "ignore:single channel prediction")

QUICK = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2, "block_size": 24}
CORE = {"spatial_dims": 3, "in_channels": 1}
UNET = {"_target_": "UNet", **CORE, "out_channels": 1, "channels": [4, 8, 8], "strides": [2, 2], "dropout": 0.1}
MANUAL = (Path(__file__).parents[1] / "docs" / "training.md").read_text("utf-8")
SHOWN = [json.loads(block) for block in re.findall(r"^```json\n(.*?)^```", MANUAL, re.MULTILINE | re.DOTALL)]


@pytest.fixture(scope="module")
def sparse(tmp_path_factory):
    """Every third slice is labelled, and the others have the value 2."""
    folder = write_dataset(tmp_path_factory.mktemp("sparse"))
    for path in (folder / "labels").iterdir():
        save(path, np.where(np.arange(32) % 3, np.uint8(2), load(path)))
    return {"dataset_dir": str(folder), "ignore_label": 2}


@pytest.mark.parametrize("name", ["SegResNet", "UNet"])
def test_the_manuals_configs_go_from_sparse_labels_to_a_zip(sparse, tmp_path, name):
    (override,) = (config for config in SHOWN if config["network_def"]["_target_"] == name)
    (own := tmp_path / "own.json").write_text(json.dumps(override))
    run, files = tmp_path / "run", [str(KARST_BUNDLE / "configs" / "train.json"), str(own)]
    options = QUICK | {"steps_per_epoch": 100, "output_dir": str(run)}
    monai.bundle.run("training", config_file=files, **sparse, **options)
    main(["pack", str(run), "--out", str(archive := tmp_path / "baseline.zip")])

    image, voids = vuggy_cube((45, 19, 33), seed=9)
    main(["core", str(save(tmp_path / "s.nii", image)), "--out", str(tmp_path), "--bundle", str(archive)])
    run_bundle("inference", run, dataset_dir=tmp_path / "s.nii", output_dir=tmp_path / "own")
    assert dice(mask := load(tmp_path / "s_seg.nii.gz"), voids) > 0.8
    assert np.array_equal(mask, load(tmp_path / "own" / "s_seg.nii.gz"))

    run_bundle("evaluation", run, output_dir=tmp_path, **sparse)
    (held,) = json.loads((run / "training.json").read_bytes())["split"]["validation"]
    model, scores = load_model(archive), json.loads((tmp_path / "metrics.json").read_bytes())["cores"]
    assert type(model.network).__name__ == name
    assert scores[held]["dice"] == pytest.approx(model.training["val_mean_dice"])
    run_bundle("training", start_from=archive, output_dir=tmp_path / "on", **sparse, **QUICK)
    assert json.loads((tmp_path / "on" / "training.json").read_bytes())["dice"]["before"] > 0.8
    main(["export", "core", "--bundle", str(archive), "--out", str(tmp_path / "baseline.onnx")])


def test_a_network_with_dropout_resumes_to_the_same_weights(sparse, tmp_path, monkeypatch):
    options = sparse | QUICK | {"network_def": UNET, "epochs": 2}
    run_bundle("training", output_dir=tmp_path / "whole", **options)
    with monkeypatch.context() as patch, pytest.raises(SystemExit, match="stopped"):
        patch.setattr(Progress, "_start", stop_in_the_second_epoch)
        run_bundle("training", output_dir=tmp_path / "broken", **options)
    with pytest.raises(SystemExit, match="that run had another"):
        run_bundle(
            "training", output_dir=tmp_path / "broken", resume=True, **options | {"network_def": UNET | {"dropout": 0}}
        )
    with pytest.raises(SystemExit, match=r"another loss \(the preset's, not FocalLoss\)"):
        run_bundle("training", output_dir=tmp_path / "broken", resume=True, loss={"_target_": "FocalLoss"}, **options)
    with pytest.raises(SystemExit, match=r"another kind of network \(UNet, not the preset's\)"):
        run_bundle("training", output_dir=tmp_path / "broken", resume=True, **sparse, **QUICK)
    run_bundle("training", output_dir=tmp_path / "broken", resume=True, **options)
    whole, broken = (load_model(tmp_path / run / "model_last.pt").network.state_dict() for run in ("whole", "broken"))
    torch.testing.assert_close(whole, broken, rtol=0, atol=0)


def stop_in_the_second_epoch(progress, trainer, start=Progress._start):
    start(progress, trainer)
    if trainer.state.epoch == 2:
        raise LithosegError("stopped")


@pytest.mark.parametrize(
    "network",
    [
        {"_target_": "DynUNet", "kernel_size": [3] * 4, "strides": [1, 2, 2, 2], "upsample_kernel_size": [2] * 3}
        | {"filters": [4, 4, 8, 8], "deep_supervision": True},
        {"_target_": "BasicUNetPlusPlus", "features": [4] * 6},
        {"_target_": "AttentionUnet", "channels": [4, 8], "strides": [2]},
        {"_target_": "SegResNetDS", "init_filters": 4, "blocks_down": [1, 1, 1], "dsdepth": 2},
        {"_target_": "UNETR", "img_size": 32, "feature_size": 2, "hidden_size": 12, "mlp_dim": 8, "num_heads": 2},
    ],
    ids=lambda network: network["_target_"],
)
def test_other_kinds_of_network_train_and_segment_any_size(sparse, tmp_path, network):
    run_bundle("training", output_dir=tmp_path, network_def=network | CORE | {"out_channels": 2}, **sparse, **QUICK)
    assert segment_core(vuggy_cube((37, 9, 50))[0], bundle=tmp_path).mask.shape == (37, 9, 50)


@pytest.mark.parametrize(("network", "depths"), [({"network_def": UNET}, range(24)), ({}, range(8, 16))])
def test_a_network_that_blends_windows_learns_at_every_depth_of_them(tmp_path, monkeypatch, network, depths):
    """Otherwise it segments well near the middle of each window, and marks sheets of void between them."""
    data, seen, cut = write_dataset(tmp_path / "data", 2, shape=(24, 24, 60)), set(), BlockCutter.cut
    for path in (data / "labels").iterdir():
        save(path, np.broadcast_to(np.eye(24, dtype=np.uint8)[..., None], (24, 24, 60)).copy())

    def noting(cutter, size, rng, centred):
        if cutter.label.shape != (24, 24, 60):  # Simulated rock is labelled throughout.
            return cut(cutter, size, rng, centred)
        cutter.thin = False
        for _ in range(200):
            seen.update(np.nonzero((block := cut(cutter, size, rng, centred))["label"] != UNLABELLED)[3].tolist())
        return block

    monkeypatch.setattr(BlockCutter, "cut", noting)
    run_bundle("training", dataset_dir=data, labelled_slices="30", output_dir=tmp_path, **network, **QUICK)
    assert seen == set(depths)


def test_a_log_network_learns_in_folds(tmp_path):
    network = {"_target_": "SegResNet", "spatial_dims": 2, "in_channels": 4, "blocks_down": [1, 1], "blocks_up": [1]}
    options = QUICK | {"network_def": network, "folds": 2, "steps_per_epoch": 60, "block_size": "31,48"}
    run_bundle(
        "training", LOG_BUNDLE, dataset_dir=log_helpers.write_dataset(tmp_path / "d"), output_dir=tmp_path, **options
    )
    mask = log_helpers.draw([(28, 14, 200)], (61, 50))
    assert load_model(tmp_path, "log").network.window == (32, 48)
    assert dice(segment_log(log_helpers.image_of(mask, 7), bundle=tmp_path).mask, mask) > 0.75


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"network_def": UNET | {"in_channels": 3}}, "in_channels 1"),
        ({"network_def": UNET | {"spatial_dims": 2}}, "spatial_dims 3"),
        ({"network_def": UNET | {"out_channels": 3}}, "gives 3 channels"),
        ({"network_def": UNET | {"dropout": "$np.float64(0.1)"}}, "cannot store UNet's arguments"),
        (
            {"network_def": {"_target_": "torch.nn.Conv3d", "in_channels": 1, "out_channels": 1, "kernel_size": 1}},
            "name",
        ),
        ({"network_def": {"_target_": "Segresnet"}}, "Segresnet.* spelling"),
        ({"network_def": UNET, "start_from": "shipped"}, "cannot take the weights"),
        ({"loss": {"_target_": "DiceCELoss"}}, '"sigmoid": true'),
        ({"loss": {"_target_": "DiceLoss", "softmax": True}}, '"sigmoid": true'),
        ({"network_def": UNET | {"out_channels": 2}, "loss": {"_target_": "DiceLoss", "softmax": True}}, "to_onehot_y"),
    ],
)
def test_what_cannot_be_trained_or_saved_is_refused_before_the_first_step(sparse, tmp_path, changes, cause):
    with pytest.raises(SystemExit, match=cause) as stop:
        run_bundle("training", output_dir=tmp_path, **sparse, **QUICK, **changes)
    assert "\n" not in stop.value.code and not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["eval", "os.system", "Transchex", "LPIPS", "DenseNet121", "TorchVisionFCModel", 3])
def test_a_checkpoint_names_nothing_but_a_segmentation_network(shipped, tmp_path, name):
    state = torch.load(io.BytesIO(dump_model(shipped)), weights_only=True)
    state._metadata["lithoseg"] |= {"architecture": name, "network": {}}
    torch.save(state, tmp_path / "model.pt")
    with pytest.raises(LithosegError, match="do not fit") as refusal:
        load_model(tmp_path)
    assert isinstance(refusal.value.__cause__, LookupError)


def test_opening_a_checkpoint_fetches_no_pretrained_weights(tmp_path, monkeypatch):
    monkeypatch.setattr("monai.networks.nets.efficientnet._load_state_dict", lambda *_: pytest.fail("it downloads"))
    arguments = {"in_channels": 4, "out_channels": 1, "backbone": "efficientnet-b0", "pretrained": True}
    (tmp_path / "model.pt").write_bytes(
        dump_model(Model(build_network("FlexibleUNet", arguments), "compact", "colour"))
    )
    assert load_model(tmp_path, "log").network.arguments == arguments


LOSSES = {
    "DiceCE": (1, monai.losses.DiceCELoss(sigmoid=True)),
    "softmax": (2, monai.losses.DiceCELoss(softmax=True, to_onehot_y=True)),
    "pooled": (1, monai.losses.DiceLoss(sigmoid=True, batch=True)),
    "focal": (1, monai.losses.FocalLoss()),
    "torch": (1, torch.nn.BCEWithLogitsLoss()),
    "Hausdorff": (1, monai.losses.HausdorffDTLoss(sigmoid=True)),
    "ours": (2, DiceBoundaryLoss(cross_entropy_weight=1)),
}


@pytest.mark.parametrize("name", LOSSES)
def test_unlabelled_voxels_reach_no_loss(name):
    (channels, loss), generator = LOSSES[name], torch.Generator().manual_seed(0)
    logits = torch.randn(2, channels, 8, 8, 12, generator=generator, requires_grad=True)
    label = (torch.rand(2, 1, 8, 8, 12, generator=generator) < 0.3).to(torch.int8)
    label[..., 5:] = UNLABELLED
    (value := LabelledOnly(loss)(logits, label)).backward()
    assert logits.grad[..., :5].any() and not logits.grad[..., 5:].any()
    assert LabelledOnly(loss)(torch.cat([logits[..., :5], 9 * logits[..., 5:]], -1), label) == value
    if name not in ("Hausdorff", "ours"):
        torch.testing.assert_close(value, loss(logits[..., :5], label[..., :5].float()))
    assert LabelledOnly(loss)(logits, torch.full_like(label, UNLABELLED)).isfinite()


def test_a_loss_of_distances_gets_whole_blocks():
    logits, label = torch.full((1, 1, 16, 16), -20.0), torch.zeros(1, 1, 16, 16)
    label[..., 3:8, 3:8], logits[..., 5:11, 5:11] = 1, 20
    loss, partly = LOSSES["Hausdorff"][1], label.index_fill(3, torch.tensor([14, 15]), UNLABELLED)
    torch.testing.assert_close(LabelledOnly(loss)(logits, partly), loss(logits, label))


@pytest.mark.parametrize("job", ["core", "log"])
@torch.no_grad()
def test_a_deeper_network_gets_the_wider_halo_that_it_needs(job):
    torch.manual_seed(0)
    if job == "core":
        network = MultiScaleAttentionUNet(**presets.COMPACT | {"features": ((4,) * 6,), "head_features": (4,)})
        x, tiled, usual = torch.randn(1, 1, 900, 24, 24), lambda **o: SlabInferer((128, 64, 64), amp=False, **o), 32
    else:
        network = SWSDSNet(features=(4,) * 8, deformable=False, attention="none")
        x, tiled, usual = torch.randn(1, 1, 3072, 128), lambda **o: LogInferer(256, amp=False, **o), 96
    for _ in range(30):  # Without statistics in its norms, its deep levels hardly count.
        network(torch.randn_like(x).repeat(2, *[1] * (x.ndim - 1)))
    assert halo_of(network.eval(), 1, x.ndim - 2) > 2 * usual
    whole = tiled(halo=x.shape[2] // 2)(x, network)
    derived, fixed = ((tiled(**options)(x, network) - whole).std() / whole.std() for options in ({}, {"halo": usual}))
    assert derived < 0.02 and derived < fixed / 3


def test_a_package_that_a_network_needs_is_named(sparse, tmp_path, monkeypatch):
    absent, _ = monai.utils.optional_import("absent_package")
    monkeypatch.setattr("monai.networks.nets.UNet.forward", lambda *_: absent.rearrange())
    with pytest.raises(SystemExit, match=r"MONAI needs another package: import absent_package.* Install it"):
        run_bundle("training", output_dir=tmp_path, network_def=UNET, **sparse, **QUICK)

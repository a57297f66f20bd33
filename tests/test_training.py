import json

import numpy as np
import pytest
import torch
from helpers import dice, load, run_bundle, save, vuggy_cube, write_dataset

from custom_nets.engines import BlockInferer, make_network, make_recipe, split_cores
from custom_nets.io.checkpoint import load_model
from custom_nets.training.optimizers import ConvMuon
from custom_nets.transforms import survey
from custom_nets.transforms.blocks import BlockCutter

QUICK = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2, "block_size": 24}


@pytest.fixture
def data(tmp_path):
    return write_dataset(tmp_path / "data", void=255)


def test_training_learns_and_inference_uses_its_model(data, tmp_path):
    out = tmp_path / "run"
    options = {
        "epochs": 3,
        "steps_per_epoch": 25,
        "batch_size": 4,
        "block_size": 24,
        "val_interval": 1,
        "start_from": "scratch",
    }
    run_bundle("training", dataset_dir=data, output_dir=out, **options)
    record = json.loads((out / "training.json").read_text())
    assert sorted(record["split"]["train"] + record["split"]["validation"]) == ["c0", "c1", "c2"]
    best = max(record["validation_by_epoch"].values())
    assert best > 0.85
    assert load_model(out / "model.pt").training["val_mean_dice"] == best
    assert load_model(out / "model_last.pt").training["epoch"] == 3

    run_bundle("inference", dataset_dir=data, output_dir=out, checkpoint=out / "model.pt")
    (name,) = record["split"]["validation"]
    assert dice(load(out / f"{name}_seg.nii.gz"), load(data / "labels" / f"{name}.nii.gz")) == pytest.approx(best)


def test_a_seed_repeats_a_run_and_a_model_is_not_overwritten_unasked(data, tmp_path):
    run_bundle("training", dataset_dir=data, output_dir=tmp_path, **QUICK)
    first = (tmp_path / "model.pt").read_bytes()
    with pytest.raises(SystemExit, match="already there"):
        run_bundle("training", dataset_dir=data, output_dir=tmp_path, seed=1, overwrite="false", **QUICK)
    assert (tmp_path / "model.pt").read_bytes() == first
    run_bundle("training", dataset_dir=data, output_dir=tmp_path, seed=1, overwrite="true", **QUICK)
    assert (tmp_path / "model.pt").read_bytes() != first
    run_bundle("training", dataset_dir=data, output_dir=tmp_path, overwrite=True, **QUICK)
    assert (tmp_path / "model.pt").read_bytes() == first


def test_the_paper_preset_trains_and_is_recognised_by_inference(tmp_path):
    data = write_dataset(tmp_path / "data", count=2, shape=(24, 24, 24))
    run_bundle("training", dataset_dir=data, output_dir=tmp_path, preset="paper", epochs=1)
    model = load_model(tmp_path / "model.pt")
    assert (model.preset, model.scaling, model.network.stride) == ("paper", "minmax", 64)
    run_bundle("evaluation", dataset_dir=data, output_dir=tmp_path, checkpoint=tmp_path / "model.pt")
    scores, record = (json.loads((tmp_path / name).read_text()) for name in ("metrics.json", "training.json"))
    assert scores["cores"][record["split"]["validation"][0]]["dice"] == pytest.approx(model.training["val_mean_dice"])


def test_without_data_it_says_that_it_simulates_and_stores_an_ablation(tmp_path, capsys):
    changes = {"network_def#attention_kernel": 0, "validate#dataset#data": "$@split.validation[:1]"}
    run_bundle("training", output_dir=tmp_path, **QUICK, **changes)
    assert "simulated cores" in capsys.readouterr().err
    assert not any("attention" in name for name in load_model(tmp_path / "model.pt").network.state_dict())


def test_a_loss_that_turns_nan_saves_nothing(data, tmp_path):
    with pytest.raises(SystemExit, match="The loss is nan"):
        run_bundle(
            "training",
            dataset_dir=data,
            output_dir=tmp_path / "run",
            learning_rate=1e30,
            **QUICK | {"steps_per_epoch": 9},
        )
    assert not list((tmp_path / "run").rglob("*.pt"))


@pytest.mark.parametrize(
    ("label", "cause"),
    [(np.zeros((4, 4, 4), np.uint8), "same grid"), (np.indices((40, 36, 32), np.uint8)[0] % 3, "has 0, 1, 2")],
)
def test_a_bad_label_stops_training_before_it_starts(data, tmp_path, label, cause):
    save(data / "labels" / "c1.nii.gz", label)
    with pytest.raises(SystemExit, match=f"c1.nii.gz.*{cause}"):
        run_bundle("training", dataset_dir=data, output_dir=tmp_path / "run", **QUICK)
    assert not (tmp_path / "run").exists()


def test_the_papers_split_and_schedule(tmp_path):
    recipe = make_recipe("paper")
    names = split_cores(write_dataset(tmp_path, count=8), recipe).names
    assert [len(part) for part in names.values()] == [5, 2, 1]
    assert len({name for part in names.values() for name in part}) == 8
    rates = [recipe.learning_rate * recipe.schedule(epoch / 200) for epoch in (0, 59, 60, 120, 160)]
    assert rates == pytest.approx([1e-4, 1e-4, 1e-5, 1e-6, 1e-7])


@pytest.mark.parametrize("preset", ["compact", "paper"])
def test_augmented_labels_stay_on_their_voids(preset):
    image, voids = vuggy_cube()
    cutter = BlockCutter(survey(image), voids.astype(np.int8))
    augment, rng = make_recipe(preset).augmentation().set_random_state(0), np.random.default_rng(0)
    blocks = [augment(cutter.cut((24, 24, 24), rng)) for _ in range(20)]
    images, labels = (np.stack([np.asarray(block[key]) for block in blocks]) for key in ("image", "label"))
    assert dice(images < -0.42, labels) > 0.85


def test_conv_muon_steps_as_torchs_muon_does():
    torch.manual_seed(0)
    kernel = torch.nn.Parameter(torch.randn(8, 4, 3, 3, 3))
    matrix, start = torch.nn.Parameter(kernel.detach().flatten(1).clone()), kernel.detach().flatten(1).clone()
    ours = ConvMuon([kernel], lr=0.01, weight_decay=0.1)
    theirs = torch.optim.Muon([matrix], lr=0.01, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        kernel.grad = torch.randn_like(kernel)
        matrix.grad = kernel.grad.flatten(1).clone()
        ours.step(), theirs.step()
    assert (kernel.flatten(1) - matrix).norm() < 0.05 * (matrix - start).norm()


@pytest.mark.parametrize("side", [16, 24])
def test_mixed_precision_gives_float32s_gradients_on_small_maps(side):
    torch.manual_seed(0)
    network, x = make_network(make_recipe("compact")).eval(), torch.randn(4, 1, side, 24, 24)
    gradients = []
    for amp in (False, True):
        network.zero_grad()
        BlockInferer(amp)(x, network).float().square().mean().backward()
        gradients.append([parameter.grad.clone() for parameter in network.parameters() if parameter.shape[1:]])
    assert all((exact - fast).norm() < 0.25 * exact.norm() for exact, fast in zip(*gradients, strict=True))

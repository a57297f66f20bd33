"""What MONAI's own tools ask of a bundle, shipped or trained."""

import hashlib
import json
from pathlib import Path

import helpers
import log_helpers
import monai.bundle
import numpy as np
import pytest
import torch
from helpers import run_bundle, save_bundle

from custom_nets import __version__
from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE
from custom_nets.engines import make_recipe
from custom_nets.io.checkpoint import Model
from custom_nets.networks import NETWORKS

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")

SHIPPED = {"core": KARST_BUNDLE, "log": LOG_BUNDLE}
QUICK = {"epochs": 1, "steps_per_epoch": 1, "batch_size": 2, "block_size": 24}
NARROW = {"core": {"features": ((8, 16), (8,)), "head_features": (8,)}, "log": {"features": (8, 16)}}
KINDS = [(job, kind) for job in SHIPPED for kind in ("shipped", "compact", "paper")]


@pytest.fixture(scope="module", params=KINDS, ids="-".join)
def bundle(request, tmp_path_factory):
    """A job and a bundle's folder: the shipped one, or one around a preset's network as a run writes it."""
    job, kind = request.param
    if kind == "shipped":
        return job, SHIPPED[job]
    folder, recipe = tmp_path_factory.mktemp(kind), make_recipe(kind, job)
    torch.manual_seed(0)
    save_bundle(folder, Model(NETWORKS[job](**recipe.network | NARROW[job]), kind, recipe.scaling), SHIPPED[job])
    return job, folder


def data_for(job, folder):
    return helpers.write_dataset(folder, 2) if job == "core" else log_helpers.write_dataset(folder, ("c0", "c1"))


def mask_in(job, folder):
    return helpers.load(folder / "c0_seg.nii.gz") if job == "core" else log_helpers.load(folder / "c0_seg.png")


def test_metadata_and_card_are_complete(bundle):
    _, folder = bundle
    about = json.loads((folder / "configs" / "metadata.json").read_bytes())
    texts = "schema version monai_version pytorch_version numpy_version name task description authors copyright"
    texts += " data_source data_type image_classes label_classes pred_classes intended_use"
    assert all(isinstance(about[key], str) for key in texts.split())
    assert all(isinstance(about[key], dict) for key in ("required_packages_version", "supported_apps", "eval_metrics"))
    assert about["format_version"] == 1 and about["version"] == __version__ and about["changelog"][__version__]
    assert "lithoseg" not in about["required_packages_version"]  # The model zoo would install it from PyPI.
    assert about["weights"]["sha256"] == hashlib.sha256((folder / "models" / "model.pt").read_bytes()).hexdigest()
    card = (folder / "docs" / "README.md").read_text("utf-8")
    assert all(f"\n## {title}\n" in card for title in ("Intended use", "Training data", "Accuracy", "Known failures"))
    benchmarks = (Path(__file__).parents[1] / "docs" / "benchmarks.md").read_text("utf-8")
    assert all(f"{score:.3f}" in card and f"{score:.3f}" in benchmarks for score in about["eval_metrics"].values())
    assert bool(about["eval_metrics"]) == (folder in SHIPPED.values())


def test_monai_verifies_the_network_and_loads_it_trained(bundle):
    job, folder = bundle
    files = {"meta_file": folder / "configs" / "metadata.json", "config_file": folder / "configs" / "inference.json"}
    monai.bundle.verify_net_in_out("network_def", bundle_root=str(folder), **{k: str(v) for k, v in files.items()})
    stored = torch.load(folder / "models" / "model.pt", weights_only=True)
    for kind in ("train", "inference"):
        network = monai.bundle.load(folder.name, bundle_dir=folder.parent, workflow_type=kind, device="cpu")
        assert type(network) is NETWORKS[job] and not network.training
        torch.testing.assert_close(network.state_dict(), stored, rtol=0, atol=0)


@pytest.mark.parametrize("job", SHIPPED)
def test_the_standard_ids_are_the_objects_that_run(job, tmp_path):
    def workflow(config, kind, **options):
        places = {"dataset_dir": data_for(job, tmp_path / "data"), "output_dir": tmp_path / kind}
        made = monai.bundle.create_workflow(
            config_file=str(SHIPPED[job] / "configs" / config), workflow_type=kind, **places, **options
        )
        assert made.check_properties() == []
        made.run()
        return made

    train = workflow("train.json", "train", **QUICK)
    trainer = train.trainer
    assert trainer.state.iteration == train.max_epochs == 1 and train.evaluator.state.metrics
    assert trainer.network is train.network_def is train.parser.get_parsed_content("network")
    assert trainer.inferer is train.train_inferer and trainer.data_loader.dataset is train.train_dataset
    infer = workflow("inference.json", "infer")
    engine = infer.evaluator
    assert engine.state.iteration == len(infer.dataset_data) == 2
    assert engine.network is infer.network_def and engine.inferer is infer.inferer and engine.dataset is infer.dataset

    record = json.loads((tmp_path / "train" / "training.json").read_bytes())["dice"]
    card = (tmp_path / "train" / "docs" / "README.md").read_text("utf-8")
    assert all(f"| {score:.3f} |" in card for score in record.values()) and "2 in all" in card


@pytest.mark.parametrize("job", SHIPPED)
def test_the_steps_of_monai_label_give_the_bundles_mask(job, tmp_path):
    image = next((data_for(job, tmp_path) / "images").glob("c0*"))
    run_bundle("inference", SHIPPED[job], dataset_dir=image, output_dir=tmp_path, amp=False)
    parser = monai.bundle.ConfigParser()
    parser.read_config(SHIPPED[job] / "configs" / "inference.json")
    parser.update({"bundle_root": str(SHIPPED[job]), "device": "cpu", "amp": False})
    data = parser.get_parsed_content("pre_transforms")({"image": str(image)})
    data["pred"] = parser.get_parsed_content("inferer")(data["image"][None], parser.get_parsed_content("network_def"))[
        0
    ]
    mask = parser.get_parsed_content("post_transforms")(data)["pred"]
    assert mask.any() and np.array_equal(mask[0] if job == "core" else mask.T, mask_in(job, tmp_path) > 0)
    with pytest.raises(SystemExit, match="give their folder as --dataset_dir"):
        run_bundle("training", SHIPPED[job], **{"train#dataset#data": [{"image": "a", "label": "b"}]})

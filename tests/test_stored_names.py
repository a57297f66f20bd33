"""The names that users have stored or copied. `stored/` is frozen: a release adds to it, and never edits it."""

import json
import pydoc
import shutil
from pathlib import Path

import helpers
import log_helpers
import numpy as np
import pytest
import torch
from helpers import files_in, run_bundle
from test_cli import named, option_names

from custom_nets.bundle.shipped import SHIPPED
from custom_nets.cli import main
from custom_nets.io.checkpoint import load_model
from custom_nets.options.cores import CoreOptions
from custom_nets.options.logs import LogOptions
from custom_nets.options.training import CoreDataOptions, LogDataOptions, RecipeOptions, RunOptions

pytestmark = pytest.mark.filterwarnings("ignore:parsing config_file")

STORED = Path(__file__).parent / "stored"
MANUAL = json.loads((STORED / "0.4" / "manual.json").read_bytes())
QUICK = {"epochs": 1, "steps_per_epoch": 1, "batch_size": 2, "block_size": 24}


def test_the_manuals_names_and_flags_still_exist():
    assert [name for name in MANUAL["python"] if pydoc.locate(name) is None] == []
    commands = dict(named())
    for command, flags in MANUAL["flags"].items():
        assert set(flags) <= set(option_names(commands[command])), command


@pytest.mark.parametrize("job", SHIPPED)
@pytest.mark.parametrize("release", ["0.3", "0.4"])
def test_a_stored_bundle_infers_evaluates_trains_and_packs(release, job, tmp_path):
    old = shutil.copytree(STORED / release / SHIPPED[job].name, tmp_path / "old")
    state = torch.load(SHIPPED[job] / "models" / "model.pt", weights_only=True)
    state._metadata["lithoseg"]["training"] = {"lithoseg": release, "epoch": 2, "steps": 40, "val_mean_dice": 0.75}
    (old / "models").mkdir()
    torch.save(state, old / "models" / "model.pt")
    data, load = (
        (helpers.write_dataset(tmp_path / "data", 2), helpers.load)
        if job == "core"
        else (log_helpers.write_dataset(tmp_path / "data", ("c0", "c1")), log_helpers.load)
    )
    for name, folder in (("then", old), ("now", SHIPPED[job])):
        run_bundle("inference", folder, dataset_dir=data, output_dir=tmp_path / name)
    assert files_in(tmp_path / "then").keys() == files_in(tmp_path / "now").keys()
    assert np.array_equal(*(load(next((tmp_path / name).glob("c0_seg.*"))) for name in ("then", "now")))
    run_bundle("evaluation", old, dataset_dir=data, output_dir=tmp_path)
    assert json.loads((tmp_path / "metrics.json").read_bytes())[f"{job}s"]["c0"]["dice"] > 0.5
    run_bundle("training", old, dataset_dir=data, output_dir=tmp_path / "on", **QUICK)
    assert load_model(tmp_path / "on" / "model_last.pt", job).training["steps"] == 1

    main(["pack", str(old), f"--out={tmp_path / 'packed.zip'}"])
    shutil.unpack_archive(tmp_path / "packed.zip", tmp_path)
    about = json.loads((tmp_path / "packed" / "configs" / "metadata.json").read_bytes())
    assert (about["format_version"], about["version"], about["eval_metrics"]) == (1, release, {"mean_dice": 0.75})
    assert "| These weights | 0.750 |" in (tmp_path / "packed" / "docs" / "README.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("job", "config", "kinds", "own"),
    [
        ("core", "inference", [CoreOptions], {"report", "preview", "bundle"}),
        ("log", "inference", [LogOptions], {"preview", "bundle"}),
        ("core", "train", [RunOptions, RecipeOptions, CoreDataOptions], {"val_interval", "distributed"}),
        ("log", "train", [RunOptions, RecipeOptions, LogDataOptions], {"val_interval", "distributed"}),
    ],
)
def test_the_configs_have_every_option_with_its_declared_default(job, config, kinds, own):
    """The options in `own` differ on purpose, as the manual says."""
    ids = json.loads((SHIPPED[job] / "configs" / f"{config}.json").read_bytes())
    defaults = {name: option.default for kind in kinds for name, option in kind.declared().items() if name not in own}
    assert {name: ids[name] for name in defaults} == defaults

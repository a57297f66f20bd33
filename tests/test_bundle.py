import json
import shutil
import subprocess
import sys

import monai.bundle
import numpy as np
import pytest
import torch
from helpers import dice, files_in, load, run_bundle, save, write_dataset
from PIL import Image

from custom_nets.bundle.shipped import KARST_BUNDLE
from custom_nets.cli import main


@pytest.fixture
def data(tmp_path):
    return write_dataset(tmp_path / "data")


def test_the_bundle_runs_from_any_folder_and_the_command_line_agrees(data, tmp_path):
    config = KARST_BUNDLE / "configs" / "inference.json"
    command = [sys.executable, "-m", "monai.bundle", "run", "--config_file", config]
    subprocess.run([*command, "--dataset_dir", "data", "--output_dir", "2024"], cwd=tmp_path, check=True)
    assert list(files_in(tmp_path / "2024")) == [f"c{i}_seg.nii.gz" for i in range(3)]
    main(["core", str(data / "images" / "c1.nii.gz"), "--out", str(tmp_path / "cli")])
    mask = load(tmp_path / "cli" / "c1_seg.nii.gz")
    assert np.array_equal(mask, load(tmp_path / "2024" / "c1_seg.nii.gz"))
    assert dice(mask, load(data / "labels" / "c1.nii.gz")) > 0.93
    red, _, blue = np.asarray(Image.open(tmp_path / "cli" / "c1_preview.png"), int).T
    assert (red > blue + 100).any()


@pytest.mark.parametrize("run_id", ["inference", "evaluation"])
def test_one_bad_scan_spares_the_others(data, tmp_path, capsys, run_id):
    bad = data / "images" / "c0.nii.gz"
    bad.write_bytes(bad.read_bytes()[:5000])
    with pytest.raises(SystemExit, match="1 of 3 inputs failed"):
        run_bundle(run_id, dataset_dir=data, output_dir=tmp_path / "out")
    assert f"{bad}: truncated" in capsys.readouterr().err
    if run_id == "inference":
        assert list(files_in(tmp_path / "out")) == ["c1_seg.nii.gz", "c2_seg.nii.gz"]
    else:
        report = json.loads((tmp_path / "out" / "metrics.json").read_text())
        assert list(report["cores"]) == ["c1", "c2"] and str(bad) in report["failed"][0]


@pytest.mark.parametrize(
    ("run_id", "options", "message"),
    [
        ("training", {"epohcs": 5}, "--epohcs is not understood; did you mean --epochs?"),
        ("training", {"train#datset": 5}, "--train#datset is not understood"),
        ("training", {"epochs": 0}, "--epochs is 0"),
        ("training", {"preset": "tiny"}, "one of compact, paper"),
        ("inference", {"epochs": 5}, "--epochs is not understood"),
        ("inference", {"inferer#hallo": 5}, "hallo"),
        ("inference", {"dataset": "scans"}, "--dataset is no option"),
        ("inference", {"init_id": "second.nii"}, "second.nii: no option takes this"),
        ("training", {"loss#dice_weight": 6}, "dice_weight is 6"),
        ("inference", {"amp": "maybe"}, "true or false"),
        ("inference", {"device": "cuda:99"}, "not available"),
        ("inference", {"checkpoint": "absent.pt"}, "absent.pt: no such checkpoint"),
        ("inference", {"dataset_dir": None}, "--dataset_dir is missing"),
        ("inference", {"dataset_dir": "absent"}, "absent: no such file"),
        ("inference", {"dataset_dir": str(KARST_BUNDLE)}, "holds no .nii"),
        ("evaluation", {"dataset_dir": str(KARST_BUNDLE)}, "not a data set"),
    ],
)
def test_mistakes_get_one_line_and_no_file(data, tmp_path, run_id, options, message):
    with pytest.raises(SystemExit) as stop:
        run_bundle(run_id, **{"dataset_dir": data, "output_dir": tmp_path / "out"} | options)
    assert message in stop.value.code and "\n" not in stop.value.code
    assert not list(tmp_path.glob("out/[!.]*"))


def test_a_copied_bundle_never_falls_back_on_the_shipped_weights(data, tmp_path):
    copy = shutil.copytree(KARST_BUNDLE, tmp_path / "copy", ignore=shutil.ignore_patterns("*.pt"))
    with pytest.raises(SystemExit, match=r"copy/models/model\.pt: no such checkpoint"):
        run_bundle("inference", copy, dataset_dir=data, output_dir=tmp_path)


def test_network_def_parses_alone_as_the_plain_trained_module(shipped):
    parser = monai.bundle.ConfigParser()
    parser.read_config(KARST_BUNDLE / "configs" / "inference.json")
    parser["bundle_root"] = str(KARST_BUNDLE)
    torch.testing.assert_close(parser.get_parsed_content("network_def").state_dict(), shipped.network.state_dict())


@pytest.mark.parametrize(("config", "kind"), [("train.json", "train"), ("inference.json", "infer")])
def test_configs_have_monais_standard_ids(config, kind):
    workflow = monai.bundle.ConfigWorkflow(str(KARST_BUNDLE / "configs" / config), workflow_type=kind)
    workflow.initialize()
    assert workflow.check_properties() == []


def test_an_input_is_never_overwritten(data):
    scan = data / "images" / "c0.nii.gz"
    other = (data / "images" / "c1.nii.gz").rename(data / "images" / "c0_seg.nii.gz")
    before = other.read_bytes()
    with pytest.raises(SystemExit, match="1 of 2"):
        main(["core", str(scan), str(other), "--out", str(scan.parent)])
    assert other.read_bytes() == before


def test_simulate_then_segment_then_evaluate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    main(["simulate", "core", "--out", "2024.10", "--count", "2", "--seed", "3", "--size", "64,56,48"])
    main(["core", "2024.10", "--out=1e3"])
    run_bundle("evaluation", dataset_dir="./2024.10", output_dir="scores")
    capsys.readouterr()
    files = "1e3/core_3_001_seg.nii.gz", "2024.10/labels/core_3_001.nii.gz"
    main(["evaluate", *files])
    assert json.loads(capsys.readouterr().out)["dice"] == pytest.approx(dice(*map(load, files)))
    main(["evaluate", *files, "--sample", "2024.10/images/core_3_001.nii.gz"])
    scores = json.loads(capsys.readouterr().out)
    assert scores == json.loads((tmp_path / "scores" / "metrics.json").read_text())["cores"]["core_3_001"]


def test_evaluate_leaves_out_unlabelled_voxels(tmp_path, capsys):
    prediction = save(tmp_path / "p.nii", np.array([[255, 255, 0, 255]], np.uint8))
    label = save(tmp_path / "l.nii", np.array([[1, 0, 0, 2]], np.uint8))
    main(["evaluate", str(prediction), str(label), "--ignore_label", "2"])
    assert json.loads(capsys.readouterr().out)["dice"] == pytest.approx(2 / 3)


@pytest.mark.parametrize(
    "arguments",
    [["simulate", "core", "--out", "x", "--cuont", "2"], ["core", "a.nii"], ["cor"], ["core", "a.nii", "--out"]],
)
def test_the_command_line_refuses_before_it_acts(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit) as stop:
        main(arguments)
    assert isinstance(stop.value.code, str) and "\n" not in stop.value.code
    assert not list(tmp_path.iterdir())


def test_help_needs_no_torch():
    code = "import sys; from custom_nets.cli import main; main(['--help']); assert 'torch' not in sys.modules"
    assert "evaluate" in subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True).stdout


def test_paths_keep_their_names(tmp_path, monkeypatch):
    write_dataset(tmp_path / "Well #3", count=1)
    monkeypatch.chdir(tmp_path)
    main(["core", "Well #3", "-o=run#2"])
    run_bundle("inference", dataset_dir="./Well #3", output_dir="./run#3")
    assert (tmp_path / "run#2" / "c0_seg.nii.gz").exists() and (tmp_path / "run#3" / "c0_seg.nii.gz").exists()
    monkeypatch.setattr(sys, "argv", ["monai.bundle", "run", "--output_dir", "2024_06"])
    with pytest.raises(SystemExit, match="2024_06 was read as 202406"):
        run_bundle("inference", dataset_dir="./Well #3", output_dir=202406)


def test_only_an_earlier_runs_files_are_replaced(data, tmp_path):
    command = ["core", str(data / "images" / "c0.nii.gz"), "--out", str(tmp_path)]
    main(command), main(command)
    drawn = save(tmp_path / "c0_seg.nii.gz", np.ones((2, 2, 2), np.uint8))
    with pytest.raises(SystemExit, match="it stays"):
        main(command)
    assert load(drawn).all()

    simulate = ["simulate", "core", "--out", str(tmp_path), "--size"]
    main([*simulate, "24"]), main([*simulate, "24"])
    with pytest.raises(SystemExit, match="made from a simulation with other options"):
        main([*simulate, "32"])

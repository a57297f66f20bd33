"""The command line as a whole: quick answers, and the demo."""

import inspect
import io
import json
import subprocess
import sys

import pytest
from helpers import dice, load

from custom_nets.cli import COMMANDS, main

RUN_EACH = """
import contextlib, io, json, sys
from custom_nets.cli import main

for line in json.load(sys.stdin):
    with contextlib.redirect_stdout(io.StringIO()) as shown:
        try:
            main(line.split())
            refusal = None
        except SystemExit as stop:
            refusal = stop.code
    assert "torch" not in sys.modules, line
    print(json.dumps([shown.getvalue(), refusal]))
"""

REFUSED = {
    "demo": ["--out"],
    "core scan.tif --out o": ["--voxel_size 2mm", "--device gpu", "--amp perhaps", "--dtype grey --shape 8,8,8"],
    "log well.png --out o": ["--diameter_mm wide", "--reference up", "--device gpu"],
    "measure mask.tif --out o": ["--connectivity 5", "--ignore_label x"],
    "suggest scan.tif": ["--count 0", "--axis w", "--shape 8 --dtype uint8"],
    "train core data --out o": [
        *("--epochs 0", "--minutes soon", "--minutes 1 --epochs 1", "--preset huge", "--batch_size 1", "--folds 3"),
        *("--block_size 8", "--learning_rate 0", "--steps_per_epoch x", "--labelled_slices 9-3", "--axis w"),
        *("--ignore_label x", "--sample all", "--dtype uint8", "--device gpu", "--seed x", "--resume perhaps"),
    ],
    "train log data --out o": ["--folds 0", "--block_size 32,32,32", "--axis z"],
    "evaluate a.tif b.tif": ["--connectivity 5", "--labelled_slices x"],
    "pack core": ["--out core.tar"],
    "export log": ["--out log.pt"],
    "simulate core --out o": ["--setting moon", "--count 0"],
    "simulate log --out o": ["--look sonic", "--rows x"],
}


def named(group=COMMANDS, prefix=""):
    for name, member in group.items():
        yield from named(member, f"{name} ") if isinstance(member, dict) else [(prefix + name, member)]


def option_names(command):
    for name, parameter in inspect.signature(command).parameters.items():
        yield from parameter.annotation.declared() if hasattr(parameter.annotation, "declared") else [name]


def test_help_and_refused_options_need_no_torch(tmp_path):
    assert all(any(line.startswith(name) for line in REFUSED) for name, _ in named())
    helps = {f"{name} --help": command for name, command in named()}
    helps["export log --help"], helps["train core data -h"] = COMMANDS["export"], COMMANDS["train"]["core"]
    wrong = {f"{line} {option}": option.split()[0] for line, options in REFUSED.items() for option in options}
    wrong |= {f"{line} --colour red": "--colour" for line in REFUSED}
    lines = ["--help", *helps, *wrong]
    inputs = {tmp_path / name for name in ("scan.tif", "mask.tif", "well.png")}
    for path in inputs:
        path.write_bytes(b"never read")
    done = subprocess.run(
        [sys.executable, "-c", RUN_EACH], input=json.dumps(lines), capture_output=True, text=True, cwd=tmp_path
    )
    assert done.returncode == 0, done.stderr
    answers = dict(zip(lines, map(json.loads, done.stdout.splitlines()), strict=True))
    assert all(name in answers["--help"][0] for name in COMMANDS)
    assert "simulated logs" in answers["--help"][0]
    for line, command in helps.items():
        shown, refusal = answers[line]
        assert refusal is None and all(name in shown.lower() for name in option_names(command)), line
    for line, flag in wrong.items():
        assert flag in answers[line][1] and "\n" not in answers[line][1], line
    assert set(tmp_path.iterdir()) == inputs


def test_help_survives_a_console_without_its_signs(monkeypatch):
    monkeypatch.setattr(sys, "stdout", console := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    main(["log", "--help"])
    assert b"5\\xb0 of vertical" in console.buffer.getvalue()


def test_the_demo_runs_twice_and_keeps_what_is_the_users(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    out = tmp_path / "demo"
    (own := out / "data" / "images" / "mine.nii.gz").parent.mkdir(parents=True)
    own.write_bytes(b"not the demo's")
    main(["demo"])
    main(["demo", "--out", str(out)])
    said = capsys.readouterr().out
    for report in (out / "core_24_000_report.html", out / "log_20_000_report.html"):
        assert report.is_file() and said.count(str(report)) == 2
    found = dice(load(out / "core_24_000_seg.nii.gz"), load(out / "data" / "labels" / "core_24_000.nii.gz"))
    assert json.loads((out / "scores.json").read_bytes())["dice"] == pytest.approx(found) and found > 0.8
    assert "dip_deg" in (out / "log_20_000_picks.csv").read_text().splitlines()[0].split(",")
    assert own.read_bytes() == b"not the demo's"

    (out / "scores.json").write_text('{"goals": 3}')
    with pytest.raises(SystemExit, match=r"scores\.json: it has been changed"):
        main(["demo"])


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("core a.nii --out o --voxelsize=0.1", "--voxelsize is not understood; did you mean --voxel_size?"),
        ("log a.png --out o --Top_m 5", "--Top_m is not understood; did you mean --top_m?"),
        ("simulate log --out o more", "more is not understood; see lithoseg simulate log --help."),
        ("mesure a.nii", "mesure is not understood; did you mean measure?"),
        ("export --out a.onnx", "JOB is missing; see lithoseg export --help."),
        ("pack core", "--out is missing; see lithoseg pack --help."),
    ],
)
def test_a_mistyped_line_is_answered_in_plain_words(line, answer):
    with pytest.raises(SystemExit) as stop:
        main(line.split())
    assert stop.value.code == answer

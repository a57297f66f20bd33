"""Runs the commands and the Python that the manual shows, in order, on small simulated stand-ins."""

import re
import runpy
import shlex
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

from custom_nets.bundle.shipped import BUNDLES
from custom_nets.cli import main
from custom_nets.io.volumes import new_header, write_volume
from custom_nets.simulation import Scanner, simulate_core, simulate_log

ROOT = Path(__file__).parent.parent
SET_UP = {"make", "source", "pip", "pipx", "uv", "git"}
"""Programs that install or test. `scripts/check_install.py` tries the installation."""
SHORT_TRAINING = {"--epochs": "1", "--steps_per_epoch": "2", "--batch_size": "2", "--block_size": "24"}


@pytest.fixture
def stand_ins(tmp_path, monkeypatch):
    core = simulate_core((22, 0), (64, 64, 48), "air", Scanner(), False, "karst")
    header = new_header(core.image.shape, core.spacing_mm)
    write_volume(tmp_path / "scan.nii.gz", [core.image], header, core.image.dtype)
    tifffile.imwrite(tmp_path / "mask.tif", core.label.T * np.uint8(255))
    Image.fromarray(simulate_log((20, 0), 300, 120, "optical", fractured=True).image).save(tmp_path / "well.png")
    shutil.copytree(BUNDLES, tmp_path / "bundles")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])


def shortened(words):
    """Training takes two steps, on small simulated cores."""
    if words[1:3] == ["simulate", "core"] and "--size" not in words:
        return [*words, "--size", "64"]
    if words[1] != "train" and "training" not in words:
        return words
    replaced = {"--minutes", *SHORT_TRAINING}
    kept = [word for before, word in zip(["", *words], words, strict=False) if not {before, word} & replaced]
    return [*kept, *(word for option in SHORT_TRAINING.items() for word in option)]


def run(words, monkeypatch):
    """Whether the command was run. One that is neither known nor part of the set-up fails."""
    match words:
        case ["lithoseg", *_]:
            main(shortened(words)[1:])
        case ["python" | "python3", "-m", "monai.bundle", *_]:
            monkeypatch.setattr(sys, "argv", shortened(words)[2:])
            runpy.run_module("monai.bundle", run_name="__main__")
        case ["python", script, *_] if script.endswith(".py"):
            monkeypatch.setattr(sys, "argv", words[1:])
            runpy.run_path(script, run_name="__main__")
        case _:
            assert not words or words[0] in SET_UP or words[1:3] in (["-m", "venv"], ["-m", "pip"]), words
            return False
    return True


@pytest.mark.parametrize("page", ["README.md", "docs/python.md"])
def test_the_manuals_commands_run(page, stand_ins, monkeypatch):
    blocks = re.findall(r"^```(sh|python)\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.MULTILINE | re.DOTALL)
    names, ran = {}, 0
    for language, text in blocks:
        if language == "python":
            exec(compile(text, page, "exec"), names)
            continue
        for line in re.split(r"\n|&&", text.replace("\\\n", " ")):
            words = shlex.split(line, comments=True)
            if run(words, monkeypatch):
                ran += 1
                for flag in {"--out", "--output_dir", "--filepath"} & set(words):
                    written = Path(words[words.index(flag) + 1])
                    assert written.is_file() or any(written.iterdir()), line
    assert ran >= 3

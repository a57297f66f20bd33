"""The benchmark script runs, and its arithmetic is right. No time is checked."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from benchmark import PARTS, main
from benchmarks.jobs import Runner, Settings, call
from benchmarks.logs import timed_part
from benchmarks.table import difference
from benchmarks.windows import count
from log_helpers import save
from monai.data.utils import dense_patch_slices

from custom_nets.io.volumes import read_volume


def test_a_row_runs_both_sides_and_compares_their_results(tmp_path, capsys):
    assert main(["files", "--quick", "--only", "reading.*nibabel", "--folder", str(tmp_path)]) == 0
    cells = [cell.strip() for cell in capsys.readouterr().out.splitlines()[-1].split("|")[1:-1]]
    ours, theirs, ratio = (float(cell.rstrip("×")) for cell in cells[4:7])
    assert ratio == pytest.approx(theirs / ours, rel=0.02)
    greatest = read_volume(next(tmp_path.glob("*/images/*"))).data[::7, ::7, ::7].max()
    assert cells[-1] == f"results of up to {greatest:.3g} differ by at most 0.0e+00"


def test_a_job_that_fails_gives_no_time(tmp_path):
    with pytest.raises(SystemExit, match="no such file"):
        Runner(tmp_path).run(call(PARTS["files"].read, tmp_path / "absent.nii.gz", "ours"))


@pytest.mark.parametrize(("device", "half"), [("cpu", None), ("cpu", "bfloat16"), ("cuda", "float16")])
def test_every_row_can_be_selected_by_its_title(device, half):
    settings = Settings([64, 512], 40_000, device, half, quick=False, large=True, peer="python")
    titles = [row.title for part in PARTS.values() for row in part.rows(settings)]
    assert len(set(titles)) == len(titles) > len(PARTS)


@pytest.mark.parametrize(("size", "window", "overlap"), [(512, (128,) * 3, 0.5), (300, (128, 128, 64), 0.25)])
def test_times_are_scaled_by_the_count_of_monais_windows(size, window, overlap):
    steps = [int(side * (1 - overlap)) for side in window]
    assert count(size, window, overlap) == len(dense_patch_slices((size,) * 3, window, steps))


@pytest.mark.parametrize(("preset", "step"), [("paper", 128), ("unet", 192), ("compact", 192)])
def test_a_logs_time_is_scaled_by_its_windows_and_not_by_its_rows(tmp_path, preset, step):
    part, times = timed_part(save(tmp_path / "well.png", np.eye(5000, 8, dtype=np.uint8)), preset)
    whole, timed = (len(dense_patch_slices((rows,), (256,), (step,))) for rows in (5000, len(part)))
    assert times == pytest.approx(whole / timed)


def test_unequal_results_show():
    assert difference(np.array([1, np.nan]), np.array([1.5, np.inf])).endswith("at most 5.0e-01")
    assert "DIFFER" in difference(np.array([np.nan]), np.array([2.0]))


def test_the_gpu_checks_stop_with_one_line_without_a_gpu():
    script, hidden = Path(__file__).parents[1] / "scripts" / "gpu_checks.py", {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run([sys.executable, script], capture_output=True, text=True, env=os.environ | hidden)
    assert done.returncode == 1 and done.stderr.startswith("No CUDA device") and done.stderr.count("\n") == 1

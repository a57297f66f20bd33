"""No work is lost: not to a second run, to another input of the same name, to a race or to a kill."""

import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import log_helpers
import nibabel as nib
import numpy as np
import pytest
import SimpleITK as sitk
import zarr
from helpers import files_in, load, run_bundle, save, vuggy_cube, write_dataset
from hypothesis import given
from hypothesis import strategies as st

from custom_nets import LithosegError
from custom_nets.bundle.shipped import LOG_BUNDLE
from custom_nets.cli import main
from custom_nets.io.datasets import find_scans
from custom_nets.io.outputs import Outputs, clear_leftovers
from custom_nets.io.record import Source, checksum
from custom_nets.pipelines.destination import Destination

OURS, THEIRS = Source("ours", "here", "this"), Source("theirs", "there", "that")


def run(*words):
    main(list(map(str, words)))


def scan(path, seed=0):
    return save(path, vuggy_cube((24, 24, 24), seed)[0])


def well(path, seed=0):
    return log_helpers.save(path, log_helpers.image_of(log_helpers.draw([(60 + 9 * seed, 20, 40)], (140, 90)), seed))


def write(folder, source=OURS, content=b"new", files=("a.csv",), **options):
    with Outputs(folder, "a", source, **options) as outputs:
        for file in files:
            outputs.write(file, content)
        outputs.commit()


@pytest.mark.parametrize(
    "result", ["picks.csv", "density.csv", "density.las", "summary.json", "report.html", "seg.png"]
)
def test_an_edited_result_stays_and_overwrite_sets_it_aside(tmp_path, result):
    command = ["log", well(tmp_path / "w.png"), "--out", out := tmp_path / "out", "--top_m", 1, "--step_m", 0.01]
    run(*command)
    first, path = files_in(out), out / f"w_{result}"
    dates = path.stat()
    path.write_bytes(edited := path.read_bytes()[::-1])
    os.utime(path, ns=(dates.st_atime_ns, dates.st_mtime_ns))
    for more in ([], ["--diameter_mm", 96]):
        with pytest.raises(SystemExit, match=f"w_{result}: it has been changed"):
            run(*command, *more)
    assert files_in(out) == first | {path.name: edited}
    run(*command, "--overwrite", "true")
    assert files_in(out) == first and files_in(out / "replaced" / "1") == {path.name: edited}


@pytest.mark.parametrize("editor", ["nibabel", "ITK", "zarr"])
def test_a_mask_that_was_corrected_in_place_stays(tmp_path, editor):
    command = ["core", scan(tmp_path / "a.nii"), "--out", tmp_path, "--format", "zarr" if editor == "zarr" else "nifti"]
    run(*command)
    (mask,) = tmp_path.glob("a_seg.*")
    if editor == "zarr":
        zarr.open(mask, mode="r+")["0"][:3] = 1
    elif editor == "ITK":
        image = sitk.ReadImage(mask)
        image[0, 0, 0] = 1 - image[0, 0, 0]
        sitk.WriteImage(image, mask)
    else:
        image = nib.load(mask)
        nib.save(nib.Nifti1Image(1 - np.asarray(image.dataobj), None, image.header), mask)
    corrected = checksum(mask)
    with pytest.raises(SystemExit, match="has been changed"):
        run(*command)
    assert checksum(mask) == corrected
    run(*command, "--overwrite")
    assert checksum(tmp_path / "replaced" / "1" / mask.name) == corrected != checksum(mask)
    run(*command, "--sample", "box")


def test_a_later_input_of_the_same_name_gets_results_of_its_own(tmp_path, capsys):
    scans, out = [scan(tmp_path / folder / "recon.nii", seed) for seed, folder in enumerate("AB")], tmp_path / "out"
    run("core", scans[0], "--out", out)
    first = files_in(out)
    for _ in range(2):
        run("core", scans[1], "--out", out)
        assert "its results are named B_recon" in capsys.readouterr().err
    run("log", log := well(tmp_path / "B" / "recon.png"), "--out", out)
    run("log", log, "--out", out, "--overwrite")
    assert first.items() <= files_in(out).items()
    assert [path.name for path in sorted(out.glob("*_seg.*"))] == [
        "B_recon_2_seg.png",
        "B_recon_seg.nii.gz",
        "recon_seg.nii.gz",
    ]
    for name, seed in (("recon", 0), ("B_recon", 1)):
        assert (load(out / f"{name}_seg.nii.gz") == vuggy_cube((24, 24, 24), seed)[1]).mean() > 0.95


def test_namesakes_in_one_run_are_named_after_their_folders(tmp_path):
    logs = [well(tmp_path / f"hole{n}" / "images" / "0-1m.png", n) for n in (1, 2)]
    run("log", *logs, "--out", tmp_path / "cli")
    run_bundle("inference", LOG_BUNDLE, dataset_dir=list(map(str, logs)), output_dir=tmp_path / "bundle")
    for out in ("cli", "bundle"):
        tables = sorted((tmp_path / out).glob("*_picks.csv"))
        assert [path.name for path in tables] == [f"hole{n}_images_0-1m_picks.csv" for n in (1, 2)]
        rows = [float(path.read_text().splitlines()[1].split(",")[0]) for path in tables]
        assert rows == pytest.approx([69, 78], abs=1)


def test_an_input_keeps_its_name_when_a_namesake_joins_the_run(tmp_path):
    scans, out = [scan(tmp_path / folder / "recon.nii", seed) for seed, folder in enumerate("AB")], tmp_path / "data"
    run("suggest", scans[0], "--out", out)
    run("suggest", *scans, "--out", out)
    assert list(files_in(out / "labels")) == ["B_recon.nii.gz", "recon.nii.gz"]


def test_a_run_that_stops_after_the_mask_names_the_old_report(tmp_path, monkeypatch, capsys):
    run(*(command := ["core", "--mesh", scan(tmp_path / "a.nii"), "--out", tmp_path]))
    monkeypatch.setattr("custom_nets.pipelines.measure.write_json", lambda *_: sys.exit(130))
    with pytest.raises(SystemExit):
        run(*command, "--sample", "box")
    assert "may not fit this one: a_summary.json" in capsys.readouterr().err


@given(st.sets(st.lists(st.sampled_from(["a", "b", "c"]), max_size=3).map(tuple), min_size=1))
def test_every_namesake_gets_a_name_of_its_own(folders):
    paths = [Path("/absent", *folder, "x.nii") for folder in folders]
    assert sorted(find_scans(paths).values()) == sorted(paths)


def test_an_input_that_was_moved_or_saved_again_is_the_same_input(tmp_path):
    run("core", scan(tmp_path / "a" / "s.nii"), "--out", tmp_path / "a" / "out", "--report=false")
    moved = (tmp_path / "a").rename(tmp_path / "b")
    for changed in (False, True):
        path = scan(moved / "s.nii", 1) if changed else moved / "s.nii"
        run("core", path, "--out", moved / "out", "--report=false", "--sample=box")
    assert list(files_in(moved / "out")) == ["s_preview.png", "s_seg.nii.gz"]
    assert (load(moved / "out" / "s_seg.nii.gz") == vuggy_cube((24, 24, 24), 1)[1]).mean() > 0.95


def test_a_run_that_races_another_waits_and_then_takes_another_name(tmp_path):
    scans, names = [scan(tmp_path / folder / "s.nii", seed) for seed, folder in enumerate("AB")], []
    destination = Destination(tmp_path / "out", ["{}.csv"], None)

    def second():
        with destination.outputs("s", scans[1], ()) as outputs:
            names.append(outputs.name)

    with destination.outputs("s", scans[0], ()) as outputs:
        (thread := threading.Thread(target=second)).start()
        thread.join(0.3)
        outputs.write("s.csv", b"first")
        outputs.commit()
    thread.join()
    assert names == ["B_s"]


def test_a_file_that_appears_during_the_work_stops_all_of_it(tmp_path):
    with Outputs(tmp_path, "a", OURS) as outputs, pytest.raises(LithosegError, match="no record"):
        outputs.claim(["a.csv", "b.csv"])
        outputs.write("a.csv", b"new"), outputs.write("b.csv", b"new")
        (tmp_path / "b.csv").write_bytes(b"mine")
        outputs.commit()
    assert files_in(tmp_path) == {"b.csv": b"mine"} and not list(tmp_path.rglob("*.partial"))


def test_overwrite_sets_aside_all_results_of_another_input(tmp_path):
    write(tmp_path, THEIRS, b"theirs", ["a.csv", "a.ply"])
    with pytest.raises(LithosegError, match="made from theirs"):
        write(tmp_path)
    write(tmp_path, overwrite=True)
    assert files_in(tmp_path) == {"a.csv": b"new"}
    assert files_in(tmp_path / "replaced" / "1") == {"a.csv": b"theirs", "a.ply": b"theirs"}


@pytest.mark.parametrize("renames", range(3))
def test_stopped_at_any_point_a_run_leaves_whole_files_that_the_next_replaces(tmp_path, monkeypatch, renames):
    files, count, rename = ["a.csv", "b.csv"], iter(range(renames)), os.replace
    write(tmp_path, content=b"old", files=files)
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "replace", lambda *paths: rename(*paths) if next(count, None) is not None else sys.exit())
        write(tmp_path, files=files, settings=2)
    assert set(files_in(tmp_path).values()) <= {b"old", b"new"}
    with Outputs(tmp_path, "a", OURS, settings=2) as outputs:
        assert not outputs.are_finished(files)
    write(tmp_path, files=files, settings=2)
    assert files_in(tmp_path) == dict.fromkeys(files, b"new")


KILLED = """
import os, sys
from pathlib import Path
from custom_nets.io.outputs import Outputs
from custom_nets.io.record import Source
with Outputs(Path(sys.argv[1]), "dead", Source("")) as outputs:
    outputs.write("dead.csv", b"half")
    os._exit(9)
"""


def test_the_leftovers_of_a_killed_run_go_and_those_of_a_live_one_stay(tmp_path):
    subprocess.run([sys.executable, "-c", KILLED, tmp_path], check=False)
    with Outputs(tmp_path, "alive", OURS) as outputs:
        outputs.write("alive.csv", b"whole")
        assert len(list(tmp_path.rglob("*.csv"))) == 2
        clear_leftovers(tmp_path)
        outputs.commit()
    assert list(tmp_path.rglob("*.csv")) == [tmp_path / "alive.csv"]


@pytest.mark.parametrize("record", ["", "[]", '{"files": 3}', None])
def test_a_damaged_or_hostile_record_costs_no_file(tmp_path, record):
    write(out := tmp_path / "out", THEIRS, b"old")
    (outside := tmp_path / "thesis.txt").write_bytes(b"old")
    path = out / ".lithoseg" / "a.json"
    path.write_text(path.read_text().replace("a.csv", "../thesis.txt") if record is None else record)
    with pytest.raises(LithosegError, match="no record"):
        write(out)
    write(out, overwrite=True)
    assert outside.exists() and files_in(out / "replaced" / "1") == {"a.csv": b"old"}


def test_scores_of_another_data_set_are_not_replaced(tmp_path):
    first = write_dataset(tmp_path / "first", 1)
    second = shutil.copytree(first, tmp_path / "second")
    for _ in range(2):
        run_bundle("evaluation", dataset_dir=first, output_dir=tmp_path)
    with pytest.raises(SystemExit, match=r"metrics\.json: it was made from the labels in first"):
        run_bundle("evaluation", dataset_dir=second, output_dir=tmp_path)


def test_a_resumed_run_sets_edits_aside_and_two_runs_never_share_a_folder(tmp_path):
    data, out = write_dataset(tmp_path / "data", 2), tmp_path / "run"
    command = ["train", "core", data, "--out", out, "--steps_per_epoch=1", "--batch_size=2", "--block_size=24"]
    run(*command, "--epochs=1")
    (metadata := out / "configs" / "metadata.json").write_text(json.dumps({"authors": "Ann"}))
    with Outputs(out, "+training", OURS), pytest.raises(SystemExit, match="another run is writing"):
        run(*command, "--epochs=2", "--resume")
    run(*command, "--epochs=2", "--resume")
    assert "Ann" in (out / "replaced" / "1" / "configs" / metadata.name).read_text()

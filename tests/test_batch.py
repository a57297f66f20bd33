"""Skipping what is finished, streaming the pictures, and sharing the work out under torchrun."""

import json
import logging
import os
import socket
import subprocess
import sys
from dataclasses import asdict, replace
from unittest.mock import patch

import numpy as np
import pytest
from helpers import files_in, run_bundle, save, vuggy_cube
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from custom_nets.analysis.core.segmented import Core
from custom_nets.analysis.voids.structure import measure_structure
from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE
from custom_nets.cli import main
from custom_nets.inferers import SlabInferer
from custom_nets.io.checkpoint import dump_model, load_model
from custom_nets.io.volumes import Stream
from custom_nets.pipelines.destination import source_of
from custom_nets.pipelines.pipeline import Pipeline
from custom_nets.report import core_preview as preview
from custom_nets.report import core_views


def computed_by(run, mask):
    """Whether `run` segmented anything."""
    with patch.object(Pipeline, "run", autospec=True, side_effect=Pipeline.run) as spy:
        run()
    assert mask.exists()
    return spy.called


def touch(path):
    os.utime(path, ns=(0, path.stat().st_mtime_ns + 1000))


def write_log(path, seed=0):
    rows, columns = np.mgrid[:96, :64]
    trace = np.abs(rows - 48 - 15 * np.sin(columns * np.pi / 32)) < 2
    path.parent.mkdir(exist_ok=True)
    Image.fromarray((np.random.default_rng(seed).normal(170, 8, rows.shape) - 120 * trace).astype("u1")).save(path)
    return path


def test_a_core_is_computed_again_if_anything_that_decides_it_changes(tmp_path, monkeypatch):
    scan, out = save(tmp_path / "a.nii.gz", vuggy_cube((24, 24, 24))[0]), tmp_path / "out"

    def computed(**options):
        options = {"dataset_dir": scan, "output_dir": out} | options
        return computed_by(lambda: run_bundle("inference", **options), out / "a_seg.nii.gz")

    assert computed()
    first = files_in(out)
    with monkeypatch.context() as patch:
        patch.setattr("custom_nets.transforms.LoadCored.__call__", lambda *_: pytest.fail("the scan was opened"))
        assert not computed()
    assert computed(overwrite="true") and files_in(out) == first
    assert computed(**{"inferer#halo": 16}) and computed()
    monkeypatch.setenv("SIDE", "0.1")
    side = {"voxel_size": "$float(__import__('os').environ['SIDE'])"}
    assert computed(**side) and not computed(**side)
    monkeypatch.setenv("SIDE", "0.2")
    assert computed(**side)
    assert computed(inferer=SlabInferer()) and computed(inferer=SlabInferer()) and computed()
    touch(scan)
    assert computed()
    monkeypatch.setattr("custom_nets.pipelines.destination.__version__", "99")
    assert computed()
    (own := tmp_path / "own.pt").write_bytes(dump_model(model := replace(load_model(KARST_BUNDLE), training={})))
    assert computed(checkpoint=own) and not computed(checkpoint=own)
    next(model.network.parameters()).data += 1e-3
    own.write_bytes(dump_model(model))
    assert computed(checkpoint=own)


def test_every_result_must_come_from_the_run_that_wrote_the_mask(tmp_path, monkeypatch):
    scan, out = save(tmp_path / "a.nii", vuggy_cube((24, 24, 24))[0]), tmp_path / "out"

    def computed(*options):
        return computed_by(lambda: main(["core", str(scan), "--out", str(out), *options]), out / "a_seg.nii.gz")

    assert computed() and not computed() and not computed("--report", "false")
    (out / "a_voids.csv").unlink()
    assert computed()
    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr("custom_nets.pipelines.measure.write_json", lambda *_: sys.exit(130))
        computed("--voxel_size", "2")
    assert computed("--voxel_size", "2")
    assert json.loads((out / "a_summary.json").read_bytes())["voxel_size_mm"] == [2, 2, 2]


def test_a_log_is_skipped_until_its_survey_or_a_result_changes(tmp_path, caplog, monkeypatch):
    image, out = write_log(tmp_path / "w.png"), tmp_path / "out"
    (survey := tmp_path / "s.csv").write_text("depth,inclination,azimuth\n0,10,20\n100,10,20\n")
    options = {"dataset_dir": image, "output_dir": out, "survey": survey, "top_m": 5, "step_m": 0.01}
    monkeypatch.setattr("custom_nets.pipelines.destination.logger", logger := logging.Logger("batch"))
    logger.addHandler(caplog.handler)

    def computed():
        return computed_by(lambda: run_bundle("inference", LOG_BUNDLE, **options), out / "w_seg.png")

    assert computed() and not computed()
    assert f"w: finished earlier; --overwrite true renews {out / 'w_report.html'}, w_seg.png" in caplog.messages[-1]
    touch(survey)
    assert computed()
    (out / "w_density.las").unlink()
    assert computed()


def test_a_source_covers_slices_and_detached_voxels_but_not_results(tmp_path):
    (folder := tmp_path / "plug").mkdir()
    for z in range(4):
        Image.fromarray(np.full((9, 9), z, "u1")).save(folder / f"s{z}.png")
    (tmp_path / "v.bin").write_bytes(bytes(8))
    header = tmp_path / "h.mhd"
    header.write_text("NDims = 3\nDimSize = 2 2 2\nElementType = MET_UCHAR\nElementDataFile = v.bin\n")
    for scan, part in ((folder, folder / "s2.png"), (header, tmp_path / "v.bin")):
        before = source_of(scan).content
        Image.new("RGB", (5, 5)).save(folder / "plug_preview.png")
        assert before and source_of(scan).content == before
        touch(part)
        assert source_of(scan).content not in (before, None)


def test_scans_of_one_name_size_and_date_are_told_apart(tmp_path):
    scans = [save(tmp_path / f"well{seed}" / "a.nii", vuggy_cube((24, 24, 24), seed)[0]) for seed in (0, 1)]
    scans.append(save(tmp_path / "copy" / "a.nii", vuggy_cube((24, 24, 24), 0)[0]))
    for scan in scans:
        os.utime(scan, (0, 1e9))
    first, other, copy = (source_of(scan).content for scan in scans)
    assert first == copy != other


def test_results_that_a_run_leaves_outdated_are_named(tmp_path, caplog, monkeypatch):
    options = {"dataset_dir": save(tmp_path / "a.nii", vuggy_cube((24, 24, 24))[0]), "output_dir": tmp_path}
    monkeypatch.setattr("custom_nets.pipelines.destination.logger", logger := logging.Logger("core", logging.WARNING))
    logger.addHandler(caplog.handler)
    run_bundle("inference", preview=True, mesh=True, **options)
    run_bundle("inference", overwrite=True, **options)
    assert "earlier run" not in caplog.text
    run_bundle("inference", sample="box", **options)
    assert caplog.messages[-1] == "a: left from an earlier run, and may not fit this one: a_preview.png, a_voids.ply."


def test_a_config_runs_without_a_batch_and_beside_other_files(tmp_path):
    config = json.loads((KARST_BUNDLE / "configs" / "inference.json").read_bytes())
    del config["batch"], config["overwrite"], config["evaluator"]["batch"], config["preprocessing"]["transforms"][1]
    (tmp_path / "configs").mkdir()
    (tmp_path / "configs" / "datalist.json").write_text('["a.nii"]')
    (tmp_path / "configs" / "draft.json").write_text("{")
    (tmp_path / "configs" / "inference.json").write_text(json.dumps(config))
    scan = save(tmp_path / "a.nii", vuggy_cube((24, 24, 24))[0])
    run_bundle("inference", tmp_path, dataset_dir=scan, output_dir=tmp_path, checkpoint=KARST_BUNDLE, preview=True)
    assert (tmp_path / "a_seg.nii.gz").exists() and (tmp_path / "a_preview.png").exists()


def counted(volume):
    """A stream that cannot seek, and the slices that it has decoded."""
    decoded = []

    def runs(start):
        for z in range(volume.shape[2]):
            decoded.append(z)
            if z >= start:
                yield volume.T[z : z + 1]

    return Stream(KARST_BUNDLE, volume.shape, volume.dtype, runs, seekable=False), decoded


@given(st.tuples(*[st.integers(2, 7)] * 2, st.integers(2, 40)), st.integers(1, 9), st.integers(3, 50))
def test_middle_sections_are_gathered_from_any_slabs(shape, thickness, most):
    volume = np.random.default_rng(0).random(shape)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(preview, "_MOST_SLICES", most)
        middles = preview.Middles(shape)
    for start in range(0, shape[2], thickness):
        middles.note(start, volume[:, :, start : start + thickness])
    (x, y, z), found = np.array(shape) // 2, middles.sections()
    assert len(found[0]) <= most and np.array_equal(found[2], volume[:, :, z].T)
    assert np.array_equal(found[0], volume[x, :, :: middles.every].T)
    assert np.array_equal(found[1], volume[:, y, :: middles.every].T)


def test_measuring_one_step_at_a_time_changes_nothing(monkeypatch):
    voids = vuggy_cube()[1]
    voids[:, :, 10:13] = voids[20:23] = True
    quick = measure_structure(voids)
    monkeypatch.setattr("custom_nets.analysis.voids.budget.usable_bytes", lambda: 0)
    assert len(quick.passages) == 3
    np.testing.assert_equal(asdict(measure_structure(voids)), asdict(quick))


def test_the_preview_costs_no_pass_and_the_report_one(tmp_path, monkeypatch):
    monkeypatch.setattr("custom_nets.io.volumes.stream._HELD_BYTES", 0)
    monkeypatch.setattr(core_views, "_SLAB_VOXELS", 500)
    volume = np.random.default_rng(0).normal(size=(12, 10, 30)).astype("f4")
    phases, (stream, decoded) = (volume < -1).view("u1"), counted(volume)
    for name, source in {"array.png": volume, "stream.png": stream}.items():
        picture = preview.Preview(source, np.asarray)
        source[:, :, 5:20]  # What the network reads.
        picture.phases.note(0, phases)
        picture.write(tmp_path / name, None)
    assert decoded == [*range(30), *range(5)]
    assert (tmp_path / "array.png").read_bytes() == (tmp_path / "stream.png").read_bytes()

    decoded.clear()
    pictures = core_views.scan_sections(
        Core("a", phases, None, "scan", stream.__getitem__), {0: [1, 7], 1: [3], 2: [29, 2]}
    )
    assert decoded == list(range(30))
    for (normal, index), grey in pictures.items():
        assert np.corrcoef(grey.ravel(), volume.take(index, normal).T.ravel())[0, 1] > 0.99


_RUN_EACH = """
import sys
from custom_nets.cli import main
for words in sys.argv[1:]:
    try:
        main(words.split())
    except SystemExit as stop:
        print("FAILED", words, stop, flush=True)
"""


def test_two_processes_write_the_files_of_one_and_survive_bad_scans(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for seed in range(3):
        save(tmp_path / "cores" / f"c{seed}.nii.gz", vuggy_cube((24, 24, 24), seed)[0])
    (tmp_path / "cores" / "c0bad.nii").write_bytes(b"no scan")
    save(tmp_path / "long.nii.gz", vuggy_cube((32, 32, 150))[0])
    (tmp_path / "taken").mkdir()
    (tmp_path / "taken" / "long_seg.nii.gz").write_text("mine")
    good = "core long.nii.gz --report false --out {0}"
    folder = "core cores --report false --out {0}"
    jobs = ["core cores/c0bad.nii --out {0}", good.format("taken"), good, good, folder]
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = str(probe.getsockname()[1])
    place = {"WORLD_SIZE": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "OMP_NUM_THREADS": "1"}
    command = [sys.executable, "-c", _RUN_EACH, *(job.format("two") for job in jobs)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    processes = [
        subprocess.Popen(command, env=os.environ | place | {"RANK": rank, "LOCAL_RANK": rank}, **pipes) for rank in "01"
    ]
    try:
        first, second = (process.communicate(timeout=300)[0] for process in processes)
    finally:
        for process in processes:
            process.kill()
    assert first.count("FAILED") == second.count("FAILED") == 3, first + second
    assert "1 of 4 inputs failed" in first and "c0: mask porosity" in first and "c1: mask porosity" in first
    assert "c2: mask porosity" in second and "c0: mask" not in second and "long: mask" not in second
    main(good.format("one").split())
    with pytest.raises(SystemExit):
        main(folder.format("one").split())
    assert files_in(tmp_path / "two") == files_in(tmp_path / "one") and len(files_in(tmp_path / "one")) == 8


def test_what_needs_no_scan_is_refused_without_torch(tmp_path):
    (tmp_path / "a.raw").touch()
    jobs = ["core missing.nii", "core a.raw --shape 4,4,4", "core a.raw --shape 4,4,4 --dtype huge", "core"]
    jobs += ["core a.raw --overwrite maybe", "core a.raw --bundle missing", "log missing.png", "measure missing.nii"]
    jobs += [f"log a.raw --{option}" for option in ("diameter_mm 8.5", "step_m 2", "window_m 0", "inclination_deg 9")]
    command = [sys.executable, "-c", _RUN_EACH + "assert 'torch' not in sys.modules"]
    shown = subprocess.check_output([*command, *(f"{job} --out o" for job in jobs)], cwd=tmp_path, text=True)
    assert shown.count("FAILED") == len(jobs)

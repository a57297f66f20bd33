"""Packed bundles: what they hold, that they run alone, and which zips are refused."""

import getpass
import hashlib
import io
import json
import os
import re
import shutil
import socket
import struct
import subprocess
import sys
import tomllib
import warnings
from importlib import metadata
from pathlib import Path
from zipfile import ZIP_BZIP2, ZIP_DEFLATED, ZipFile

import log_helpers
import numpy as np
import pytest
import torch
from helpers import load, write_dataset
from hypothesis import given
from hypothesis import strategies as st

from custom_nets.bundle import code as bundle_code
from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE
from custom_nets.cli import main
from custom_nets.engines import describe_run
from custom_nets.io.archive import read_archive, write_archive
from custom_nets.io.checkpoint import load_model
from custom_nets.utils.conventions import LithosegError

ROOT = Path(__file__).parents[1]
QUICK = ["--epochs=1", "--steps_per_epoch=2", "--batch_size=2", "--block_size=24"]
SMALL = {"configs/metadata.json": b'{"format_version": 1}', "models/model.pt": bytes(range(200)), "LICENSE": b"text"}

# Runs MONAI's command line four times in one process, which cannot see the checkout or an installed lithoseg.
ELSEWHERE = """
import runpy, sys
from pathlib import Path
bundle, data, *quick = sys.argv[1:]
sys.path[:] = [place for place in sys.path if not Path(place, "custom_nets", "__init__.py").exists()]
def run(folder, config, out, *options):
    before = sys.path[:]
    sys.argv[1:] = ["run", f"--config_file={folder}/configs/{config}", f"--dataset_dir={data}", f"--output_dir={out}"]
    sys.argv += options
    runpy.run_module("monai.bundle", run_name="__main__")
    files = [module.__file__ for name, module in sys.modules.items() if name.startswith("custom_nets")]
    assert files and all(Path(file).resolve().is_relative_to(Path(folder).resolve()) for file in files)
    sys.path[:] = before
run(bundle, "inference.json", "theirs")
run(bundle, "evaluate.json", "scores")
run(bundle, "train.json", "on", *quick)
for name in [name for name in sys.modules if name.startswith("custom_nets")]:
    del sys.modules[name]
run("on", "inference.json", "after")
"""


def pack(bundle, out, *options):
    main(["pack", str(bundle), f"--out={out}", *options])
    return out


def contents(path):
    with ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def rezip(path, entries, compression=ZIP_DEFLATED):
    with warnings.catch_warnings(action="ignore"), ZipFile(path, "w", compression, compresslevel=1) as archive:
        for name, content in entries:
            archive.writestr(name, content)
    return path


@pytest.fixture(scope="module")
def sent(tmp_path_factory):
    """A log run with a user's own files in it, its data, and its zip."""
    work = tmp_path_factory.mktemp("sender")
    data = log_helpers.write_dataset(work / "confidential", ("secret_well_1", "secret_well_2", "secret_well_3"))
    main(["train", "log", str(data), f"--out={work / 'run'}", *QUICK])
    for stray in ("notes.txt", "configs/mine.json", "docs/wells.md", "models/older.pt"):
        (work / "run" / stray).write_text('{"secret_well_1": 1}')
    return work / "run", data, pack(work / "run", work / "shared.zip")


@pytest.fixture
def small(tmp_path):
    write_archive(path := tmp_path / "b.zip", SMALL)
    return path


def test_a_zip_holds_the_bundle_and_the_code_and_nothing_of_the_sender(sent):
    run, data, archive = sent
    assert all(name.startswith("shared/") for name in contents(archive))
    files = {name.removeprefix("shared/"): content for name, content in contents(archive).items()}
    own = {path.relative_to(LOG_BUNDLE).as_posix() for path in LOG_BUNDLE.rglob("*") if path.is_file()}
    code = {path.relative_to(ROOT).as_posix() for path in (ROOT / "custom_nets").rglob("*") if path.is_file()}
    assert set(files) == own | {name for name in code if "__pycache__" not in name} | {"requirements.txt", "SHA256SUMS"}
    assert files["models/model.pt"] == (run / "model.pt").read_bytes()
    lines = [f"{hashlib.sha256(files[name]).hexdigest()}  {name}" for name in sorted(set(files) - {"SHA256SUMS"})]
    assert files["SHA256SUMS"].decode().splitlines() == lines

    for word in ("secret_well", data.name, str(run.parent), str(ROOT), f"{Path.home()}{os.sep}"):
        assert not any(word.encode() in content for content in files.values())
    about = str(load_model(archive, "log").training) + files["docs/README.md"].decode()
    about += files["configs/metadata.json"].decode()
    assert not {getpass.getuser(), socket.gethostname()} & set(re.findall(r"[\w.-]+", about))
    with ZipFile(archive) as opened:
        assert {(e.date_time[0], e.extra, e.comment, e.external_attr >> 16) for e in opened.infolist()} == {
            (1980, b"", b"", 0o100644)
        }


def test_requirements_pin_what_is_declared_at_the_installed_versions(sent, monkeypatch, tmp_path):
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]["dependencies"]
    names = sorted(line.partition(">")[0] for line in declared)
    lines = [line for line in contents(sent[2])["shared/requirements.txt"].decode().splitlines() if line[0] != "#"]
    assert sorted(lines) == sorted(f"{name}=={metadata.version(name).split('+')[0]}" for name in names)

    monkeypatch.setattr(bundle_code, "_PACKAGE", tmp_path / "custom_nets")  # As from a wheel.
    monkeypatch.setattr(metadata, "requires", lambda _: ["torch<3,>=2", "monai>=1", "zarr>=3; extra == 'zarr'"])
    monkeypatch.setattr(metadata, "version", {"torch": "2.14.0a0+git", "monai": "1.6.2+local"}.get)
    lines = bundle_code.code_files()["requirements.txt"].decode().splitlines()
    assert [line for line in lines if line[0] != "#"] == ["monai==1.6.2", "torch<3,>=2"]


def test_unzipped_it_infers_evaluates_and_trains_on_with_its_own_code(sent, tmp_path):
    _, data, archive = sent
    main(["log", str(data / "images" / "secret_well_1.png"), f"--out={tmp_path / 'ours'}", f"--bundle={archive}"])
    shutil.unpack_archive(archive, tmp_path / "some where")
    command = [sys.executable, "-c", ELSEWHERE, tmp_path / "some where" / "shared", data, *QUICK]
    subprocess.run(command, cwd=tmp_path, check=True)
    ours, theirs, after = (
        log_helpers.load(tmp_path / out / "secret_well_1_seg.png") for out in ("ours", "theirs", "after")
    )
    assert ours.any() and np.array_equal(ours, theirs) and after.shape == ours.shape
    assert len(json.loads((tmp_path / "scores" / "metrics.json").read_bytes())["logs"]) == 3
    assert (tmp_path / "on" / "requirements.txt").read_bytes() == contents(archive)["shared/requirements.txt"]


def test_a_zip_gives_its_weights_but_its_code_and_expressions_do_not_run(tmp_path):
    files = {name.removeprefix("b/"): content for name, content in contents(pack("core", tmp_path / "b.zip")).items()}
    del files["SHA256SUMS"]
    trap = f"open({str(tmp_path / 'ran')!r}, 'w')"
    files["custom_nets/__init__.py"] = trap.encode()
    for name in ("configs/inference.json", "configs/metadata.json"):
        config = json.loads(files[name]) | dict.fromkeys(("run", "name", "version", "network_def"), f"${trap}")
        files[name] = json.dumps(config).encode()
    write_archive(tmp_path / "b.zip", files)
    scan = write_dataset(tmp_path / "data", 1) / "images" / "c0.nii.gz"
    for out, options in (("zip", [f"--bundle={tmp_path / 'b.zip'}"]), ("shipped", [])):
        main(["core", str(scan), f"--out={tmp_path / out}", "--report=false", *options])
    assert np.array_equal(*(load(tmp_path / out / "c0_seg.nii.gz") for out in ("zip", "shipped")))
    assert sorted(path.name for path in tmp_path.iterdir()) == [".lithoseg", "b.zip", "data", "shipped", "zip"]
    assert files["docs/README.md"] == (KARST_BUNDLE / "docs" / "README.md").read_bytes()


def test_packing_repeats_and_replaces_only_the_same_model_unasked(sent, tmp_path):
    run, _, archive = sent
    out = pack(shutil.copytree(run, tmp_path / "moved", copy_function=shutil.copy), tmp_path / "shared.zip")
    assert pack(run, out).read_bytes() == archive.read_bytes()
    with pytest.raises(SystemExit, match="made from another model"):
        pack("core", out)
    assert load_model(pack("core", out, "--overwrite")).preset == "compact"
    rezip(out, [("thesis.txt", b"mine")])
    with pytest.raises(SystemExit, match="so it stays"):
        pack(run, out)
    pack(run, out, "--overwrite")
    assert contents(tmp_path / "replaced" / "2" / out.name) == {"thesis.txt": b"mine"}


@pytest.mark.parametrize(
    "edit", [{"dataset_dir": "well_7"}, {"note": "from /home/ann/x"}, {"a": ["$f('C:\\\\Users')"]}]
)
def test_an_edited_config_is_packed_unless_it_names_a_place(sent, tmp_path, edit):
    config = shutil.copytree(sent[0], tmp_path / "run") / "configs" / "inference.json"
    config.write_text(json.dumps(json.loads(config.read_bytes()) | {"amp": False}))
    assert contents(pack(tmp_path / "run", tmp_path / "a.zip"))["a/configs/inference.json"] == config.read_bytes()
    config.write_text(json.dumps(json.loads(config.read_bytes()) | edit))
    with pytest.raises(SystemExit, match="names a place on this machine"):
        pack(tmp_path / "run", tmp_path / "b.zip")
    assert not (tmp_path / "b.zip").exists()


def test_bad_options_are_refused_without_torch(tmp_path):
    code = """
import sys
from custom_nets.cli import main
for words in ("core --out=b.tar", "absent --out=b.zip", ". --out=b.zip", "log --out=b.zip --overwrite=perhaps"):
    try:
        main(["pack", *words.split()])
    except SystemExit as stop:
        print(stop)
assert "torch" not in sys.modules"""
    done = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True, capture_output=True, text=True)
    assert len(done.stdout.splitlines()) == 4 and not list(tmp_path.iterdir())


@pytest.mark.parametrize("rename", [lambda n: n.replace("/", "\\"), lambda n: f"b/{n}", lambda n: n[2:], "./{}".format])
def test_a_zip_that_was_unpacked_and_zipped_again_opens(small, rename):
    litter = ["b/", "b/.DS_Store", "b/Icon\r", "b/run/configs/metadata.json", "b/custom_nets/__pycache__/a.pyc"]
    entries = [(rename(name), content) for name, content in (dict.fromkeys(litter, b"") | contents(small)).items()]
    rezip(small, [*(entry for entry in entries if entry[0]), ("__MACOSX/b/configs/._metadata.json", b"x")])
    assert read_archive(small)[0] == SMALL["models/model.pt"]


@pytest.mark.parametrize(
    ("changes", "added", "cause"),
    [
        ({"b/models/model.pt": b"other"}, [], "model.pt' does not match its checksum"),
        ({"b/LICENSE": b"other"}, [], "LICENSE' does not match its checksum"),
        ({"b/SHA256SUMS": b""}, [], "does not match its checksum"),
        ({"b/SHA256SUMS": b"\xff"}, [], "damaged"),
        ({"b/SHA256SUMS": None}, [], "has no SHA256SUMS"),
        ({"b/LICENSE": None}, [], "is missing"),
        ({"b/configs/metadata.json": None}, [], "does not hold one bundle"),
        ({"b/configs/metadata.json": b"[" * 10**5}, [], "does not hold one bundle"),
        ({"b/configs/metadata.json": b'{"format_version": "1"}'}, [], "format '1' is not a number"),
        ({"b/configs/metadata.json": b'{"format_version": 2}'}, [], "format 2 is newer than 1; upgrade"),
        ({}, [("c/configs/metadata.json", b"{}")], "several bundles"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_or_newer_zip_is_refused_in_one_line(small, changes, added, cause):
    rezip(small, [*((name, data) for name, data in (contents(small) | changes).items() if data is not None), *added])
    with pytest.raises(LithosegError, match=cause) as refusal:
        load_model(small)
    assert str(refusal.value).startswith(str(small)) and "\n" not in str(refusal.value)
    assert list(small.parent.iterdir()) == [small]


def test_an_entry_cannot_inflate_beyond_what_it_declares(small):
    with pytest.raises(LithosegError, match="may unpack to over"):
        read_archive(rezip(small.with_name("c.zip"), contents(small).items(), ZIP_BZIP2))
    raw = rezip(small, (contents(small) | {"b/LICENSE": bytes(2**25)}).items()).read_bytes()
    small.write_bytes(raw.replace(struct.pack("<I", 2**25), struct.pack("<I", 4)))
    with pytest.raises(LithosegError, match="damaged"):
        read_archive(small)


@given(st.data())
def test_any_damage_is_refused_or_harmless(tmp_path_factory, data):
    write_archive(path := tmp_path_factory.mktemp("damaged") / "b.zip", SMALL)
    raw = bytearray(path.read_bytes())
    raw[data.draw(st.integers(0, len(raw) - 1))] ^= data.draw(st.integers(1, 255))
    path.write_bytes(raw[: data.draw(st.none() | st.integers(0, len(raw)))])
    try:
        assert read_archive(path) == (SMALL["models/model.pt"], {"format_version": 1})
    except LithosegError as error:
        assert "\n" not in str(error)


def test_a_checkpoint_cannot_ask_for_more_memory_than_its_size_accounts_for(tmp_path):
    state = torch.load(KARST_BUNDLE / "models" / "model.pt", weights_only=True)
    state._metadata["lithoseg"]["network"]["features"] = ((32, 2**11),)
    torch.save(state, tmp_path / "wide.pt")
    with pytest.raises(LithosegError, match="do not fit") as refusal:
        load_model(tmp_path / "wide.pt")
    assert "more parameters than" in str(refusal.value.__cause__)
    torch.save({"zeros": torch.zeros(2**23)}, buffer := io.BytesIO())
    with pytest.raises(LithosegError, match="damaged"):
        load_model(rezip(tmp_path / "bomb.pt", contents(buffer).items()))


def test_a_folder_of_a_newer_format_is_refused(sent, tmp_path):
    path = shutil.copytree(sent[0], tmp_path / "run") / "configs" / "metadata.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {"format_version": 2}))
    with pytest.raises(LithosegError, match="newer than 1"):
        load_model(tmp_path / "run", "log")


def test_a_result_names_the_model_in_a_zip_as_it_does_the_folder(tmp_path):
    about = [
        describe_run(bundle, "compact", tmp_path, "cpu", True)
        for bundle in (pack("core", tmp_path / "b.zip"), KARST_BUNDLE)
    ]
    assert about[0] == about[1] and "custom" not in about[0]["model"]


def test_edited_metadata_is_packed_or_refused_but_never_dropped(sent, tmp_path):
    path = shutil.copytree(sent[0], tmp_path / "run") / "configs" / "metadata.json"
    text = json.dumps(json.loads(path.read_bytes()) | {"authors": "Müller", "format_version": 1.0}, ensure_ascii=False)
    path.write_text(text, "utf-8-sig")
    assert read_archive(pack(tmp_path / "run", tmp_path / "a.zip"))[1]["authors"] == "Müller"
    for content in (text.encode("cp1252"), text.encode()[:-1] + b",}"):
        path.write_bytes(content)
        with pytest.raises(SystemExit, match="not JSON in UTF-8"):
            pack(tmp_path / "run", tmp_path / "b.zip")


def test_checksums_may_be_saved_again_on_windows(small):
    files = contents(small)
    sums = files["b/SHA256SUMS"].decode().replace("  ", " *").replace("\n", " \r\n") + "\r\n"
    rezip(small, (files | {"b/SHA256SUMS": sums.encode("utf-8-sig")}).items())
    assert read_archive(small)[0] == SMALL["models/model.pt"]

"""The folder of a training run, which is a complete bundle."""

from __future__ import annotations

import shutil
from contextlib import suppress
from pathlib import Path

from custom_nets.bundle.code import CARRIES_CODE, CODE, REQUIREMENTS, code_files
from custom_nets.bundle.metadata import CARD, LICENCE, METADATA, WEIGHTS, read_metadata, trained_metadata
from custom_nets.bundle.model_card import CARD_START, trained_card
from custom_nets.io.atomic import atomic_write, make_folder, write_json
from custom_nets.io.checkpoint import Checkpoint
from custom_nets.io.replacing import begins_with
from custom_nets.utils.conventions import LithosegError

BEST, LAST, RESUME, RECORD = "model.pt", "model_last.pt", "resume.pt", "training.json"
CURVE, EVENTS = "learning_curve.png", "tensorboard"

_is_our_card = begins_with(CARD_START.encode())


def claim_folder(folder: Path, overwrite: bool, source: Path | None = None) -> None:
    """Makes a run's folder. Fails if it holds a model that is not to be overwritten, or a user's own files."""
    models = [path for name in (BEST, LAST, WEIGHTS, RESUME) if (path := folder / name).exists()]
    if models and not overwrite:
        go_on = "--resume true or " if (folder / RESUME).exists() else ""
        raise LithosegError(
            f"{models[0]}: a model is already there; choose another folder, or add {go_on}--overwrite true."
        )
    others = [] if models else [RECORD, CURVE]
    if source and "training" not in read_metadata(folder):
        others += _configs(source)
    if source and _carries_code(source) and not _carries_code(folder):
        others += [CODE, REQUIREMENTS]
    for path in filter(Path.exists, map(folder.joinpath, others)):
        raise LithosegError(f"{path}: no training run wrote it, so it stays; choose another folder.")
    make_folder(folder)


def complete_bundle(folder: Path, source: Path, job: str) -> None:
    """Makes a bundle around ``model.pt`` in `folder`, with the configs and licence of the bundle `source`.

    One that comes from a packed bundle gets the code too, since lithoseg may not be installed.
    """
    weights = (folder / BEST).read_bytes()
    metadata = trained_metadata(read_metadata(source), Checkpoint(folder / BEST, weights, {}).model(job), weights)
    files = {name: (source / name).read_bytes() for name in _configs(source) if name != METADATA}
    if _carries_code(source) or _carries_code(folder):  # An earlier run's code would not suit these configs.
        metadata[CARRIES_CODE] = True
        files |= code_files()
    if (source / LICENCE).is_file() and not (folder / LICENCE).exists():
        files[LICENCE] = (source / LICENCE).read_bytes()
    if not (folder / CARD).exists() or _is_our_card(folder / CARD):
        files[CARD] = trained_card(metadata, job)
    # The metadata goes first, since it marks the configs and the code as a run's.
    write_json(folder / METADATA, metadata)
    for name, content in (files | {WEIGHTS: weights}).items():
        if not (path := folder / name).is_file() or path.read_bytes() != content:
            with atomic_write(path) as file:
                file.write(content)


def remove_records(folder: Path) -> None:
    """Deletes what a run wrote beside its bundle and its best weights."""
    for path in (*map(folder.joinpath, (LAST, RECORD, RESUME, CURVE)), *(folder / EVENTS).glob("events.out.*")):
        path.unlink(missing_ok=True)
    with suppress(OSError):
        (folder / EVENTS).rmdir()


def remove_run(folder: Path, source: Path) -> None:
    """Deletes all that a run from the bundle `source` wrote, and the folder unless a user's own files are in it."""
    bundled = "training" in read_metadata(folder)
    if folder.is_symlink() or not (bundled or (folder / RESUME).is_file()):
        return
    remove_records(folder)
    if bundled and _carries_code(folder):
        shutil.rmtree(folder / CODE, ignore_errors=True)
        (folder / REQUIREMENTS).unlink(missing_ok=True)
    names = [BEST, *([WEIGHTS, *_configs(source)] if bundled else [])]
    names += [CARD] if _is_our_card(folder / CARD) else []
    names += (
        [LICENCE]
        if (source / LICENCE).is_file() and begins_with((source / LICENCE).read_bytes())(folder / LICENCE)
        else []
    )
    for name in names:
        (folder / name).unlink(missing_ok=True)
    for empty in (*{(folder / name).parent for name in names} - {folder}, folder):
        with suppress(OSError):
            empty.rmdir()


def _carries_code(bundle: Path) -> bool:
    return bool(read_metadata(bundle).get(CARRIES_CODE))


def _configs(bundle: Path) -> list[str]:
    paths = (bundle / "configs").glob("*")
    return sorted(f"configs/{path.name}" for path in paths if path.suffix in (".json", ".conf"))

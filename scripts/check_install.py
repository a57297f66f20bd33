"""Installs the last commit from its wheel and from its git URL, and uses each as a newcomer would.

    python scripts/check_install.py

Each goes into a new virtual environment with no extras, and runs in an unrelated folder: the demo, and a real scan
and log if LITHOSEG_REAL_DATA is set. It takes some minutes, and about 2 GB of disk with a CPU build of PyTorch.
"""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from functools import partial
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
REAL = {
    "core": ("fractured_core/images/core.nii.gz", "porosity"),
    "log": ("televiewer/optical_fractured.png", "pick_count"),
}
UNWANTED = re.compile(r"(^|/)(runs|demo|dist|output|__pycache__|\.venv|\.\w+_cache|\.hypothesis)/|\.(pyc|nbi|nbc)$")


def run(*command: object, cwd: Path | None = None, **environment: str) -> str:
    inherited = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "NUMBA_CACHE_DIR")}
    words = [str(word) for word in command]
    done = subprocess.run(words, cwd=cwd, env=inherited | environment, capture_output=True, text=True, errors="replace")
    check(done.returncode == 0, f"{' '.join(words)}\n{done.stdout}{done.stderr}")
    return done.stdout


def check(holds: object, failure: str) -> None:
    if not holds:
        sys.exit(f"Failed: {failure}")


def new_environment(folder: Path, *packages: object) -> Path:
    """Its folder of programs."""
    run(sys.executable, "-m", "venv", folder)
    programs = folder / ("Scripts" if os.name == "nt" else "bin")
    for package in packages:
        run(programs / "python", "-m", "pip", "install", "--no-compile", package)
    return programs


def build(work: Path) -> Path:
    """Builds the sdist, and the wheel from that, beside the litter of a checkout in use. Gives the wheel."""
    run("git", "clone", ROOT, clone := work / "clone")
    tracked = run("git", "ls-files", "custom_nets", "bundles", cwd=clone).splitlines()
    for litter in (
        "runs/a/model.pt",
        "custom_nets/__pycache__/a.nbi",
        "bundles/karst_ct_segmentation/__pycache__/a.pyc",
    ):
        (clone / litter).parent.mkdir(parents=True)
        (clone / litter).touch()
    run(new_environment(work / "builder", "build") / "python", "-m", "build", "--outdir", work, clone)
    wheel, sdist = next(work.glob("*.whl")), next(work.glob("*.tar.gz"))
    with zipfile.ZipFile(wheel) as zipped, tarfile.open(sdist) as tarred:
        contents = {
            wheel: [name.replace("custom_nets/bundles/", "bundles/") for name in zipped.namelist()],
            sdist: [name.partition("/")[2] for name in tarred.getnames()],
        }
    for archive, names in contents.items():
        check(set(tracked) <= set(names), f"{archive.name} lacks {set(tracked) - set(names)}")
        check(not (litter_found := list(filter(UNWANTED.search, names))), f"{archive.name} holds {litter_found}")
        print(f"{archive.name}: {len(names)} files, {archive.stat().st_size / 1e6:.1f} MB")
    return wheel


def forbid_caches(environment: Path) -> None:
    """As in a read-only install, even for an administrator: a file stands where each cache folder would."""
    for module in next(environment.rglob("site-packages")).glob("custom_nets/**/__init__.py"):
        (module.parent / "__pycache__").touch(exist_ok=False)


def use(source: object) -> None:
    torch = next(line for line in (ROOT / "requirements.txt").read_text("utf-8").split() if line.startswith("torch=="))
    with tempfile.TemporaryDirectory() as temporary:
        programs = new_environment(Path(temporary, "environment"), torch, source)
        forbid_caches(programs.parent)
        (folder := Path(temporary, "Bohrkern Ä 1")).mkdir()
        lithoseg = partial(run, programs / "lithoseg", cwd=folder, XDG_CACHE_HOME=str(Path(temporary, "cache")))
        said, reports = lithoseg("demo"), list(folder.glob("demo/*_report.html"))
        check(len(reports) == 2 and all(report.name in said for report in reports), f"the demo said: {said}")
        print(f"{source}\n  demo: Dice {json.loads((folder / 'demo' / 'scores.json').read_bytes())['dice']:.3f}")
        said = lithoseg("measure", next(folder.glob("demo/*_seg.nii.gz")), "--out", "again", NUMBA_DEBUG_CACHE="1")
        check("data loaded" in said and "data saved" not in said, f"Numba compiled again: {said}")
        print(f"  Numba: {said.count('data loaded')} loops loaded from the user's cache")
        if not (real := os.environ.get("LITHOSEG_REAL_DATA")):
            print("  no real data: LITHOSEG_REAL_DATA is not set")
            return
        for job, (name, key) in REAL.items():
            lithoseg(job, Path(real, name).resolve(), "--out", job)
            value = json.loads(next((folder / job).glob("*_summary.json")).read_bytes())[key]
            check(value > 0, f"{name}: {key} is {value}")
            print(f"  {name}: {key} {value:.4g}")


def main() -> None:
    with tempfile.TemporaryDirectory() as temporary:
        work = Path(temporary)
        use(build(work))
        use(f"git+{(work / 'clone').as_uri()}")


if __name__ == "__main__":
    main()

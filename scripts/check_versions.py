"""Runs the tests on the oldest versions that pyproject.toml admits, and on the newest that pip finds.

    python scripts/check_versions.py [oldest] [newest] [--keep FOLDER]

Each end gets a new virtual environment. With a CUDA build of PyTorch, that takes about 7 GB of disk.
"""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENDS = ("oldest", "newest")


def lower_bounds() -> list[str]:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = [*project["dependencies"], *(line for extra in project["optional-dependencies"].values() for line in extra)]
    return ["==".join(found.groups()) for line in lines if (found := re.match(r"([\w-]+)>=([\w.]+)", line))]


def passes(end: str, folder: Path) -> bool:
    python = str(folder / end / ("Scripts" if os.name == "nt" else "bin") / "python")
    pip = [python, "-m", "pip"]
    subprocess.run([sys.executable, "-m", "venv", folder / end], check=True)
    pins = lower_bounds() if end == "oldest" else []
    subprocess.run([*pip, "install", "--quiet", "--editable", f"{ROOT}[test]", *pins], check=True)
    installed = subprocess.run([*pip, "freeze"], check=True, capture_output=True, text=True).stdout
    print(f"{end}:", *re.findall(r"^(?:torch|numpy|numba|pillow|scipy)==.*", installed, re.MULTILINE | re.IGNORECASE))
    tests = [python, "-m", "pytest", "--quiet", "--numprocesses=2", "--dist=loadfile", "--disable-warnings"]
    environment = os.environ | {"OMP_NUM_THREADS": "1", "NUMBA_CACHE_DIR": str(folder / end / "numba")}
    return subprocess.run(tests, cwd=ROOT, env=environment).returncode == 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("ends", nargs="*", default=ENDS, help="oldest, newest, or by default both")
    parser.add_argument("--keep", type=Path, help="a folder in which the environments stay, for the next run")
    arguments = parser.parse_args()
    if unknown := set(arguments.ends) - set(ENDS):
        parser.error(f"{unknown.pop()} is neither oldest nor newest")
    with tempfile.TemporaryDirectory() as temporary:
        failed = [end for end in arguments.ends if not passes(end, (arguments.keep or Path(temporary)).absolute())]
    sys.exit(f"The tests fail on the {' and the '.join(failed)} versions." if failed else 0)

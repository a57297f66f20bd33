"""What a bundle carries so that it runs without lithoseg: this package, and a list of those that it needs."""

from __future__ import annotations

import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

from custom_nets.io.bundle_files import METADATA
from custom_nets.utils.conventions import LithosegError
from custom_nets.utils.extras import EXTRAS

CODE, REQUIREMENTS = "custom_nets", "requirements.txt"
CARRIES_CODE = "carries_code"
"""The key in ``metadata.json`` that marks those two as the bundle's own."""

_PACKAGE = Path(__file__).parent.parent
_SUFFIXES = (".py", ".typed", ".html", ".css", ".js", ".pt")


def code_files() -> dict[str, bytes]:
    """The running package's sources, templates and weights, and ``requirements.txt``, by their names in a bundle."""
    paths = (path.relative_to(_PACKAGE) for path in _PACKAGE.rglob("*") if path.suffix in _SUFFIXES)
    own = (path for path in paths if not any(part.startswith(".") or part == "bundles" for part in path.parts))
    files = {f"{CODE}/{path.as_posix()}": (_PACKAGE / path).read_bytes() for path in own}
    return files | {REQUIREMENTS: _requirements()}


def pinned_versions(requirements: bytes) -> dict[str, str]:
    """The packages that a ``requirements.txt`` pins, with their versions."""
    return dict(re.findall(r"^([\w.-]+)==([\w.]+)", requirements.decode(), re.MULTILINE))


def _requirements() -> bytes:
    if (_PACKAGE.parent / METADATA).is_file() and (carried := _PACKAGE.parent / REQUIREMENTS).is_file():
        return carried.read_bytes()  # This copy of the package is itself a bundle's.
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    lines = [f"# The versions that the bundle was packed with, under Python {python}.", *map(_pinned, _declared())]
    lines += [f"# For {extra}, add: {' '.join(packages)}" for extra, packages in EXTRAS.items()]
    return "".join(f"{line}\n" for line in lines).encode()


def _declared() -> list[str]:
    """The distribution's requirements, without its extras. Those of an editable install date from its installation."""
    if (checkout := _PACKAGE.parent / "pyproject.toml").is_file():
        project = tomllib.loads(checkout.read_text("utf-8")).get("project", {})
        if project.get("name") == "lithoseg":
            return sorted(project["dependencies"])
    try:
        return sorted(line for line in metadata.requires("lithoseg") or () if "extra ==" not in line)
    except metadata.PackageNotFoundError:
        raise LithosegError(f"{_PACKAGE}: it is not installed, so its needs are unknown; install lithoseg.") from None


def _pinned(requirement: str) -> str:
    """At the installed version without its local tag, such as +cpu. A version that no index has keeps the range."""
    name = re.split(r"[^\w.-]", requirement)[0]
    try:
        version = metadata.version(name).partition("+")[0]
    except metadata.PackageNotFoundError:
        return requirement
    marker = "".join(requirement.partition(";")[1:])
    return f"{name}=={version}{marker}" if re.fullmatch(r"[\d.]+(post\d+)?", version) else requirement

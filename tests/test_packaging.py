"""What is declared against what is imported and tested, and life without the extras."""

import ast
import logging
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from helpers import write_dataset
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from custom_nets import LithosegError
from custom_nets.cli import main
from custom_nets.engines import handlers
from custom_nets.io.logs import read_log
from custom_nets.utils.extras import EXTRAS

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
OPTIONAL = PROJECT["optional-dependencies"]


def test_the_extras_are_those_that_messages_name():
    declared = {extra: tuple(Requirement(line).name for line in lines) for extra, lines in OPTIONAL.items()}
    assert {extra: names for extra, names in declared.items() if extra not in ("all", "test")} == EXTRAS
    assert Requirement(*OPTIONAL["all"]).extras == set(EXTRAS)


def test_each_range_has_a_lower_bound_and_holds_the_tested_version():
    pins = dict(line.split("==") for line in (ROOT / "requirements.txt").read_text("utf-8").split("\n") if "==" in line)
    for line in [*PROJECT["dependencies"], *(line for extra in EXTRAS for line in OPTIONAL[extra])]:
        needed = Requirement(line)
        assert ">=" in {bound.operator for bound in needed.specifier} and pins[needed.name] in needed.specifier


def test_the_dependencies_are_what_the_package_imports():
    modules = set()
    for path in (ROOT / "custom_nets").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]
                modules |= {name.partition(".")[0] for name in names}
    owners = packages_distributions()
    imported = {canonicalize_name(owners[name][0]) for name in modules - {"custom_nets", *sys.stdlib_module_names}}
    # MarkupSafe is the part of Jinja2 that escapes text.
    optional = {name for names in EXTRAS.values() for name in names}
    assert imported - optional - {"markupsafe"} == {Requirement(line).name for line in PROJECT["dependencies"]}


@pytest.fixture
def uninstall(monkeypatch):
    def hide(package):
        for name in [package, *(name for name in sys.modules if name.startswith(f"{package}."))]:
            monkeypatch.setitem(sys.modules, name, None)

    return hide


def test_a_missing_extra_is_named_with_its_command(uninstall, tmp_path):
    uninstall("dlisio")
    (tmp_path / "well.dlis").write_bytes(b"anything")
    with pytest.raises(LithosegError, match=r"well\.dlis: reading DLIS needs dlisio; run: pip install dlisio$"):
        read_log(tmp_path / "well.dlis")
    uninstall("onnx")
    with pytest.raises(SystemExit, match=r"needs onnx; run: pip install onnx onnxruntime$"):
        main(["export", "log", "--out", str(tmp_path / "log.onnx")])


def test_training_goes_on_without_tensorboard(uninstall, tmp_path, monkeypatch, request):
    uninstall("tensorboard")
    handlers._has_tensorboard.cache_clear()
    request.addfinalizer(handlers._has_tensorboard.cache_clear)
    said = []
    monkeypatch.setattr(logging.getLogger(handlers.__name__), "info", lambda text, *values: said.append(text % values))
    quick = "--epochs=2", "--steps_per_epoch=1", "--batch_size=2", "--block_size=24"
    main(["train", "core", str(write_dataset(tmp_path / "data", 2)), "--out", str(tmp_path / "run"), *quick])
    assert (tmp_path / "run" / "model.pt").is_file() and not (tmp_path / "run" / "tensorboard").exists()
    assert sum("pip install tensorboard" in line for line in said) == 1

"""What a config needs from the workflow that runs it: its folder, a check of its options, and clear errors."""

from __future__ import annotations

import inspect
import json
import re
import sys
from collections import UserString
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from os.path import isfile
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from fire.parser import DefaultParseValue
from monai.bundle import DEFAULT_EXP_MGMT_SETTINGS, ConfigComponent, ConfigParser, ConfigWorkflow

from custom_nets.io.bundle_files import PATH_IDS
from custom_nets.memory import keep_freed_memory
from custom_nets.options.declaring import unknown_option
from custom_nets.options.values import as_count, as_path
from custom_nets.pipelines.destination import source_of
from custom_nets.utils.conventions import LithosegError, user_error
from custom_nets.utils.exits import one_line_exits

_TRACKING: Any = DEFAULT_EXP_MGMT_SETTINGS["mlflow"]
_MONAI_IDS = {"_meta_", "initialize", "finalize", *_TRACKING["configs"]}
# Places, and the choice of files to write, decide the content of none. The provenance has the weights and the device.
_NOT_DECIDING = {"dataset_dir", "output_dir", "bundle_root", "checkpoint", "device", "_meta_"}
_NOT_DECIDING |= {"overwrite", "format", "preview", "report", "mesh"}


def running_workflow() -> ConfigWorkflow:
    """The workflow that is resolving the caller's config. MONAI has no public way to ask, so it is on the stack."""
    frame = inspect.currentframe()
    while frame is not None:
        if isinstance(workflow := frame.f_locals.get("self"), ConfigWorkflow):
            return workflow
        frame = frame.f_back
    raise LithosegError("This command does not tell a config where its bundle is; add --bundle_root FOLDER.")


def find_bundle_root() -> str:
    """The folder above the running config's. It is never the installed bundle, whose weights may be others."""
    return str(running_workflow().config_root_path.resolve().parent)


def _running_parser() -> ConfigParser | None:
    try:
        return running_workflow().parser
    except LithosegError:
        return None


def is_overridden(component_id: str, argument: str) -> bool:
    """Whether a component of the running config, if there is one, has more than a target and one `argument`."""
    config = parser.get(component_id) if (parser := _running_parser()) else {"_target_": "", argument: ""}
    return not isinstance(config, dict) or set(config) != {"_target_", argument}


def config_settings() -> object:
    """All in the running config that decides results, as plain data. What cannot be known counts as new every time."""
    if not (parser := _running_parser()):
        return uuid4().hex

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: plain(part) for key, part in value.items() if key not in _NOT_DECIDING}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        if isinstance(value, str | Path) and isfile(path := as_path("option", value or ".")):  # noqa: PTH113
            return source_of(path).content
        return value if isinstance(value, str | Path | int | float | None) else uuid4().hex

    # An expression may read a file or the environment, so an option's value counts as well as its text.
    resolved = parser.ref_resolver.resolved_content
    values = {
        key: resolved.get(key) for key in parser.get() if isinstance(resolved.get(key), str | int | float | tuple)
    }
    return plain([parser.get(), values])


def run_training(bundle: Path, options: Mapping[str, object]) -> None:
    """Runs a bundle's training config. Users' text goes to it as an object, since MONAI would evaluate a string."""
    overrides: dict[str, Any] = {name: UserString(v) if isinstance(v, str) else v for name, v in options.items()}
    workflow = ConfigWorkflow(str(bundle / "configs" / "train.json"), workflow_type="train", **overrides)
    workflow.initialize()
    workflow.run()


def run_engine(engine_id: str) -> None:
    """Builds and runs an engine of the running config, under `run_checked`."""
    run_checked(lambda parser: build(parser, engine_id).run())


def run_checked(job: Callable[[ConfigParser], object]) -> None:
    """Checks the running config's ids, then gives its parser to `job`.

    What the user can put right ends the process with one line, where MONAI would print a long traceback.
    """
    workflow = running_workflow()
    with one_line_exits():
        _check_ids(workflow)
        _check_command_line(workflow)
        _check_data_lists(workflow.parser)
        keep_freed_memory()
        job(workflow.parser)


def build(parser: ConfigParser, component_id: str) -> Any:
    """Seeds PyTorch, if the config has a seed, and builds one of its components.

    A MONAI network among them is given its ``arguments``, as ours have them, for a checkpoint to store.
    """
    if "seed" in parser:
        torch.manual_seed(as_count("seed", parser.get_parsed_content("seed"), least=0))
    try:
        component = parser.get_parsed_content(component_id)
    except ModuleNotFoundError as error:
        raise LithosegError(f"{str(error).splitlines()[0]} Check the spelling of that _target_.") from None
    except RuntimeError as error:
        if isinstance(error.__cause__, TypeError | ValueError) and user_error(error) is None:
            raise LithosegError(f"An override does not fit: {error.__cause__}; check its name and value.") from None
        raise
    for name, made in parser.ref_resolver.resolved_content.items():
        item = parser.ref_resolver.get_item(name)
        if made is getattr(component, "module", ...) and isinstance(item, ConfigComponent):
            vars(made).setdefault("arguments", item.resolve_args())
    return component


def _check_command_line(workflow: ConfigWorkflow) -> None:
    """Refuses what MONAI's command line has silently dropped or changed."""
    if workflow.init_id != "initialize" and workflow.init_id not in workflow.parser:
        fix = """give several scans as their folder, and several configs as "['a.json', 'b.json']"."""
        raise LithosegError(f"{workflow.init_id}: no option takes this; {fix}")
    words = [part for word in sys.argv for part in (word.split("=", 1) if word.startswith("--") else [word])]
    for flag, typed in pairwise(words):
        if flag.startswith("--") and (name := flag[2:].replace("-", "_")) in PATH_IDS:
            read = workflow.parser.get(name)
            if read == DefaultParseValue(typed) and isinstance(read, str | int) and str(read) not in typed.split("'"):
                raise LithosegError(f"{flag} {typed} was read as {read}; write it as ./{typed}.")


def _check_data_lists(parser: ConfigParser) -> None:
    """Refuses bare files in place of the training split, as MONAI Label gives them. Their labels would go unchecked."""
    items = parser.get("train#dataset#data")
    if isinstance(items, list) and not all({"coding", "simulation"} & set(item) for item in items):
        raise LithosegError("train#dataset#data is a list of files; give their folder as --dataset_dir instead.")


def _check_ids(workflow: ConfigWorkflow) -> None:
    """Refuses an id that no config file defines and nothing refers to. MONAI would ignore it."""
    config = workflow.parser.get()
    given = set(_ids(config))
    known = set(re.findall(r"@([\w#]+)", json.dumps(config, default=str).replace("::", "#")))
    for path in workflow.config_root_path.glob("*.json"):
        # The workflow does not keep its files' names, but it has every id of each that it read.
        if (defined := set(_ids(original := _as_config(path)))) <= given:
            known |= defined
            _check_components(original, config)
    for name in sorted(given - known):
        if name.partition("#")[0] not in _MONAI_IDS:
            fix = f"see the ids in {workflow.config_root_path}."
            raise unknown_option(f"--{name}", [f"--{other}" for other in known], fix)


def _as_config(path: Path) -> dict[str, Any]:
    """Empty for what else may lie beside the configs, such as a data list or a broken draft."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) else {}


def _check_components(original: dict[str, Any], config: dict[str, Any]) -> None:
    """Refuses plain text in place of a component, as from ``--dataset scans`` for ``--dataset_dir``."""
    for name, value in original.items():
        if isinstance(value, dict) and isinstance(config[name], str) and re.match(r"[^$@%]", config[name]):
            raise LithosegError(f"--{name} is no option; did you mean --dataset_dir or --checkpoint?")


def _ids(config: dict[str, Any], prefix: str = "") -> Iterator[str]:
    """The top-level ids, and those in the ``train`` and ``validate`` sections."""
    for key, value in config.items():
        yield prefix + key
        if not prefix and key in ("train", "validate") and isinstance(value, dict):
            yield from _ids(value, f"{key}#")

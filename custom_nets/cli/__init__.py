"""The ``lithoseg`` command: parses a line into options, calls a pipeline, and prints."""

from __future__ import annotations

import io
import logging
import sys

from custom_nets import __version__
from custom_nets.cli import inference, models, simulated
from custom_nets.cli.parsing import Commands, parse
from custom_nets.memory import keep_freed_memory
from custom_nets.utils.exits import one_line_exits
from custom_nets.utils.memory_limits import check_room_to_start

COMMANDS: Commands = {
    "demo": simulated.demo,
    "core": inference.core,
    "log": inference.log,
    "measure": inference.measure,
    "suggest": inference.suggest,
    "train": {"core": models.train_core, "log": models.train_log},
    "evaluate": models.evaluate,
    "pack": models.pack,
    "export": models.export,
    "simulate": {"core": simulated.simulate_core, "log": simulated.simulate_log},
}


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows cannot encode every sign or name.
    with one_line_exits():
        if arguments == ["--version"]:
            print(__version__)
        elif command := parse(arguments, COMMANDS):
            logging.basicConfig(format="%(message)s", force=True)
            logging.getLogger("custom_nets").setLevel(logging.INFO)
            check_room_to_start()
            keep_freed_memory()
            command()

"""The ``lithoseg`` command: reads its arguments, and runs one of `commands`."""

from __future__ import annotations

import io
import re
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from difflib import get_close_matches
from functools import partial, reduce, wraps
from inspect import signature
from operator import getitem
from typing import Any

import fire
from fire.parser import DefaultParseValue

from custom_nets import __version__
from custom_nets.commands.demonstrating import demo
from custom_nets.commands.exporting import export
from custom_nets.commands.learning import evaluate, suggest, train
from custom_nets.commands.segmenting import core, log, measure
from custom_nets.commands.sharing import pack
from custom_nets.commands.simulating import simulate_core, simulate_log
from custom_nets.utils.conventions import LithosegError


class _Simulate(dict[str, Any]):
    """Writes a data set of simulated cores or logs, with their labels."""


COMMANDS: dict[str, Any] = {run.__name__: run for run in (demo, core, log, measure, suggest, train, evaluate)}
COMMANDS |= {"pack": pack, "export": export, "simulate": _Simulate(core=simulate_core, log=simulate_log)}


def _parse(arguments: list[str]) -> list[Callable[[], None]]:
    """The command to run, if any. Fire would run it before complaining of an unknown flag."""
    chosen: list[Callable[[], None]] = []

    def deferred(command: Any) -> Any:
        if isinstance(command, dict):
            return type(command)((name, deferred(member)) for name, member in command.items())

        @wraps(command)
        def choose(*args: Any, **kwargs: Any) -> None:
            chosen.append(partial(command, *args, **kwargs))

        return choose

    words = _command_words(arguments, COMMANDS)
    if {"--help", "-h"} & set(arguments):
        arguments = [*words, "--", "--help"]
    arguments = [re.sub(r"^-o(?==|$)", "--out", argument) for argument in arguments]  # Fire would doubt --overwrite.
    try:
        with redirect_stderr(io.StringIO()) as shown:
            fire.Fire(deferred(COMMANDS), [_as_text(argument) for argument in arguments], name="lithoseg")
    except fire.core.FireExit as stop:
        if stop.code:
            raise LithosegError(_plainly(stop.trace.elements[-1].ErrorAsStr(), words)) from None
        print(shown.getvalue(), end="")
        return []
    return chosen


def _plainly(complaint: str, words: list[str]) -> str:
    """Fire's `complaint` about the command that `words` name, with the nearest word that it takes."""
    command, fix = reduce(getitem, words, COMMANDS), f"see {' '.join(['lithoseg', *words])} --help."
    if found := re.fullmatch(r"(?:Could not consume arg|Cannot find key): ([^=]*).*", complaint, re.DOTALL):
        known = command if isinstance(command, dict) else [f"--{name}" for name in signature(command).parameters]
        close = get_close_matches(found[1].lower(), known, 1)
        return f"{found[1]} is not understood; " + (f"did you mean {close[0]}?" if close else fix)
    if found := re.fullmatch(r"The function received no value for the required argument: (\w+)", complaint):
        return f"{found[1].upper()} is missing; {fix}"
    if found := re.fullmatch(r"Missing required flags: \{'(\w+)'.*", complaint):
        return f"--{found[1]} is missing; {fix}"
    return f"{complaint}; {fix}"


def _command_words(arguments: list[str], group: Any) -> list[str]:
    """The first arguments, as far as they name a command."""
    if not arguments or not isinstance(group, dict) or arguments[0] not in group:
        return []
    return [arguments[0], *_command_words(arguments[1:], group[arguments[0]])]


def _as_text(argument: str) -> str:
    """Quotes a value that Fire would turn into a number or a list, such as the folder ``2024.10``."""
    flag, equals, value = (
        argument.partition("=") if argument.startswith("-") and "=" in argument else ("", "", argument)
    )
    return argument if DefaultParseValue(value) == value else f"{flag}{equals}{value!r}"


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line."""
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper) and sys.stdout.errors in ("strict", "surrogateescape"):
        sys.stdout.reconfigure(errors="backslashreplace")  # A pipe on Windows cannot encode every sign or name.
    if arguments == ["--version"]:
        print(__version__)
        return
    try:
        for command in _parse(arguments):
            command()
    except LithosegError as error:
        raise SystemExit(str(error)) from None
    except KeyboardInterrupt:
        raise SystemExit(130) from None

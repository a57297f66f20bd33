"""The ``lithoseg`` command: reads its arguments, and runs one of `commands`."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable
from contextlib import redirect_stderr
from functools import partial, wraps
from itertools import takewhile
from typing import Any

import fire
from fire.parser import DefaultParseValue

from custom_nets import __version__
from custom_nets.commands.learning import evaluate, suggest, train
from custom_nets.commands.segmenting import core, log, measure
from custom_nets.commands.simulating import simulate_core, simulate_log
from custom_nets.conventions import LithosegError


def _parse(arguments: list[str]) -> list[Callable[[], None]]:
    """The command to run, if any. Fire would run it before complaining of an unknown flag."""
    chosen: list[Callable[[], None]] = []

    def deferred(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def choose(*args: Any, **kwargs: Any) -> None:
            chosen.append(partial(command, *args, **kwargs))

        return choose

    simulators = {"core": deferred(simulate_core), "log": deferred(simulate_log)}
    commands: dict[str, Any] = {run.__name__: deferred(run) for run in (core, log, measure, suggest, train, evaluate)}
    commands["simulate"] = simulators
    if {"--help", "-h"} & set(arguments):
        arguments = [*takewhile(commands.__contains__, arguments), "--", "--help"]
    try:
        with redirect_stderr(io.StringIO()) as shown:
            fire.Fire(commands, [_as_text(argument) for argument in arguments], name="lithoseg")
    except fire.core.FireExit as stop:
        if stop.code:
            raise LithosegError(f"{stop.trace.elements[-1].ErrorAsStr()}; see lithoseg COMMAND --help.") from None
        print(shown.getvalue(), end="")
        return []
    return chosen


def _as_text(argument: str) -> str:
    """Quotes a value that Fire would turn into a number or a list, such as the folder ``2024.10``."""
    flag, equals, value = (
        argument.partition("=") if argument.startswith("-") and "=" in argument else ("", "", argument)
    )
    return argument if DefaultParseValue(value) == value else f"{flag}{equals}{value!r}"


def main(arguments: list[str] | None = None) -> None:
    """Runs the command line."""
    arguments = sys.argv[1:] if arguments is None else arguments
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

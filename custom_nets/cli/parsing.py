"""From a line of words to a command's call. A command is a function whose parameters are annotated with options.

Parameters before ``*`` are positional, and the others are flags. One of an `Options` class stands for all its fields.
"""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from inspect import Parameter, cleandoc, signature
from itertools import pairwise
from typing import Any, NoReturn

from custom_nets.options.declaring import REQUIRED, Option, unknown_option
from custom_nets.options.values import FLAG_WORDS
from custom_nets.utils.conventions import LithosegError

Command = Callable[..., None]
Commands = Mapping[str, "Command | Commands"]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise LithosegError(f"{message.removeprefix('argument ')}; see {self.prog} --help.")


def parse(words: list[str], commands: Command | Commands, typed: str = "lithoseg") -> Callable[[], None] | None:
    """The call that `words` ask for, with every option checked, or None once help has been printed."""
    if not isinstance(commands, Mapping):
        return _parse_options(words, commands, typed)
    if not words or words[0] in ("--help", "-h"):
        print(f"usage: {typed} COMMAND [--help]\n", *_listing(commands), sep="\n")
        return None
    if (name := words[0].lower()) not in commands:
        raise unknown_option(words[0], commands, f"give one of {', '.join(commands)} after {typed}.")
    return parse(words[1:], commands[name], f"{typed} {name}")


def _listing(commands: Commands, prefix: str = "") -> Iterator[str]:
    for name, command in commands.items():
        if isinstance(command, Mapping):
            yield from _listing(command, f"{name} ")
        else:
            yield f"  {prefix + name:15}{(command.__doc__ or '').splitlines()[0]}"


def _parse_options(words: list[str], command: Command, typed: str) -> Callable[[], None] | None:
    parameters = signature(command, eval_str=True).parameters.values()
    positional = {p.name: p for p in parameters if p.kind is not Parameter.KEYWORD_ONLY}
    options = {name: option for parameter in parameters for name, option in _options_of(parameter).items()}
    parser = _parser(typed, cleandoc(command.__doc__ or ""), options, positional)
    if {"--help", "-h"} & set(words):
        parser.print_help()
        return None
    switches = {f"--{name}" for name, option in options.items() if option.is_switch}
    # In "--join FOLDER" the folder is an input, and not the flag's value.
    words = [
        f"{word}=true" if word in switches and _is_input(after) else word for word, after in pairwise([*words, ""])
    ]
    parsed, unknown = parser.parse_known_intermixed_args(words)
    given, see_help = vars(parsed), f"see {typed} --help."
    for word in sorted(unknown, key=lambda word: not word.startswith("-")):
        raise unknown_option(
            word.partition("=")[0], [f"--{name}" for name in options if name not in positional], see_help
        )
    for name in (name for name, option in options.items() if option.default is REQUIRED and given[name] in (None, [])):
        raise LithosegError(f"{name.upper() if name in positional else f'--{name}'} is missing; {see_help}")

    arguments, keywords = [], {}
    for name, parameter in ((parameter.name, parameter) for parameter in parameters):
        if hasattr(kind := parameter.annotation, "declared"):
            keywords[name] = kind.read(**{field: given[field] for field in kind.declared()})
        elif name in positional:
            texts = given[name] if isinstance(given[name], list) else [given[name]]
            arguments += [options[name].read(name, text) for text in texts]
        else:
            keywords[name] = options[name].value(name, given[name])
    return partial(command, *arguments, **keywords)


def _is_input(word: str) -> bool:
    return word.lower() not in FLAG_WORDS and os.path.exists(word)  # noqa: PTH110


def _options_of(parameter: Parameter) -> dict[str, Option]:
    kind = parameter.annotation
    return kind.declared() if hasattr(kind, "declared") else {parameter.name: kind.__metadata__[0]}


def _parser(typed: str, about: str, options: Mapping[str, Option], positional: Mapping[str, Parameter]) -> _Parser:
    """It collects text alone. A flag also has a one-letter form, if no other begins with that letter."""
    several = {name for name, parameter in positional.items() if parameter.kind is Parameter.VAR_POSITIONAL}
    needed = [name.upper() + "..." * (name in several) for name in positional]
    flags = [name for name in options if name not in positional]
    needed += [f"--{name} {name.upper()}" for name in flags if options[name].default is REQUIRED]
    parser = _Parser(typed, " ".join([typed, *needed, "[options]"]), about, add_help=False, allow_abbrev=False)
    for name, option in options.items():
        default = "" if option.default in (None, REQUIRED) else f" (default: {str(option.default).lower()})"
        settings: dict[str, Any] = {"help": option.help.replace("%", "%%") + default}
        if name in positional:
            parser.add_argument(name, nargs="*" if name in several else "?", metavar=name.upper(), **settings)
            continue
        if option.is_switch:
            settings |= {"nargs": "?", "const": True, "metavar": "true|false"}
        parser.add_argument(f"--{name}", **settings)
        alone = name == "out" or (name[0] != "h" and sum(flag[0] == name[0] for flag in flags) == 1)
        if spellings := [f"-{name[0]}"] * alone + [f"--{name.replace('_', '-')}"] * ("_" in name):
            settings["help"] = argparse.SUPPRESS
            parser.add_argument(*spellings, dest=name, **settings)
    return parser

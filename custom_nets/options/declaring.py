"""How an option is declared: as a type, annotated with its default, its reader and its help."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Any, Self, get_type_hints

from custom_nets.options.values import as_flag
from custom_nets.utils.conventions import LithosegError

REQUIRED = object()


@dataclass(frozen=True)
class Option:
    """What the command line, the configs and Python need to know of one option.

    Attributes:
        read: takes the option's name and a value as it was given, and returns the typed value or raises.
        keyword: its name in Python, if that is another.
        selects_files: it chooses which files are written, and changes no result. Python has no such options.
    """

    default: Any
    read: Callable[[str, Any], Any]
    help: str
    keyword: str | None = None
    selects_files: bool = False

    @property
    def is_switch(self) -> bool:
        """Whether its name alone means true."""
        return self.read is as_flag

    def value(self, name: str, given: object) -> Any:
        return self.default if given is None else self.read(name, given)


@dataclass(frozen=True)
class Options:
    """The base of a job's options. Each field is annotated with an `Option`."""

    @classmethod
    def declared(cls) -> dict[str, Option]:
        return {name: hint.__metadata__[0] for name, hint in get_type_hints(cls, include_extras=True).items()}

    @classmethod
    def read(cls, **given: object) -> Self:
        """The typed options, from text, numbers or typed values. What is missing or None takes its default."""
        declared = cls.declared()
        for name in given.keys() - declared.keys():
            raise unknown_option(f"--{name}", [f"--{known}" for known in declared])
        return cls(**{name: option.value(name, given.get(name)) for name, option in declared.items()})


def unknown_option(word: str, known: Iterable[str], otherwise: str = "check its spelling.") -> LithosegError:
    """The error for a misspelt option or command, with the nearest of those that are `known`."""
    close = get_close_matches(word.lower(), list(known), 1)
    return LithosegError(f"{word} is not understood; " + (f"did you mean {close[0]}?" if close else otherwise))

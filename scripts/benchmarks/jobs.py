"""What a row compares, and how each side is run: once, in a fresh process, on inputs that are made when needed."""

from __future__ import annotations

import json
import sys
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
from timing import LITHOSEG, timed

from benchmarks.worker import Timing

OUT = "{out}"
"""Stands for an empty folder of the job's own."""


@dataclass(frozen=True)
class Settings:
    """The options of a run. `half` is the 16-bit type that the device is fast at, if it has one."""

    sizes: list[int]
    rows: int
    device: str
    half: str | None
    quick: bool
    large: bool
    peer: str | None

    @property
    def size(self) -> int:
        return self.sizes[-1]

    @property
    def on_cpu(self) -> bool:
        return self.device == "cpu"

    @property
    def warm_up(self) -> bool:
        return self.quick or not self.on_cpu

    @property
    def window(self) -> tuple[int, int, int]:
        return (32, 32, 32) if self.quick else (128, 128, 64)

    @property
    def custom(self) -> str:
        """The precision that stock MONAI is usually run in: under autocast on a GPU alone."""
        return "float32" if self.on_cpu else "float16"


@dataclass(frozen=True)
class Command:
    """A command line, which must end with `status`."""

    words: tuple[object, ...]
    status: int = 0


@dataclass(frozen=True)
class Call:
    """A function that returns a `Timing`. With `whole`, the time of its process counts instead."""

    function: str
    arguments: tuple[object, ...]
    python: str = sys.executable
    whole: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Input:
    """A file or folder that `writer` makes, given its path first. Among a job's arguments, it stands for that path."""

    name: str
    writer: Call
    inside: str = ""

    def __truediv__(self, inside: str) -> Input:
        return replace(self, inside=inside)


Job = Command | Call


@dataclass(frozen=True)
class Row:
    """With `growth`, the peer is our own run on a tenth of the input."""

    feature: str
    interface: str
    input: str
    ours: Job
    peer_name: str = ""
    peer: Job | None = None
    growth: bool = False

    @property
    def title(self) -> str:
        return " | ".join((self.feature, self.interface, self.input, self.peer_name))


def call(function: Callable[..., Timing | None], *arguments: object, whole: bool = False) -> Call:
    return Call(f"{function.__module__}:{function.__name__}", arguments, whole=whole)


def lithoseg(*words: object, status: int = 0) -> Command:
    return Command((LITHOSEG, *words), status)


def bundle(folder: Path, source: Input, *options: object) -> Command:
    """A bundle's inference under MONAI's own runner."""
    run = sys.executable, "-m", "monai.bundle", "run", "inference", "--config_file", folder / "configs/inference.json"
    return Command((*run, "--dataset_dir", source, "--output_dir", OUT, *options))


def by(shape: Sequence[int]) -> str:
    return f"{shape[0]}³" if list(shape) == [shape[0]] * 3 else "×".join(map(str, shape))


class Runner:
    """Runs jobs, and keeps their inputs in `folder`. A job that several rows share runs once."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self.folder.mkdir(parents=True, exist_ok=True)
        self.done: dict[Job, tuple[float, float, Timing]] = {}

    def run(self, job: Job) -> tuple[Timing, float]:
        """The timing and the peak GB."""
        if job not in self.done:
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                self.done[job] = self._start(job, Path(scratch))
        seconds, gigabytes, timing = self.done[job]
        return (timing if isinstance(job, Call) and not job.whole else timing._replace(seconds=seconds)), gigabytes

    def _start(self, job: Job, scratch: Path) -> tuple[float, float, Timing]:
        if isinstance(job, Command):
            return *timed(*self._resolve(job.words, scratch), status=job.status), Timing(0)
        arguments, result = json.dumps(self._resolve(job.arguments, scratch)), scratch / "timing.npz"
        process = timed(job.python, Path(__file__).with_name("worker.py"), result, job.function, arguments)
        with np.load(result) as saved:
            return *process, Timing(float(saved["seconds"]), str(saved["note"]), saved["values"])

    def _resolve(self, words: Sequence[object], scratch: Path) -> list[Any]:
        places = [self._made(word) if isinstance(word, Input) else scratch if word == OUT else word for word in words]
        return [str(place) if isinstance(place, Path) else place for place in places]

    def _made(self, source: Input) -> Path:
        if not (path := self.folder / source.name).exists():
            with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
                draft = Path(scratch) / source.name
                self._start(replace(source.writer, arguments=(draft, *source.writer.arguments)), Path(scratch))
                draft.rename(path)
        return path / source.inside

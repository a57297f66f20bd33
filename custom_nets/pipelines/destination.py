"""Where each input's results go, and whether they are there already."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, count
from pathlib import Path

from custom_nets import __version__
from custom_nets.io.outputs import Outputs
from custom_nets.io.record import RECORDS, Record, Source
from custom_nets.io.volumes.folders import files_of
from custom_nets.io.volumes.volume import reading
from custom_nets.options.declaring import Options
from custom_nets.utils.conventions import LithosegError

logger = logging.getLogger(__name__)

Input = Path | tuple[Path, ...]
"""A file or a folder, or the pictures of one folder that are joined into one log."""


@dataclass(frozen=True)
class Destination:
    """An output folder, and what a job writes there.

    Attributes:
        files: the results of one input, with ``{}`` for its name.
        settings: plain data for all that decides the results, apart from the input.
    """

    folder: Path
    files: Sequence[str]
    settings: object
    overwrite: bool = False

    @contextmanager
    def outputs(self, name: str, given: Input, inputs: Collection[Path]) -> Iterator[Outputs | None]:
        """The `Outputs` of the `given` input, which are free to be written, or None if they are finished.

        If `name` has the results of another input, these are named after the input's folder too. An input that has
        results under any name keeps that name.
        """
        source, path = source_of(given), _place_of(given)
        earlier = [own for own, recorded in self._recorded.get(source.name, ()) if recorded.is_same(source)]
        for chosen in chain([name] if name in earlier else earlier, _names(name, path)):
            with Outputs(self.folder, chosen, source, [__version__, self.settings], self.overwrite, inputs) as outputs:
                if outputs.belongs_to_another and not self.overwrite:
                    continue
                if chosen != name:
                    logger.warning("%s: its results are named %s, since another input has the same name.", path, chosen)
                files = [file.format(chosen) for file in self.files]
                if finished := not self.overwrite and outputs.are_finished(files):
                    logger.info("%s: finished earlier; --overwrite true renews %s.", chosen, listed(outputs, files))
                else:
                    outputs.claim([*files, *outputs.current])
                before = dict(outputs.record.files)
                try:
                    yield None if finished else outputs
                finally:  # A run that stops halfway may leave a new mask beside an old report.
                    if outputs.record.files != before and (outdated := ", ".join(outputs.outdated)):
                        logger.warning("%s: left from an earlier run, and may not fit this one: %s.", chosen, outdated)
                return

    @cached_property
    def _recorded(self) -> dict[str, list[tuple[str, Source]]]:
        """The names of the results that were in the folder at the start, with their sources, by the source's name."""
        found = defaultdict(list)
        for path in sorted((self.folder / RECORDS).glob("*.json")):
            if source := Record.read(self.folder, path.stem).source:
                found[source.name].append((path.stem, source))
        return found


def _names(name: str, path: Path) -> Iterator[str]:
    """The names that an input's results may take, in order of preference."""
    longer = f"{path.parent.resolve().name}_{name}"
    return chain([name, longer], (f"{longer}_{number}" for number in count(2)))


def source_of(given: Input) -> Source:
    for missing in (path for path in paths_of(given) if not path.exists()):
        raise LithosegError(f"{missing}: no such file; check the path.")
    with reading(path := _place_of(given)):
        return Source.of_files(path, given if isinstance(given, tuple) else files_of(path))


def _place_of(given: Input) -> Path:
    return given[0].parent if isinstance(given, tuple) else given


def paths_of(given: Input) -> tuple[Path, ...]:
    return given if isinstance(given, tuple) else (given,)


def settings_of(options: Options, provenance: Mapping[str, str] | None = None) -> dict[str, object]:
    """The options that decide results. A file counts by its content, and the model by its `provenance`."""
    deciding = {name for name, option in options.declared().items() if not option.selects_files} - {"bundle"}
    values = {name: getattr(options, name) for name in deciding}
    files = {name: source_of(value).content for name, value in values.items() if isinstance(value, Path)}
    return values | files | {"model": provenance}


def listed(outputs: Outputs, files: Sequence[str]) -> str:
    """For a message: the first file with its folder, and the names of the others."""
    return ", ".join([str(outputs.folder / files[0]), *files[1:]])

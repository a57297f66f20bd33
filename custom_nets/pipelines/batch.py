"""Runs a pipeline on many inputs. A bad one is reported, the others go on, and the run fails at its end."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from contextlib import nullcontext
from itertools import chain
from typing import Any

from custom_nets.inferers import SlabInferer
from custom_nets.io.outputs import clear_leftovers
from custom_nets.pipelines.destination import Destination, paths_of
from custom_nets.pipelines.pipeline import Pipeline
from custom_nets.pipelines.shared_scan import follow, leading
from custom_nets.training.processes import Processes
from custom_nets.utils.conventions import LithosegError, user_error
from custom_nets.utils.memory_limits import memory_errors

logger = logging.getLogger(__name__)


class BatchRun:
    """`run` does it all. An engine with a loop of its own calls `run_one` for each name, and then `conclude`.

    Several `processes` share out the inputs or, if there are fewer cores than processes, the slabs of each.

    Args:
        inputs: what `pipeline` takes, by name. With a `destination` these are paths.
    """

    def __init__(
        self,
        pipeline: Pipeline,
        inputs: Mapping[str, Any],
        destination: Destination | None = None,
        processes: Processes | None = None,
    ) -> None:
        self.pipeline, self.inputs, self.destination = pipeline, inputs, destination
        self.processes = processes = processes or Processes()
        self.failures: list[str] = []
        if any(names != list(inputs) for names in processes.gather(list(inputs))):
            raise LithosegError("The processes find different inputs; give every machine the same files.")
        self._by_slabs = isinstance(pipeline.inferer, SlabInferer) and len(inputs) < processes.count
        self._own = set(inputs if self._by_slabs else list(inputs)[processes.rank :: processes.count])
        if destination:
            self._paths = {path.resolve() for given in inputs.values() for path in paths_of(given)}
            clear_leftovers(destination.folder)

    def run(self) -> None:
        for name in self.inputs:
            self.run_one(name)
        self.conclude()

    def run_one(self, name: str) -> Any:
        """The pipeline's result, or None if the input fails, is finished already, or is another process's."""
        if name not in self._own:
            return None
        if self._by_slabs and self.processes.rank:
            return follow(self.processes, self.pipeline, self.inputs[name], name)
        try:
            with memory_errors(name):
                return self._run(name, self.inputs[name])
        except Exception as error:
            if (mistake := user_error(error)) is None:
                raise
            self.failures.append(str(mistake))
            if len(self.inputs) > 1:
                logger.error("%s", mistake)
            return None

    def conclude(self) -> None:
        # torchrun ends all processes once one has failed, so none may do so before all are done.
        if failures := list(chain(*self.processes.gather(self.failures))):
            others = "; the others are done" if len(failures) < len(self.inputs) else ""
            several = f"{len(failures)} of {len(self.inputs)} inputs failed{others}."
            raise LithosegError(several if len(self.inputs) > 1 else failures[0])

    def _run(self, name: str, source: Any) -> Any:
        if self.destination is None:
            return self.pipeline.run(source, None, name)
        with (
            leading(self.processes) if self._by_slabs else nullcontext(lambda alone: alone) as shared,
            self.destination.outputs(name, source, self._paths) as outputs,
        ):
            return outputs and shared(self.pipeline).run(source, outputs, name)

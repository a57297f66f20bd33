"""The scans of an inference run: those that are finished, and which process takes each of the others."""

from __future__ import annotations

import logging
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from itertools import compress
from pathlib import Path
from typing import Any

import torch
from monai.transforms import Transform

from custom_nets.engines.stamps import is_sealed, settings_digest, stamp_of
from custom_nets.engines.workflow import running_workflow
from custom_nets.options.values import as_flag
from custom_nets.training.processes import Processes
from custom_nets.utils.conventions import LithosegError

logger = logging.getLogger(__name__)


class Saver(Transform):
    """A transform that writes a scan's results, puts the data's ``stamp`` in its mask, and then `seal`s them."""

    @abstractmethod
    def wanted(self, name: str) -> list[Path]:
        """The mask, and then the other files that are asked for."""

    @abstractmethod
    def read_stamp(self, mask: Path) -> str | None:
        """The stamp in a mask, if it is there and has one."""


class Batch:
    """Has a `CoreEvaluator` skip what is finished, and under ``torchrun`` share out the rest.

    Args:
        provenance: see `describe_run`.
        overwrite: compute finished scans too.
    """

    def __init__(self, provenance: Mapping[str, str], overwrite: object = False) -> None:
        self.provenance = provenance
        self.overwrite = as_flag("overwrite", overwrite)

    def plan(
        self, items: Sequence[Any], network: torch.nn.Module, saver: Saver | None, processes: Processes
    ) -> dict[int, str | None]:
        """The stamps of the scans that are left, by index. All processes must find the same scans."""
        names = [item["name"] for item in items]
        settings = self._settings(network) if saver else None
        stamps = [settings and stamp_of(settings, Path(item["image"])) for item in items]
        own = [self._is_finished(saver, *pair) for pair in zip(names, stamps, strict=True)]
        seen, answers = zip(*processes.gather((names, own)), strict=True)
        if any(other != names for other in seen):
            raise LithosegError("The processes find different scans; give every machine the same --dataset_dir.")
        finished = [any(answer) for answer in zip(*answers, strict=True)]
        if saver and any(finished) and not processes.rank:
            for name in compress(names, finished):
                mask, *others = saver.wanted(name)
                logger.info("%s: finished earlier. See %s", name, ", ".join([str(mask), *(p.name for p in others)]))
            logger.info("Skipped %d of %d; --overwrite true computes them again.", sum(finished), len(names))
        return {index: stamp for index, stamp in enumerate(stamps) if not finished[index]}

    def _is_finished(self, saver: Saver | None, name: str, stamp: str | None) -> bool:
        if self.overwrite or not (saver and stamp):
            return False
        mask, *others = saver.wanted(name)
        return is_sealed(mask, others) and saver.read_stamp(mask) == stamp

    def _settings(self, network: torch.nn.Module) -> str | None:
        try:
            parser = running_workflow().parser
        except LithosegError:  # Without a config there is no complete list of the options.
            return None
        return settings_digest(parser, network, self.provenance)

"""The steps of `pipelines.core` and `pipelines.log`, as the inference configs name them.

Each reads the options that its config hands over, and calls the step. See `options` for what they mean.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from monai.transforms import Transform

from custom_nets.analysis.log.dips import Hole
from custom_nets.analysis.log.result import interpret
from custom_nets.bundle.provenance import Provenance, provenance_of
from custom_nets.io.checkpoint import read_checkpoint
from custom_nets.io.datasets import find_scans
from custom_nets.options.cores import CoreOptions
from custom_nets.options.logs import HoleOptions, LogOptions
from custom_nets.options.values import as_flag, as_path
from custom_nets.pipelines.core import check_measurable, core_files, finish_core
from custom_nets.pipelines.log import finish_log, list_inputs, log_files
from custom_nets.pipelines.pipeline import Segmented
from custom_nets.utils.classes import classes_of
from custom_nets.utils.conventions import Item


def list_scans(dataset_dir: object) -> list[Item]:
    """The scans in a folder, a file, or a list of either. Without any, the config still parses."""
    return [] if dataset_dir is None else _items(find_scans(_places(dataset_dir)))


def list_logs(dataset_dir: object, survey: object = None, join: object = None) -> list[Item]:
    """The same for logs. A `survey` that lies among them is not one, and with `join` a folder's pictures are one."""
    options = LogOptions.read(survey=survey, join=join)
    return [] if dataset_dir is None else _items(list_inputs(_places(dataset_dir), options))


def make_hole(**options: object) -> Hole:
    return Hole.from_options(HoleOptions.read(**options))


def describe_run(checkpoint: str, preset: str, bundle_root: str, device: str, amp: object) -> Provenance:
    """What results say of the model."""
    root = as_path("bundle_root", bundle_root)
    return provenance_of(read_checkpoint(checkpoint), preset, root, device, as_flag("amp", amp))


@dataclass
class Batch:
    """Has a `CoreEvaluator` skip the inputs that are finished, and under ``torchrun`` share out the others."""

    provenance: Provenance
    overwrite: object = False


class CheckMemoryd(Transform):
    """Refuses a ``volume`` that cannot be measured, if a ``report`` or a ``mesh`` is wanted."""

    def __init__(self, **options: object) -> None:
        self.options = CoreOptions.read(**options)

    def __call__(self, data: Item) -> Item:
        check_measurable(data["volume"], self.options)
        return data


class PickDipsd(Transform):
    """Adds ``planes``, the `Interpretation` of the mask ``pred``."""

    def __init__(self, hole: Hole | None = None, window_m: object = None, result_unit: object = None) -> None:
        self.hole = hole or Hole()
        self.window_m = LogOptions.read(window_m=window_m, result_unit=result_unit).density_window_m

    def __call__(self, data: Item) -> Item:
        return data | {"planes": interpret(data["log"], data["image"], data["pred"], self.hole, self.window_m)}


class Saver(Transform):
    """Writes results through the ``outputs`` that a `CoreEvaluator` opens for it in `output_dir`.

    Args:
        inputs: not needed, since the evaluator knows them. Stored configs give them.
    """

    def __init__(
        self, output_dir: str, inputs: object = (), provenance: Provenance | None = None, **options: object
    ) -> None:
        self.folder, self.provenance = as_path("output_dir", output_dir), provenance
        self.given = {"preview": False} | options

    @abstractmethod
    def files(self, network: object) -> list[str]:
        """The results of one input, with ``{}`` for its name."""


class SaveMaskd(Saver):
    """Writes a core's mask ``pred`` and, on request, its ``probability``, ``preview``, ``report`` and ``mesh``."""

    @property
    def options(self) -> CoreOptions:
        return CoreOptions.read(**{"report": False} | self.given)

    def files(self, network: object) -> list[str]:
        return core_files(self.options, classes_of(network))

    def __call__(self, data: Item) -> Item:
        finish_core(self.options, self.provenance, _segmented(data, "volume"), data["outputs"])
        return _written(data, self.files(None)[0]) | {"porosity": data["pred"].porosity}


class SaveLogd(Saver):
    """Writes a log's mask ``pred``, the tables of its ``planes``, its summary and its report."""

    def files(self, network: object) -> list[str]:
        return log_files(LogOptions.read(**self.given))

    def __call__(self, data: Item) -> Item:
        options = LogOptions.read(channel=data.get("channel"), **self.given)
        result = finish_log(options, self.provenance, _segmented(data, "log"), data["planes"], data["outputs"])
        return _written(data, self.files(None)[1]) | {"pick_count": result.summary["pick_count"]}


def _places(dataset_dir: object) -> list[Path]:
    places = dataset_dir if isinstance(dataset_dir, list | tuple) else [dataset_dir]
    return [as_path("dataset_dir", place) for place in places]


def _items(inputs: Mapping[str, object]) -> list[Item]:
    return [{"name": name, "image": path} for name, path in inputs.items()]


def _segmented(data: Item, original: str) -> Segmented:
    return Segmented(data[original], data["image"], data["pred"], data["precision"])


def _written(data: Item, mask: str) -> dict[str, Any]:
    """What a config's handlers see."""
    outputs = data["outputs"]
    return {"name": outputs.name, "path": outputs.folder / mask.format(outputs.name)}

"""The options for training and scoring."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated

from custom_nets.options import values
from custom_nets.options.common import Amp, Device
from custom_nets.options.cores import Axis, Connectivity, IgnoreLabel, Invert, RawOptions, Sample, VoidLabel, VoxelSize
from custom_nets.options.declaring import Option, Options
from custom_nets.options.logs import Channel
from custom_nets.options.values import as_count, as_flag, as_positive
from custom_nets.utils.classes import Classes
from custom_nets.utils.conventions import MIN_SIDE, LithosegError

Seed = Annotated[int, Option(0, partial(as_count, least=0), "the same seed gives the same random choices")]
LabelledSlices = Annotated[
    values.Ranges | str | None,
    Option(None, values.as_slice_ranges, "nonempty, all, or slices from 0 such as 20,90,150-160; of a log, its rows"),
]


def _as_start(name: str, value: object) -> str | Path:
    word = str(value).lower()
    return (
        word if word in ("auto", "shipped", "scratch") and not isinstance(value, Path) else values.as_path(name, value)
    )


@dataclass(frozen=True)
class RunOptions(Options):
    start_from: Annotated[
        str | Path,
        Option("auto", _as_start, "shipped, scratch, or a bundle; auto is shipped, or scratch for another network"),
    ]
    resume: Annotated[bool, Option(False, as_flag, "go on with an interrupted run in the same folder")]
    overwrite: Annotated[bool, Option(False, as_flag, "replace the model in that folder")]
    val_interval: Annotated[int | None, Option(None, as_count, "the epochs between validations")]
    distributed: Annotated[bool, Option(True, as_flag, "under torchrun, the processes train one model together")]
    seed: Seed
    device: Device
    amp: Amp


@dataclass(frozen=True)
class RecipeOptions(Options):
    """Changes to a preset. None keeps the preset's own value."""

    preset: Annotated[
        str | None, Option(None, partial(values.as_choice, choices=("compact", "paper")), "compact or paper")
    ]
    minutes: Annotated[float | None, Option(None, as_positive, "how long to train; 3 suits a few labelled slices")]
    epochs: Annotated[int | None, Option(None, as_count, "how many epochs to train, in place of minutes")]
    steps_per_epoch: Annotated[int | None, Option(None, as_count, "the batches in an epoch")]
    # BatchNorm needs two blocks at the deepest level.
    batch_size: Annotated[int | None, Option(None, partial(as_count, least=2), "blocks in a step, over all processes")]
    block_size: Annotated[
        tuple[int, ...] | None, Option(None, partial(values.as_size, least=MIN_SIDE), "one number, or x,y,z")
    ]
    learning_rate: Annotated[float | None, Option(None, as_positive, "the highest rate of the schedule")]
    freeze_norms_at: Annotated[
        float | None, Option(None, values.as_number, "the share of the run after which BatchNorm keeps its statistics")
    ]

    def __post_init__(self) -> None:
        if self.minutes and self.epochs:
            raise LithosegError("--minutes and --epochs are both given; keep one.")


@dataclass(frozen=True)
class LogRecipeOptions(RecipeOptions):
    block_size: Annotated[
        tuple[int, ...] | None,
        Option(None, partial(values.as_size, least=MIN_SIDE, axes=2), "one number, or rows,columns"),
    ]


@dataclass(frozen=True)
class CoreDataOptions(RawOptions):
    """How a data set of cores is read."""

    void_label: VoidLabel
    classes: Annotated[
        dict[str, int] | None,
        Option(None, values.as_classes, "names and label values of several phases, such as rock=0,void=10,clay=20"),
    ]
    ignore_label: IgnoreLabel
    labelled_slices: LabelledSlices
    axis: Axis
    sample: Sample
    invert: Invert

    @property
    def named_classes(self) -> Classes | None:
        return Classes.named(self.classes, self.void_label) if self.classes else None


@dataclass(frozen=True)
class LogDataOptions(Options):
    """How a data set of logs is read and split."""

    ignore_label: IgnoreLabel
    labelled_slices: LabelledSlices
    classes: Annotated[
        tuple[str, ...] | None,
        Option(None, values.as_names, "the Labelme labels that are fractures, with commas between"),
    ]
    stroke_px: Annotated[float, Option(3.0, as_positive, "the width of Labelme's lines")]
    channel: Channel
    folds: Annotated[int | None, Option(None, as_count, "the folds of a cross-validation")]
    well_pattern: Annotated[
        str | None, Option(None, values.as_text, "a regular expression for the well in an image's name")
    ]


@dataclass(frozen=True)
class ScoreOptions(RawOptions):
    void_label: VoidLabel
    ignore_label: IgnoreLabel
    labelled_slices: LabelledSlices
    axis: Axis
    classes: Annotated[
        tuple[str, ...] | None,
        Option(None, values.as_names, "of a core, such as rock=0,void=10,clay=20; of a log, Labelme's fracture labels"),
    ]
    sample: Annotated[
        Path | None, Option(None, values.as_path, "a core's scan, or a mask of its sample: only that is scored")
    ]
    invert: Invert
    voxel_size: VoxelSize
    connectivity: Connectivity

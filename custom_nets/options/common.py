"""The options that cores and logs share."""

from pathlib import Path
from typing import Annotated

from custom_nets.options.declaring import REQUIRED, Option
from custom_nets.options.values import as_device, as_flag, as_path

ResultFolder = Annotated[Path, Option(REQUIRED, as_path, "the folder for the results")]
Overwrite = Annotated[
    bool,
    Option(False, as_flag, "replace what is there; edited files and those of another input are moved to replaced/"),
]
Preview = Annotated[bool, Option(True, as_flag, "also write NAME_preview.png", selects_files=True)]
Bundle = Annotated[
    Path | None,
    Option(None, as_path, "a bundle's zip or folder, a training run or a checkpoint, in place of the shipped weights"),
]
Device = Annotated[str, Option("auto", as_device, "cpu, cuda or cuda:N; auto takes a GPU where one can be used")]
Amp = Annotated[bool, Option(True, as_flag, "use the device's fast, lower precision; false computes in float32")]

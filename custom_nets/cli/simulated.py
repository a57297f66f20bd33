"""The commands that need no data of the user's."""

import sys
from functools import partial
from pathlib import Path
from typing import Annotated

from custom_nets.options.common import Overwrite
from custom_nets.options.declaring import REQUIRED, Option
from custom_nets.options.training import Seed
from custom_nets.options.values import as_choice, as_count, as_path, as_size
from custom_nets.utils.conventions import LOOKS, SETTINGS

_Folder = Annotated[Path, Option(REQUIRED, as_path, "the folder of the data set")]
_Count = Annotated[int, Option(1, as_count, "how many to simulate")]


def demo(
    *, out: Annotated[Path, Option(Path("demo"), as_path, "the folder for the data and results")], overwrite: Overwrite
) -> None:
    """Simulates a core and a well, segments and measures both, and names the reports."""
    from custom_nets.pipelines.demo import run_demo

    plug, well = run_demo(folder := out.absolute(), overwrite)
    print(f"Core: open {folder / f'{plug}_report.html'}. Scores against the simulator's truth are in scores.json.")
    print(f"Well: open {folder / f'{well}_report.html'}. Its dips are in {well}_picks.csv.")


def simulate_core(
    *,
    out: _Folder,
    count: _Count,
    seed: Seed,
    size: Annotated[tuple[int, ...], Option((128, 128, 128), as_size, "in voxels, one number or x,y,z")],
    setting: Annotated[
        str | None, Option(None, partial(as_choice, choices=SETTINGS), f"{', '.join(SETTINGS)}; random by default")
    ],
    overwrite: Overwrite,
) -> None:
    """Writes a data set of simulated cores: images/ and labels/."""
    from custom_nets.simulation.dataset import write_cores

    write_cores(out, count, seed, size, setting, overwrite)
    print(f"Wrote {count} simulated core{'s' * (count > 1)} to {out}", file=sys.stderr)


def simulate_log(
    *,
    out: _Folder,
    count: _Count,
    seed: Seed,
    rows: Annotated[int, Option(2000, as_count, "the length of each")],
    columns: Annotated[int | None, Option(None, as_count, "around the hole; random by default")],
    look: Annotated[
        str | None, Option(None, partial(as_choice, choices=LOOKS), f"{', '.join(LOOKS)}; random by default")
    ],
    overwrite: Overwrite,
) -> None:
    """Writes a data set of simulated logs: images/, labels/, and truth/ with their planes."""
    from custom_nets.simulation.dataset import write_logs

    write_logs(out, count, seed, rows, columns, look, overwrite)
    print(f"Wrote {count} simulated log{'s' * (count > 1)} to {out}", file=sys.stderr)

"""Simulated data sets."""

from __future__ import annotations

import sys

from custom_nets.options.values import (
    as_choice,
    as_count,
    as_path,
    as_size,
)


def simulate_core(*, out: str, count: int = 1, seed: int = 0, size: int = 128, setting: str | None = None) -> None:
    """Writes a data set of simulated cores: images/core_SEED_N.nii.gz and labels/core_SEED_N.nii.gz.

    Args:
        out: the data set's folder.
        count: how many cores.
        seed: the same seed gives the same cores.
        size: in voxels, one number or x,y,z.
        setting: cube, air, sleeve or masked; without it, each core draws one.
    """
    from custom_nets.simulation import SETTINGS
    from custom_nets.simulation.dataset import write_simulated

    folder, cores = as_path("out", out), as_count("count", count)
    holder = None if setting is None else as_choice("setting", setting, SETTINGS)
    write_simulated(folder, cores, as_count("seed", seed, least=0), as_size("size", size), holder)
    print(f"Wrote {cores} simulated core{'s' * (cores > 1)} to {folder}", file=sys.stderr)


def simulate_log(
    *, out: str, count: int = 1, seed: int = 0, rows: int = 2000, columns: int | None = None, look: str | None = None
) -> None:
    """Writes a data set of simulated logs: images/, labels/, and truth/ with each hole's geometry and planes.

    Args:
        out: the data set's folder.
        count: how many logs.
        seed: the same seed gives the same logs.
        rows: the length of each.
        columns: around the hole; without it, each log draws a number.
        look: optical, acoustic or electrical; without it, each log draws one.
    """
    from custom_nets.simulation import LOOKS
    from custom_nets.simulation.dataset import write_simulated_logs

    folder, logs = as_path("out", out), as_count("count", count)
    shape = as_count("rows", rows), None if columns is None else as_count("columns", columns)
    tool = None if look is None else as_choice("look", look, LOOKS)
    write_simulated_logs(folder, logs, as_count("seed", seed, least=0), *shape, tool)
    print(f"Wrote {logs} simulated log{'s' * (logs > 1)} to {folder}", file=sys.stderr)

"""Prints the rows as they come, as a Markdown table."""

from __future__ import annotations

import os
import platform
import sys
from collections.abc import Sequence

import numpy as np

from benchmarks.jobs import Row, Runner

_HEADS = "Feature", "Interface", "Input", "Peer", "Ours, s", "Peer, s", "Ratio", "Ours, GB", "Peer, GB", "Notes"
_NAMES = 4


def machine(device: str) -> tuple[str, str | None]:
    """A line on the hardware, and the 16-bit type that `device` is fast at, if any."""
    import monai
    import torch

    from custom_nets.utils.conventions import LithosegError
    from custom_nets.utils.hardware import fast_dtype, pick_device

    try:
        chosen = pick_device(device)
    except LithosegError as error:
        raise SystemExit(str(error)) from None
    fast = str(fast_dtype(chosen)).removeprefix("torch.")
    cpu = f"{platform.machine()} with {torch.backends.cpu.get_cpu_capability()}"
    threads = f"{torch.get_num_threads()} threads on {os.cpu_count()} CPUs"
    gpu = f", {torch.cuda.get_device_name(chosen)}" if chosen.type == "cuda" else ""
    line = f"{cpu}, {threads}{gpu}, fast in {fast}; torch {torch.__version__}, MONAI {monai.__version__}"
    return line, None if fast == "float32" else fast


def print_rows(rows: Sequence[Row], runner: Runner) -> int:
    """Runs and prints `rows`, and gives the number that failed."""
    names = [(row.feature, row.interface, row.input, row.peer_name) for row in rows]
    widths = [max(map(len, column)) for column in zip(_HEADS[:_NAMES], *names, strict=True)] + [8] * 5 + [5]

    def show(cells: Sequence[str]) -> None:
        padded = map("{:{}{}}".format, cells, "<<<<>>>>><", widths)
        print("|", " | ".join(padded), "|", flush=True)

    show(_HEADS)
    show(["-" * width for width in widths])
    failures = 0
    for row, name in zip(rows, names, strict=True):
        try:
            show([*name, *_measure(row, runner)])
        except SystemExit as error:
            failures += 1
            show([*name, *[""] * 5, "failed"])
            print(*str(error).splitlines()[-12:], sep="\n", file=sys.stderr, flush=True)
    return failures


def _measure(row: Row, runner: Runner) -> list[str]:
    ours, memory = runner.run(row.ours)
    if row.peer is None:
        return [_figure(ours.seconds), "", "", f"{memory:.2f}", "", ours.note]
    theirs, peer_memory = runner.run(row.peer)
    notes, ratio = [ours.note, theirs.note], f"{_figure(theirs.seconds / ours.seconds)}×"
    if row.growth:
        notes, ratio = [f"{ours.seconds / theirs.seconds:.1f}× the time, {memory / peer_memory:.2f}× the memory"], ""
    elif np.size(ours.values) and np.size(theirs.values):
        notes.append(difference(ours.values, theirs.values))
    times = _figure(ours.seconds), _figure(theirs.seconds)
    return [*times, ratio, f"{memory:.2f}", f"{peer_memory:.2f}", "; ".join(filter(None, notes))]


def difference(ours: np.ndarray, theirs: np.ndarray) -> str:
    """How far apart two results are. What is undefined must be so in both."""
    if not np.array_equal(defined := np.isfinite(theirs), np.isfinite(ours)):
        return "results DIFFER in what is defined"
    gap, largest = (np.abs(values).max(initial=0) for values in (ours[defined] - theirs[defined], theirs[defined]))
    return f"results of up to {largest:.3g} differ by at most {gap:.1e}"


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"

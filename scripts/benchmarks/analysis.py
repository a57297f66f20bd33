"""The structure of a core's mask, beside PoreSpy and scikit-image if ``--peer`` is given, and its report."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.jobs import OUT, Call, Row, Settings, call, lithoseg
from benchmarks.masks import REAL_DATA, mask, read
from benchmarks.worker import Timing, clock
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY


def rows(settings: Settings) -> Iterator[Row]:
    for kind in ("label", "specks", *["ketton"] * (REAL_DATA in os.environ)):
        source, name = mask(kind, settings.size), f"{settings.size}³, {kind}"
        job = call(ours, source)
        if settings.peer is None or kind == "specks":
            yield Row("structure", "Python", name, job)
        else:
            for routes in (False, True) if settings.large else (False,):
                peer = Call("benchmarks.structure_peer:peers", (source, routes), settings.peer)
                yield Row("structure", "Python", name, job, "PoreSpy" + ", no tortuosity" * (not routes), peer)
        yield Row("structure, report", "command line", name, lithoseg("measure", source, "--out", OUT))
    yield Row("core, page", "Python", f"{settings.size}³, label", call(page, mask("label", settings.size), OUT))


def ours(path: str) -> Timing:
    from custom_nets.analysis.voids.structure import measure_structure
    from custom_nets.memory import keep_freed_memory

    keep_freed_memory()
    measure_structure(np.eye(32, dtype=bool)[:, :, None].repeat(32, axis=2))  # Loads the compiled loops.
    voids = read(path).view(bool)
    seconds, found = clock(lambda: measure_structure(voids))
    routes = [round(passage.tortuosity, 3) for passage in found.passages.values()]
    counts = f"{len(found.voids.kind):,} voids, Euler {found.voids.euler.sum()}"
    return Timing(seconds, f"{counts}, thickness {found.thickness.statistics()['mean']:.3f}, tortuosity {routes}")


def page(path: str, out: str) -> Timing:
    """The report's pictures, charts and HTML, from what has been measured."""
    from custom_nets.analysis.core.segmented import Core
    from custom_nets.analysis.core.summary import profile_table, summarise_core
    from custom_nets.analysis.voids.structure import measure_structure
    from custom_nets.report.core_report import write_core_report

    core, report = Core("mask", read(path), (0.05,) * 3, "box", None), Path(out, "report.html")
    found = measure_structure(core.phases, core.spacing_mm, DEFAULT_CONNECTIVITY)
    summary, profile = summarise_core(core, found, None), profile_table(core, found)
    seconds, _ = clock(lambda: write_core_report(report, "mask", core, found, summary, profile))
    return Timing(seconds, f"{report.stat().st_size / 1e6:.1f} MB")

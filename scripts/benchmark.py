"""Times lithoseg beside its peers, side by side in one run, and prints one table.

    python scripts/benchmark.py [PART...] [--sizes 64 512] [--device cpu] [--quick]

Every time comes from a fresh process, and memory is its peak resident size. For the bundle and the command line the
time is the whole process's; for Python it is the call's. The ratio is the peer's time over ours. Inputs are simulated.
Our networks and analysis run after `keep_freed_memory` in Python too, as in the bundle; the peers run without it.
"""

from __future__ import annotations

import argparse
import os
import re
import sys
import tempfile
from pathlib import Path

from benchmarks import analysis, cores, files, length, limits, logs, metrics, startup, training, windows
from benchmarks.jobs import Runner, Settings
from benchmarks.table import machine, print_rows

PARTS = {
    part.__name__.rpartition(".")[2]: part
    for part in (startup, cores, windows, limits, length, logs, training, metrics, analysis, files)
}
AVX2 = {"ONEDNN_MAX_CPU_ISA": "AVX2", "ATEN_CPU_CAPABILITY": "avx2", "MKL_ENABLE_INSTRUCTIONS": "AVX2"}


def parse(words: list[str] | None) -> argparse.Namespace:
    parts = "\n".join(f"  {name:9} {str(part.__doc__).splitlines()[0]}" for name, part in PARTS.items())
    parser = argparse.ArgumentParser(
        description=__doc__, epilog=f"parts:\n{parts}", formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help="without any, all")
    add("--sizes", nargs="+", type=int, help="the sides of cores (64 512); the largest is the usual one")
    add("--rows", type=int, help="of the usual log (40000)")
    add("--device", choices=["cpu", "cuda"], default="cpu")
    add("--isa", choices=["avx2"], help="run both sides as on a CPU with neither bfloat16 nor VNNI")
    add("--quick", action="store_true", help="tiny inputs, to check that everything runs")
    add("--large", action="store_true", help="add a core of 1024×1024×2048, and the peers' tortuosity")
    add("--only", type=re.compile, default="", help="run the rows whose 'feature | interface | input | peer' matches")
    add("--skip", type=re.compile, default="$^", help="leave out the rows that match")
    add("--list", action="store_true", help="name the rows, and run nothing")
    add("--folder", type=Path, help="keeps the inputs for the next run")
    add("--peer", metavar="PYTHON", help="a Python with PoreSpy and nibabel, for the part 'analysis'")
    arguments = parser.parse_args(words)
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"no part is called {min(unknown)!r}; give any of {', '.join(PARTS)}")
    return arguments


def main(words: list[str] | None = None) -> int:
    """The number of rows that failed."""
    arguments = parse(words)
    os.environ.update(AVX2 if arguments.isa else {})  # Before torch is imported, here and in every child.
    description, half = machine(arguments.device)
    settings = Settings(
        sizes=sorted(arguments.sizes or ([32] if arguments.quick else [64, 512])),
        rows=arguments.rows or (200 if arguments.quick else 40_000),
        device=arguments.device,
        half=half,
        quick=arguments.quick,
        large=arguments.large,
        peer=arguments.peer,
    )
    rows = [row for name in arguments.parts or PARTS for row in PARTS[name].rows(settings)]
    rows = [row for row in rows if arguments.only.search(row.title) and not arguments.skip.search(row.title)]
    if arguments.list:
        print("\n".join(row.title for row in rows))
        return 0
    print(description, end="\n\n")
    with tempfile.TemporaryDirectory() as temporary:
        return print_rows(rows, Runner(arguments.folder or Path(temporary)))


if __name__ == "__main__":
    sys.exit(min(main(), 1))

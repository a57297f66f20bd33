"""How long the command takes to answer. The tiny scans of the parts ``cores`` and ``logs`` show its imports."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from benchmarks.jobs import OUT, Command, Row, Settings, lithoseg


def rows(settings: Settings) -> Iterator[Row]:
    peer = "import monai", Command((sys.executable, "-c", "import monai"))
    yield Row("start-up", "command line", "--help", lithoseg("--help"), *peer)
    refused = lithoseg("core", "scan.nii.gz", "--out", OUT, "--voxel_size=thick", status=1)
    yield Row("start-up", "command line", "a refused option", refused, *peer)

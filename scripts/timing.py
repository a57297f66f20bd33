"""Times commands in fresh processes. Peak memory is the resident size that the system reports (Linux)."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

LITHOSEG = Path(sys.executable).parent / "lithoseg"


def timed(*command: object) -> tuple[float, float]:
    """The seconds and peak GB of a command."""
    start = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([str(word) for word in command], stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(log.read().decode())
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9

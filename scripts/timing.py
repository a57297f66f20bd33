"""Times commands in fresh processes. Peak memory is the resident size that the system reports (Linux)."""

from __future__ import annotations

import resource
import subprocess
import sys
import time
from pathlib import Path

LITHOSEG = Path(sys.executable).parent / "lithoseg"


def timed(*command: object) -> tuple[float, float]:
    """The seconds and peak GB of a command. A small process starts it, since a child inherits its parent's peak."""
    done = subprocess.run([sys.executable, __file__, *map(str, command)], capture_output=True, text=True)
    if done.returncode:
        raise SystemExit(done.stderr)
    seconds, gigabytes = map(float, done.stdout.split())
    return seconds, gigabytes


if __name__ == "__main__":
    start = time.perf_counter()
    status = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
    print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9)
    sys.exit(status)

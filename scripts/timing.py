"""Times commands in fresh processes. Peak memory is the resident size that the system reports; Windows gives none."""

from __future__ import annotations

import math
import subprocess
import sys
import sysconfig
import time
from pathlib import Path

LITHOSEG = Path(sysconfig.get_path("scripts")) / "lithoseg"


def timed(*command: object, status: int = 0) -> tuple[float, float]:
    """The seconds and peak GB of a command, which must end with `status`.

    A small process starts it, since a child inherits its parent's peak.
    """
    done = subprocess.run([sys.executable, __file__, *map(str, command)], capture_output=True, text=True)
    if done.returncode != status or not done.stdout:
        raise SystemExit(f"{done.stderr.rstrip()} (exit status {done.returncode})")
    seconds, gigabytes = map(float, done.stdout.split())
    return seconds, gigabytes


def _peak_bytes() -> float:
    if sys.platform == "win32":
        return math.nan
    import resource

    return resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


if __name__ == "__main__":
    start = time.perf_counter()
    ended = subprocess.run(sys.argv[1:], stdout=sys.stderr).returncode
    print(time.perf_counter() - start, _peak_bytes() / 1e9)
    sys.exit(ended)

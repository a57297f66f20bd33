"""Runs the CUDA tests of inference and training, and then the benchmark on the GPU.

python scripts/gpu_checks.py [OPTIONS OF benchmark.py]
"""

import os
import subprocess
import sys
from pathlib import Path

import torch

SCRIPTS = Path(__file__).resolve().parent
BENCHMARK = ["cores", "limits", "training", "--device=cuda", "--sizes=512", "--only=core.* Python "]

if __name__ == "__main__":
    if not torch.cuda.is_available():
        sys.exit("No CUDA device is available; run this on a machine with an NVIDIA GPU and a CUDA build of torch.")
    tests = subprocess.run(
        [sys.executable, "-m", "pytest", "-k", "cuda"], cwd=SCRIPTS.parent, env=os.environ | {"LITHOSEG_TEST_CUDA": "1"}
    )
    timings = subprocess.run([sys.executable, SCRIPTS / "benchmark.py", *BENCHMARK, *sys.argv[1:]])
    sys.exit(tests.returncode or timings.returncode)

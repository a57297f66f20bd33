import os
from pathlib import Path

import pytest
import torch
from browser import headless_chromium
from hypothesis import settings

from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE
from custom_nets.io.checkpoint import load_model

# Tests compare with the CPU's arithmetic, and two processes would each want a GPU. scripts/gpu_checks.py sets this.
if not os.environ.get("LITHOSEG_TEST_CUDA"):
    os.environ["CUDA_VISIBLE_DEVICES"] = "-1"
# With a fixed count of threads, training repeats to the bit whatever else the machine is doing.
os.environ.setdefault("OMP_NUM_THREADS", str(torch.get_num_threads()))

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def shipped():
    return load_model(KARST_BUNDLE / "models" / "model.pt")


@pytest.fixture(scope="session")
def shipped_log():
    return load_model(LOG_BUNDLE, "log")


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("LITHOSEG_REAL_DATA"):
        pytest.skip("LITHOSEG_REAL_DATA is not set")
    return Path(os.environ["LITHOSEG_REAL_DATA"])


@pytest.fixture(scope="session")
def browser():
    with headless_chromium() as chromium:
        yield chromium

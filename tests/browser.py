"""A real browser for the reports' tests."""

import os
import shutil
from contextlib import contextmanager

import pytest


@contextmanager
def headless_chromium():
    binary = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not binary or not (driver := shutil.which("chromedriver")):
        pytest.skip("no Chromium and chromedriver on PATH")
    from selenium import webdriver

    options = webdriver.ChromeOptions()
    options.binary_location = binary
    quiet = ("gpu", "quic", "background-networking", "component-update", "sync", "dev-shm-usage")
    for flag in ("--headless", "--no-first-run", "--window-size=1366,900", *(f"--disable-{name}" for name in quiet)):
        options.add_argument(flag)
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as browser:
        yield browser


def console_errors(browser):
    """Since the last call. The page's policy makes any request for another file one of them."""
    return [entry["message"] for entry in browser.get_log("browser") if entry["level"] in ("SEVERE", "WARNING")]

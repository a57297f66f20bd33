"""Which reader a file goes to."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from custom_nets.io.logs import pictures
from custom_nets.io.logs.csv_log import read_csv
from custom_nets.io.logs.curves import with_curves
from custom_nets.io.logs.dlis import read_dlis
from custom_nets.io.logs.image_log import ImageLog, reading
from custom_nets.io.logs.las import read_las
from custom_nets.io.logs.nifti_log import read_nifti
from custom_nets.io.volumes import nifti
from custom_nets.utils.conventions import LithosegError

_WITH_DEPTHS = {".csv": read_csv, ".las": read_las, ".dlis": read_dlis}
SUFFIXES = (*pictures.SUFFIXES, *nifti.SUFFIXES, *_WITH_DEPTHS)


def log_name(path: Path) -> str | None:
    """The file's name without the suffix of an image log, or None if it has none."""
    return next((path.name[: -len(suffix)] for suffix in SUFFIXES if path.name.lower().endswith(suffix)), None)


def is_table(path: Path) -> bool:
    """Whether a file is of a format that holds measurements alone, and never a plot."""
    return path.suffix.lower() in _WITH_DEPTHS


def read_log(
    path: Path, channel: str | None = None, depth_unit: str | None = None, true_values: bool = False
) -> ImageLog:
    """Reads and checks a whole image log, or the mask of one.

    Args:
        channel: the image to take from a CSV, LAS or DLIS file that has several. Other formats ignore it.
        depth_unit: such as ``ft``, for depths whose file names no unit. Without it they stay unknown.
        true_values: keep the numbers of a TIFF that shows 0 as white, as a label needs.
    """
    with reading(path):
        if (name := log_name(path)) is None:
            raise LithosegError(f"{path}: not an image log; convert it to one of {', '.join(SUFFIXES)}.")
        suffix = path.name[len(name) :].lower()
        if suffix in pictures.SUFFIXES:
            return pictures.read_picture(path, true_values)
        if suffix in nifti.SUFFIXES:
            return read_nifti(path)
        with _warnings_of_libraries() as warnings:
            log = with_curves(*_WITH_DEPTHS[suffix](path, channel), depth_unit)
        texts = list(dict.fromkeys(" ".join(record.getMessage().split())[:160] for record in warnings))
        return log.noting(f"its format is irregular: {'; '.join(texts[:3])}") if texts else log


@contextmanager
def _warnings_of_libraries() -> Iterator[list[logging.LogRecord]]:
    """Collects what lasio and dlisio log, for the summary and the report."""
    from logging.handlers import BufferingHandler

    handler, loggers = BufferingHandler(2**31), [logging.getLogger(name) for name in ("lasio", "dlisio")]
    handler.setLevel(logging.WARNING)
    for logger in loggers:
        logger.addHandler(handler)
    try:
        yield handler.buffer
    finally:
        for logger in loggers:
            logger.removeHandler(handler)

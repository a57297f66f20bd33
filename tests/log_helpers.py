"""Logs that owe nothing to the simulator."""

import csv

import numpy as np
from PIL import Image
from scipy import ndimage

from custom_nets import engines
from custom_nets.io.outputs import Outputs
from custom_nets.io.record import Source

PLANES = ((90, 30, 40), (200, 55, 250), (230, 20, 100), (370, 45, 355))
"""Row, amplitude and azimuth. The second and third cross."""


def draw(planes, shape=(460, 180), width=3.0, arc=(0, 360)):
    """The mask of sinusoids, between two azimuths."""
    azimuths = (np.arange(shape[1]) + 0.5) * 360 / shape[1]
    mask = np.zeros(shape, bool)
    for row, amplitude, azimuth in planes:
        centre = row + amplitude * np.cos(np.radians(azimuths - azimuth))
        mask |= np.abs(np.arange(shape[0])[:, None] - centre) < width / 2 * np.hypot(1, np.gradient(centre))
    return mask & ((azimuths - arc[0]) % 360 < arc[1] - arc[0])


def image_of(mask, seed=0, noise=8):
    rng = np.random.default_rng(seed)
    rock = 170 + 150 * ndimage.gaussian_filter(rng.normal(size=mask.shape), 5, mode="wrap")
    grey = ndimage.gaussian_filter(rock - 100 * mask, 0.6, mode=("nearest", "wrap")) + noise * rng.normal(
        size=mask.shape
    )
    return np.clip(grey, 15, 240).astype(np.uint8)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)
    return path


def load(path):
    return np.asarray(Image.open(path))


def read_table(path):
    with path.open() as file:
        rows = list(csv.DictReader(file))
    return {name: np.array([float(row[name] or "nan") for row in rows]) for name in rows[0]}


def write_dataset(folder, names=("a", "b", "c", "d"), seed=0):
    for i, name in enumerate(names, seed):
        mask = draw([(30 + i, 12, 50 * i)], (64, 48))
        save(folder / "images" / f"{name}.png", image_of(mask, i))
        save(folder / "labels" / f"{name}.png", mask * np.uint8(255))
    return folder


def make_hole(*values, **options):
    names = "diameter_mm", "top_m", "step_m", "survey", "inclination_deg", "hole_azimuth_deg"
    return engines.make_hole(**dict(zip(names, values, strict=False)), **options)


def write_results(folder, data, hole, window_m=None, unit=None):
    """Picks the mask ``pred`` and writes the results, as the bundle's postprocessing does."""
    with Outputs(folder, data["name"], Source("a log"), repr(hole)) as outputs:
        picked = engines.PickDipsd(hole, window_m, unit)(data | {"outputs": outputs, "precision": "float32"})
        engines.SaveLogd(folder, result_unit=unit)(picked)

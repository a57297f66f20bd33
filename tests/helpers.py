"""Phantoms that owe nothing to the simulator, and ways to run the bundle."""

import warnings

import monai.bundle
import nibabel as nib
import numpy as np
from scipy import ndimage

from custom_nets.bundle.shipped import KARST_BUNDLE
from custom_nets.io.checkpoint import dump_model
from custom_nets.training.run_folder import RunFolder

CONFIGS = {"training": "train.json", "inference": "inference.json", "evaluation": "evaluate.json"}


def run_bundle(run_id, bundle=KARST_BUNDLE, **options):
    options = {name: str(value) if hasattr(value, "parent") else value for name, value in options.items()}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "parsing config_file")
        monai.bundle.run(run_id, config_file=str(bundle / "configs" / CONFIGS[run_id]), **options)


def dice(a, b):
    return 2 * np.count_nonzero((a > 0) & (b > 0)) / (np.count_nonzero(a) + np.count_nonzero(b))


def save(path, data, affine=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.save(nib.Nifti1Image(data, np.eye(4) if affine is None else affine), path)
    return path


def load(path):
    return np.asarray(nib.load(path).dataobj)


def ball(shape, centre, radius):
    return sum((axis - c) ** 2 for axis, c in zip(np.ogrid[tuple(map(slice, shape))], centre, strict=True)) <= radius**2


def radius_from_axis(shape):
    x, y, _ = np.indices(shape)
    return np.hypot(x - (shape[0] - 1) / 2, y - (shape[1] - 1) / 2)


def image_of(density, noise=0.06, seed=0):
    blurred = ndimage.gaussian_filter(np.asarray(density, float), 0.7, mode="nearest")
    return np.rint(5000 + 10000 * (blurred + noise * np.random.default_rng(seed).normal(size=blurred.shape))).astype(
        np.uint16
    )


def vuggy_cube(shape=(40, 36, 32), seed=0):
    """An image of rock with balls of void, and their mask."""
    rng = np.random.default_rng(seed)
    voids = np.any([ball(shape, rng.random(3) * shape, rng.uniform(3, 6)) for _ in range(8)], axis=0)
    return image_of(~voids, seed=seed), voids


def write_dataset(folder, count=3, void=1, shape=(40, 36, 32)):
    for i in range(count):
        image, voids = vuggy_cube(shape, seed=i)
        save(folder / "images" / f"c{i}.nii.gz", image)
        save(folder / "labels" / f"c{i}.nii.gz", (voids * void).astype(np.uint8))
    return folder


def save_bundle(folder, model, template):
    """A bundle around `model`, as a training run writes it."""
    with RunFolder(folder, template, None, overwrite=False) as run:
        run.write_best(dump_model(model))
        run.commit()


def files_in(folder):
    """The content of the visible files, by name."""
    return {path.name: path.read_bytes() for path in sorted(folder.glob("[!.]*")) if path.is_file()}

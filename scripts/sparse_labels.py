"""Three labelled slices of a real core: `lithoseg train` beside what others would train on them.

    python scripts/sparse_labels.py ours other_rock [--minutes 3] [--seed 0]
    python scripts/sparse_labels.py dynunet unet forest [--minutes 30]

It reads `fractured_core` from LITHOSEG_REAL_DATA, and scores the labelled slices ten or more away from the three.
A peer's budget is processor time, two cores' worth, so other work on the machine takes nothing from it. Its mask is
confined to our outline of the sample. The forest needs scikit-learn.
"""

from __future__ import annotations

import argparse
import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from monai.data.utils import compute_importance_map
from monai.inferers import sliding_window_inference
from monai.losses import DiceLoss
from monai.networks.nets import BasicUNet, DynUNet
from timing import LITHOSEG, timed

from custom_nets import segment_core
from custom_nets.inferers.fold_batch_norm import channels_last
from custom_nets.io.volumes import read_volume, write_volume
from custom_nets.memory import keep_freed_memory
from custom_nets.simulation import Scanner, scan_pores
from custom_nets.transforms import survey
from custom_nets.utils.hardware import fast_dtype

SLICES, UNLABELLED, CORES = [20, 90, 160], 2, 2
PATCH = (64, 64, 32)  # Only a first side of 2 breaks bfloat16 gradients; see BlockInferer.


class Task:
    def __init__(self) -> None:
        self.folder = Path(os.environ["LITHOSEG_REAL_DATA"]) / "fractured_core"
        self.scan, self.truth = (read_volume(self.folder / part / "core.nii.gz") for part in ("images", "labels"))
        self.sample = survey(self.scan.data).sample(0, self.scan.data.shape[2])[0]
        inside = self.scan.data[self.sample]
        self.image = ((self.scan.data - inside.mean()) / inside.std()).astype(np.float32)
        far = np.abs(np.arange(self.image.shape[2])[:, None] - SLICES).min(axis=1) >= 10
        self.scored = far & (self.truth.data != UNLABELLED).all(axis=(0, 1))

    def dice(self, mask: Any) -> float:
        found, true = (mask & self.sample)[..., self.scored], self.truth.data[..., self.scored] == 1
        return float(2 * (found & true).sum() / (found.sum() + true.sum()))


def _make_folders(data: Path) -> None:
    for name in ("images", "labels"):
        (data / name).mkdir()


def ours(task: Task, minutes: float, seed: int) -> Iterator[str]:
    with tempfile.TemporaryDirectory() as temporary:
        data, label = Path(temporary), np.zeros_like(task.truth.data)
        _make_folders(data)
        label[..., SLICES] = task.truth.data[..., SLICES]
        write_volume(data / "images" / "core.nii.gz", [task.scan.data], task.scan.header)
        write_volume(data / "labels" / "core.nii.gz", [label], task.scan.header)
        options = f"--minutes={minutes}", f"--seed={seed}", f"--labelled_slices={','.join(map(str, SLICES))}"
        seconds, _ = timed(LITHOSEG, "train", "core", data, f"--out={data / 'bundle'}", *options)
        timed(LITHOSEG, "core", data, f"--out={data / 'out'}", f"--bundle={data / 'bundle'}", "--report=false")
        yield f"Dice {task.dice(read_volume(data / 'out' / 'core_seg.nii.gz').data > 0):.4f} after {seconds:.0f} s"


def other_rock(task: Task, minutes: float, seed: int) -> Iterator[str]:
    """The score that is left after adapting to Berea sandstone's real pores, in a simulated scanner."""
    with tempfile.TemporaryDirectory() as temporary:
        _make_folders(data := Path(temporary))
        for path in sorted((task.folder.parent / "berea_flow").glob("*.nii.gz")):
            pores = read_volume(path)
            write_volume(
                data / "images" / path.name, [scan_pores(pores.data, Scanner(), seed)], pores.header, np.uint16
            )
            write_volume(data / "labels" / path.name, [pores.data], pores.header)
        seconds, _ = timed(LITHOSEG, "train", "core", data, f"--out={data / 'bundle'}", f"--minutes={minutes}")
        mask = segment_core(task.scan.data, bundle=data / "bundle" / "model_last.pt").mask
        yield f"Dice {task.dice(mask):.4f} after {seconds:.0f} s on another rock"


def batch(task: Task, rng: np.random.Generator) -> list[torch.Tensor]:
    """Two patches around labelled voxels, a third of them on a void, turned, flipped and changed in grey."""
    images, labels = [], []
    for _ in range(2):
        z = rng.choice(SLICES)
        spots = np.argwhere(task.truth.data[..., z] == 1 if rng.random() < 1 / 3 else task.sample[..., z])
        corner = np.array([*rng.choice(spots), z]) - rng.integers(np.array(PATCH) // 4, np.array(PATCH) * 3 // 4)
        corner = np.clip(corner, 0, np.subtract(task.image.shape, PATCH))
        box = tuple(slice(start, start + side) for start, side in zip(corner, PATCH, strict=True))
        label = np.full(PATCH, UNLABELLED, np.uint8)
        label[..., z - corner[2]] = task.truth.data[(*box[:2], z)]
        image = task.image[box] * rng.uniform(0.8, 1.25) + rng.normal(0, 0.1)
        image = image + rng.normal(0, 0.1, PATCH) * (rng.random() < 0.15)
        turns, flipped = int(rng.integers(4)), tuple(np.flatnonzero(rng.random(3) < 0.5).tolist())
        images.append(np.flip(np.rot90(image, turns), flipped))
        labels.append(np.flip(np.rot90(label, turns), flipped))
    return [torch.from_numpy(np.stack(part).astype(np.float32))[:, None] for part in (images, labels)]


def train(task: Task, network: Any, optimizer: torch.optim.Optimizer, minutes: float, seed: int) -> Iterator[str]:
    """Dice plus cross-entropy on the labelled voxels, with nnU-Net's schedule, as fast as this processor allows."""
    rng, dice = np.random.default_rng(seed), DiceLoss(batch=True)
    rate, dtype = optimizer.param_groups[0]["lr"], fast_dtype(torch.device("cpu"))
    autocast = torch.autocast("cpu", dtype, enabled=dtype != torch.float32)
    progress, steps = 0.0, 0
    while progress < 1:
        start = time.process_time()
        optimizer.param_groups[0]["lr"] = rate * (1 - progress) ** 0.9
        image, label = batch(task, rng)
        with autocast:
            logits = network.train()(image).float()
        known = label != UNLABELLED
        loss = dice(logits.sigmoid() * known, label * known)
        (loss + torch.nn.functional.binary_cross_entropy_with_logits(logits[known], label[known])).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 12)
        optimizer.step()
        optimizer.zero_grad()
        progress, steps = progress + (time.process_time() - start) / (60 * CORES * minutes), steps + 1
    with torch.no_grad(), autocast:
        found = segment(torch.from_numpy(task.image)[None, None], network.eval())
    yield f"Dice {task.dice(found[0, 0].float().numpy() > 0):.4f} after {steps} steps"


def segment(whole: torch.Tensor, network: Any) -> Any:
    """Blends the middle half of each window along z. No labelled slice ever lay in the rest, which is untrained."""
    margin = PATCH[2] // 4
    weights = compute_importance_map(PATCH, "gaussian")
    weights[..., :margin] = weights[..., -margin:] = 1e-12
    padded = torch.nn.functional.pad(whole, (margin, margin, 0, 0, 0, 0), "reflect")
    found: Any = sliding_window_inference(padded, PATCH, 2, network, (0.25, 0.25, 0.5), roi_weight_map=weights)
    return found[..., margin:-margin]


def dynunet(task: Task, minutes: float, seed: int) -> Iterator[str]:
    network = channels_last(DynUNet(3, 1, 1, [3] * 4, [1, 2, 2, 2], [2] * 3, filters=(32, 64, 128, 256)))
    optimizer = torch.optim.SGD(network.parameters(), 0.01, momentum=0.99, weight_decay=3e-5, nesterov=True)
    return train(task, network, optimizer, minutes, seed)


def unet(task: Task, minutes: float, seed: int) -> Iterator[str]:
    network = channels_last(BasicUNet(3, 1, 1, (16, 32, 64, 128, 256, 16), norm="batch"))
    return train(task, network, torch.optim.AdamW(network.parameters(), 1e-3), minutes, seed)


def forest(task: Task, minutes: float, seed: int) -> Iterator[str]:
    """ilastik's pixel classification: smoothed greys, gradients and Hessian eigenvalues in 3D, and 100 trees."""
    from skimage.feature import multiscale_basic_features
    from sklearn.ensemble import RandomForestClassifier

    features = multiscale_basic_features(task.image, sigma_min=0.7, sigma_max=10, num_sigma=5, workers=1)
    known, wanted = task.sample & np.isin(np.arange(len(task.scored)), SLICES), task.sample & task.scored
    trees = RandomForestClassifier(100, n_jobs=torch.get_num_threads(), random_state=seed)
    mask = np.zeros(task.image.shape, bool)
    mask[wanted] = trees.fit(features[known], task.truth.data[known]).predict(features[wanted])
    yield f"Dice {task.dice(mask):.4f}"


METHODS = {method.__name__: method for method in (ours, other_rock, dynunet, unet, forest)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="+", choices=METHODS)
    parser.add_argument("--minutes", type=float, help="3 for ours and other_rock, and 30 for a peer")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    keep_freed_memory()
    for name in arguments.methods:
        torch.manual_seed(arguments.seed)
        for line in METHODS[name](
            Task(), arguments.minutes or (3 if name in ("ours", "other_rock") else 30), arguments.seed
        ):
            print(f"{name}: {line}", flush=True)

"""A training step, with loading and augmentation, beside MONAI's usual set-up for the same network and data.

Stock is `CacheDataset`, `RandCropByPosNegLabeld`, flips, turns and grey changes, `DiceCELoss` and AdamW under
`SupervisedTrainer`, with the same blocks and batch. The first steps are not counted.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.jobs import OUT, Row, Settings, by, call
from benchmarks.worker import Timing, now
from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE

_KEYS = "image", "label"
_VARIANTS: dict[str, dict[str, str]] = {
    "compact": {"start_from": "scratch", "recipe#freeze_norms_at": "1"},
    "compact, fine-tuning": {},
    "compact, fine-tuning, --amp false": {"amp": "false"},
    "paper": {"start_from": "scratch"},
}


def rows(settings: Settings) -> Iterator[Row]:
    from custom_nets.engines import make_recipe

    sets = {"core": inputs.core_set(48 if settings.quick else 128, count=4), "log": inputs.log_set(600, 4)}
    for job, data in sets.items():
        for variant in _VARIANTS:
            recipe = make_recipe(variant.partition(",")[0], job)
            block, steps = recipe.block_size, (5, 25)
            if settings.quick:
                block, steps = (32,) * len(block), (1, 1)
            elif settings.on_cpu and recipe.preset == "paper":
                # The published block of a core is too large for most CPUs' memory.
                block, steps = (64, 64, 32) if job == "core" else block, (1, 3)
            shared = data, job, recipe.preset, block, recipe.batch_size, steps, settings.device
            name, peer = f"{recipe.batch_size} of {by(block)}", f"stock, {settings.custom}"
            job_of_ours = call(ours, *shared, variant, OUT)
            yield Row(f"{job}, training step, {variant}", "Python", name, job_of_ours, peer, call(stock, *shared))


def ours(
    data: str,
    job: str,
    preset: str,
    block: Sequence[int],
    batch: int,
    steps: Sequence[int],
    device: str,
    variant: str,
    out: str,
) -> Timing:
    """The bundle's trainer, without validation and checkpoints."""
    from monai.bundle import ConfigWorkflow

    from custom_nets.memory import keep_freed_memory

    keep_freed_memory()
    root = KARST_BUNDLE if job == "core" else LOG_BUNDLE
    given: dict[str, Any] = {"bundle_root": root, "dataset_dir": data, "output_dir": out, "labelled_slices": "all"}
    given |= {"preset": preset, "block_size": block, "batch_size": batch, "device": device, "train#handlers": []}
    given |= {"epochs": 1, "steps_per_epoch": sum(steps), **({"folds": 1} if job == "log" else {})}
    workflow = ConfigWorkflow(str(root / "configs/train.json"), workflow_type="train", **given | _VARIANTS[variant])
    workflow.initialize()
    return _time_steps(workflow.parser.get_parsed_content("train#trainer"), steps, device)


def stock(
    data: str, job: str, preset: str, block: Sequence[int], batch: int, steps: Sequence[int], device: str
) -> Timing:
    import torch
    from monai import transforms as t
    from monai.data import CacheDataset, DataLoader
    from monai.engines import SupervisedTrainer
    from monai.losses import DiceCELoss

    from custom_nets.engines import make_network, make_recipe

    recipe = make_recipe(preset, job)
    indices: dict[str, Any] = {"fg_indices_key": "label_fg_indices", "bg_indices_key": "label_bg_indices"}
    pipeline = [
        t.LoadImaged(_KEYS, ensure_channel_first=True),
        t.Lambdad("image", lambda image: image[[0] * recipe.network.get("in_channels", 1)]),
        t.ScaleIntensityd(_KEYS),
        t.FgBgToIndicesd("label"),
        t.RandCropByPosNegLabeld(_KEYS, "label", block, num_samples=batch // 2, **indices),
        *(t.RandFlipd(_KEYS, 0.5, axis) for axis in range(len(block))),
        t.RandRotate90d(_KEYS, 0.5),
        t.RandScaleIntensityd("image", 0.2, 1),
        t.RandShiftIntensityd("image", 0.03, prob=1),
    ]
    files = [{"image": path, "label": Path(data, "labels", path.name)} for path in Path(data, "images").iterdir()]
    cached = CacheDataset(files, t.Compose(pipeline), progress=False)
    loader = DataLoader(cached, batch_size=2, shuffle=True, pin_memory=device != "cpu")
    network = make_network(recipe).to(device)
    optimizer, loss = torch.optim.AdamW(network.parameters()), DiceCELoss(sigmoid=True)
    trainer = SupervisedTrainer(device, 1, loader, network, optimizer, loss, sum(steps), amp=device != "cpu")
    return _time_steps(trainer, steps, device)


def _time_steps(trainer: Any, steps: Sequence[int], device: str) -> Timing:
    """`steps` are those that warm up, and those that count. Only their ends wait for the device."""
    from ignite.engine import Events

    times: list[float] = []
    for last in (steps[0], sum(steps)):
        trainer.add_event_handler(Events.ITERATION_COMPLETED(once=last), lambda: times.append(now(device)))
    trainer.run()
    return Timing((times[1] - times[0]) / steps[1])

"""A core from file to file, and from memory to mask, beside stock MONAI with the same weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from benchmarks import inputs
from benchmarks.jobs import OUT, Call, Command, Input, Row, Settings, bundle, by, call, lithoseg
from benchmarks.worker import Timing, clock
from custom_nets.bundle.shipped import KARST_BUNDLE


def rows(settings: Settings) -> Iterator[Row]:
    stock_name = f"stock, {settings.custom}"

    def peer(scan: Input, preset: str = "compact", precision: str = settings.custom, whole: bool = True) -> Call:
        job = call(
            stock, scan, OUT, preset, settings.window, precision, settings.device, settings.warm_up and not whole
        )
        return replace(job, whole=whole)

    for size in settings.sizes:
        scan, name = inputs.scan(size), f"{size}³ cube"
        core = "core", scan, "--out", OUT, "--device", settings.device
        yield Row("core", "bundle", name, by_bundle(settings, scan), stock_name, peer(scan))
        yield Row("core, no report", "command line", name, lithoseg(*core, "--report=false"), stock_name, peer(scan))
        yield Row("core, report", "command line", name, lithoseg(*core), stock_name, peer(scan))

    scan, name = inputs.scan(settings.size), f"{settings.size}³ cube"
    yield Row("core, --amp false", "bundle", name, by_bundle(settings, scan, amp=False), stock_name, peer(scan))
    if settings.on_cpu and settings.half:
        halved = peer(scan, precision=settings.half)
        yield Row("core", "bundle", name, by_bundle(settings, scan), f"stock, {settings.half}", halved)
    # On a CPU, paper takes too long for a whole core: see the part "windows".
    for preset in ("compact", "paper") if settings.warm_up else ("compact",):
        theirs = peer(scan, preset, whole=False)
        yield Row(f"core, {preset}", "Python", name, in_python(settings, preset), stock_name, theirs)

    odd = tuple(settings.size * tenths // 10 | 1 for tenths in (6, 4, 3))
    others = {by(odd): inputs.mirrored(odd), f"{settings.size}³ plug in air": inputs.scan(settings.size, "air")}
    for name, scan in others.items():
        yield Row("core", "bundle", name, by_bundle(settings, scan), stock_name, peer(scan))


def by_bundle(settings: Settings, scan: Input, amp: bool = True) -> Command:
    return bundle(KARST_BUNDLE, scan, "--device", settings.device, *([] if amp else ["--amp=false"]))


def in_python(settings: Settings, preset: str, amp: bool = True) -> Call:
    return call(ours, inputs.scan(settings.size), preset, settings.window, amp, settings.device, settings.warm_up)


def ours(path: str, preset: str, window: Sequence[int], amp: bool, device: str, warm_up: bool) -> Timing:
    """From host memory to the mask in host memory, with the first pass."""
    from benchmarks.networks import model
    from custom_nets.inferers import SlabInferer
    from custom_nets.io.volumes import read_volume
    from custom_nets.memory import keep_freed_memory
    from custom_nets.transforms import survey

    keep_freed_memory()
    volume, chosen = read_volume(Path(path)).data, model("core", preset)
    inferer, network = SlabInferer(window=window, amp=amp), chosen.network.to(device)
    seconds, _ = clock(lambda: inferer.segment(survey(volume, chosen.scaling), network).array(), device, warm_up)
    return Timing(seconds, f"ours in {inferer.precision(network, volume.shape)}")


def stock(
    path: str, out: str, preset: str, window: Sequence[int], precision: str, device: str, warm_up: bool
) -> Timing:
    """MONAI's usual inference; the timing leaves out the files.

    Its min-max scaling does not suit the shipped weights, so only its time means anything.
    """
    from monai.transforms import LoadImage, SaveImage, ScaleIntensity

    from benchmarks.networks import model, stock_logits

    network = model("core", preset).network.to(device)
    held: list[Any] = [LoadImage(ensure_channel_first=True)(path)]

    def segment() -> Any:
        # A single pass keeps no unscaled copy.
        image: Any = ScaleIntensity()((held[0] if warm_up else held.pop()).to(device))
        return (stock_logits(image[None], network, window, 0.25, precision)[0] > 0).cpu()

    seconds, mask = clock(segment, device, warm_up)
    SaveImage(out, resample=False)(mask)
    return Timing(seconds)

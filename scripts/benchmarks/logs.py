"""A log from file to picks and report, and its segmentation beside stock MONAI and a standard U-Net."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import inputs, windows
from benchmarks.jobs import OUT, Call, Command, Input, Row, Settings, bundle, call, lithoseg
from benchmarks.worker import Timing, clock
from custom_nets.bundle.shipped import LOG_BUNDLE

COLUMNS = 360
_WINDOW = 256
_OVERLAPS = {"compact": 0.25, "unet": 0.25, "paper": 0.5}  # That of paper is our own, so its windows match.
_SCALED_FROM = {"unet": 2176, "paper": 1024}  # Rows that whole windows fill.
_HOLE = {"diameter_mm": 216, "top_m": 1000, "step_m": inputs.STEP_M, "inclination_deg": 0}


def rows(settings: Settings) -> Iterator[Row]:
    options = [f"--{name}={value}" for name, value in (_HOLE | {"device": settings.device}).items()]
    usual, tiny, odd = (settings.rows, COLUMNS), (settings.rows // 100 + 100, COLUMNS), (settings.rows // 10 + 101, 277)
    well, name, feature = inputs.well(*usual), title(*usual), "log, report"

    def command(source: Input) -> Command:
        return lithoseg("log", source, "--out", OUT, *options)

    yield Row(feature, "bundle", name, bundle(LOG_BUNDLE, well, *options))
    for shape in (tiny, usual, odd):
        yield Row(feature, "command line", title(*shape), command(inputs.well(*shape)))
    yield Row(feature, "command line", f"{name}, CSV", command(inputs.well(*usual, ".csv")))
    longer = title(10 * settings.rows, COLUMNS), command(inputs.well(10 * settings.rows))
    yield Row(feature, "command line", *longer, "ours on a tenth", command(well), growth=True)

    def peer(preset: str) -> Call:
        return call(stock, well, preset, settings.custom, settings.device, settings.warm_up)

    same = f"stock, {settings.custom}"
    for feature, amp in (("log, compact", True), ("log, compact, amp=False", False)):
        yield Row(feature, "Python", name, in_python(settings, "compact", amp), same, peer("compact"))
        yield Row(feature, "Python", name, in_python(settings, "compact", amp), "U-Net", peer("unet"))
    yield Row("log, paper", "Python", name, in_python(settings, "paper"), same, peer("paper"))
    yield Row("log, picks and sets", "Python", name, call(after_the_mask, well, None))
    yield Row("log, tables and page", "Python", name, call(after_the_mask, well, OUT))


def title(rows: int, columns: int) -> str:
    return f"{rows:,} rows × {columns}"


def in_python(settings: Settings, preset: str, amp: bool = True) -> Call:
    return call(ours, inputs.well(settings.rows), preset, amp, settings.device, settings.warm_up)


def ours(path: str, preset: str, amp: bool, device: str, warm_up: bool) -> Timing:
    """From an array to its mask, with its scaling, and with the margins that close it around the hole."""
    from benchmarks.networks import model
    from custom_nets.inferers import LogInferer
    from custom_nets.memory import keep_freed_memory
    from custom_nets.transforms import scale_log

    keep_freed_memory()
    (pixels, times), chosen, inferer = timed_part(path, preset), model("log", preset), LogInferer(amp=amp)
    network = chosen.network.to(device)
    seconds, _ = clock(lambda: inferer.segment(scale_log(pixels, None, chosen.scaling), network), device, warm_up)
    scaled = f", scaled from {len(pixels):,} rows" * (times > 1)
    return Timing(seconds * times, f"ours in {inferer.precision(network, pixels.shape[:2])}{scaled}")


def stock(path: str, preset: str, precision: str, device: str, warm_up: bool) -> Timing:
    """From an array that is already scaled to its mask."""
    import torch

    from benchmarks.networks import model, parameters, stock_logits
    from custom_nets.transforms import scale_log

    (pixels, times), chosen = timed_part(path, preset), model("log", preset)
    images = torch.from_numpy(scale_log(pixels, None, chosen.scaling).read(slice(None), slice(0, pixels.shape[1])))
    given = images[None].contiguous(), chosen.network.to(device), (_WINDOW, _WINDOW), _OVERLAPS[preset], precision
    seconds, _ = clock(lambda: (stock_logits(*given) > 0).cpu(), device, warm_up)
    scaled = f", scaled from {len(pixels):,} rows" * (times > 1)
    return Timing(seconds * times, f"the peer has {parameters(chosen.network)}, overlap {_OVERLAPS[preset]}{scaled}")


def after_the_mask(path: str, out: str | None) -> Timing:
    """Picking and measuring the shipped network's mask, or with `out`, writing all results."""
    from benchmarks.networks import model
    from custom_nets.engines import PickDipsd, SaveLogd, make_hole
    from custom_nets.inferers import LogInferer
    from custom_nets.io.logs import read_log
    from custom_nets.io.outputs import Outputs
    from custom_nets.io.record import Source
    from custom_nets.memory import keep_freed_memory
    from custom_nets.transforms import scale_log

    keep_freed_memory()
    image = scale_log((log := read_log(Path(path))).pixels)
    mask = LogInferer().segment(image, model("log", "compact").network)
    hole: dict[str, Any] = _HOLE
    data = {"name": "well", "log": log, "image": image, "pred": mask}
    seconds, picked = clock(lambda: PickDipsd(make_hole(**hole))(data))
    if out:
        with Outputs(Path(out), "well", Source("well"), overwrite=True) as outputs:
            seconds, _ = clock(lambda: SaveLogd(out, preview=True)(picked | {"outputs": outputs, "precision": "auto"}))
    return Timing(seconds, f"{len(picked['planes'].sinusoids):,} picks")


def timed_part(path: str, preset: str) -> tuple[Any, float]:
    """The rows that `preset` is timed on, and how many times as many windows the whole log has."""
    from custom_nets.io.logs import read_log

    pixels = read_log(Path(path)).pixels
    part = pixels[: _SCALED_FROM.get(preset)]
    whole, timed = (windows.count(len(image), [_WINDOW], _OVERLAPS[preset]) for image in (pixels, part))
    return part, whole / timed

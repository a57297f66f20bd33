"""Choosing what to label, training on it, and scoring the result."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial

from custom_nets.commands.bundles import KARST_BUNDLE, SHIPPED, as_text, check_layout, infer, run_config, scan_options
from custom_nets.options.values import (
    as_axis,
    as_choice,
    as_connectivity,
    as_count,
    as_flag,
    as_number,
    as_path,
    as_spacing,
)
from custom_nets.recipe_options import read_recipe_options
from custom_nets.utils.conventions import DEFAULT_CONNECTIVITY, SAMPLES, LithosegError


def suggest(
    *scans: str,
    out: str = "to_label",
    count: int = 3,
    axis: str = "z",
    voxel_size: str | None = None,
    shape: str | None = None,
    dtype: str | None = None,
    bundle: str | None = None,
    device: str = "auto",
    sample: str = "auto",
    amp: bool = True,
) -> None:
    """Finds the slices of a core that are most worth labelling, and writes a data set in which to correct them.

    Args:
        scans: as for lithoseg core.
        out: the data set's folder, for images/NAME.nii.gz and labels/NAME.nii.gz. Other slices have the label 2.
        count: how many slices of each scan.
        axis: x, y or z.
        voxel_size: in mm, for a file that has none.
        shape: of a raw file, as columns,rows,slices.
        dtype: of a raw file, such as uint16.
        bundle: a bundle's zip or folder, a training run or a checkpoint, in place of the shipped weights.
        device: auto, cpu, cuda or cuda:N.
        sample: auto finds the core in the scan; box takes the whole scan as rock.
        amp: false computes in float32.
    """
    choices = {"count": as_count("count", count), "axis": "xyz"[as_axis(axis)]}
    options = scan_options(voxel_size, shape, dtype, sample) | {
        "postprocessing": {"_target_": "custom_nets.engines.SuggestSlicesd", "output_dir": "@output_dir"} | choices,
    }
    infer(KARST_BUNDLE, scans, out, bundle, device, amp, options)


def train(
    job: str,
    data: str,
    *,
    out: str,
    minutes: str | None = None,
    epochs: str | None = None,
    start_from: str = "auto",
    preset: str | None = None,
    resume: bool = False,
    overwrite: bool = False,
    ignore_label: str | None = None,
    labelled_slices: str | None = None,
    seed: int = 0,
    batch_size: str | None = None,
    block_size: str | None = None,
    learning_rate: str | None = None,
    steps_per_epoch: str | None = None,
    axis: str | None = None,
    sample: str | None = None,
    shape: str | None = None,
    dtype: str | None = None,
    folds: str | None = None,
    well_pattern: str | None = None,
    classes: str | None = None,
    channel: str | None = None,
    device: str = "auto",
    amp: bool = True,
) -> None:
    """Trains on your labels, and writes a bundle for --bundle.

    Args:
        job: core or log.
        data: a folder with images/ and labels/, or for logs one of Labelme files.
        out: the bundle's folder.
        minutes: how long to train; 3 suits a few labelled slices.
        epochs: in place of minutes; unlike those, it gives the same model every time.
        start_from: shipped, scratch, or a bundle or checkpoint. auto is shipped unless the preset is another.
        preset: compact or paper.
        resume: go on with an interrupted run in the same folder.
        overwrite: replace the model in that folder.
        ignore_label: the labels' value for what is not labelled.
        labelled_slices: nonempty, all, or slices from 0 such as 20,90,150-160. Of a log, its rows.
        seed: decides the split, the blocks and random weights.
        batch_size: blocks in a step, over all processes.
        block_size: in voxels, one number or one for each axis.
        learning_rate: in place of the preset's.
        steps_per_epoch: in place of the preset's.
        axis: for cores, x, y or z: the axis across which the labelled slices lie.
        sample: for cores, box takes the whole scan as rock.
        shape: of raw cores, as columns,rows,slices.
        dtype: of raw cores, such as uint16.
        folds: for logs, those of a cross-validation.
        well_pattern: for logs, a regular expression for the well in an image's name.
        classes: for logs, the Labelme labels that are fractures, with commas between.
        channel: for logs, the image to read from files that have several.
        device: auto, cpu, cuda or cuda:N.
        amp: false computes in float32.
    """
    job = as_choice("job", job, SHIPPED)
    own = {
        "core": {"axis": axis, "sample": sample, "shape": shape, "dtype": dtype},
        "log": {"folds": folds, "well_pattern": well_pattern, "classes": classes, "channel": channel},
    }
    texts = own.pop(job) | {
        "minutes": minutes,
        "epochs": epochs,
        "preset": preset,
        "ignore_label": ignore_label,
        "labelled_slices": labelled_slices,
        "batch_size": batch_size,
        "block_size": block_size,
        "learning_rate": learning_rate,
        "steps_per_epoch": steps_per_epoch,
    }
    for name in (name for others in own.values() for name, value in others.items() if value is not None):
        raise LithosegError(f"--{name} is no option of lithoseg train {job}; leave it out.")
    _check_training(job, {name: value for name, value in texts.items() if value is not None})
    word = str(start_from).lower()
    options = {name: as_text(value) for name, value in texts.items() if value is not None} | {
        "dataset_dir": as_path("data", data),
        "output_dir": as_path("out", out),
        "start_from": word if word in ("auto", "shipped", "scratch") else as_path("start_from", start_from),
        "resume": as_flag("resume", resume),
        "overwrite": as_flag("overwrite", overwrite),
        "seed": as_count("seed", seed, least=0),
        "amp": as_flag("amp", amp),
        "distributed": True,
    }
    run_config(SHIPPED[job] / "configs" / "train.json", "train", device, options)


def _check_training(job: str, given: dict[str, str]) -> None:
    """Refuses a mistyped option now. The config reads each again, but only after PyTorch has loaded."""
    from custom_nets.io.sparse import as_labelled_slices

    readers: dict[str, Callable[[str, object], object]] = {
        "folds": as_count,
        "ignore_label": as_number,
        "preset": partial(as_choice, choices=("compact", "paper")),
        "sample": partial(as_choice, choices=SAMPLES),
    }
    for name in (name for name in given if name in readers):
        readers[name](name, given[name])
    read_recipe_options(job, given)
    as_labelled_slices(given.get("labelled_slices"), given.get("axis"))
    check_layout(given.get("shape"), given.get("dtype"))


def evaluate(
    prediction: str,
    label: str,
    *,
    ignore_label: str | None = None,
    labelled_slices: str | None = None,
    axis: str = "z",
    voxel_size: str | None = None,
    connectivity: int = DEFAULT_CONNECTIVITY,
    classes: str | None = None,
    shape: str | None = None,
    dtype: str | None = None,
) -> None:
    """Scores a mask against a label, as JSON on standard output.

    Args:
        prediction: a core's mask, or a log's picture.
        label: the true mask, on the same grid; for a log, also a Labelme file.
        ignore_label: the label's value for voxels that are not labelled.
        labelled_slices: nonempty, or slices from 0 such as 20,90,150-160. Of a log, its rows.
        axis: x, y or z: the axis across which those slices lie.
        voxel_size: in mm, one number or x,y,z, in place of the files'.
        connectivity: 26 or 6.
        classes: the labels of a Labelme file that are fractures, with commas between.
        shape: of a raw file, as columns,rows,slices.
        dtype: of a raw file, such as uint8.
    """
    from custom_nets.io.labels import ignored_value, read_mask_pair
    from custom_nets.io.sparse import as_labelled_slices
    from custom_nets.io.volumes import raw_layout
    from custom_nets.metrics import score_masks

    spacing_mm, neighbours = as_spacing(voxel_size), as_connectivity(connectivity)
    paths = as_path("prediction", prediction), as_path("label", label)
    fractures, slices = None if classes is None else str(classes).split(","), as_labelled_slices(labelled_slices, axis)
    predicted, true, own_spacing_mm = read_mask_pair(
        *paths, ignored_value(ignore_label), fractures, raw_layout(shape, dtype), slices
    )
    spacing_mm = spacing_mm[: true.ndim] if spacing_mm else own_spacing_mm
    print(json.dumps(score_masks(predicted, true, spacing_mm, neighbours), indent=2))

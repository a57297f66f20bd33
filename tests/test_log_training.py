import json
import shutil

import numpy as np
import pytest
from helpers import dice, run_bundle
from log_helpers import PLANES, draw, image_of, load, save, write_dataset

from custom_nets.bundle.shipped import KARST_BUNDLE, LOG_BUNDLE
from custom_nets.cli import main
from custom_nets.engines import list_labelled_logs, make_recipe, split_logs
from custom_nets.io.checkpoint import load_model
from custom_nets.transforms import LoadLogd, scale_log
from custom_nets.utils.conventions import UNLABELLED, LithosegError

TINY = {"epochs": 1, "steps_per_epoch": 2, "batch_size": 2, "block_size": 48, "network_def#features": (4, 8)}


def split(folder, preset="compact", **options):
    return [one.names for one in split_logs(folder, make_recipe(preset, "log"), LoadLogd(), **options)]


def annotate(folder, name, seed, label="fracture"):
    points = [[x, 30 + 12 * np.cos(x / 48 * 2 * np.pi + seed)] for x in range(0, 49, 4)]
    save(folder / f"{name}.png", image_of(draw([(30, 12, -np.degrees(seed))], (64, 48)), seed))
    shape = {"label": label, "points": points, "shape_type": "linestrip"}
    (folder / f"{name}.json").write_text(json.dumps({"shapes": [shape], "imagePath": f"{name}.png"}))


def test_paper_has_seven_folds_that_each_hold_out_other_images(tmp_path):
    folds = split(write_dataset(tmp_path, "abcdefghi"), "paper")
    assert len(folds) == 7
    assert sorted(name for fold in folds for name in fold["validation"]) == list("abcdefghi")
    assert all(sorted(fold["train"] + fold["validation"]) == list("abcdefghi") for fold in folds)


def test_folds_are_as_many_as_the_data_allow_unless_asked_for(tmp_path):
    assert len(split(write_dataset(tmp_path), "paper")) == 4
    assert [len(fold["validation"]) for fold in split(tmp_path)] == [1]
    with pytest.raises(LithosegError, match="cannot fill 5 folds"):
        split(tmp_path, folds=5)


def test_wells_and_copies_stay_together(tmp_path):
    for seed, well in enumerate("ABC"):
        write_dataset(tmp_path / "by_folder" / well, "xy", 2 * seed)
    named = write_dataset(tmp_path / "by_name", ["A_1", "A_2", "B_1", "B_2", "C_1", "C_2"])
    for folds in (split(tmp_path / "by_folder", folds=3), split(named, folds=3, well_pattern="^[^_]+")):
        assert sorted([name[0] for name in fold["validation"]] for fold in folds) == [[w, w] for w in "ABC"]
    shutil.copy(named / "images" / "A_1.png", named / "images" / "C_2.png")
    assert ["A_1", "C_2"] in [fold["validation"] for fold in split(named, folds=5)]


def test_one_image_is_split_along_depth(tmp_path):
    mask = draw([(60, 19, 0)], width=2)  # Rows 41 to 79: the last quarter of the image has no fracture.
    save(tmp_path / "images" / "w.png", image_of(mask))
    save(tmp_path / "labels" / "w.png", mask)
    save(tmp_path / "images" / "w_seg.png", mask)  # As inference leaves it.
    assert split(tmp_path) == [{"train": ["w[rows 0:66]"], "validation": ["w[rows 70:460]"], "test": []}]


def test_labelme_classes_are_decided_over_the_data_set(tmp_path):
    annotate(tmp_path, "a", 0)
    annotate(tmp_path, "b", 1, "Bedding")
    (tmp_path / "notes.json").write_text("{}")
    for classes in (None, "fractur"):
        with pytest.raises(LithosegError, match="bedding, fracture"):
            list_labelled_logs(tmp_path, classes=classes)
    a, b = (LoadLogd()(item) for item in list_labelled_logs(tmp_path, classes="Fracture"))
    assert dice(a["label"], a["image"][..., 0] < 120) > 0.75 and not b["label"].any()


def test_masks_may_be_coloured_or_partly_unlabelled(tmp_path):
    mask = draw(PLANES)
    label = mask[..., None] * np.uint8([128, 0, 0])
    label[:50] = (0, 0, 9)
    save(tmp_path / "images" / "w.png", image_of(mask))
    save(tmp_path / "labels" / "w.png", label)
    decoded = LoadLogd()(*list_labelled_logs(tmp_path, ignore_label=9))["label"]
    assert np.array_equal(decoded[50:], mask[50:]) and (decoded[:50] == UNLABELLED).all()
    save(tmp_path / "labels" / "w.png", mask[1:])
    with pytest.raises(LithosegError, match="459 rows of 180"):
        split(tmp_path)


@pytest.mark.parametrize("preset", ["compact", "paper"])
def test_augmented_labels_stay_on_their_traces(preset):
    recipe, mask, rng = make_recipe(preset, "log"), draw(PLANES, width=5), np.random.default_rng(0)
    cutter = recipe.cutter(scale_log(image_of(mask)[..., None], scaling=recipe.scaling), mask.astype(np.int8))
    augment = recipe.augmentation().set_random_state(0)
    blocks = [augment(cutter.cut((96, 256), rng)) for _ in range(10)]
    images, labels = (np.stack([np.asarray(block[key])[0] for block in blocks]) for key in ("image", "label"))
    assert dice(images < -1.9, labels) > 0.85


def test_cross_validation_from_labelme_writes_a_table_and_a_model(tmp_path):
    data, run = tmp_path / "data", tmp_path / "run"
    for seed, name in enumerate("abc"):
        annotate(data, name, seed)
    run_bundle("training", LOG_BUNDLE, dataset_dir=data, output_dir=run, preset="paper", **TINY)
    header, *rows = (line.split(",") for line in (run / "cross_validation.csv").read_text().splitlines())
    assert header == ["fold", "images", "precision", "recall", "dice", "iou", "mean_iou"]
    assert [row[0] for row in rows] == ["1", "2", "3", "mean", "sd"]

    (held,) = json.loads((run / "fold_2" / "training.json").read_text())["split"]["validation"]
    run_bundle("evaluation", LOG_BUNDLE, dataset_dir=data, output_dir=tmp_path, checkpoint=run / "fold_2")
    scores = json.loads((tmp_path / "metrics.json").read_text())["logs"][held]
    assert [float(value) for value in rows[1][3:]] == pytest.approx([scores[name] for name in header[3:]], abs=1e-3)
    assert (load_model(run, "log").preset, load_model(run, "log").scaling) == ("paper", "grey")
    with pytest.raises(SystemExit, match="already there"):
        run_bundle("training", LOG_BUNDLE, dataset_dir=data, output_dir=run, preset="paper", **TINY)
    run_bundle("training", LOG_BUNDLE, dataset_dir=data, output_dir=run, overwrite=True, folds=2, **TINY)
    assert sorted(path.name for path in run.glob("fold_*")) == ["fold_1", "fold_2"]
    (run / "fold_2" / "notes.txt").write_text("mine")
    run_bundle("training", LOG_BUNDLE, dataset_dir=data, output_dir=run, overwrite=True, **TINY)
    assert [*run.glob("fold_*"), *run.glob("fold_*/*")] == [run / "fold_2", run / "fold_2" / "notes.txt"]
    assert load_model(run, "log").preset == "compact" and not (run / "cross_validation.csv").exists()


def test_training_learns_from_masks(tmp_path):
    data = write_dataset(tmp_path / "data")
    options = TINY | {"steps_per_epoch": 80, "learning_rate": 0.02, "network_def#features": (8, 16)}
    run_bundle("training", LOG_BUNDLE, dataset_dir=data, output_dir=tmp_path / "run", **options)
    main(
        [
            "log",
            str(save(tmp_path / "w.png", image_of(draw(PLANES)))),
            f"--out={tmp_path}",
            f"--bundle={tmp_path / 'run'}",
        ]
    )
    assert dice(load(tmp_path / "w_seg.png"), draw(PLANES)) > 0.8


def test_a_model_for_the_other_job_is_refused():
    with pytest.raises(LithosegError, match="model for cores"):
        load_model(KARST_BUNDLE, "log")
    with pytest.raises(LithosegError, match="model for logs"):
        load_model(LOG_BUNDLE)

import base64
import io
import json

import numpy as np
import pytest
from PIL import Image

from custom_nets.io.labels import read_log_pair
from custom_nets.io.logs import labelme_classes, read_labelme
from custom_nets.transforms import LoadLogd
from custom_nets.utils.conventions import UNLABELLED, LithosegError

IMAGE = np.random.default_rng(0).integers(0, 256, (60, 40), np.uint8)
Y, X = np.mgrid[:60, :40]


def encoded(pixels):
    Image.fromarray(pixels).save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def shape(kind, *points, label="crack", **more):
    return {"label": label, "points": points, "shape_type": kind, **more}


def saved(folder, *shapes, **changes):
    document = {
        "shapes": shapes,
        "imagePath": "x.png",
        "imageData": encoded(IMAGE),
        "imageHeight": 60,
        "imageWidth": 40,
    }
    (path := folder / "well.json").write_text(json.dumps(document | changes), encoding="utf-8")
    return path


def box(left, top, right, bottom):
    return (left <= X) & (right >= X) & (top <= Y) & (bottom >= Y)


@pytest.mark.parametrize(
    ("drawn", "truth"),
    [
        (shape("polygon", (5, 5), (25, 5), (5, 25)), box(5, 5, 25, 25) & (X + Y <= 30)),
        ({"label": "crack", "points": [(5, 5), (9, 5), (9, 30), (5, 30)]}, box(5, 5, 9, 30)),
        (shape("rectangle", (50, 9.5), (30.2, -4)), box(30, 0, 39, 9)),
        (shape("oriented_rectangle", (20, 10), (30, 20), (20, 30), (10, 20)), abs(X - 20) + abs(Y - 20) <= 10),
        (shape("line", (3, 10), (30, 10)), box(3, 9, 30, 11)),
        (shape("point", (7, 9)), abs(X - 7) + abs(Y - 9) <= 1),
        (shape("points", (7, 9), (20, 9)), np.minimum(abs(X - 7), abs(X - 20)) + abs(Y - 9) <= 1),
        (shape("mask", (35, 8), (44, 17), mask=encoded(np.eye(10, dtype=np.uint8))), (X - Y == 27) & (X >= 35)),
    ],
)
def test_shapes(tmp_path, drawn, truth):
    annotation = read_labelme(saved(tmp_path, drawn))
    np.testing.assert_array_equal(annotation.mask, truth)
    np.testing.assert_array_equal(annotation.log.pixels[..., 0], IMAGE)
    assert annotation.image_path is None and annotation.mask.dtype == bool


def test_circle(tmp_path):
    mask = read_labelme(saved(tmp_path, shape("circle", (20, 30), (26, 38)))).mask
    radius = np.hypot(X - 20, Y - 30)
    assert mask[radius <= 10].all() and not mask[radius > 11].any()


@pytest.mark.parametrize("stroke", [1, 3, 7])
def test_a_line_strip_is_a_stroke(tmp_path, stroke):
    strip = shape("linestrip", (8, 10), (8, 50), (32, 50), (32, 10))
    mask = read_labelme(saved(tmp_path, strip), stroke_px=stroke).mask
    assert (mask[30].sum(), mask[:, 20].sum()) == (2 * stroke, stroke)


def test_labels(tmp_path):
    labels = ["Open fracture", "open  fracture_2 ", "vug", "_background_"]
    corners = [((0, 0), (9, 9)), ((20, 0), (29, 9)), ((0, 20), (9, 29)), ((0, 0), (39, 4))]
    shapes = [shape("rectangle", *points, label=label) for label, points in zip(labels, corners, strict=True)]
    fractures = box(0, 5, 9, 9) | box(20, 5, 29, 9)
    path = saved(tmp_path, *shapes)
    assert labelme_classes(path) == {"openfracture", "vug"}
    with pytest.raises(LithosegError, match=r"openfracture, vug.*--classes"):
        read_labelme(path)
    np.testing.assert_array_equal(read_labelme(path, classes=["OPEN FRACTURE"]).mask, fractures)
    np.testing.assert_array_equal(read_labelme(saved(tmp_path, *shapes[:2], shapes[3])).mask, fractures)
    assert not read_labelme(saved(tmp_path)).mask.any()


@pytest.mark.parametrize(
    ("stated", "name"),
    [("..\\images\\a.png", "images/a.png"), ("C:\\Users\\me\\A.PNG", "labels/a.png"), ("old.jpg", "labels/well.tif")],
)
def test_image_beside(tmp_path, stated, name):
    for folder in ("images", "labels"):
        (tmp_path / folder).mkdir()
    Image.fromarray(IMAGE).save(tmp_path / name)
    annotation = read_labelme(saved(tmp_path / "labels", imageData=None, imagePath=stated))
    assert annotation.image_path.samefile(tmp_path / name)
    np.testing.assert_array_equal(annotation.log.pixels[..., 0], IMAGE)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"imageData": None}, "'x.png' is neither embedded nor found"),
        ({"imageData": encoded(IMAGE)[:400]}, "truncated"),
        ({"imageHeight": 61}, "61 rows"),
        ({"shapes": None}, "no list"),
        ({"shapes": [shape("cuboid", (1, 1))]}, "'cuboid'"),
        ({"shapes": [shape("polygon", (1, 1), (5, 5))]}, "shape 1.*3 or more"),
        ({"shapes": [shape("line", (1, 1), (5, float("nan")))]}, "shape 1"),
        ({"shapes": [shape("mask", (1, 1), (5, 5))]}, "without pixels"),
    ],
)
def test_bad_annotations(tmp_path, changes, cause):
    with pytest.raises(LithosegError, match=rf"well\.json: [^\n]*{cause}[^\n]*$"):
        read_labelme(saved(tmp_path, **changes))


def test_what_is_ignored_is_neither_fracture_nor_rock(tmp_path):
    ignored = shape("rectangle", (0, 30), (39, 59), label="__ignore__")
    assert not read_labelme(saved(tmp_path, ignored)).mask.any() and not labelme_classes(tmp_path / "well.json")
    path = saved(tmp_path, shape("rectangle", (0, 20), (9, 39)), ignored)
    truth = np.where(Y >= 30, UNLABELLED, box(0, 20, 9, 39))
    Image.fromarray(IMAGE * 0).save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read_log_pair(tmp_path / "mask.png", path, classes=["crack"])[1], truth)
    np.testing.assert_array_equal(LoadLogd()({"image": path, "label": path})["label"], truth)


def test_labels_in_a_windows_code_page_are_read_and_told_apart(tmp_path):
    def in_gbk(*labels):
        path = saved(tmp_path, *(shape("rectangle", (0, 0), (9, 9), label=label) for label in labels))
        path.write_bytes(json.dumps(json.loads(path.read_bytes()), ensure_ascii=False).encode("gbk"))
        return path

    np.testing.assert_array_equal(read_labelme(in_gbk("裂缝")).mask, box(0, 0, 9, 9))
    assert len(labelme_classes(in_gbk("裂缝", "溶洞"))) == 2


def test_truncated_json(tmp_path):
    path = saved(tmp_path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(LithosegError, match="not JSON"):
        labelme_classes(path)

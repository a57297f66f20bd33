"""Fractures drawn in Labelme. Shapes cover the pixels that they do in its own export, but for the width of strokes."""

from __future__ import annotations

import base64
import io
import json
import math
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from custom_nets.io.logs import pictures
from custom_nets.io.logs.formats import read_log
from custom_nets.io.logs.image_log import ImageLog, reading
from custom_nets.utils.conventions import UNLABELLED, LithosegError

_FRACTURE, _IGNORED = 1, 2
_OWN_INKS = {"_background_": 0, "__ignore__": _IGNORED}
"""The labels that Labelme itself gives a meaning."""
_LEAST_POINTS = {
    **{"polygon": 3, "oriented_rectangle": 4, "rectangle": 2, "circle": 2},
    **{"line": 2, "linestrip": 1, "point": 1, "points": 1, "mask": 2},
}
_FARTHEST_PX = 2**24


@dataclass(frozen=True)
class Annotation:
    """An image, its fractures and its `ignored` pixels. `image_path` is None if the image is only embedded."""

    log: ImageLog
    mask: NDArray[np.bool_]
    ignored: NDArray[np.bool_]
    image_path: Path | None

    @property
    def label(self) -> NDArray[np.int8]:
        """(rows, columns): 0 for rock, 1 for fracture and `UNLABELLED`."""
        return np.where(self.ignored, np.int8(UNLABELLED), self.mask)


def labelme_classes(path: Path) -> set[str]:
    """The `class_name` of each label in a file."""
    with reading(path):
        return _classes(_document(path))


def read_labelme(path: Path, stroke_px: float = 3, classes: Collection[str] | None = None) -> Annotation:
    """Draws a file's shapes in their order. Those labelled ``_background_`` erase, and ``__ignore__`` unlabel.

    Args:
        stroke_px: the width of lines and points, rounded to whole pixels.
        classes: the labels that are fractures. A file with one label needs none.
    """
    width = max(1, round(stroke_px))
    with reading(path):
        document = _document(path)
        wanted = _classes(document) if classes is None else classes
        if classes is None and len(wanted) > 1:
            raise LithosegError(
                f"{path}: it has several labels ({', '.join(sorted(wanted))}); name the fractures with --classes."
            )
        inks = {class_name(name): _FRACTURE for name in wanted} | _OWN_INKS
        image_path = _image_beside(path, document)
        log = _image(path, document, image_path)
        canvas = Image.new("L", log.pixels.shape[1::-1])
        for number, shape in enumerate(document["shapes"], 1):
            if (ink := inks.get(class_name(shape["label"]))) is not None:
                _draw(path, f"shape {number}", shape, ImageDraw.Draw(canvas), ink, width)
        drawn = np.asarray(canvas)
        return Annotation(log, drawn == _FRACTURE, drawn == _IGNORED, image_path)


def _document(path: Path) -> dict[str, Any]:
    try:
        # Older Labelme writes in Windows' code page. Escaped, labels that cannot be read still differ.
        document = json.loads(path.read_text("utf-8-sig", "surrogateescape"))
    except ValueError as error:
        raise LithosegError(f"{path}: truncated or not JSON in UTF-8 ({error}); save it again in Labelme.") from error
    shapes = document.get("shapes") if isinstance(document, dict) else None
    if not isinstance(shapes, list) or not all(isinstance(shape, dict) and "label" in shape for shape in shapes):
        raise LithosegError(f"{path}: it has no list of labelled shapes; give a file that Labelme saved.")
    return document


def _classes(document: dict[str, Any]) -> set[str]:
    return {class_name(shape["label"]) for shape in document["shapes"]} - _OWN_INKS.keys()


def class_name(label: object) -> str:
    """A label in lower case, without spaces and an instance number."""
    return re.sub(r"(?<=[^\d_#-])[_#-]*\d+$", "", "".join(unicodedata.normalize("NFKC", str(label)).lower().split()))


def _image_beside(path: Path, document: dict[str, Any]) -> Path | None:
    """The image where the file says it is, or one of that name or of the file's own name in the same folder."""
    stated = PureWindowsPath(document.get("imagePath") or "")
    if (image := path.parent / stated.as_posix()).is_file():
        return image
    beside = sorted(one for one in path.parent.iterdir() if one.suffix.lower() in pictures.SUFFIXES)
    named = [one for one in beside if one.name.lower() == stated.name.lower()]
    return next(iter(named or [one for one in beside if one.stem == path.stem]), None)


def _image(path: Path, document: dict[str, Any], image_path: Path | None) -> ImageLog:
    if document.get("imageData"):
        # Labelme turns a picture upright before it embeds it.
        log = pictures.picture_log(path, io.BytesIO(base64.b64decode(document["imageData"])), upright=False)
    elif image_path:
        log = read_log(image_path)
    else:
        raise LithosegError(
            f"{path}: its image {document.get('imagePath')!r} is neither embedded nor found; put it in the same folder."
        )
    rows, columns = log.pixels.shape[:2]
    drawn = float(document.get("imageHeight") or rows), float(document.get("imageWidth") or columns)
    if drawn != (rows, columns):
        raise LithosegError(
            f"{path}: it was drawn on {drawn[0]:.0f} rows and {drawn[1]:.0f} columns, but the image in {log.path.name} "
            f"has {rows} and {columns}; use the image that was labelled."
        )
    return log


def _draw(path: Path, name: str, shape: dict[str, Any], pen: ImageDraw.ImageDraw, ink: int, width: int) -> None:
    kind = str(shape.get("shape_type") or "polygon").strip().lower()
    if kind not in _LEAST_POINTS:
        raise LithosegError(f"{path}: {name} is of the unknown type {kind!r}; draw it as a polygon or a line strip.")
    try:
        points = [(float(x), float(y)) for x, y in shape["points"]]
    except (KeyError, TypeError, ValueError):
        points = []
    if len(points) < _LEAST_POINTS[kind] or not (np.abs(points) < _FARTHEST_PX).all():
        raise LithosegError(
            f"{path}: {name} ({kind}) needs {_LEAST_POINTS[kind]} or more points in numbers; draw it again."
        )
    left, top = np.min(points, axis=0).tolist()
    if kind in ("polygon", "oriented_rectangle"):
        pen.polygon(points, ink)
    elif kind == "rectangle":
        pen.rectangle((left, top, *np.max(points, axis=0).tolist()), ink)
    elif kind == "circle":
        pen.circle(points[0], math.dist(*points[:2]), ink)
    elif kind == "mask":
        if not shape.get("mask"):
            raise LithosegError(f"{path}: {name} is a mask without pixels; draw it again.")
        patch = pictures.decode(path, io.BytesIO(base64.b64decode(shape["mask"])))[0]
        pen.bitmap((round(left), round(top)), Image.fromarray(patch[..., 0] > 0), ink)
    elif kind in ("line", "linestrip") and len(set(points)) > 1:
        pen.line(points, ink, width, joint="curve")
    else:
        pen.point(points, ink)
        for point in points:
            pen.circle(point, (width - 1) / 2, ink)

"""What the two reports share: one HTML file that needs nothing else, with users' text escaped."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from numpy.typing import NDArray
from PIL import Image

from custom_nets import __version__


def write_page(path: Path, template: str, name: str, settings: Mapping[str, object], **context: Any) -> None:
    """Fills a template that extends ``page.html``. `settings` are listed at the page's end, except those of None."""
    templates = Environment(loader=PackageLoader(__package__), autoescape=True, undefined=StrictUndefined)
    templates.filters |= {"figure": figure, "percent": percent}
    page = templates.get_template(template).render(name=name, settings=settings, version=__version__, **context)
    path.write_bytes(page.encode(errors="replace"))


def figure(value: float | None, digits: int = 3) -> str:
    """A number to `digits` significant digits, or to the unit if it is whole or has more. What is unknown is a dash."""
    if value is None or not math.isfinite(value):
        return "–"
    if value == round(value) or abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}"
    return f"{value:#.{digits}g}".removesuffix(".")


def percent(share: float | None) -> str:
    return "–" if share is None else f"{figure(100.0 * share, 3 if share >= 1e-4 else 1)}\N{NO-BREAK SPACE}%"


def picture_uri(picture: Image.Image | NDArray[Any], kind: str = "PNG", **options: Any) -> str:
    """A picture as the ``src`` of an image. `options` go to Pillow's writer."""
    image = picture if isinstance(picture, Image.Image) else Image.fromarray(picture)
    image.save(file := io.BytesIO(), kind, **options)
    return f"data:image/{kind.lower()};base64,{base64.b64encode(file.getvalue()).decode()}"

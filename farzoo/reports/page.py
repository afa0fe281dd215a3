"""The shell of every page: one HTML file that needs no other, and the pictures inside it."""

import base64
import io
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from PIL import Image

from farzoo.data.formats import ImageError, open_image
from farzoo.data.images import to_rgb
from farzoo.data.input_spec import InputSpec
from farzoo.data.names import counted
from farzoo.files import write_text

THUMBNAIL_SIDE = 320


def percent(share: float | None) -> str:
    """'12.3%'. A share that is not quite none or all is never rounded to either."""
    if share is None:
        return "\N{EN DASH}"
    if 0 < share < 0.0005 or 0.9995 <= share < 1:
        return "<0.1%" if share < 0.5 else ">99.9%"
    return f"{share:.0%}" if share in (0, 1) else f"{share:.1%}"


def decimal(value: float | None, digits: int = 3) -> str:
    return "\N{EN DASH}" if value is None else f"{value:.{digits}f}"


@cache
def _templates() -> Environment:
    loader = PackageLoader(__package__)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined, lstrip_blocks=True)
    templates.filters |= {"percent": percent, "decimal": decimal, "counted": counted}
    templates.globals["version"] = version("farzoo")
    return templates


def write_page(path: Path, template: str, *, title: str, synthetic: bool, **values: Any) -> None:
    """Fills a file of `templates/` that extends `base.html`. Every value is escaped."""
    text = _templates().get_template(template).render(title=title, synthetic=synthetic, **values)
    write_text(path, text.encode(errors="replace").decode())  # a file's name need not be valid Unicode


def photo(path: Path, spec: InputSpec, side: int = THUMBNAIL_SIDE) -> Image.Image:
    """The upright image in its own proportions, at most `side` pixels long. Raises ImageError."""
    with open_image(Path(path)) as opened:
        image = to_rgb(opened, spec.model_copy(update={"height": side, "width": side})).copy()
    image.thumbnail((side, side))
    image.info.clear()  # a page is handed on, and must not tell where a photo was taken
    return image


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def jpeg_uri(image: Image.Image) -> str:
    encoded = io.BytesIO()
    image.save(encoded, "JPEG", quality=82)
    return data_uri(encoded.getvalue(), "image/jpeg")


def thumbnail(path: Path, spec: InputSpec, side: int = THUMBNAIL_SIDE) -> str | None:
    """The `src` of a small copy of an image file, or None if it cannot be read."""
    try:
        return jpeg_uri(photo(path, spec, side))
    except ImageError:
        return None

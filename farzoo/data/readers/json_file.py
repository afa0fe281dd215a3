"""Reads JSON annotations, and turns a malformed record into a message that names the file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from farzoo.data.readers.locate import AmbiguousImage
from farzoo.data.readers.reading import read_bytes
from farzoo.errors import FarzooError

_GEOMETRY = ("segmentation", "bbox", "keypoints", "points", "rle")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_bytes(path), object_hook=_without_geometry)
    except (ValueError, RecursionError) as error:
        raise FarzooError(f"{path} is not valid JSON: {error}.\nExport it again.") from error


def _without_geometry(record: dict[str, Any]) -> dict[str, Any]:
    """Outlines are most of a large file's memory, and only their classes matter here."""
    for key in _GEOMETRY:
        record.pop(key, None)
    return record


@contextmanager
def expecting(path: Path, format_name: str) -> Iterator[None]:
    """Names the file when a record in it has the wrong shape."""
    try:
        yield
    except AmbiguousImage as error:
        raise FarzooError(f"{path}: {error}") from None
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        fault = (
            f"a record has no {error}" if isinstance(error, KeyError) else f"a record is malformed ({error})"
        )
        raise FarzooError(f"{path} is not valid {format_name}: {fault}.\nExport it again.") from error

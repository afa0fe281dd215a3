"""Parses a JSON labels file once, however many readers ask about it."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from farzoo.data.readers.annotations.files import read_unicode
from farzoo.data.readers.reading import Source
from farzoo.data.readers.tables.grid import read_text
from farzoo.errors import FarzooError


def read_json(path: Path, source: Source) -> Any:
    if path not in source.parsed:
        text = read_unicode(path)
        text = read_text(path, source.options.encoding)[0] if text is None else text
        source.parsed[path] = parse_json(path, text)
    return source.parsed[path]


def parse_json(path: Path, text: str) -> Any:
    try:
        return json.loads(text, object_hook=_packed)
    except (ValueError, RecursionError) as error:
        raise FarzooError(f"{path} is not valid JSON: {error}.\nExport it again.") from error


def _packed(record: dict[str, Any]) -> dict[str, Any]:
    """Outlines and masks are most of a large file, and take eight times the memory as Python's numbers."""
    with suppress(TypeError, ValueError, OverflowError):  # the reader says what is wrong with the record
        if "image_id" in record:
            record.pop("keypoints", None)
            if isinstance(outlines := record.get("segmentation"), list) and outlines:
                outlines = outlines if isinstance(outlines[0], list | dict) else [outlines]
                record["segmentation"] = [np.array(outline, np.float32) for outline in outlines]
        elif "size" in record and isinstance(record.get("counts"), list):
            record["counts"] = np.array(record["counts"], np.uint32)
        elif record.get("format") == "rle" and isinstance(record.get("rle"), list):
            record["rle"] = bytes(record["rle"])
    return record

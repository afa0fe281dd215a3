"""Reads annotation files, and turns their faults into one message that names them."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar
from xml.etree import ElementTree

from farzoo.data.readers.locate import AmbiguousImage
from farzoo.data.readers.reading import read_bytes
from farzoo.data.readers.tables.grid import read_text
from farzoo.errors import FarzooError
from farzoo.text import detect_encoding

T = TypeVar("T")
_FAULTS_SHOWN = 3


def read_start(path: Path) -> str:
    """Enough of the file to tell its format, as ASCII."""
    try:
        with path.open("rb") as file:
            return file.read(8192).replace(b"\0", b"").decode("ascii", "ignore").lstrip()
    except OSError as error:
        raise FarzooError(f"Cannot read {path}: {error.strerror}.") from error


def read_unicode(path: Path) -> str | None:
    """None if the file is in a code page."""
    data = read_bytes(path)
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeError:
        return None


def read_each(files: list[Path], parse: Callable[[Path, str], T], encoding: str | None) -> dict[Path, T]:
    """Parses each file's text. Goes on past a faulty file, so that one message can count them all."""

    @cache
    def code_page() -> str:
        # The files are judged together: one label is too little to tell.
        return detect_encoding(b"\n".join(read_bytes(path) for path in files if read_unicode(path) is None))

    parsed = {}
    faults: defaultdict[str, list[str]] = defaultdict(list)
    for path in files:
        try:
            text = None if encoding else read_unicode(path)
            parsed[path] = parse(path, read_text(path, encoding or code_page())[0] if text is None else text)
        except FarzooError as error:
            fault, _, advice = str(error).partition("\n")
            faults[advice].append(fault)
    if faults:
        raise FarzooError("\n".join(_with_count(alike, advice) for advice, alike in faults.items()))
    return parsed


def _with_count(faults: list[str], advice: str) -> str:
    if len(faults) > 1:
        heading = f"{len(faults):,} files have the same kind of fault, such as:"
        faults = [heading, *(f"  {fault}" for fault in faults[:_FAULTS_SHOWN])]
    return "\n".join([*faults, advice]).strip()


def parse_xml(path: Path, text: str) -> ElementTree.Element:
    try:
        return ElementTree.fromstring(text.strip())
    except ElementTree.ParseError as error:
        raise FarzooError(
            f"{path} is not valid XML: {error}.\nSave it again from the labelling program."
        ) from error


@contextmanager
def expecting(path: Path, format_name: str) -> Iterator[None]:
    """Names the file when a record in it has the wrong shape."""
    try:
        yield
    except AmbiguousImage as error:
        raise FarzooError(f"{path}: {error}") from None
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        fault = (
            f"a record has no {error}" if isinstance(error, KeyError) else f"a record is malformed ({error})"
        )
        raise FarzooError(f"{path} is not valid {format_name}: {fault}.\nExport it again.") from error

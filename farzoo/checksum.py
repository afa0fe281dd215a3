"""A checksum of a whole file, kept inside the JSON record that the file holds."""

import hashlib
import json
import mmap
from pathlib import Path

from farzoo.errors import FarzooError

KEY = "checksum"
_BLANK = b"sha256:" + b"0" * 64


def with_blank(record: str) -> str:
    """The JSON object with room for the checksum, which `seal` fills in."""
    return f"{record.removesuffix('}')},{json.dumps(KEY)}:{json.dumps(_BLANK.decode())}}}"


def seal(path: Path) -> None:
    with path.open("rb+") as file, mmap.mmap(file.fileno(), 0) as content:
        start = content.find(_BLANK, 0)
        content[start : start + len(_BLANK)] = _checksum(content, start)


def verify(path: Path, checksum: str) -> None:
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if _checksum(content, content.find(checksum.encode(), 0)) != checksum.encode():
            raise damaged(path)


def damaged(path: Path) -> FarzooError:
    return FarzooError(f"{path} is damaged, or was changed after farzoo saved it. Copy it again.")


def _checksum(content: mmap.mmap, start: int) -> bytes:
    """Of all but the checksum's own bytes."""
    with memoryview(content) as view:
        hashed = hashlib.sha256(view[:start])
        hashed.update(view[start + len(_BLANK) :])
    return b"sha256:" + hashed.hexdigest().encode()

"""Checks on `--out`, made before the work starts."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from farzoo.data.walk import IMAGE_SUFFIXES
from farzoo.errors import FarzooError

# An ending that promises a format, unlike a date, .tmp or the ten random letters of `mktemp`.
_FORMAT = re.compile(r"\.(?!tmp$|out$)(\d?[a-z][a-z0-9]{0,7}|safetensors|geoparquet)")
# A folder's name may well have a dot, as in run.v2, so only these are taken for a file's.
_FILE_SUFFIXES = (
    IMAGE_SUFFIXES
    | {".csv", ".tsv", ".xlsx", ".json", ".txt", ".md", ".html", ".pdf", ".svg", ".zip"}
    | {".safetensors", ".onnx", ".pt", ".pth", ".ckpt", ".pkl"}
)


def require_suffix(path: Path, content: str, *suffixes: str, otherwise: str = "") -> None:
    """Refuses a name that promises another format than `content`. The first suffix is the usual one."""
    suffix = path.suffix.lower()
    if suffix not in suffixes and _FORMAT.fullmatch(suffix):
        raise FarzooError(
            f"This writes {content}, so {path} is the wrong name.\n"
            f"Give --out {path.with_suffix(suffixes[0])}{otherwise}"
        )


def require_replaceable(path: Path, kind: str, is_of_kind: Callable[[Path], bool]) -> None:
    """Refuses to put a file in the place of anything but an earlier one of its kind."""
    with suppress(PermissionError):  # a locked file is dealt with when the new one is ready
        if path.exists() and not (path.is_file() and is_of_kind(path)):
            raise FarzooError(f"This would replace {path}, which is not {kind}. Choose another --out.")


def require_folder(path: Path) -> None:
    if path.is_dir():
        return
    if path.exists():
        raise FarzooError(f"{path} is a file, but --out takes a folder.")
    if path.suffix.lower() in _FILE_SUFFIXES:
        raise FarzooError(
            f"{path} is a file's name, but --out takes a folder.\nGive --out {path.with_suffix('')}"
        )

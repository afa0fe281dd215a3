"""Files: where farzoo keeps its own, how it reads text, and how it writes one whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from platformdirs import user_cache_path

from farzoo.errors import FarzooError


def cache_folder() -> Path:
    folder = Path(os.environ.get("FARZOO_CACHE") or user_cache_path("farzoo"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@contextmanager
def atomic_write(path: Path) -> Iterator[Path]:
    """Yields a path to write to, which replaces `path` once the block has ended without an error."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise FarzooError(
            f"Cannot write {path}: {error.strerror or error}.\n"
            "Free some disk space, or choose another place. Any earlier copy of the file is intact."
        ) from error
    finally:
        if draft.exists():
            draft.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as draft:
        draft.write_text(text, encoding="utf-8")

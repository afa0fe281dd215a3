"""Files: where farzoo keeps its own, how it reads text, and how it writes one whole or not at all."""

import hashlib
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from platformdirs import user_cache_path

from farzoo.errors import FarzooError
from farzoo.progress import log


def cache_folder() -> Path:
    folder = Path(os.environ.get("FARZOO_CACHE") or user_cache_path("farzoo"))
    folder.mkdir(parents=True, exist_ok=True)
    return folder


@dataclass
class OutputFile:
    """A file to write. It appears whole or not at all, and destroys nothing that a person wrote.

    An earlier file is replaced if its checksum shows that it is as farzoo left it. Any other is first
    copied to NAME-kept. If it cannot be replaced, the new one becomes NAME-new, and `path` says so.
    """

    path: Path
    disposable: bool = False
    """For a file that only farzoo reads, such as a checkpoint. It is replaced unchecked."""

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yields a path to write to, which becomes the file once the block has ended without an error."""
        draft = self.path.with_name(f".{self.path.name}.{secrets.token_hex(4)}.partial")
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if self.disposable:
                draft.replace(self.path)
            else:
                self.path = _publish(draft, self.path)
        except OSError as error:
            raise FarzooError(
                f"Cannot write {self.path}: {error.strerror or error}.\n"
                "Free some disk space, or choose another place. Any earlier copy of the file is intact."
            ) from error
        finally:
            if draft.exists():
                draft.unlink()


def atomic_write(path: Path, *, disposable: bool = False) -> AbstractContextManager[Path]:
    return OutputFile(path, disposable).writing()


def write_text(path: Path, text: str) -> Path:
    """Gives the path that was written."""
    output = OutputFile(path)
    with output.writing() as draft:
        draft.write_text(text, encoding="utf-8")
    return output.path


def remove_drafts(path: Path) -> None:
    """Removes what a killed process left of its attempts to write `path`."""
    for draft in path.parent.glob(f".{path.name}.{'[0-9a-f]' * 8}.partial"):
        draft.unlink()


def numbered(path: Path) -> Iterator[Path]:
    """a.csv, a-2.csv, a-3.csv and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in count(2))


def claim(path: Path) -> Path:
    """Creates an empty file under the first of the numbered names that is free."""
    for free in numbered(path):
        with suppress(FileExistsError):
            free.touch(exist_ok=False)
            break
    return free


def _publish(draft: Path, path: Path) -> Path:
    checksum, kept = _checksum(draft), None
    try:
        # Only now, since a file can be edited or created while the draft is being written.
        if path.is_file() and path.stat().st_size and _checksum(path) not in (checksum, _recorded(path)):
            kept = claim(path.with_stem(f"{path.stem}-kept"))
            shutil.copy2(path, kept)
        draft.replace(path)
    except OSError as error:  # Windows locks a file that is open in Excel or QGIS
        if kept:
            kept.unlink()
        wanted, path = path, draft.replace(claim(path.with_stem(f"{path.stem}-new")))
        log.warning(f"Cannot replace {wanted} ({error.strerror or error}), so the new file is {path}.")
    else:
        if kept:
            log.warning(f"The earlier {path} may hold changes made by hand, so it is kept as {kept}.")
    with suppress(OSError):  # a missing record costs only a needless copy
        (record := _record(path)).parent.mkdir(exist_ok=True)
        record.write_bytes(checksum)
    return path


def _checksum(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _record(path: Path) -> Path:
    """Holds the checksum of what farzoo last wrote to `path`. Not beside it, among the user's files."""
    place = os.fsencode(path.parent.resolve() / path.name)
    return cache_folder() / "checksums" / hashlib.sha256(place).hexdigest()


def _recorded(path: Path) -> bytes | None:
    try:
        return _record(path).read_bytes()
    except OSError:
        return None

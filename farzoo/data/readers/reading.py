"""What every reader takes and gives, and the words for splits that they share."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Any

from farzoo.data.limits import MAX_FILE_BYTES
from farzoo.data.names import fold
from farzoo.data.options import DataOptions
from farzoo.data.sample import Sample
from farzoo.errors import FarzooError

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "validate", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
IMAGE_WORDS = frozenset(
    {"image", "images", "img", "imgs", "photo", "photos", "picture", "pictures", "pics"}
    | {"jpg", "jpeg", "png", "rgb", "data", "dataset", "dir"}
)
"""In a folder's name they say only that it holds images."""
_SPLIT_FILLERS = IMAGE_WORDS | {"set", "split", "seg", "crop", "public", "private"}
_RUN_TOGETHER = re.compile(rf"\b({'|'.join(SPLIT_WORDS)})({'|'.join(sorted(_SPLIT_FILLERS))}|annot)\b")


@dataclass(frozen=True)
class Source:
    """What every reader is given."""

    data: Path
    """The labels file or the folder that the user named."""
    options: DataOptions = field(default_factory=DataOptions)
    is_name: Callable[[str], bool] = lambda text: False
    """Whether the taxonomy has this name, which is then never cut into several labels."""
    parsed: dict[Path, Any] = field(default_factory=dict)
    """The content of files that a reader has looked at, so that the next need not parse them."""

    @cached_property
    def root(self) -> Path:
        return self.data if self.data.is_dir() else self.data.parent


@dataclass
class Reading:
    """What every reader gives."""

    samples: list[Sample]
    notes: list[str]
    """How the files were read, in sentences for the summary."""
    declared: list[str] = field(default_factory=list)
    """Labels that count even where no image has them."""
    edges: list[tuple[str, str]] = field(default_factory=list)
    """(child, parent), from nested folders."""
    file: Path | None = None
    """The table that the samples' rows are in."""
    grouped: bool = False
    """The `group` option named a column, and has been applied."""
    listed: set[Path] | None = None
    """Every image that the labels mention, with an answer or not. The others on disk are counted."""
    lists_defects_only: bool = False
    """Each row marks a defect, so the good parts may be the photos that have none."""
    masks_found: bool = False
    """The reader has looked for masks by their names."""
    guess: "UnclearLabels | None" = None
    """The doubt to raise if there is another reading: nothing says that the column read holds labels."""


class UnclearLabels(FarzooError):
    """A table lists the images, but may hold something other than their labels."""


def words_of(name: str) -> list[str]:
    """The words and numbers of `seg_train`, `TrainingSet`, `testdata` or `val2017`."""
    spaced = " ".join(re.findall(r"\d+|[^\W\d_]+", fold(re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name))))
    return _RUN_TOGETHER.sub(r"\1 \2", spaced).split()


def split_named_in(names: Iterable[str]) -> str:
    """The split that the first name with a split word means, as in `valid` or `instances_train2017`."""
    for name in names:
        found = {SPLIT_WORDS[word] for word in words_of(name) if word in SPLIT_WORDS}
        if len(found) == 1:
            return found.pop()
    return ""


def split_folders(siblings: Collection[str]) -> dict[str, str]:
    """The split of each folder that is one. `leaf_train` is one beside `leaf_test`; `test_tube` is none."""
    alike: defaultdict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
    for name in sorted(siblings):
        if split := split_named_in([name]):
            rest = (word for word in words_of(name) if word not in SPLIT_WORDS and word not in _SPLIT_FILLERS)
            alike[tuple(rest)][name] = split
    return {
        name: split
        for rest, splits in alike.items()
        if not rest or len(set(splits.values())) > 1
        for name, split in splits.items()
    }


def shared_depth(folders: Iterable[tuple[str, ...]]) -> int:
    """How many folders, from the top, all these paths have in common."""
    return len(list(takewhile(lambda names: len(set(names)) == 1, zip(*folders, strict=False))))


def read_bytes(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise FarzooError(
                f"{path} is larger than the limit of {MAX_FILE_BYTES // 10**6} MB for a labels file.\n"
                "Use a part of it, or a plain table of images and labels."
            )
        return path.read_bytes()
    except OSError as error:
        raise FarzooError(f"Cannot read {path}: {error.strerror}.") from error

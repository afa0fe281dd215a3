"""Infers each column's role in a table of labels: image, labels, split or group."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from farzoo.data.names import fold, listing
from farzoo.data.options import DataOptions
from farzoo.data.readers.cells import flag_of
from farzoo.data.readers.reading import SPLIT_WORDS
from farzoo.data.readers.sheet import IMAGE_HEADERS, Column, Sheet, header_key, is_from_model
from farzoo.data.walk import is_image_name
from farzoo.errors import FarzooError, unknown_name

_LABEL_HEADERS = (
    {"labels", "label"},
    {"class", "classes", "classname", "labelname", "category", "categories", "tag", "tags", "target"}
    | {"targets", "defect", "defects", "defecttype", "disease", "diseases", "diagnosis", "species"}
    | {"choice", "choices"},
)
_NUMBERED_LABEL = re.compile(r"(label|class|defect|tag|category)\d+")
_SPLIT_HEADERS = ("split", "subset", "partition", "set", "dataset", "usage", "stage", "phase")
_PRESENCE_HEADERS = ("present", "value")
_MOST_ODD_VALUES = 4
# These often hold only 0 and 1, or yes and no, and yet are not labels.
_BOOKKEEPING = re.compile(
    r"(is)?(checked|verified|reviewed|approved|done|labell?ed|annotated|shift|batch|lot|line|lane|camera|fold"
    r"|index|row|no|nr|number|version|notes?|comments?|remarks?|date|time|operator|inspector|annotator"
    r"|difficult|truncated|occluded|unnamed\d*)(no|id|by)?"
)


@dataclass
class Roles:
    image: Column
    names: list[Column] = field(default_factory=list)
    """Columns that hold label names."""
    flags: list[Column] = field(default_factory=list)
    """Columns that each say whether one label is present."""
    presence: Column | None = None
    """Says whether the row's named label is present."""
    split: Column | None = None
    group: Column | None = None
    error: Column | None = None
    confirmed: Column | None = None
    scored_labels: list[str] = field(default_factory=list)
    """From the `p:` columns of a table that a model wrote."""
    from_model: bool = False
    ignored: list[Column] = field(default_factory=list)

    def describe(self) -> str:
        columns: dict[str, Sequence[Column | None]] = {
            "images": [self.image],
            "labels": self.names,
            "one label each": self.flags,
            "whether the label is present": [self.presence],
            "split": [self.split],
            "group": [self.group],
            "confirmed": [self.confirmed],
            "ignored": self.ignored,
        }
        named = {
            role: [column.name or "(no name)" for column in found if column]
            for role, found in columns.items()
        }
        roles = "; ".join(f"{role}: {listing(names, 20)}" for role, names in named.items() if names)
        return f"Columns: {roles}."


class _Unclaimed:
    """The columns that have no role yet."""

    def __init__(self, sheet: Sheet) -> None:
        self.sheet = sheet
        self.columns = list(sheet.columns)

    def take_all(self, wanted: Callable[[Column], object]) -> list[Column]:
        taken = [column for column in self.columns if wanted(column)]
        self.columns = [column for column in self.columns if column not in taken]
        return taken

    def take(self, keys: Collection[str]) -> Column | None:
        taken = self.take_all(lambda column: column.key in keys)
        if len(taken) > 1:
            raise FarzooError(
                f"{self.sheet.title}: the columns {listing(c.name for c in taken)} are alike.\n"
                "Rename one, or leave it out with --set data.ignore_columns=NAME."
            )
        return taken[0] if taken else None

    def take_named(self, name: str) -> Column:
        taken = self.take_all(lambda column: fold(column.name) == fold(name))
        column = taken[0] if len(taken) == 1 else None if taken else self.take({header_key(name)})
        if column is None:
            error = unknown_name("column", name, (column.name for column in self.columns))
            raise FarzooError(
                f"{self.sheet.title}: " + (f"two columns are named '{name}'." if taken else str(error))
            )
        return column


def assign_roles(sheet: Sheet, options: DataOptions, count_found: Callable[[Column], int]) -> Roles:
    """`count_found` says how many of a column's first cells name an image on disk."""
    free = _Unclaimed(sheet)
    ignored = [free.take_named(name) for name in options.ignore_columns]
    names = [free.take_named(options.label_column)] if options.label_column else []
    flags = [free.take_named(name) for name in options.label_columns]
    split = free.take_named(options.split_column) if options.split_column else None
    image = (
        free.take_named(options.image_column) if options.image_column else _image_column(free, count_found)
    )
    roles = Roles(image, names, flags, split=split or _split_column(free))

    if options.group is None:
        roles.group = free.take({"group", "groupid"})
    elif any(column.key == header_key(options.group) != "" for column in free.columns):
        roles.group = free.take_named(options.group)

    scores = free.take_all(lambda column: column.name.lower().startswith("p:"))
    roles.scored_labels = [column.name[2:] for column in scores]
    roles.from_model = is_from_model([column.name for column in sheet.columns])
    roles.confirmed = free.take({"confirmed"})
    roles.error = free.take({"error"}) if roles.from_model else None
    ignored += scores + free.take_all(lambda column: column.key == "review")

    if not names and not flags:
        _find_labels(free, roles)
    if roles.names:
        marks = [c for c in free.columns if c.key in _PRESENCE_HEADERS and (_is_flag(c) or c.has_only_errors)]
        roles.presence = free.take({marks[0].key}) if marks else None
    roles.ignored = ignored + free.columns
    sheet.refuse_errors([column for column in sheet.columns if column not in roles.ignored], image)
    return roles


def _image_column(free: _Unclaimed, count_found: Callable[[Column], int]) -> Column:
    def rank(column: Column) -> tuple[int, int]:
        usual = IMAGE_HEADERS.index(column.key) if column.key in IMAGE_HEADERS else len(IMAGE_HEADERS)
        return count_found(column) > 0, -usual

    files = [column for column in free.columns if any(map(is_image_name, column.cells[:50]))]
    ranked = sorted(files or [c for c in free.columns if c.key in IMAGE_HEADERS], key=rank, reverse=True)
    if not ranked or (len(ranked) > 1 and rank(ranked[0]) == rank(ranked[1])):
        raise FarzooError(
            f"{free.sheet.title}: cannot tell which of {listing(c.name for c in ranked or free.columns)} "
            "names the images.\nSay so with --set data.image_column=NAME."
        )
    return free.take_all(lambda column: column is ranked[0])[0]


def _split_column(free: _Unclaimed) -> Column | None:
    def holds_splits(column: Column) -> bool:
        words = set(map(fold, column.values))
        if column.key in _SPLIT_HEADERS:
            return column.key == "split" or column.has_only_errors or bool(words & set(SPLIT_WORDS))
        return (
            len(words) > 1 and words <= set(SPLIT_WORDS) and not any(column.key in k for k in _LABEL_HEADERS)
        )

    return free.take({column.key for column in free.columns if holds_splits(column)})


def _is_flag(column: Column) -> bool:
    """Whether it is a 0/1 column. A few other values are allowed, so that they are reported later."""
    counts = column.values
    flags = [cell for cell in counts if flag_of(cell) is not None]
    # A 1 among other numbers is as likely a count from one.
    telling = any(flag_of(cell) == 0 or cell.isalpha() for cell in flags)
    if telling and len(counts) - len(flags) <= _MOST_ODD_VALUES:
        return True
    return bool(flags) and 2 * sum(counts[cell] for cell in flags) >= counts.total()


def _is_bookkeeping(column: Column) -> bool:
    is_serial = re.search(r"[\W_](no|nr|id|number)\.?$|#$", fold(column.name))
    return bool(not column.name or is_serial or _BOOKKEEPING.fullmatch(column.key))


def _find_labels(free: _Unclaimed, roles: Roles) -> None:
    candidates = [c for c in free.columns if c.key not in IMAGE_HEADERS and not _is_bookkeeping(c)]
    flags = [column for column in candidates if _is_flag(column)]
    if roles.from_model or len(flags) < 2:
        named = candidates
    else:  # Among other 0/1 columns, "defect" is one label more.
        named = [column for column in candidates if column not in flags or column.key in _LABEL_HEADERS[0]]
    for headers in _LABEL_HEADERS:
        if found := [column for column in named if column.key in headers]:
            if len(found) > 1 or (headers is not _LABEL_HEADERS[0] and len(flags) > 1):
                raise _unclear(free.sheet, found + flags)
            roles.names = free.take_all(found.__contains__)
            return
    texts = [column for column in candidates if column not in flags and any(column.cells)]
    if numbered := [column for column in texts if _NUMBERED_LABEL.fullmatch(column.key)]:
        roles.names = free.take_all(numbered.__contains__)
        return
    # From here on the cells tell which columns hold labels, and a column of errors may be one.
    free.sheet.refuse_errors([column for column in texts if column.has_only_errors], roles.image)
    if len(flags) > 1 or (flags and not texts):
        twice = [name for name, count in Counter(fold(column.name) for column in flags).items() if count > 1]
        if twice:
            raise FarzooError(
                f"{free.sheet.title}: two columns are named {listing(twice)}.\nRename or merge them."
            )
        roles.flags = free.take_all(flags.__contains__)
    elif len(texts) == 1 and not flags:
        roles.names = free.take_all(texts.__contains__)
    else:
        raise _unclear(free.sheet, flags + texts)


def _unclear(sheet: Sheet, candidates: list[Column]) -> FarzooError:
    names = listing(dict.fromkeys(column.name for column in candidates or sheet.columns), 20)
    return FarzooError(
        f"{sheet.title}: cannot tell which of {names} holds the labels.\n"
        "Name a column of label names with --set data.label_column=NAME, "
        "or 0/1 columns with --set data.label_columns=NAME,NAME."
    )

"""Infers each column's role in a table of labels: image, labels, split or group."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from farzoo.data.names import fold, listing
from farzoo.data.options import DataOptions
from farzoo.data.readers.cells import flag_of, is_record
from farzoo.data.readers.reading import SPLIT_WORDS, UnclearLabels
from farzoo.data.readers.tables.geometry import Geometry, find_geometry
from farzoo.data.readers.tables.sheet import (
    IMAGE_HEADERS,
    LABEL_HEADERS,
    Column,
    Sheet,
    header_key,
    is_from_model,
)
from farzoo.data.walk import is_image_name
from farzoo.errors import FarzooError, unknown_name

_CLASS_NUMBER = re.compile(r"(class|label|category|species|target)(ids?|idx|index|no|nr|num|number|code)")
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
    geometry: Geometry = field(default_factory=Geometry)
    split: Column | None = None
    group: Column | None = None
    error: Column | None = None
    confirmed: Column | None = None
    scored_labels: list[str] = field(default_factory=list)
    """From the `p:` columns of a table that a model wrote."""
    from_model: bool = False
    ignored: list[Column] = field(default_factory=list)
    guess: UnclearLabels | None = None
    """Set where one column was taken for the labels only because there is no other."""

    def describe(self) -> str:
        columns: dict[str, Sequence[Column | None]] = {
            "images": [self.image],
            "labels": self.names,
            "one label each": self.flags,
            "whether the label is present": [self.presence],
            "regions": self.geometry.columns,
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


def assign_roles(
    sheet: Sheet, options: DataOptions, count_found: Callable[[Column], int], *, with_labels: bool = True
) -> Roles:
    """`count_found` says how many of a column's first cells name an image on disk."""
    free = _Unclaimed(sheet)
    ignored = [free.take_named(name) for name in options.ignore_columns]
    names = [free.take_named(options.label_column)] if options.label_column and with_labels else []
    flags = [free.take_named(name) for name in options.label_columns]
    split = free.take_named(options.split_column) if options.split_column else None
    others = [column for column in free.columns if fold(column.name) != fold(options.image_column or "")]
    geometry = find_geometry(others) if with_labels else Geometry()
    free.take_all((geometry.columns + geometry.frame).__contains__)
    image = (
        free.take_named(options.image_column) if options.image_column else _image_column(free, count_found)
    )
    roles = Roles(image, names, flags, geometry=geometry, split=split or _split_column(free))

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

    if with_labels and not names and not flags:
        _find_labels(free, roles)
    if roles.names:
        marks = [c for c in free.columns if c.key in _PRESENCE_HEADERS and (_is_flag(c) or c.has_only_errors)]
        roles.presence = free.take({marks[0].key}) if marks else None
    roles.ignored = ignored + free.columns
    unread = [*roles.ignored, *geometry.frame, *(() if options.regions else geometry.columns)]
    sheet.refuse_errors([column for column in sheet.columns if column not in unread], image)
    return roles


def _image_column(free: _Unclaimed, count_found: Callable[[Column], int]) -> Column:
    def rank(column: Column) -> tuple[int, int]:
        usual = IMAGE_HEADERS.index(column.key) if column.key in IMAGE_HEADERS else len(IMAGE_HEADERS)
        return count_found(column) > 0, -usual

    files = [column for column in free.columns if any(map(is_image_name, column.cells[:50]))]
    usual = [column for column in free.columns if column.key in IMAGE_HEADERS]
    ranked = sorted(files or usual or list(filter(count_found, free.columns)), key=rank, reverse=True)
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
        return len(words) > 1 and words <= set(SPLIT_WORDS) and not column.names_labels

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
    is_serial = is_serial if not _CLASS_NUMBER.fullmatch(column.key) else None
    return bool(not column.name or is_serial or _BOOKKEEPING.fullmatch(column.key))


def _find_labels(free: _Unclaimed, roles: Roles) -> None:
    candidates = [c for c in free.columns if c.key not in IMAGE_HEADERS and not _is_bookkeeping(c)]
    numbers = [column for column in candidates if _CLASS_NUMBER.fullmatch(column.key)]
    candidates = [column for column in candidates if column not in numbers]
    flags = [column for column in candidates if _is_flag(column)]
    if roles.from_model or len(flags) < 2:
        named = candidates
    else:  # Among other 0/1 columns, "defect" is one label more.
        named = [column for column in candidates if column not in flags or column.key in LABEL_HEADERS[0]]
    for headers in LABEL_HEADERS:
        if found := [column for column in named if column.key in headers]:
            if len(found) > 1 or (headers is not LABEL_HEADERS[0] and len(flags) > 1):
                raise _unclear(free.sheet, found, [c for c in flags if c not in found or len(found) == 1])
            roles.names = free.take_all(found.__contains__)
            return
    texts = [column for column in candidates if column not in flags and any(column.cells)]
    # Under a made-up header, a 0 or 1 in such a column is a class's number.
    listed = texts if free.sheet.has_header else candidates
    if numbered := [column for column in listed if _NUMBERED_LABEL.fullmatch(column.key)]:
        roles.names = free.take_all(numbered.__contains__)
        return
    # From here on the cells tell which columns hold labels, and a column of errors may be one.
    free.sheet.refuse_errors([column for column in texts if column.has_only_errors], roles.image)
    rivals = list(filter(_is_categorical, texts))
    if numbers:
        # Where a column names the numbers, the names are the labels.
        twins = [c for c in texts if _are_twins(c, numbers[0]) and all(v[0].isalpha() for v in c.values)]
        if len(numbers) > 1 or len(twins) > 1 or (not twins and (rivals or flags)):
            raise _unclear(free.sheet, numbers + texts, flags)
        roles.names = free.take_all((twins or numbers).__contains__)
    elif roles.geometry.kind and not flags:
        # With no labels, whatever is drawn is a defect. Another column is as likely the photo's source.
        if texts:
            others = ",".join(column.name for column in texts)
            unnamed = f"If every region is a defect of one kind, add --set data.ignore_columns='{others}'."
            raise FarzooError(f"{_unclear(free.sheet, texts, [])}\n{unnamed}")
    elif (len(flags) > 1 and not rivals) or (flags and not texts):
        twice = [name for name, count in Counter(fold(column.name) for column in flags).items() if count > 1]
        if twice:
            raise FarzooError(
                f"{free.sheet.title}: two columns are named {listing(twice)}.\nRename or merge them."
            )
        roles.flags = free.take_all(flags.__contains__)
        roles.guess = _unclear(free.sheet, [], flags) if len(flags) == 1 else None
    elif len(texts) == 1 and not flags:
        roles.names = free.take_all(texts.__contains__)
        roles.guess = _unclear(free.sheet, texts, [])
    else:
        raise _unclear(free.sheet, rivals or texts, flags)


def _is_categorical(column: Column) -> bool:
    """Whether it has a few words, each on several rows, as a column of species has."""
    counts = column.values
    is_filled = 2 * counts.total() > len(column.cells)
    return is_filled and 1 < len(counts) <= counts.total() / 2 and all(cell[0].isalpha() for cell in counts)


def _are_twins(one: Column, other: Column) -> bool:
    return len(set(zip(one.cells, other.cells, strict=True))) == len(set(one.cells)) == len(set(other.cells))


def _unclear(sheet: Sheet, names: list[Column], flags: list[Column]) -> UnclearLabels:
    """Shows each reading, with the option that gives it."""
    odd = [column for column in flags if None in map(flag_of, column.values)]
    flags = [column for column in flags if column not in odd]
    names = [column for column in sheet.columns if column in names + odd and column not in flags]
    if records := [column.name for column in names if any(map(is_record, column.values))]:
        return UnclearLabels(
            f"{sheet.title}: the labels may be in {listing(records)}, as JSON of a form that farzoo does not "
            "read.\nConvert them to a column named labels, with names joined by ;."
        )
    ways = [
        f"For names such as {listing(cell[:30] for cell in list(column.values)[:3])}, "
        f"add --set data.label_column='{column.name}'."
        for column in names[:8]
    ]
    if flags:
        joined = ",".join(column.name for column in flags)
        ways.append(f"For a label in each 0/1 column, add --set data.label_columns='{joined}'.")
    which = listing((column.name for column in names + flags or sheet.columns), 20)
    advice = "\n".join(ways) or "Name their column with --set data.label_column=NAME."
    doubt = f"whether {which}" if len(names + flags) == 1 else f"which of {which}"
    return UnclearLabels(f"{sheet.title}: cannot tell {doubt} holds the labels.\n{advice}")

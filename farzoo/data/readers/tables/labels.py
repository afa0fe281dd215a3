"""The labels in a table's rows: names in cells, 0/1 columns, and what a blank means."""

from collections import Counter
from dataclasses import dataclass
from itertools import groupby

from farzoo.data.names import counted, fold, listing, means_no_defect
from farzoo.data.options import DataOptions
from farzoo.data.readers.cells import (
    IsName,
    UnclearCell,
    find_separator,
    flag_of,
    is_record,
    pieces,
    stated_separator,
)
from farzoo.data.readers.reading import Source
from farzoo.data.readers.tables.columns import Roles
from farzoo.data.readers.tables.sheet import Column, Sheet
from farzoo.data.readers.tables.typos import find_typos
from farzoo.data.sample import UNKNOWN, Sample
from farzoo.errors import FarzooError

_LONG_RUN = 8
_SAY_WHAT_BLANK_MEANS = (
    "If a blank means that there is no defect, add --set data.blank=negative. "
    "If it means that nobody has looked yet, add --set data.blank=unlabelled."
)


@dataclass
class Table:
    sheet: Sheet
    roles: Roles
    samples: dict[int, Sample]
    """By the row's index."""


def flag_in(sheet: Sheet, column: Column, index: int) -> int:
    flag = flag_of(column.cells[index])
    if flag is None:
        odd = sum(count for cell, count in column.values.items() if flag_of(cell) is None)
        raise sheet.error(
            index,
            f"the column '{column.name}' has '{column.cells[index]}' ({counted(odd, 'odd value')} in all).\n"
            "Write 1, 0, or ? for unknown. "
            f"If the column is not a label, add --set data.ignore_columns='{column.name}'. "
            f"If it holds the names of classes, add --set data.label_column='{column.name}'.",
        )
    return flag


def read_names(tables: list[Table], source: Source) -> list[str]:
    """All tables at once: a small split alone may not show what joins its labels. Gives the notes."""
    options, scored = source.options, {fold(name) for one in tables for name in one.roles.scored_labels}

    def is_name(text: str) -> bool:
        return fold(text) in scored or source.is_name(text)

    cells = Counter(c.cells[index] for one in tables for c in one.roles.names for index in one.samples)
    try:
        if records := list(filter(is_record, cells)):
            raise UnclearCell(
                records[0],
                f"the labels are JSON of a form that farzoo does not read: {records[0][:80]}",
                "Convert them to names joined by ;.",
            )
        if options.separator is None:
            are_tags = any(column.key == "tags" for table in tables for column in table.roles.names)
            separator = find_separator(cells, is_name, are_tags=are_tags)
        else:
            separator = stated_separator(options.separator)
        labels_in = {cell: pieces(cell, separator, is_name) for cell in cells}
        notes = _correct_typos(labels_in, cells, options, is_name)
    except UnclearCell as doubt:
        raise _at_cell(tables, doubt) from None
    for table in tables:
        _give_names(table, labels_in)
    names = {label for labels in labels_in.values() for label in labels}
    if separator and any(len(labels) > 1 and separator in cell for cell, labels in labels_in.items()):
        notes.append(f"Labels are joined by {'spaces' if separator == ' ' else repr(separator)}.")
    elif options.separator is None and (longer := [n for n in sorted(names) if names & set(n.split()) - {n}]):
        notes.append(
            f"Read as one label each: {listing(longer, 3)}. To cut them, --set data.separator=space."
        )
    return notes


def _at_cell(tables: list[Table], doubt: UnclearCell) -> FarzooError:
    return next(
        table.sheet.error(index, str(doubt))
        for table in tables
        for index in table.samples
        if any(column.cells[index] == doubt.cell for column in table.roles.names)
    )


def _correct_typos(
    labels_in: dict[str, tuple[str, ...]], cells: Counter[str], options: DataOptions, is_name: IsName
) -> list[str]:
    counts: Counter[str] = Counter()
    for cell, labels in labels_in.items():
        for label in labels:
            counts[label] += cells[cell]
    if options.typos == "keep" or not (typos := find_typos(counts, is_name)):
        return []
    which = listing((f"{typo}' for '{meant}" for typo, meant in typos.items()), 20)
    if options.typos is None:
        raise UnclearCell(
            next(cell for cell, labels in labels_in.items() if typos.keys() & labels),
            f"{counted(len(typos), 'rare label')} may be mistyped: {which}",
            "If so, correct them, or add --set data.typos=correct. "
            "If they are classes of their own, add --set data.typos=keep.",
        )
    for cell, labels in labels_in.items():
        labels_in[cell] = tuple(typos.get(label, label) for label in labels)
    return [f"Corrected as mistyped: {which}."]


def _give_names(table: Table, labels_in: dict[str, tuple[str, ...]]) -> None:
    sheet, roles = table.sheet, table.roles
    for index, sample in table.samples.items() if roles.names else ():
        labels = tuple(label for column in roles.names for label in labels_in[column.cells[index]])
        presence = flag_in(sheet, roles.presence, index) if roles.presence and labels else 1
        sample.labels, sample.unknown = labels if presence == 1 else (), labels if presence == UNKNOWN else ()
        if "?" in labels:
            raise sheet.error(index, "the label is '?'.\nFill it in, or delete the row.")


def read_flags(table: Table, options: DataOptions) -> None:
    sheet, roles, samples = table.sheet, table.roles, table.samples
    # In a sheet of ticks, a blank is the only way to say no.
    uses_zeros = any(flag_of(cell) == 0 for column in roles.flags for cell in set(column.cells))
    blank_flag = UNKNOWN if options.blank == "unlabelled" and uses_zeros else 0
    for column in roles.flags:
        must_be_filled = options.blank is None and any(flag_of(cell) == 0 for cell in set(column.cells))
        for index, sample in samples.items():
            if must_be_filled and not column.cells[index]:
                doubt = f"the column '{column.name}' is blank, while other rows say no."
                raise sheet.error(index, f"{doubt}\n{_SAY_WHAT_BLANK_MEANS}")
            flag = flag_in(sheet, column, index) if column.cells[index] else blank_flag
            if flag == 1:
                sample.labels += (column.name,)
            elif flag == UNKNOWN:
                sample.unknown += (column.name,)


def settle_blanks(table: Table, options: DataOptions) -> int:
    """Gives the number of rows that it leaves out."""
    columns = table.roles.names + table.roles.flags
    blank = [index for index in table.samples if columns and not any(c.cells[index] for c in columns)]
    if options.blank == "unlabelled":
        for index in blank:
            del table.samples[index]
        return len(blank)
    if options.blank is None and not table.roles.from_model:
        _refuse_unclear_blanks(table.sheet, table.samples, blank)
    return 0


def _refuse_unclear_blanks(sheet: Sheet, samples: dict[int, Sample], blank: list[int]) -> None:
    """Stops at a sheet that looks half finished, whose blanks would be learnt as flawless images."""
    if not blank:
        return
    labels = {label for sample in samples.values() for label in sample.labels}
    if explicit := sorted(filter(means_no_defect, labels)):
        doubt = f"{counted(len(blank), 'row')} from here on are blank, while others say {listing(explicit)}."
        raise sheet.error(blank[0], f"{doubt}\n{_SAY_WHAT_BLANK_MEANS}")
    runs = [len(list(run)) for is_blank, run in groupby(samples, set(blank).__contains__) if is_blank]
    if blank[-1] == max(samples) and runs[-1] >= max(_LONG_RUN, 3 * max(runs[:-1], default=0)):
        doubt = f"the last {runs[-1]:,} rows, from here on, are all blank."
        raise sheet.error(blank[-runs[-1]], f"{doubt}\n{_SAY_WHAT_BLANK_MEANS}")

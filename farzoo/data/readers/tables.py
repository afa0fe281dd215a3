"""Tables of labels: names joined in a cell, a 0/1 column each, or a row for each image and label."""

from collections import Counter
from itertools import groupby
from pathlib import Path

from farzoo.data.names import counted, fold, listing, tidy
from farzoo.data.options import DataOptions
from farzoo.data.readers.cells import IsName, UnclearCell, find_separator, flag_of, pieces, stated_separator
from farzoo.data.readers.columns import Roles, assign_roles
from farzoo.data.readers.locate import AmbiguousImage, ImageFinder
from farzoo.data.readers.reading import SPLIT_WORDS, Reading, Source
from farzoo.data.readers.sheet import Column, Sheet, header_key, looks_like_labels, read_sheet
from farzoo.data.sample import UNKNOWN, Sample

_NO_DEFECT = {"ok", "okay", "normal", "good", "healthy", "nodefect", "nodefects", "nofinding", "pass", "正常"}
_LONG_RUN = 8
_SAY_WHAT_BLANK_MEANS = (
    "If a blank means that there is no defect, add --set data.blank=negative. "
    "If it means that nobody has looked yet, add --set data.blank=unlabelled."
)


def recognises(path: Path, source: Source) -> bool:
    # Most .txt files are licences, notes or YOLO's lists.
    is_table = path.suffix.lower() != ".txt" or fold(path.stem) == "labels"
    return is_table and looks_like_labels(path, source.options)


def read(files: list[Path], source: Source) -> Reading:
    path, options, is_name = files[0], source.options, source.is_name
    sheet = read_sheet(path, options)
    finder = ImageFinder(path.parent, options.images)
    roles = assign_roles(
        sheet, options, lambda column: sum(bool(finder.candidates(c)) for c in column.cells[:20])
    )
    notes = [f"Read {path.name}: {sheet.description}.", roles.describe()]
    finder.tries_working_folder = roles.from_model  # `predict` writes paths as it was given them

    samples = _samples(sheet, roles, finder)
    listed = [sample.path for sample in samples.values()]
    if roles.error and (failed := [index for index in samples if roles.error.cells[index]]):
        notes.append(f"Left out: {counted(len(failed), 'row')} with an error.")
        samples = {index: sample for index, sample in samples.items() if not roles.error.cells[index]}
    notes += _read_names(sheet, roles, samples, options, is_name)
    _read_flags(sheet, roles, samples, options)

    blank = [
        index for index in samples if not any(column.cells[index] for column in roles.names + roles.flags)
    ]
    if options.blank == "unlabelled" and blank:
        notes.append(f"Not labelled, and left out: {counted(len(blank), 'blank row')}.")
        for index in blank:
            del samples[index]
    elif options.blank is None and not roles.from_model:
        _refuse_unclear_blanks(sheet, samples, blank)
    if repeated := sum(count > 1 for count in Counter(sample.path for sample in samples.values()).values()):
        notes.append(f"Labels are gathered from several rows for {counted(repeated, 'image')}.")
    if proposals := sum(sample.proposed for sample in samples.values()):
        notes.append(
            f"Not marked as confirmed, and so used only to train: {counted(proposals, 'proposed row')}."
        )
    return Reading(
        list(samples.values()),
        notes + finder.unlisted_note(listed),
        declared=[column.name for column in roles.flags],
        file=path,
        grouped=roles.group is not None,
    )


def _samples(sheet: Sheet, roles: Roles, finder: ImageFinder) -> dict[int, Sample]:
    """By the row's index, with no labels yet."""
    samples = {}
    for index, name in enumerate(roles.image.cells):
        if not name:
            if any(column.cells[index] in column.values for column in roles.names + roles.flags):
                raise sheet.error(
                    index, f"it has labels but no '{roles.image.name}'.\nFill it in, or delete the row."
                )
            continue
        split = _split(sheet, roles.split, index)
        try:
            sample = Sample(finder.find(name, split), split=split, row=sheet.numbers[index])
        except AmbiguousImage as error:
            raise sheet.error(index, str(error)) from None
        sample.group = tidy(roles.group.cells[index]) if roles.group else ""
        if roles.from_model and not _is_confirmed(sheet, roles.confirmed, index):
            sample.proposed, sample.split = True, "train"
        samples[index] = sample
    return samples


def _split(sheet: Sheet, column: Column | None, index: int) -> str:
    if column is None or not (cell := column.cells[index]):
        return ""
    if fold(cell) not in SPLIT_WORDS:
        raise sheet.error(
            index,
            f"the split is '{cell}'.\nWrite train, val or test, "
            f"or have the split made for you with --set data.ignore_columns='{column.name}'.",
        )
    return SPLIT_WORDS[fold(cell)]


def _is_confirmed(sheet: Sheet, column: Column | None, index: int) -> bool:
    if column is None or not (cell := column.cells[index]):
        return False
    return fold(cell) == "confirmed" or _flag(sheet, column, index) == 1


def _flag(sheet: Sheet, column: Column, index: int) -> int:
    flag = flag_of(column.cells[index])
    if flag is None:
        raise sheet.error(
            index,
            f"the column '{column.name}' has '{column.cells[index]}'.\nWrite 1, 0, or ? for unknown. "
            f"If the column is not a label, add --set data.ignore_columns='{column.name}'. "
            f"If it holds the names of classes, add --set data.label_column='{column.name}'.",
        )
    return flag


def _read_names(
    sheet: Sheet, roles: Roles, samples: dict[int, Sample], options: DataOptions, in_taxonomy: IsName
) -> list[str]:
    scored = set(map(fold, roles.scored_labels))

    def is_name(text: str) -> bool:
        return fold(text) in scored or in_taxonomy(text)

    first_rows = {column.cells[index]: index for index in reversed(samples) for column in roles.names}
    if options.separator is not None:
        separator = stated_separator(options.separator)
    else:
        try:
            separator = find_separator(sorted(first_rows, key=first_rows.__getitem__), is_name)
        except UnclearCell as doubt:
            raise sheet.error(first_rows[doubt.cell], str(doubt)) from None
    labels_in = {cell: pieces(cell, separator, is_name) for cell in first_rows}
    for index, sample in samples.items():
        labels = tuple(label for column in roles.names for label in labels_in[column.cells[index]])
        presence = _flag(sheet, roles.presence, index) if roles.presence and labels else 1
        sample.labels, sample.unknown = labels if presence == 1 else (), labels if presence == UNKNOWN else ()
        if "?" in labels:
            raise sheet.error(index, "the label is '?'.\nFill it in, or delete the row.")
    if separator and any(len(labels) > 1 and separator in cell for cell, labels in labels_in.items()):
        return [f"Labels are joined by {'spaces' if separator == ' ' else repr(separator)}."]
    names = {label for labels in labels_in.values() for label in labels}
    if options.separator is None and (longer := [n for n in sorted(names) if names & set(n.split()) - {n}]):
        return [f"Read as one label each: {listing(longer, 3)}. To cut them, --set data.separator=space."]
    return []


def _read_flags(sheet: Sheet, roles: Roles, samples: dict[int, Sample], options: DataOptions) -> None:
    # In a sheet of ticks, a blank is the only way to say no.
    uses_zeros = any(flag_of(cell) == 0 for column in roles.flags for cell in set(column.cells))
    blank_flag = UNKNOWN if options.blank == "unlabelled" and uses_zeros else 0
    for column in roles.flags:
        must_be_filled = options.blank is None and any(flag_of(cell) == 0 for cell in set(column.cells))
        for index, sample in samples.items():
            if must_be_filled and not column.cells[index]:
                doubt = f"the column '{column.name}' is blank, while other rows say no."
                raise sheet.error(index, f"{doubt}\n{_SAY_WHAT_BLANK_MEANS}")
            flag = _flag(sheet, column, index) if column.cells[index] else blank_flag
            if flag == 1:
                sample.labels += (column.name,)
            elif flag == UNKNOWN:
                sample.unknown += (column.name,)


def _refuse_unclear_blanks(sheet: Sheet, samples: dict[int, Sample], blank: list[int]) -> None:
    """Stops at a sheet that looks half finished, whose blanks would be learnt as flawless images."""
    if not blank:
        return
    labels = {label for sample in samples.values() for label in sample.labels}
    if explicit := sorted(label for label in labels if header_key(label) in _NO_DEFECT):
        doubt = f"{counted(len(blank), 'row')} from here on are blank, while others say {listing(explicit)}."
        raise sheet.error(blank[0], f"{doubt}\n{_SAY_WHAT_BLANK_MEANS}")
    runs = [len(list(run)) for is_blank, run in groupby(samples, set(blank).__contains__) if is_blank]
    if blank[-1] == max(samples) and runs[-1] >= max(_LONG_RUN, 3 * max(runs[:-1], default=0)):
        doubt = f"the last {runs[-1]:,} rows, from here on, are all blank."
        raise sheet.error(blank[-runs[-1]], f"{doubt}\n{_SAY_WHAT_BLANK_MEANS}")

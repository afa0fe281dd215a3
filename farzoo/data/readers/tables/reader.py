"""Tables of labels, one or several: from their rows to samples."""

from collections import Counter
from pathlib import Path

from farzoo.data.formats import ImageError
from farzoo.data.names import counted, fold, listing, means_no_defect, tidy
from farzoo.data.options import DataOptions
from farzoo.data.readers.annotations.label_studio import image_name
from farzoo.data.readers.annotations.nearby import NearbyImages
from farzoo.data.readers.folders.masks import DEFECT, is_marked, refuse_light_masks
from farzoo.data.readers.locate import AmbiguousImage, ImageFinder
from farzoo.data.readers.reading import SPLIT_WORDS, Reading, Source, split_named_in
from farzoo.data.readers.tables.columns import Roles, assign_roles
from farzoo.data.readers.tables.geometry import Geometry, labelled, lies_outside, regions_in
from farzoo.data.readers.tables.label_studio_csv import is_export, read_answers
from farzoo.data.readers.tables.labels import Table, flag_in, read_flags, read_names, settle_blanks
from farzoo.data.readers.tables.lists import name_numbers
from farzoo.data.readers.tables.sheet import Column, Sheet, looks_like_labels, read_sheet
from farzoo.data.sample import Sample
from farzoo.errors import FarzooError

_FEWEST_PLACEHOLDERS = 8


def recognises(path: Path, source: Source) -> bool:
    return looks_like_labels(path, source)


def read(files: list[Path], source: Source) -> Reading:
    options, nearby = source.options, NearbyImages(source)
    splits = {path: nearby.split_of(path, files) for path in files}
    tables: list[Table] = []
    notes, listed = [], set()
    # The training table says which columns are the labels.
    for path in sorted(files, key=lambda path: (splits[path] == "test", splits[path] != "train")):
        sheet, finder, name = read_sheet(path, source), nearby.finder(path), nearby.names([path])[1:-1]
        roles = _roles(sheet, finder, options, tables[0].roles if tables else None, splits[path])
        table = Table(sheet, roles, _samples(sheet, roles, finder, splits[path]))
        if (roles.names or roles.flags) and lies_outside(roles.geometry, table.samples):
            which = listing(column.name for column in roles.geometry.columns)
            notes.append(f"The columns {which} are not read as boxes, since most lie outside their images.")
            roles.ignored += roles.geometry.columns
            roles.geometry = Geometry()
        listed |= {sample.path for sample in table.samples.values()}
        if tables and _is_unanswered(table, splits[path], options):
            notes.append(
                f"Left out, since it gives no labels: {name}, with {counted(len(sheet.numbers), 'row')}."
            )
        else:
            notes += [f"Read {name}: {sheet.description}.", roles.describe()]
            tables.append(table)
    if len(tables) > 3:
        notes = [f"Read {counted(len(tables), 'table')}: {nearby.names(files)}.", tables[0].roles.describe()]
    notes += _read_labels(tables, source)

    samples = [sample for table in tables for sample in table.samples.values()]
    if not tables[0].sheet.has_header:
        notes += name_numbers(samples, tables[0].sheet.path, source)
    if repeated := sum(count > 1 for count in Counter(sample.path for sample in samples).values()):
        notes.append(f"Labels are gathered from several rows for {counted(repeated, 'image')}.")
    if proposals := sum(sample.proposed for sample in samples):
        notes.append(
            f"Not marked as confirmed, and so used only to train: {counted(proposals, 'proposed row')}."
        )
    return Reading(
        samples,
        list(dict.fromkeys(notes)),
        declared=[column.name for table in tables for column in table.roles.flags],
        file=files[0],
        guess=tables[0].roles.guess,
        grouped=any(table.roles.group for table in tables),
        listed=listed | {one.mask_file for sample in samples for one in sample.regions if one.mask_file},
        lists_defects_only=all(t.roles.geometry.is_drawn(index) for t in tables for index in t.samples),
    )


def _roles(sheet: Sheet, finder: ImageFinder, options: DataOptions, first: Roles | None, split: str) -> Roles:
    def count_found(column: Column) -> int:
        return sum(bool(finder.candidates(cell)) for cell in column.cells[:20])

    if first is None:
        return assign_roles(sheet, options, count_found, with_labels=not is_export(sheet))
    has = {fold(column.name) for column in sheet.columns}
    names, flags = ([c.name for c in cs if fold(c.name) in has] for cs in (first.names, first.flags))
    if len(first.names) == 1 and not names:  # under another header, the same labels show which it is
        known = {cell for cell in first.names[0].values if not cell.isdecimal()}
        names = [column.name for column in sheet.columns if known & column.values.keys()]
    stated = {
        "label_column": names[0] if len(first.names) == len(names) == 1 else None,
        "label_columns": tuple(flags) if options.label_columns or len(flags) == len(first.flags) else (),
        "ignore_columns": tuple(name for name in options.ignore_columns if fold(name) in has),
    }
    options = options.model_copy(update=stated)
    may_lack = split == "test" and not names and not flags and not any(c.names_labels for c in sheet.columns)
    may_lack = may_lack and bool(first.names or first.flags)
    return assign_roles(sheet, options, count_found, with_labels=not may_lack and not is_export(sheet))


def _is_unanswered(table: Table, split: str, options: DataOptions) -> bool:
    """A competition's test table has no labels, or one placeholder in every row."""
    if split not in ("val", "test"):
        return False
    roles = table.roles
    cells = {
        cell for column in (*roles.names, *roles.flags, *roles.geometry.columns) for cell in column.cells
    }
    if not cells:
        return not is_export(table.sheet)
    is_filler = split == "test" and cells == {"0"} and len(table.samples) >= _FEWEST_PLACEHOLDERS
    return cells <= {"?", "-1"} or (options.blank != "negative" and (is_filler or cells == {""}))


def _read_labels(tables: list[Table], source: Source) -> list[str]:
    options, failed = source.options, 0
    for table in tables:
        if error := table.roles.error:
            failed += sum(bool(error.cells[index]) for index in table.samples)
            table.samples = {index: one for index, one in table.samples.items() if not error.cells[index]}
    notes = [f"Left out: {counted(failed, 'row')} with an error."] if failed else []
    notes += read_names(tables, source)
    for table in tables:
        if is_export(table.sheet):
            notes += read_answers(table, source)
        read_flags(table, options)
        _read_regions(table, options)
    if blank := sum(settle_blanks(table, options) for table in tables):
        notes.append(f"Not labelled, and left out: {counted(blank, 'blank row')}.")
    return notes + _mark_lacking_columns(tables, options)


def _mark_lacking_columns(tables: list[Table], options: DataOptions) -> list[str]:
    flags = {fold(column.name): column.name for table in tables for column in table.roles.flags}
    lacking: dict[str, None] = {}
    for table in tables if options.blank != "negative" else ():
        own = {fold(column.name) for column in table.roles.flags}
        unknown = tuple(name for key, name in flags.items() if key not in own) if own else ()
        lacking |= dict.fromkeys(unknown)
        for sample in table.samples.values() if unknown else ():
            sample.unknown += unknown
    if not lacking:
        return []
    return [
        f"Some tables have no column for {listing(lacking)}, which is unknown there. "
        "If it is absent, add --set data.blank=negative."
    ]


def _read_regions(table: Table, options: DataOptions) -> None:
    roles, geometry, samples = table.roles, table.roles.geometry, table.samples
    if not geometry.kind:
        return
    is_unnamed = not roles.names and not roles.flags
    needs_masks = is_unnamed and geometry.kind == "mask"
    regions = regions_in(table.sheet, geometry, samples) if options.regions or needs_masks else {}
    refuse_light_masks([one.mask_file for one in regions.values() if one.mask_file], options)
    # With a row for each image and class, no run lengths means that the class is absent.
    rows = Counter(sample.path for sample in samples.values())
    lists_all = geometry.kind == "run lengths" and 2 * sum(n > 1 for n in rows.values()) > len(rows)
    for index, sample in samples.items():
        region = regions.get(index)
        if is_unnamed:
            is_empty = region and region.mask_file and _is_empty(region.mask_file, options)
            sample.labels = (DEFECT,) if geometry.is_drawn(index) and not is_empty else ()
        elif lists_all and not geometry.is_drawn(index):
            sample.labels = ()
        if region:
            defects = tuple(label for label in sample.labels if region.is_box or not means_no_defect(label))
            sample.regions = tuple(labelled(region, defects))


def _is_empty(mask: Path, options: DataOptions) -> bool:
    try:
        return not is_marked(mask, options)
    except ImageError as error:
        raise FarzooError(
            f"The mask {mask} cannot be read: {error}.\nReplace it, or delete its row."
        ) from None


def _samples(sheet: Sheet, roles: Roles, finder: ImageFinder, file_split: str) -> dict[int, Sample]:
    """By the row's index, with no labels yet."""
    finder.tries_working_folder = roles.from_model  # `predict` writes paths as it was given them
    # Even alone, train.csv means the namesake in train/ and not that in test/.
    samples, hint = {}, split_named_in([sheet.path.name])
    for index, name in enumerate(roles.image.cells):
        if not name:
            if any(column.cells[index] in column.values for column in roles.names + roles.flags):
                raise sheet.error(
                    index, f"it has labels but no '{roles.image.name}'.\nFill it in, or delete the row."
                )
            continue
        split = _split(sheet, roles.split, index) or file_split
        try:
            sample = Sample(
                finder.find(image_name(name, finder), split or hint), split=split, row=sheet.numbers[index]
            )
        except AmbiguousImage as error:
            raise sheet.error(index, str(error)) from None
        sample.group = tidy(roles.group.cells[index]) if roles.group else ""
        if roles.from_model and not _is_confirmed(sheet, roles.confirmed, index):
            sample.proposed, sample.split = True, "train"
        samples[index] = sample
    return samples


def _split(sheet: Sheet, column: Column | None, index: int) -> str:
    if column is None or (cell := column.cells[index]).lower() in ("", "unassigned"):
        return ""
    if fold(cell) not in SPLIT_WORDS:
        raise sheet.error(
            index,
            f"the split is '{cell}' ({counted(column.values[cell], 'row')}).\nWrite train, val or test, "
            f"or have the split made for you with --set data.ignore_columns='{column.name}'.",
        )
    return SPLIT_WORDS[fold(cell)]


def _is_confirmed(sheet: Sheet, column: Column | None, index: int) -> bool:
    if column is None or not (cell := column.cells[index]):
        return False
    return fold(cell) == "confirmed" or flag_in(sheet, column, index) == 1

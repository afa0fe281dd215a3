"""Label Studio's CSV export, which is its JSON-MIN with a row for each annotation."""

import json
from collections import defaultdict
from typing import Any

from farzoo.data.names import counted, listing
from farzoo.data.readers.annotations.files import expecting
from farzoo.data.readers.annotations.label_studio import agreed_sample
from farzoo.data.readers.annotations.label_studio_answers import Answers
from farzoo.data.readers.reading import Source
from farzoo.data.readers.tables.labels import Table
from farzoo.data.readers.tables.sheet import Sheet


def is_export(sheet: Sheet) -> bool:
    return {"annotation_id", "annotator", "lead_time"} <= {column.name for column in sheet.columns}


def read_answers(table: Table, source: Source) -> list[str]:
    """Leaves one sample for each image that somebody finished. Gives the notes."""
    rows = defaultdict(list)
    for index, sample in table.samples.items():
        rows[sample.path].append(index)
    tasks = {
        index: {c.name: _parsed(c.cells[index]) for c in table.roles.ignored if c.cells[index]}
        for index in table.samples
    }
    samples = {}
    with expecting(table.sheet.path, "Label Studio CSV"):
        answers = Answers(list(tasks.values()), source)
        for path, indices in rows.items():
            if given := [answer for index in indices for answer in answers.of(tasks[index])]:
                row = table.samples[indices[0]]
                samples[indices[0]] = agreed = agreed_sample(path, row.split, given)
                agreed.group, agreed.row = row.group, row.row
    table.samples = samples
    notes = [f"It is Label Studio's export, with labels in {listing(answers.controls)}."]
    if undone := len(rows) - len(samples):
        notes.append(f"Not labelled, and left out: {counted(undone, 'task')} skipped or not done.")
    if disputed := sum(bool(sample.unknown) for sample in samples.values()):
        notes.append(
            f"The annotations of {counted(disputed, 'image')} disagree; those labels count as unknown."
        )
    return notes


def _parsed(cell: str) -> Any:
    try:
        return json.loads(cell) if cell[0] in "[{" else cell
    except (ValueError, RecursionError):
        return cell

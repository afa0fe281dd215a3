"""What a user can state about their data, where it cannot be told from the files."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ConfigDict

from farzoo.registry.specs import Options, TaskName


def _split_at_commas(value: Any) -> Any:
    if isinstance(value, str):
        return tuple(name.strip() for name in value.split(","))
    return (value,) if isinstance(value, int) else value


ColumnNames = Annotated[tuple[str, ...], BeforeValidator(_split_at_commas)]


class DataOptions(Options):
    """How to read the data. Each field is given as `--set data.KEY=VALUE`."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    images: Path | None = None
    """The folder of the images, where it is not beside the labels."""
    taxonomy: Path | None = None
    """A taxonomy of the classes. By default, `taxonomy.csv` beside the data."""
    map: Path | None = None
    """A `class,concept` table that matches the classes to the taxonomy."""
    group: str | None = None
    """A column, or a regular expression on file names, that says which images show one object."""
    task: TaskName | None = None
    """By default single-label where every image has exactly one label."""
    sheet: str | None = None
    """The workbook's sheet that holds the labels."""
    encoding: str | None = None
    """The encoding of a text table, such as `gbk` or `cp1250`."""
    image_column: str | None = None
    """The column of file names."""
    label_column: str | None = None
    """The column of label names."""
    label_columns: ColumnNames = ()
    """The 0/1 columns, one for each label."""
    split_column: str | None = None
    """The column that says train, val or test."""
    ignore_columns: ColumnNames = ()
    """Columns to leave unread."""
    separator: str | None = None
    """What joins the labels in a cell or a folder's name: a character, `space`, or `none`."""
    blank: Literal["negative", "unlabelled"] | None = None
    """What a blank means: the image has no such label, or nobody has looked yet."""
    unlisted: Literal["negative", "unlabelled"] | None = None
    """What a photo that the labels do not list is: a good part, or one that nobody has looked at."""
    typos: Literal["correct", "keep"] | None = None
    """What to do with a rare label in a table that is one letter from a common one."""
    regions: bool = True
    """Keep the boxes, polygons and masks that the data has."""
    masks: Literal["light", "dark"] | None = None
    """Which pixels of a mask file are the defect. By default the light ones, unless most masks are light."""
    folders: Literal["leaf", "path", "top"] | None = None
    """Read class folders, naming an image's class by its last folder, its whole path or its first folder."""

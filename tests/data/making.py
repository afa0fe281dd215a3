"""Small data sets for the tests of the data layer."""

import csv
import io
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import numpy as np
import tifffile
from PIL import Image, ImageDraw

from farzoo.data.options import DataOptions
from farzoo.data.read import read_table
from farzoo.data.table import ImageTable
from farzoo.tasks import Task

TRUTH = {"a.jpg": ["rust"], "b.jpg": ["rust", "scab"], "c.jpg": [], "d.jpg": ["scab"]}


def touch(folder, *names):
    """Empty files, which is all that the readers of labels need."""
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def read(path, **options):
    return read_table(path, DataOptions(**options))


def contents(table):
    return {path.name: table.labels_of(row) for row, path in enumerate(table.paths)}


def summary(table):
    return " ".join(table.notes)


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


class Xml(str):
    """A cell of a workbook, as it is stored."""


def write_xlsx(path, sheets, merged=None, settings=""):
    def cell(value):
        if isinstance(value, Xml):
            return value
        if isinstance(value, bool):
            return f'<c t="b"><v>{int(value)}</v></c>'
        if isinstance(value, int):
            return f"<c><v>{value}</v></c>"
        return f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'

    relation = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    merges = f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>' if merged else ""
    listed = links = ""
    with zipfile.ZipFile(path, "w") as book:
        for number, (name, rows) in enumerate(sheets.items(), start=1):
            listed += f'<sheet name="{name}" sheetId="{number}" r:id="r{number}"/>'
            links += (
                f'<Relationship Id="r{number}" Type="{relation}/worksheet" Target="worksheets/{number}.xml"/>'
            )
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{number}.xml", f"<worksheet><sheetData>{body}</sheetData>{merges}</worksheet>"
            )
        main = f'<Relationship Id="r" Type="{relation}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{main}</Relationships>")
        book.writestr(
            "xl/workbook.xml",
            f'<workbook xmlns:r="{relation}"><sheets>{listed}</sheets>{settings}</workbook>',
        )
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")


def photo(seed, size=(64, 48)):
    """Smooth colours, unlike those of any other seed."""
    blobs = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    return Image.fromarray(blobs).resize(size, Image.Resampling.BICUBIC)


def textured(seed, size=(160, 120)):
    """Detail at several scales, as a real object has."""
    random = np.random.default_rng(seed)
    grains = (random.integers(256, size=(side, side, 3), dtype=np.uint8) for side in (5, 12, 30))
    layers = [np.array(Image.fromarray(grain).resize(size, Image.Resampling.BICUBIC)) for grain in grains]
    return Image.fromarray(np.mean(layers, axis=0).astype(np.uint8))


def fabric(seed, *, flawed, phases=1000):
    """A fine weave under one uneven light, at one of several phases."""
    random, (y, x) = np.random.default_rng(seed), np.mgrid[:96, :1024]
    weave = np.sin(1.05 * x + 6.28 * random.integers(phases) / phases) * np.sin(1.05 * y)
    grey = 120 + 50 * np.sin(x / 230) + 15 * np.cos(y / 30) + 18 * weave + random.normal(0, 2, x.shape)
    if flawed:
        top, left = random.integers(86), random.integers(1014)
        grey[top : top + 10, left : left + 10] -= 60
    return Image.fromarray(grey.astype(np.uint8))


def fruit_on_a_belt(seed):
    """Always in the same pose: only its two small spots differ."""
    image = Image.new("RGB", (128, 128), (60, 90, 70))
    pen = ImageDraw.Draw(image)
    pen.ellipse((30, 38, 100, 88), fill=(190, 80, 50))
    for x, y in np.random.default_rng(seed).uniform((45, 48), (85, 78), (2, 2)):
        pen.ellipse((x - 2, y - 2, x + 2, y + 2), fill=(40, 20, 10))
    return image


def encoded(image, format="JPEG", **options):
    file = io.BytesIO()
    image.save(file, format, **options)
    return file.getvalue()


def tiff(samples, nodata=None, **options):
    file = io.BytesIO()
    tags = [] if nodata is None else [(42113, "s", 0, str(nodata))]
    if samples.ndim == 3:
        options.setdefault("photometric", "rgb")
    tifffile.imwrite(file, samples, extratags=tags, **options)
    return file.getvalue()


def save_photos(folder, rows, header=("image", "labels"), size=(32, 32)):
    """A labels.csv of these rows, and a different photo for each that has no file yet."""
    folder.mkdir(exist_ok=True)
    for seed, (name, *_) in enumerate(rows):
        if not (folder / name).exists():
            photo(seed, size).save(folder / name)
    (folder / "labels.csv").write_text(as_csv([header, *rows]), encoding="utf-8", newline="")
    return folder


def table_of(targets, splits=None, groups=None):
    count, width = targets.shape
    names = np.array([f"{row}.jpg" for row in range(count)], object)
    return ImageTable(
        source=Path("data"),
        task=Task("multi-label"),
        labels=tuple(f"label{column}" for column in range(width)),
        names=names,
        paths=np.array([Path(name) for name in names], object),
        targets=targets.astype(np.int8),
        splits=np.array([""] * count if splits is None else splits, object),
        groups=np.array([""] * count if groups is None else groups, object),
    )

import struct
from zipfile import ZipFile

import pytest

from data.making import TRUTH, Xml, as_csv, contents, read, touch, write_xlsx
from farzoo.data.taxonomy import read_ontology
from farzoo.errors import FarzooError

NO_VALUE = Xml("<c><f>Z1</f><v /></c>")
XLSX = {
    "#N/A": Xml('<c t="e"><f>NA()</f><v>#N/A</v></c>'),
    "#REF!": Xml('<c t="e"><v>#REF!</v></c>'),
    "#SPILL!": Xml('<c t="e"><v>#SPILL!</v></c>'),
    "no stored value": NO_VALUE,
}
ODS = [
    ("#N/A", 'office:value-type="string" office:string-value="" calcext:value-type="error"', "#N/A"),
    ("Err:502", 'office:value-type="string" office:string-value="" calcext:value-type="error"', "Err:502"),
    ("#REF!", 'office:value-type="float" office:value="0"', "#REF!"),
    ("no stored value", "", None),
]


@pytest.fixture
def read_xlsx(tmp_path):
    touch(tmp_path, *TRUTH)

    def run(*rows, settings="", **options):
        write_xlsx(tmp_path / "labels.xlsx", {"Notes": [[NO_VALUE]], "Fruit": rows}, settings=settings)
        return read(tmp_path, **options)

    return run


def ods_formula(attributes, shown):
    text = "" if shown is None else f"<text:p>{shown}</text:p>"
    return Xml(f'<table:table-cell table:formula="of:=Z1" {attributes}>{text}</table:table-cell>')


def write_ods(path, rows):
    """Two empty rows come first, written as one that is repeated."""
    plain = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    cells = ("".join(cell if isinstance(cell, Xml) else plain.format(cell) for cell in row) for row in rows)
    body = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    body += "".join(f"<table:table-row>{row}</table:table-row>" for row in cells)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "calcext")
    )
    with ZipFile(path, "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Fruit">{body}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def write_xls(path, rows):
    """BIFF8 records in a compound file. An integer is the code of an error."""

    def record(kind, body=b""):
        return struct.pack("<2H", kind, len(body)) + body

    def cell(row, column, value):
        place = struct.pack("<3H", row, column, 0)
        if isinstance(value, int):
            return record(0x205, place + bytes([value, 1]))
        return record(0x204, place + struct.pack("<HB", len(value), 0) + value.encode())

    def entry(name, kind, child, start, size):
        named = name.encode("utf-16-le").ljust(64, b"\0")
        return named + struct.pack("<HBB3i36xiQ", 2 * len(name) + 2, kind, 1, -1, -1, child, start, size)

    book, sheet = (record(0x809, struct.pack("<2H12x", 0x600, kind)) for kind in (5, 16))
    book += record(0x85, struct.pack("<IH2B", 41, 0, 5, 0) + b"Fruit") + record(0x0A)
    sheet += b"".join(cell(r, c, value) for r, row in enumerate(rows) for c, value in enumerate(row))
    head = bytes.fromhex("d0cf11e0a1b11ae1") + struct.pack(
        "<16x5H10x2i4x6i", 62, 3, 0xFFFE, 9, 6, 1, 1, 4096, -2, 0, -2, 0, 0
    )
    sectors = struct.pack("<10i", -3, -2, *range(3, 10), -2)
    entries = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    stream = (book + sheet + record(0x0A)).ljust(4096, b"\0")
    path.write_bytes(
        head.ljust(512, b"\xff") + sectors.ljust(512, b"\xff") + entries.ljust(512, b"\0") + stream
    )


@pytest.mark.parametrize("message", XLSX)
def test_an_error_in_xlsx_stops_with_its_row(read_xlsx, message):
    with pytest.raises(FarzooError, match=f"sheet 'Fruit', row 3: the column 'labels' .*{message}"):
        read_xlsx(["image", "labels"], ["a.jpg", "rust"], ["b.jpg", XLSX[message]])


@pytest.mark.parametrize(("message", "attributes", "shown"), ODS)
def test_an_error_in_ods_stops_with_its_row(tmp_path, message, attributes, shown):
    rows = [["image", "labels"], ["a.jpg", "rust"], ["b.jpg", ods_formula(attributes, shown)]]
    write_ods(tmp_path / "labels.ods", rows)
    with pytest.raises(FarzooError, match=f"row 5: the column 'labels' .*{message}"):
        read(tmp_path)


def test_an_error_in_xls_stops_with_its_row(tmp_path):
    write_xls(tmp_path / "labels.xls", [["image", "labels"], ["a.jpg", "rust"], ["b.jpg", 0x2A]])
    with pytest.raises(FarzooError, match=r"row 3: the column 'labels' .*#N/A"):
        read(tmp_path)


@pytest.mark.parametrize(
    "error",
    [
        *("#N/A", "#NV", "#N/D", "#N/B", "#I/T", "#Н/Д", "#YOK", "#BEZUG!", "#WERT!", "#DIV/0!", "#NAME?"),  # noqa: RUF001
        *("#¡VALOR!", "#¿NOMBRE?", "#ИМЯ?", "#DEEL/0!", "#NENÍ_K_DISPOZICI", "Err:502"),
    ],
)
@pytest.mark.parametrize("column", ["image", "labels", "group", "split"])
def test_an_error_in_a_csv_is_no_name(read_csv, error, column):
    row = {"image": "b.jpg", "labels": "scab", "group": "f2", "split": "test"} | {column: error}
    with pytest.raises(
        FarzooError, match=f"row 3: the column '{column}' has the spreadsheet error"
    ) as caught:
        read_csv(as_csv([row.keys(), ["a.jpg", "rust", "f1", "train"], row.values()]))
    assert error in str(caught.value)


@pytest.mark.parametrize(
    ("text", "place"),
    [
        ("image,rust,scab,mite\na.jpg,1,0,#REF!\nb.jpg,0,1,#REF!", "row 2: the column 'mite'"),
        ("image,rust,scab,mite\na.jpg,1,0,1\nb.jpg,0,1,#N/A\nc.jpg,0,1,#N/A", "row 3: the column 'mite'"),
        ("image,rust,#REF!\na.jpg,1,0\nb.jpg,0,1", "row 1: the column 'number 3'"),
        ("Bild,Befund,Sorte\na.jpg,#NV,Gala\nb.jpg,#NV,Fuji", "row 2: the column 'Befund'"),
        ("image,label,Teil\na.jpg,rust,train\nb.jpg,rust,test\nc.jpg,rust,#NV", "row 4: the column 'Teil'"),
        ("image,label,subset\na.jpg,rust,#REF!", "row 2: the column 'subset'"),
        ("image,label,present\na.jpg,rust,#REF!", "row 2: the column 'present'"),
    ],
)
def test_errors_do_not_hide_what_a_column_is_for(read_csv, text, place):
    with pytest.raises(FarzooError, match=f"{place} has the spreadsheet error"):
        read_csv(text)


def test_errors_that_are_not_read_stop_nothing(read_xlsx):
    error = XLSX["#N/A"]
    rows = [["a.jpg", "rust", error, NO_VALUE], ["b.jpg", "scab", 3, NO_VALUE, error], ["", error]]
    table = read_xlsx(["image", "class", "weight", "price"], *rows)
    assert contents(table) == {"a.jpg": ["rust"], "b.jpg": ["scab"]}
    rows = [["image", "rust", "scab", "weight"], ["a.jpg", 1, 0, error], ["b.jpg", 0, 1, 130]]
    assert contents(read_xlsx(*rows)) == contents(table)


def test_names_may_start_with_a_hash(read_csv):
    assert read_csv("image,label\na.jpg,#1\nb.jpg,#A\nc.jpg,N/A\n").labels == ("#1", "#A", "N/A")


def test_a_formula_gives_its_stored_value_even_if_that_is_empty(read_xlsx, tmp_path):
    rust, empty = (Xml(f'<c t="str"><f>Z1</f><v>{value}</v></c>') for value in ("rust", ""))
    expected = {"a.jpg": ["rust"], "b.jpg": []}
    assert contents(read_xlsx(["image", "labels"], ["a.jpg", rust], ["b.jpg", empty])) == expected
    write_ods(tmp_path / "b.ods", [["image", "labels"], ["a.jpg", "rust"], ["b.jpg", ods_formula("", "")]])
    assert contents(read(tmp_path / "b.ods")) == expected


def test_a_formula_is_placed_by_its_reference(read_xlsx):
    header = ["image", *[""] * 26, "labels"]
    with pytest.raises(FarzooError, match=r"row 2: the column 'labels' .*no stored value"):
        read_xlsx(header, ["a.jpg", Xml('<c r="AB2"><f>Z1</f></c>')])


def test_the_zero_of_a_workbook_that_was_never_calculated_is_no_value(read_xlsx):
    rows = [["image", "rust", "scab"], ["a.jpg", 1, Xml("<c><f>Z1</f><v>0</v></c>")]]
    assert contents(read_xlsx(*rows)) == {"a.jpg": ["rust"]}
    with pytest.raises(FarzooError, match=r"row 2: the column 'scab' .*no stored value"):
        read_xlsx(*rows, settings='<calcPr fullCalcOnLoad="1"/>')


def test_a_merged_label_in_ods_holds_for_each_of_its_rows(tmp_path):
    merged = Xml(
        '<table:table-cell office:value-type="string" table:number-rows-spanned="2">'
        "<text:p>rust</text:p></table:table-cell>"
    )
    rows = [["a.jpg", merged], ["b.jpg", Xml("<table:covered-table-cell/>")], ["c.jpg", ""]]
    write_ods(tmp_path / "labels.ods", [["image", "labels"], *rows])
    assert contents(read(tmp_path)) == {"a.jpg": ["rust"], "b.jpg": ["rust"], "c.jpg": []}


def test_an_error_is_no_node_of_a_taxonomy(tmp_path):
    write_xlsx(tmp_path / "t.xlsx", {"Trees": [["child", "parent"], ["oak", "tree"], ["elm", XLSX["#N/A"]]]})
    with pytest.raises(FarzooError, match=r"row 3: the column 'parent' .*#N/A"):
        read_ontology(tmp_path / "t.xlsx")

import csv
import random

import pytest

from data.making import TRUTH, as_csv, contents, read, summary, touch, write_xlsx
from farzoo.data.sample import UNKNOWN
from farzoo.data.spreadsheet import write_csv
from farzoo.errors import FarzooError
from farzoo.tasks import Task

JOINED = "image,labels\na.jpg,rust\nb.jpg,rust|scab\nc.jpg,\nd.jpg,scab\n"

SAME_DATA = {
    "joined": JOINED,
    "0/1 columns": "image,rust,scab\na.jpg,1,0\nb.jpg,1,1\nc.jpg,0,0\nd.jpg,0,1\n",
    "0/1 columns in other words and order": "scab,id,rust\nno,a,TRUE\nyes,b,1.0\nFALSE,c,0.0\nY,d,n\n",
    "ticks": "image,rust,scab\na.jpg,x,\nb.jpg,X,x\nc.jpg,,\nd.jpg,,x\n",
    "a row for each label": "id,label\na,rust\nb,rust\nc,\nb,scab\nd,scab\nd,scab\n",
    "a row for each answer": "id,label,present\na,rust,1\nb,rust,1\nb,scab,1\nc,rust,0\nd,scab,1",
    "numbered columns": "image,label 1,label 2\na.jpg,rust,\nb.jpg,rust,scab\nc.jpg,,\nd.jpg,scab,\n",
    "lists": "image,labels\na.jpg,['rust']\nb.jpg,\"['rust', 'scab']\"\nc.jpg,[]\nd.jpg,['scab']\n",
    "semicolons": JOINED.replace(",", ";"),
    "semicolons, with commas in cells": JOINED.replace(",", ";").replace("|", ","),
    "tabs": JOINED.replace(",", "\t"),
    "spaces after commas": JOINED.replace(",", ", "),
    "CRLF": JOINED.replace("\n", "\r\n"),
    "CR": JOINED.replace("\n", "\r"),
    "empty rows": JOINED.replace("\n", "\n\n,\n"),
    "a title": "Orchard 3, March\nImage labels\n\n" + JOINED,
    "sep=": "sep=;\n" + JOINED.replace(",", ";"),
    "a Markdown fence": f"```csv\n{JOINED}```\n",
    "an unnamed index": ",image,labels\n0,a.jpg,rust\n1,b.jpg,rust;scab\n2,c.jpg,\n3,d.jpg,scab\n",
    "two files joined": JOINED.replace("c.jpg", "image,labels\nc.jpg"),
    "unusual headers": JOINED.replace("image,labels", "Bild,Befund"),
    "a serial number too": "id,File name,class\n1,a.jpg,rust\n2,b.jpg,rust;scab\n3,c.jpg,\n4,d.jpg,scab\n",
    **{f"{name} as header": JOINED.replace("image", name) for name in ("Image", "ID", "filename", "path")},
    **{f"joined by '{mark}'": JOINED.replace("rust|scab", f'"scab{mark}rust"') for mark in [*";,+ \n", ", "]},
}


@pytest.mark.parametrize("form", SAME_DATA)
def test_every_ordinary_form_gives_the_same_data(read_csv, form):
    table = read_csv(SAME_DATA[form])
    assert contents(table) == TRUTH
    assert table.labels == ("rust", "scab")
    assert all(path.exists() for path in table.paths)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        *((encoding, ["裂果", "霉变", "黄皮"]) for encoding in ("utf-8", "utf-8-sig", "utf-16", "gbk")),
        *(
            ("cp1252", [name, "ok"])
            for name in ("Fäule", "décoloré", "pequeño", "Größe", "brûlure", "Ätzung")
        ),
    ],
)
def test_encodings(read_csv, encoding, names):
    rows = list(zip(TRUTH, names, strict=False))
    table = read_csv(as_csv([("image", "labels"), *rows]), encoding)
    assert contents(table) == {image: [name] for image, name in rows}


def test_a_rare_encoding_can_be_named(read_csv):
    assert read_csv("image,labels\na.jpg,ржавчина\n", "cp1251", encoding="cp1251").labels == ("ржавчина",)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("image,labels\n", "no rows"),
        ("a.jpg,1,0\nb.jpg,0,1\n", "no header row"),
        ("a.jpg\nb.jpg\n", "no header row"),
        ("image,labels\na.jpg,rust\nb.jpg,rust,scab\n", "row 3: 'scab' is in a column with no header"),
        ('image,labels\na.jpg,"rust\nb.jpg,scab\n', "row 2: a quotation mark is not closed"),
        ('image,labels\na.jpg,rust\nb.jpg,"scab\n', "row 3: a quotation mark is not closed"),
        ('image,labels\na.jpg,"rust\nb.jpg,"scab\n', "row 2: a quotation mark is not closed"),
        ("image,labels\na.jpg,rust\n,scab\n", "row 3: it has labels but no 'image'"),
        ("image,labels,split\na.jpg,rust,trian\n", "row 2: the split is 'trian'"),
        ("image,labels,split\na.jpg,rust,train\na.jpg,scab,test\n", "rows 2 and 3"),
        ("image,colour,kind\na.jpg,red,rust\n", "data.label_column"),
        ("image,rust,Rust\na.jpg,1,0\n", "two columns are named 'rust'"),
        ("image,rust,scab\na.jpg,1,0\nb.jpg,maybe,1\n", "row 3: the column 'rust' has 'maybe'"),
        ("image,rust,scab\na.jpg,2,0\nb.jpg,3,1\nc.jpg,0,1\n", "row 2: the column 'rust' has '2'"),
        ("image,rust,scab\na.jpg,1,0\nb.jpg,0,\n", "row 3: the column 'scab' is blank"),
        ("image,labels\na.jpg,rust;scab\nb.jpg,rust|scab\n", "row 3: .*\n.*data.separator"),
        ("image,labels\na.jpg,rust;scab\nb.jpg,rust scab\n", "row 3: .*several labels"),
        ('image,labels\na.jpg,rust\nb.jpg,"rust, mild"\n', "row 3: 'rust, mild' may be one label"),
        ("image,labels\na.jpg,rust+scab\nb.jpg,mite+scab\n", "may be one label"),
        ("image,labels\na.jpg,rust\nb.jpg,scab\nc.jpg,scab rust\nd.jpg,bare land\n", "row 5: 'bare land'"),
        ("image,labels\na.jpg,rust scab\nb.jpg,mite scab\nc.jpg,mite rust\n", "may be one label"),
        ("image,labels\na.jpg,rust\nb.jpg,OK\nc.jpg,\n", "row 4: .*'OK'.\n.*data.blank=unlabelled"),
    ],
)
def test_a_faulty_or_ambiguous_table_is_refused_with_its_cause(read_csv, text, message):
    with pytest.raises(FarzooError, match=message) as caught:
        read_csv(text)
    assert "labels.csv" in str(caught.value)


def test_real_names_are_not_cut(read_csv):
    names = ["Beaches, dunes, sands", "bare land", "forest", "mixed forest"]
    table = read_csv(as_csv([("image", "class"), *zip(TRUTH, names, strict=True)]))
    assert set(table.labels) == set(names)
    assert table.task == "single-label"
    assert "one label each: 'mixed forest'" in summary(table)


def test_a_name_in_the_taxonomy_is_not_cut(read_csv, tmp_path):
    (tmp_path / "taxonomy.csv").write_text("child,parent\nsea,all\ngrass,all\nsea grass,all\n")
    table = read_csv("image,labels\na.jpg,sea\nb.jpg,grass\nc.jpg,sea grass\n")
    assert table.labels == ("grass", "sea", "sea grass")
    assert ("sea grass", "all") in table.taxonomy.edges


@pytest.mark.parametrize(("separator", "labels"), [(",", ["mild", "rust"]), ("none", ["rust, mild"])])
def test_the_separator_can_be_stated(read_csv, separator, labels):
    table = read_csv('image,labels\na.jpg,rust\nb.jpg,"rust, mild"\n', separator=separator)
    assert contents(table)["b.jpg"] == labels


def test_names_that_look_like_missing_values_or_numbers_stay_names(read_csv):
    names = ["NA", "None", "nan", "01", "1", "352", "bare land", "裂果"]
    assert set(read_csv(f"image,labels\na.jpg,{';'.join(names)}\n").labels) == set(names)
    assert read_csv("image,label\na.jpg,0\nb.jpg,1\n").labels == ("0", "1")


def test_spellings_of_one_label_are_merged(read_csv):
    table = read_csv("image,labels\na.jpg,Rust\nb.jpg,rust\nc.jpg, rust \n")
    assert table.labels == ("rust",)
    assert "'rust', 'Rust' are read as one label" in summary(table)


def test_an_empty_cell_is_an_image_with_no_defect(read_csv):
    assert "no defect: 1 image" in summary(read_csv(JOINED))


def test_a_half_finished_sheet_needs_a_word_on_its_blanks(read_csv):
    text = "image,labels\n" + "".join(f"{n}.jpg,{'rust' if n < 20 and n % 3 else ''}\n" for n in range(40))
    with pytest.raises(FarzooError, match="row 22: the last 20 rows"):
        read_csv(text)
    assert len(read_csv(text, blank="negative")) == 40
    assert len(read_csv(text, blank="unlabelled")) == 13


def test_a_question_mark_is_unknown(read_csv):
    table = read_csv("image,rust,scab\na.jpg,1,?\nb.jpg,0,1\n")
    assert table.targets.tolist() == [[1, UNKNOWN], [0, 1]]
    blank = read_csv("image,rust,scab\na.jpg,1,\nb.jpg,0,1\n", blank="unlabelled")
    assert blank.targets.tolist() == table.targets.tolist()


def test_extra_columns_are_named_and_can_be_overridden(read_csv):
    text = "Fruit no.,image,rust,scab,shift,checked\n1,a.jpg,1,0,1,yes\n1,b.jpg,0,1,2,no\n2,c.jpg,0,1,1,yes\n"
    table = read_csv(text)
    assert (table.labels, table.task) == (("rust", "scab"), "single-label")
    assert "ignored: 'Fruit no.', 'shift', 'checked'" in summary(table)

    table = read_csv(text, label_columns="rust, checked", group="fruit no.", task="multi-label")
    assert (table.labels, list(table.groups)) == (("checked", "rust"), ["1", "1", "2"])
    assert read_csv(text, label_column="shift").labels == ("1", "2")
    with pytest.raises(FarzooError, match="Did you mean 'scab'"):
        read_csv(text, ignore_columns="scap")


def test_a_workbook_keeps_numbers_as_they_look(tmp_path):
    touch(tmp_path, "007.jpg", "12.jpg")
    sheets = {"Notes": [["Made in March"]], "Fruit": [["Title"], ["id", "class"], [7, 352], [12, "01"]]}
    write_xlsx(tmp_path / "labels.xlsx", sheets)
    table = read(tmp_path)
    assert contents(table) == {"007.jpg": ["352"], "12.jpg": ["01"]}
    assert "sheet 'Fruit' (not 'Notes')" in summary(table)


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    rows = [
        ["image", "label", "group"],
        ["a.jpg", "rust", "f1"],
        ["b.jpg", "scab", ""],
        ["c.jpg", "scab", "f2"],
    ]
    write_xlsx(tmp_path / "labels.xlsx", {"Fruit": rows}, merged="C2:C3")
    assert list(read(tmp_path).groups) == ["f1", "f1", "f2"]


def test_two_sheets_of_labels_need_a_choice(tmp_path):
    sheets = {"May": [["image", "rust"], ["a.jpg", True]], "June": [["image", "scab"], ["b.jpg", True]]}
    write_xlsx(tmp_path / "labels.xlsx", sheets)
    with pytest.raises(FarzooError, match=r"'May', 'June'.*\n.*data.sheet"):
        read(tmp_path)
    assert contents(read(tmp_path, sheet="june")) == {"b.jpg": ["scab"]}


def test_predictions_are_proposals_unless_confirmed(tmp_path):
    touch(tmp_path, *TRUTH)
    header = ["image", "labels", "review", "error", "model", "p:=1+1", "p:a;b", "confirmed"]
    rows = [
        ["a.jpg", "=1+1;a;b", False, "", "m", 0.9, 0.8, ""],
        ["b.jpg", "a;b", True, "", "m", 0.1, 0.6, "yes"],
        ["c.jpg", "", True, "the file is empty", "m", None, None, ""],
    ]
    write_csv(tmp_path / "labels.csv", header, rows)
    table = read(tmp_path)
    assert contents(table) == {"a.jpg": ["=1+1", "a;b"], "b.jpg": ["a;b"]}
    assert (list(table.splits), list(table.proposed)) == (["train", ""], [True, False])
    assert "1 row with an error" in summary(table)


def test_our_csv_holds_no_formula_and_reads_back(tmp_path):
    names = ["=1+1", "+a", "-b", "@c", "'=d", "'e", "<b>x</b>", 'say "hi"', "裂果"]
    write_csv(
        tmp_path / "labels.csv", ["image", "labels"], [(f"={n}.jpg", name) for n, name in enumerate(names)]
    )
    assert (tmp_path / "labels.csv").read_bytes().startswith(b"\xef\xbb\xbf")
    with (tmp_path / "labels.csv").open(encoding="utf-8-sig") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell[0] in "=+-@"]
    assert contents(read(tmp_path)) == {f"={n}.jpg": [name] for n, name in enumerate(names)}


def test_evaluation_data_is_matched_to_a_model_by_name(read_csv):
    table = read_csv(JOINED)
    aligned = table.with_labels(("Scab", "mite", "Rust"), Task("multi-label"))
    assert aligned.targets.tolist() == [[0, 0, 1], [1, 0, 1], [0, 0, 0], [1, 0, 0]]
    with pytest.raises(FarzooError, match="the model lacks: 'scab'"):
        table.with_labels(("rust", "mite"), Task("multi-label"))
    with pytest.raises(FarzooError, match=r"multi-label data: 'b.jpg' has 'rust', 'scab'"):
        table.with_labels(("rust", "scab"), Task("single-label"))


@pytest.mark.parametrize(
    ("limit", "message"),
    [
        ("tables.grid.MAX_ROWS", "rows, which is the limit"),
        ("assemble.MAX_LABELS", "limit is 1"),
        ("reading.MAX_FILE_BYTES", "MB"),
    ],
)
def test_limits(read_csv, monkeypatch, limit, message):
    monkeypatch.setattr(f"farzoo.data.readers.{limit}", 1)
    with pytest.raises(FarzooError, match=message):
        read_csv(JOINED)


@pytest.mark.parametrize("seed", range(80))
def test_any_mix_of_shape_and_dialect_reads_back(tmp_path, seed):
    pick = random.Random(seed)
    labels = pick.sample(
        ["rust", "NA", "None", "01", "352", "bare land", "décoloré", "Beaches, dunes", "<b>"], 3
    )
    truth = {f"{n:03}.jpg": sorted(pick.sample(labels, pick.randint(n < 6, 3))) for n in range(12)}
    touch(tmp_path / pick.choice([".", "images"]), *truth)
    written = {name: pick.choice([name, name.upper(), name[:3]]) for name in truth}
    yes, no = pick.choice([("1", "0"), ("TRUE", "FALSE"), ("yes", "no"), ("x", ""), ("1.0", "0.0")])
    mark = pick.choice([";", "|", "; "])
    header, rows = pick.choice(
        [
            (["Labels"], [[written[n], mark.join(truth[n])] for n in truth]),
            (["label"], [[written[n], label] for n in truth for label in truth[n] or [""]]),
            (labels, [[written[n], *(yes if label in truth[n] else no for label in labels)] for n in truth]),
        ]
    )
    table = [[pick.choice(["image", "Image", "ID", "file_name", "path"]), *header], *rows]
    order = pick.sample(range(len(table[0])), len(table[0]))
    table = [[row[column] for column in order] for row in table]
    table.insert(pick.randrange(len(table)), [])
    text = as_csv(
        pick.choice([[], [["Harvest, week 3"], []]]) + table,
        delimiter=pick.choice(",;\t"),
        lineterminator=pick.choice(["\n", "\r\n"]),
        quoting=pick.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    )
    (tmp_path / "labels.csv").write_bytes(
        text.encode(pick.choice(["utf-8", "utf-8-sig", "utf-16", "cp1252"]))
    )
    assert {name: sorted(found) for name, found in contents(read(tmp_path)).items()} == truth

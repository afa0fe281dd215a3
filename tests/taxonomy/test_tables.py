from zipfile import ZipFile

import pytest

from farzoo.data.taxonomy import load_taxonomy
from farzoo.errors import FarzooError

CLEAN = "child,parent\npêche,fruit\n01,fruit\nfruit,NA\n"
EDGES = (("01", "fruit"), ("fruit", "NA"), ("pêche", "fruit"))


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        # A lone ê is as well the ę of Windows-1250.
        ("Fruits récoltés à la main;\n" + CLEAN.replace(",", ";"), "cp1252"),
        (CLEAN.replace(",", "\t"), "utf-16"),
        ("sep=;\n" + CLEAN.replace(",", ";"), "utf-8"),
        ("Our fruit,\n,\n" + CLEAN.replace("\n", "\n\n"), "utf-8"),
        (CLEAN.replace(",", " , ").replace("ê", "e\u0302"), "utf-8"),
        (",Parent,note,CHILD\n0,fruit,,pêche\n1,fruit,new,01\n2,NA,,fruit\n3,,,NA\n", "utf-8"),
    ],
)
def test_a_table_as_spreadsheets_save_it(write, text, encoding):
    assert load_taxonomy(write("t.csv", text, encoding), ["01", "pêche"]).edges == EDGES


def workbook(**sheets):
    def cell(value):
        if isinstance(value, int):
            return f"<c><v>{value}</v></c>"
        return f'<c t="inlineStr"><is><t>{value}</t></is></c>'

    listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationship Id="{0}" Type="{1}" Target="{2}"/>'.format
    links = "".join(link(name, f"{kind}/worksheet", f"worksheets/{name}.xml") for name in sheets)
    with ZipFile("t.xlsx", "w") as book:
        main = link("main", f"{kind}/officeDocument", "xl/workbook.xml")
        book.writestr("_rels/.rels", f"<Relationships>{main}</Relationships>")
        book.writestr("xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            body = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            book.writestr(
                f"xl/worksheets/{name}.xml", f"<worksheet><sheetData>{body}</sheetData></worksheet>"
            )
    return "t.xlsx"


def test_a_workbook_is_read_from_the_one_sheet_with_the_header():
    rows = [["Child", "Parent"], [311, 31], ["pêche", 31]]
    taxonomy = load_taxonomy(workbook(notes=[["Our fruit"]], tree=rows), ["311", "pêche"])
    assert taxonomy.edges == (("311", "31"), ("pêche", "31"))
    with pytest.raises(FarzooError, match=r"several sheets.*'old', 'new'"):
        load_taxonomy(workbook(old=rows, new=rows), ["311"])


def test_a_parent_in_another_spelling_is_the_same_node(write, caplog):
    path = write("t.csv", "child,parent\nfig,Dry fruit\ndate,dry_fruit\ndry fruit,food\n")
    assert load_taxonomy(path, ["date", "fig"]).path("fig") == ("food", "dry fruit", "fig")
    assert "'Dry fruit' is read as 'dry fruit'" in caplog.text


def test_spellings_that_a_row_links_stay_apart(write):
    path = write("t.csv", "child,parent\nShrub,forest\nForest,forest\n")
    assert load_taxonomy(path, ["Forest", "Shrub"]).edges == (("Forest", "forest"), ("Shrub", "forest"))


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("oak,tree\npine,tree\n", "columns child and parent"),
        ("child,parent\noak,tree\n,tree\n", "row 3: the child of 'tree' is blank"),
        ("child,parent\noak,tree\nBeaches, dunes,coast\n", "row 3"),
        ("child,parent,parent\noak,tree,timber\n", "two columns"),
    ],
)
def test_an_ambiguous_table_stops(write, text, cause):
    with pytest.raises(FarzooError, match=cause):
        load_taxonomy(write("t.csv", text), ["oak"])

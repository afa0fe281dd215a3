import pytest

from data.making import as_csv, contents, read
from farzoo.errors import FarzooError
from farzoo.text import decode_text

LABELS = [
    ("shift_jis", ["さび病", "ひび割れ", "正常"]),
    ("cp932", ["傷①", "汚れ"]),
    ("euc_kr", ["녹병", "균열", "정상"]),
    ("cp1250", ["pęknięcie", "pleśń", "zgniły"]),
    ("cp1250", ["poškození", "plíseň", "rez"]),
    ("cp1251", ["ржавчина", "парша"]),
    ("gbk", ["裂果", "霉变", "黄皮"]),
    ("cp1252", ["pequeño", "daño", "pudrición"]),
    *((encoding, ["裂果", "décoloré"]) for encoding in ("utf-8", "utf-8-sig", "utf-16")),
]


@pytest.mark.parametrize(("encoding", "names"), LABELS)
def test_a_short_table(read_csv, encoding, names):
    rows = [(f"{number}.jpg", name) for number, name in enumerate(names)]
    table = read_csv(as_csv([("image", "labels"), *rows]), encoding)
    assert contents(table) == {image: [name] for image, name in rows}


@pytest.mark.parametrize(("encoding", "names"), LABELS)
def test_a_long_table_whose_only_label_beyond_ascii_is_near_its_end(encoding, names):
    rows = [(f"IMG_{number:05}.jpg", names[0] if number == 19_990 else "rust") for number in range(20_000)]
    text = as_csv([("image", "labels"), *rows])
    assert decode_text(text.encode(encoding))[0].splitlines() == text.splitlines()


def test_pascal_voc_in_gbk_with_one_file_saved_again(tmp_path):
    names = {"a": "裂果", "b": "霉变", "c": "黄皮", "d": "划痕"}
    for stem, name in names.items():
        (tmp_path / f"{stem}.jpg").touch()
        xml = f"<annotation><object><name>{name}</name></object></annotation>"
        (tmp_path / f"{stem}.xml").write_bytes(xml.encode("utf-8" if stem == "d" else "gbk"))
    assert contents(read(tmp_path)) == {f"{stem}.jpg": [name] for stem, name in names.items()}


@pytest.mark.parametrize("encoding", ["utf-8", "no-such-encoding"])
def test_a_wrongly_named_encoding_is_refused(read_csv, encoding):
    with pytest.raises(FarzooError, match=f"is not text in {encoding}"):
        read_csv("image,labels\na.jpg,ржавчина\n", "cp1251", encoding=encoding)

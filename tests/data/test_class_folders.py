import pytest

from data.following import advised, options_in
from data.making import contents, read, summary, touch
from farzoo.errors import FarzooError


@pytest.mark.parametrize("above", ["", "unpacked/"])
def test_given_splits_are_kept_and_classes_match_by_name(tmp_path, above):
    touch(tmp_path / above, "Train/elm/1.jpg", "Train/oak/2.jpg", "valid/Oak/3.jpg", "test/oak/4.jpg")
    (tmp_path / above / "test/elm").mkdir()
    table = read(tmp_path)
    assert contents(table) == {"1.jpg": ["elm"], "2.jpg": ["oak"], "3.jpg": ["oak"], "4.jpg": ["oak"]}
    assert list(table.splits) == ["train", "train", "test", "val"]
    assert (table.task, table.taxonomy) == ("single-label", None)


def test_junk_loose_images_and_empty_folders_are_no_classes(tmp_path):
    junk = (".DS_Store", "._a.jpg", "__MACOSX/oak/a.jpg", ".ipynb_checkpoints/a.jpg", "Thumbs.db")
    touch(tmp_path, "oak/1.jpg", "elm/2.jpg", "cover.jpg", *junk)
    touch(tmp_path / "oak", *junk)
    touch(tmp_path / "ash", *junk)
    table = read(tmp_path)
    assert contents(table) == {"1.jpg": ["oak"], "2.jpg": ["elm"]}
    assert "'cover.jpg'" in summary(table)
    assert "hold no images: the folders 'ash'" in summary(table)


def test_nested_folders_are_a_taxonomy(tmp_path):
    touch(tmp_path / "land", "tree/oak/1.jpg", "tree/elm/2.jpg", "tree/3.jpg", "water/water/4.jpg")
    table = read(tmp_path)
    assert table.labels == ("elm", "oak", "tree", "water")
    assert set(table.taxonomy.edges) == {
        ("oak", "tree"),
        ("elm", "tree"),
        ("tree", "land"),
        ("water", "land"),
    }


def test_a_class_with_no_relative_is_still_in_the_taxonomy(tmp_path):
    touch(tmp_path, "tree/oak/1.jpg", "water/2.jpg")
    assert read(tmp_path).taxonomy.distance("oak", "water") == 3


def test_a_plus_joins_two_labels(tmp_path):
    touch(tmp_path, "cracking+peeling/1.jpg", "A+/2.jpg")
    table = read(tmp_path)
    assert (contents(table), table.task) == (
        {"1.jpg": ["cracking", "peeling"], "2.jpg": ["A+"]},
        "multi-label",
    )
    assert read(tmp_path, separator="none").labels == ("A+", "cracking+peeling")


def test_folders_of_one_name_need_a_choice(tmp_path):
    touch(tmp_path, "apple/good/1.jpg", "pear/good/2.jpg", "pear/bad/3.jpg")
    with pytest.raises(FarzooError, match="'apple/good', 'pear/good' have the same name"):
        read(tmp_path)
    assert read(tmp_path, folders="leaf").labels == ("bad", "good")
    assert read(tmp_path, folders="top").labels == ("apple", "pear")
    assert ("pear/good", "pear") in read(tmp_path, folders="path").taxonomy.edges


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (["train/oak/1.jpg", "extra/2.jpg"], "beside them 'extra'"),
        (["images/1.jpg"], "no labels file"),
        (["notes.txt"], "no images"),
    ],
)
def test_a_folder_that_is_not_classes_is_refused(tmp_path, files, message):
    touch(tmp_path, *files)
    with pytest.raises(FarzooError, match=message):
        read(tmp_path)


def placed(table):
    return [(split, *table.labels_of(row)) for row, split in enumerate(table.splits)]


@pytest.mark.parametrize(
    ("train", "test"),
    [("seg_train/seg_train", "seg_test/seg_test"), ("TrainingSet", "testdata"), ("leaf_train", "leaf_test")],
)
def test_splits_are_known_by_longer_names(tmp_path, train, test):
    touch(tmp_path, f"{train}/oak/1.jpg", f"{test}/elm/2.jpg", "seg_pred/seg_pred/3.jpg")
    table = read(tmp_path)
    assert (sorted(placed(table)), table.taxonomy) == ([("test", "elm"), ("train", "oak")], None)
    assert "left out: 1 image on disk ('3.jpg')" in summary(table)


@pytest.mark.parametrize(
    ("folders", "places"),
    [
        (["bus", "train"], [("", "bus"), ("", "train")]),
        (["all/bus/Imgs", "all/train/Imgs"], [("", "bus"), ("", "train")]),
        (["test_tube", "train station"], [("", "test_tube"), ("", "train station")]),
        (
            ["test/train", "train/bus", "train/train"],
            [("test", "train"), ("train", "bus"), ("train", "train")],
        ),
        (["train/flask", "train/test"], [("train", "flask"), ("train", "test")]),
        (["elm/test", "elm/train", "oak/train"], [("test", "elm"), ("train", "elm"), ("train", "oak")]),
        (["test/test", "train/train/elm", "train/train/oak"], [("train", "elm"), ("train", "oak")]),
        (["drawing", "photo"], [("", "drawing"), ("", "photo")]),
        (["Data/elm/photos", "Data/oak/photos"], [("", "elm"), ("", "oak")]),
    ],
)
def test_classes_are_told_from_splits_and_packaging(tmp_path, folders, places):
    touch(tmp_path, *(f"{folder}/1.jpg" for folder in folders))
    table = read(tmp_path)
    assert (placed(table), table.taxonomy) == (places, None)


def test_a_test_folder_beside_the_classes_needs_a_choice(tmp_path):
    touch(tmp_path, "flask/1.jpg", "test/2.jpg")
    (table,) = advised(tmp_path, "'test' may be a class")
    assert placed(table) == [("", "flask"), ("", "test")]


@pytest.mark.parametrize("above", ["", "unpacked/"])
def test_several_products_need_a_choice(tmp_path, above):
    touch(tmp_path / above, "nut/train/good/1.jpg", "nut/test/bent/1.jpg", "pin/train/good/1.jpg")
    leaf, path, top = advised(tmp_path, "have the same name")
    assert placed(leaf) == [("test", "bent"), ("train", "good"), ("train", "good")]
    assert path.labels == tuple(above + name for name in ("nut/bent", "nut/good", "pin/good"))
    assert placed(top) == [("test", "nut"), ("train", "nut"), ("train", "pin")]


def test_a_photo_in_several_class_folders_has_all_their_labels(tmp_path):
    files = {
        "dent/1.jpg": "a",
        "chip/1.jpg": "a",
        "dent/2.jpg": "bx",
        "chip/2.jpg": "cx",
        "no_label/3.jpg": "d",
    }
    touch(tmp_path, *files)
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    table = read(tmp_path)
    assert placed(table) == [("", "chip", "dent"), ("", "chip"), ("", "dent"), ("",)]
    assert "all their labels: 1 image ('1.jpg')" in summary(table)
    (tmp_path / "no_label/3.jpg").unlink()
    (option,) = options_in(summary(table))
    assert len(read(tmp_path, **option)) == 4


@pytest.mark.parametrize("folders", [("dent", "good"), ("dent", "no_label"), ("train/dent", "test/chip")])
def test_copies_that_contradict_each_other_or_leak_stay_apart(tmp_path, folders):
    for folder in folders:
        touch(tmp_path, f"{folder}/1.jpg")
        (tmp_path / folder / "1.jpg").write_text("same")
    assert len(read(tmp_path)) == 2

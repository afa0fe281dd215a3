import pytest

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

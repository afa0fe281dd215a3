import unicodedata
from pathlib import Path

import pytest

from data.making import contents, read, summary, touch
from farzoo.data.walk import find_images
from farzoo.errors import FarzooError


def read_names(folder, *names, **options):
    rows = "".join(f"{name},rust\n" for name in names)
    (folder / "labels.csv").write_text(f"image,labels\n{rows}", encoding="utf-8")
    return read(folder, **options)


@pytest.mark.parametrize(
    ("written", "on_disk"),
    [
        ("007", "007.jpg"),
        ("7", "images/007.png"),
        ("a.jpg", "images/a.jpg"),
        ("a.jpg", "photos/may/a.jpg"),
        ("./images/a.jpg", "images/a.jpg"),
        ("sub\\a.jpg", "sub/a.jpg"),
        ("SUB/A.JPG", "Images/sub/a.jpg"),
        ("C:\\Users\\me\\sub\\a.jpg", "images/sub/a.jpg"),
        ("café.jpg", unicodedata.normalize("NFD", "café.jpg")),
    ],
)
def test_an_image_is_found_however_it_is_written(tmp_path, written, on_disk):
    touch(tmp_path, on_disk)
    table = read_names(tmp_path, written)
    assert (list(table.paths), list(table.names)) == ([tmp_path / on_disk], [on_disk])


@pytest.mark.parametrize(
    "files", [("a.jpg", "a.png"), ("a.jpg", "images/a.jpg"), ("may/a.jpg", "june/a.jpg")]
)
def test_two_possible_files_are_both_named(tmp_path, files):
    touch(tmp_path, *files)
    with pytest.raises(FarzooError, match="row 2") as caught:
        read_names(tmp_path, "a")
    assert all(str(tmp_path / file) in str(caught.value) for file in files)


def test_a_missing_image_is_not_replaced_by_a_namesake(tmp_path):
    touch(tmp_path, "june/a.jpg", "b.jpg")
    assert not read_names(tmp_path, "may/a.jpg").paths[0].exists()
    with pytest.raises(FarzooError, match="both lead to"):
        read_names(tmp_path, "may/b.jpg", "june/b.jpg")


def test_masks_beside_the_images_are_ignored(tmp_path):
    touch(tmp_path, "images/a.jpg", "masks/a.png", "SYNTHETIC")
    table = read_names(tmp_path, "a")
    assert list(table.names) == ["images/a.jpg"]
    assert table.synthetic
    assert "left out" not in summary(table)


def test_images_may_be_elsewhere(tmp_path):
    touch(tmp_path, "photos/a.jpg", "sheets/a.jpg")
    photo = tmp_path / "photos/a.jpg"
    assert read_names(tmp_path / "sheets", "a.jpg", images=tmp_path / "photos").paths[0] == photo
    assert read_names(tmp_path / "sheets", "../photos/a.jpg").paths[0] == photo
    assert read_names(tmp_path / "sheets", photo).paths[0] == photo


def test_predictions_name_images_from_the_working_folder(tmp_path):
    touch(Path.cwd(), "new/a.jpg")
    (tmp_path / "out.csv").write_text("image,labels,p:rust\nnew/a.jpg,rust,0.9\n")
    assert read(tmp_path / "out.csv").paths[0] == Path.cwd() / "new/a.jpg"


def test_an_image_that_the_table_lacks_is_counted(tmp_path):
    touch(tmp_path, "images/a.jpg", "images/b.jpg", "images/._b.jpg")
    table = read_names(tmp_path, "a.jpg")
    assert len(table) == 1
    assert "left out: 1 image on disk ('b.jpg')" in summary(table)


def test_labels_wins_and_otherwise_two_candidates_are_named(tmp_path):
    (tmp_path / "may.csv").write_text("image,labels\na.jpg,scab\n")
    (tmp_path / "prices.csv").write_text("grade,price\nA,3\n")
    assert read(tmp_path).labels == ("scab",)
    (tmp_path / "june.tsv").write_text("image\tlabels\na.jpg\tmite\n")
    with pytest.raises(FarzooError, match=r"'june.tsv', 'may.csv'"):
        read(tmp_path)
    assert read_names(tmp_path, "a.jpg").labels == ("rust",)


def test_saved_predictions_do_not_replace_class_folders(tmp_path):
    touch(tmp_path, "oak/a.jpg")
    (tmp_path / "predictions.csv").write_text("image,labels,p:elm\noak/a.jpg,elm,0.9\n")
    assert contents(read(tmp_path)) == {"a.jpg": ["oak"]}


def test_groups_from_a_file_name_pattern(tmp_path):
    names = ("fruit1_a.jpg", "Fruit1_b.jpg", "fruit2_a.jpg", "other.jpg")
    groups = read_names(tmp_path, *names, group=r"^(\w+\d)_").groups
    assert list(groups) == ["Fruit1", "Fruit1", "fruit2", ""]
    with pytest.raises(FarzooError, match=r"not a column .* matches no file name"):
        read_names(tmp_path, *names, group="plot")


def test_find_images_keeps_order_and_skips_only_junk(tmp_path):
    touch(
        tmp_path, "b/2.JPG", "b/1.heic", "a.webp", "notes.txt", "b/._1.jpg", "__MACOSX/c.jpg", ".cache/d.png"
    )
    (tmp_path / "b/loop").symlink_to(tmp_path)
    found = [path.relative_to(tmp_path).as_posix() for path in find_images([tmp_path / "gone.jpg", tmp_path])]
    assert found == ["gone.jpg", "a.webp", "b/1.heic", "b/2.JPG"]

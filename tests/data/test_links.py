"""Symbolic links that lead nowhere, or back."""

import shutil
from pathlib import Path

import pytest

import farzoo
from data.making import contents, read, touch
from farzoo.data.walk import find_images
from farzoo.errors import FarzooError
from tiny import shrunk

VOC = "<annotation><object><name>oak</name></object></annotation>"
LAYOUTS = {
    "class folders": {"oak/a.jpg": ""},
    "split folders": {"train/oak/a.jpg": ""},
    "table": {"photos/a.jpg": "", "sheet.csv": "image,labels\na.jpg,oak\n"},
    "VOC": {"JPEGImages/a.jpg": "", "Annotations/a.xml": VOC},
    "YOLO": {"images/a.jpg": "", "labels/a.txt": "0 0 0 1 1", "data.yaml": "{train: images, names: [oak]}"},
}


def build(folder, layout):
    touch(folder, *LAYOUTS[layout])
    for name, text in LAYOUTS[layout].items():
        (folder / name).write_text(text)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_odd_links_change_nothing(tmp_path, layout):
    data = tmp_path / "data"
    build(data, layout)
    touch(tmp_path, "elsewhere/b.jpg")
    for folder in [data, *filter(Path.is_dir, data.rglob("*"))]:
        for name in ("loop", "loop.csv", "loop.json", "loop.xml", "ImageSets"):
            (folder / name).symlink_to(name)
        targets = {"gone": "nowhere", "long": "x" * 300, "here": ".", "up": "..", "outside": tmp_path}
        for name, target in targets.items():
            (folder / name).symlink_to(target)
    assert contents(read(data)) == {"a.jpg": ["oak"]}
    assert [path.name for path in find_images([data])] == ["a.jpg"]


def test_a_link_to_another_folder_is_followed(tmp_path):
    touch(tmp_path, "disk/a.jpg", "data/elm/b.jpg")
    (tmp_path / "data/oak").symlink_to(tmp_path / "disk")
    assert contents(read(tmp_path / "data")) == {"a.jpg": ["oak"], "b.jpg": ["elm"]}


@pytest.mark.parametrize(("layout", "name"), [("class folders", "labels.csv"), ("YOLO", "labels/b.txt")])
def test_labels_behind_a_broken_link_are_not_taken_for_absent(tmp_path, layout, name):
    build(tmp_path, layout)
    touch(tmp_path, "images/b.jpg")
    (tmp_path / name).symlink_to("nowhere")
    with pytest.raises(FarzooError, match=f"Cannot read .*{Path(name).name}"):
        read(tmp_path)


def test_a_looped_link_with_the_name_of_an_image_is_an_unreadable_image(classes):
    shutil.copytree(classes, ".", dirs_exist_ok=True)
    Path("taxonomy.csv").unlink()
    Path("loop").symlink_to("loop")
    run = farzoo.train("fast", ".", out="first", settings=shrunk("fast"), device="cpu", report=False)
    Path("new").mkdir()
    Path("new/loop.png").symlink_to("loop.png")
    shutil.copy("red/0.png", "new")

    rows = farzoo.load(run).predict("new")
    assert {Path(row.image).name: bool(row.error) for row in rows} == {"0.png": False, "loop.png": True}
    assert [bool(one.error) for one in farzoo.explain(run, "new")] == [False, True]
    unreadable = farzoo.review(run.folder, classes, unlabelled="new")["unreadable"]
    assert [Path(path).name for path in unreadable] == ["loop.png"]
    (problem,) = (problem for problem in farzoo.check(".").problems if problem.kind == "unreadable")
    assert problem.images == ("new/loop.png",)

"""Which files of a folder hold its labels."""

import json

import numpy as np
import pytest
from PIL import Image

import farzoo
from data.following import advised
from data.making import contents, photo, read, touch
from farzoo import FarzooError

PHOTOS = [f"{'ab'[number % 2]}/p{number:02}.jpg" for number in range(12)]
TABLE = "image,labels\n" + "".join(f"{name},{('rust', 'scab')[at < 4]}\n" for at, name in enumerate(PHOTOS))


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


@pytest.mark.parametrize("inside", ["set", "download/set"])
def test_a_table_further_down_is_read_and_not_the_folders(tmp_path, inside):
    touch(tmp_path / inside, *PHOTOS)
    write(tmp_path / inside, {"parts.csv": TABLE})
    assert read(tmp_path).labels == ("rust", "scab")


def test_a_table_at_the_top_wins_over_those_further_down(tmp_path):
    touch(tmp_path, *PHOTOS)
    write(tmp_path, {"parts.csv": TABLE, "old/parts.csv": TABLE.replace("rust", "mould"), "old/x.json": "{"})
    assert read(tmp_path).labels == ("rust", "scab")


UNKNOWN_FORMATS = {
    "one file": {"meta/all.json": json.dumps({"tags": {name[2:5]: 1 for name in PHOTOS}})},
    "elements": {
        "meta/all.xml": "<a>" + "".join(f'<b n="{n[2:]}"><rust>1</rust></b>' for n in PHOTOS) + "</a>"
    },
    "a file each": {f"notes/{name[2:5]}.json": '{"objects": []}' for name in PHOTOS},
    "a file each, with both endings": {f"ann/{name[2:]}.json": '{"objects": []}' for name in PHOTOS},
    "binary": {"data/train-0.parquet": "PAR1"},
}


@pytest.mark.parametrize("kind", UNKNOWN_FORMATS)
def test_labels_that_no_reader_knows_are_named_and_the_advice_reads_the_folders(tmp_path, kind):
    touch(tmp_path, *PHOTOS)
    write(tmp_path, UNKNOWN_FORMATS[kind])
    with pytest.raises(FarzooError, match=next(iter(UNKNOWN_FORMATS[kind]))) as refusal:
        read(tmp_path)
    assert "data.folders=leaf" in str(refusal.value) and "has no labels file" not in str(refusal.value)
    assert read(tmp_path, folders="leaf").labels == ("a", "b")


def test_files_that_hold_no_labels_do_not_stop_class_folders(tmp_path):
    names = [f"{'ab'[number % 2]}/{number}.jpg" for number in range(30)]
    touch(tmp_path, *names)
    rows = [{"image": name, "labels": ["a"], "scores": {"a": 1}} for name in names]
    files = {
        "README.txt": " ".join(f"Section {number} says little." for number in range(30)),
        "files.txt": "\n".join(names),
        "settings.json": '{"exposure": 3, "gain": 12}',
        "out/rows.json": json.dumps(rows),
        "out/rows.csv": "image,labels,review,error,model,p:a\n"
        + "".join(f"{n},a,false,,1,1\n" for n in names),
        "runs/x/run.json": "{}",
        "runs/x/split.csv": "image,labels,split\n" + "".join(f"{name},a,train\n" for name in names),
    }
    write(tmp_path, files)
    assert contents(read(tmp_path)) == {name[2:]: [name[0]] for name in names}


def test_one_cause_is_said_once(tmp_path):
    rows = "".join(f"{number}.jpg,{'ab'[number % 2]}\n" for number in range(102))
    write(tmp_path, {"labels.csv": "image,labels\n" + rows, "0.jpg": ""})
    photo(1).save(tmp_path / "1.jpg")
    (problem,) = (problem for problem in farzoo.check(tmp_path).problems if problem.kind == "unreadable")
    assert problem.message.count("missing") == 1 and "100 images" in problem.message
    assert "0.jpg: the file is empty" in problem.message and len(problem.images) == 101


def test_check_counts_regions_and_gives_their_size_at_the_input(tmp_path):
    mask = np.zeros((400, 400), np.uint8)
    mask[10:30, 10:30] = mask[100:200, 100:140] = 255
    Image.fromarray(mask).save(tmp_path / "marks.png")
    for number in range(12):
        photo(number, (400, 400)).save(tmp_path / f"{number}.jpg")
    rows = [f"{n}.jpg,rust,marks.png" for n in range(5)] + ["5.jpg,rust,gone.png"]
    rows += [f"{number}.jpg,good," for number in range(6, 12)]
    write(tmp_path, {"labels.csv": "\n".join(["image,labels,mask", *rows])})
    report = farzoo.check(tmp_path, image_size=100)
    assert report.to_json()["regions"] == {
        "count": 10,
        "images": 5,
        "by_label": {"rust": 10},
        "small_pixels": 25,
    }
    assert [one.images for one in report.problems if one.kind == "faulty-regions"] == [("5.jpg",)]
    assert farzoo.check(tmp_path, regions=False).to_json()["regions"]["count"] == 0


BY_FOLDER = {name[2:]: [name[0]] for name in PHOTOS}


@pytest.mark.parametrize(
    "files",
    [
        {"classes.csv": "name,count\na,6\nb,6\n"},
        {"meta/numbers.csv": "id,class\n0,a\n1,b\n"},
        {"set.yaml": "nc: 2\nnames: [a, b]\n"},
        {"sums.txt": "".join(f"{at:032x}  {name}\n" for at, name in enumerate(PHOTOS))},
        {"model.h5": ""},
        {"README.txt": "Parts, by kind\nShot in May, indoors\nSee a/p00.jpg, for one\n"},
    ],
)
def test_files_that_describe_class_folders_are_not_their_labels(tmp_path, files):
    touch(tmp_path, *PHOTOS)
    write(tmp_path, files)
    assert contents(read(tmp_path)) == BY_FOLDER


@pytest.mark.parametrize(
    ("header", "cells", "labels"),
    [
        ("site", ("east", "west"), [("east", "west")]),
        ("flash", ("1", "0"), [("flash",)]),
        ("lat,lon", ("5.5,6.5", "7.5,8.5"), [("5.5", "7.5"), ("6.5", "8.5")]),
    ],
)
def test_a_table_of_other_facts_beside_class_folders_offers_both(tmp_path, header, cells, labels):
    touch(tmp_path, *PHOTOS)
    rows = "".join(f"{name},{cells[at < 4]}\n" for at, name in enumerate(PHOTOS))
    write(tmp_path, {"facts.csv": f"file,{header}\n{rows}"})
    assert [one.labels for one in advised(tmp_path, "cannot tell")] == [*labels, ("a", "b")]


def test_labels_csv_wins_in_a_folder_further_down(tmp_path):
    touch(tmp_path, *PHOTOS)
    write(tmp_path, {"meta/labels.csv": TABLE, "meta/fold1.csv": TABLE.replace("rust", "mould")})
    assert read(tmp_path).labels == ("rust", "scab")


def test_folders_are_advised_only_where_they_could_be_classes(tmp_path):
    touch(tmp_path, *(f"train/{name[2:]}" for name in PHOTOS))
    write(tmp_path, UNKNOWN_FORMATS["one file"])
    assert advised(tmp_path, "does not read") == []
    with pytest.raises(FarzooError, match="has 12 images in no class folder"):
        read(tmp_path, folders="leaf")


def test_a_table_of_old_and_new_names_is_no_rival_of_the_labels(tmp_path):
    touch(tmp_path, *PHOTOS)
    write(tmp_path, {"parts.csv": TABLE, "renamed.csv": "old,new\nx.jpg,p00.jpg\ny.jpg,p01.jpg\n"})
    assert read(tmp_path).labels == ("rust", "scab")


def test_boxes_in_another_format_do_not_leave_yolo_images_flawless(tmp_path):
    touch(tmp_path, "images/a.jpg", "images/b.jpg")
    files = {"labels/a.txt": "0 .5 .5 .2 .2", "turned/b.txt": "2 2 9 2 9 9 2 9 rust 0"}
    write(tmp_path, files | {"data.yaml": "train: images\nnames: [rust]"})
    with pytest.raises(FarzooError, match=r"does not read: 'turned/b\.txt'"):
        read(tmp_path)

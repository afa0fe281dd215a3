import json

import pytest

from data.making import TRUTH, contents, read, summary, touch
from farzoo.data.sample import UNKNOWN
from farzoo.errors import FarzooError

CLASSES = ["scab", "rust"]
SPLIT_OF = {"a.jpg": "train", "b.jpg": "train", "c.jpg": "val", "d.jpg": "val"}


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content), encoding="utf-8")


def coco(names=tuple(TRUTH)):
    return {
        "categories": [{"id": 0, "name": "parent"}, {"id": 7, "name": "scab"}, {"id": 3, "name": "rust"}],
        "images": [{"id": number, "file_name": name} for number, name in enumerate(names)],
        "annotations": [
            {"image_id": number, "category_id": {"scab": 7, "rust": 3}[label], "bbox": [0, 0, 1, 1]}
            for number, name in enumerate(names)
            for label in TRUTH[name] * 2
        ],
    }


def voc(name):
    objects = "".join(
        f"<object><name>{label}</name><part><name>tip</name></part></object>" for label in TRUTH[name]
    )
    return f"<annotation><filename>renamed.jpg</filename>{objects}</annotation>"


def boxes(name):
    return "".join(f"{CLASSES.index(label)} 0.5 0.5 0.1 0.1\n" for label in TRUTH[name])


def task(address, *answers, **annotation):
    results = [[{"value": {"rectanglelabels": [label], "x": 1}} for label in answer] for answer in answers]
    return {
        "data": {"image": address},
        "annotations": [{"result": result, **annotation} for result in results],
    }


def splits(table):
    return {path.name: split for path, split in zip(table.paths, table.splits, strict=True)}


def test_coco(tmp_path):
    touch(tmp_path / "images", *TRUTH)
    write(tmp_path / "annotations/instances.json", coco())
    for given in (tmp_path, tmp_path / "annotations/instances.json"):
        table = read(given)
        assert (contents(table), table.labels) == (TRUTH, ("rust", "scab"))
        assert all(path.exists() for path in table.paths)
        assert "no defect: 1 image" in summary(table)


@pytest.mark.parametrize(
    ("file", "images"), [("annotations/instances_{}2017.json", "{}2017"), ("{}/_a.json", "{}")]
)
def test_coco_with_a_file_for_each_split(tmp_path, file, images):
    for split in ("train", "val"):
        names = [name for name in TRUTH if SPLIT_OF[name] == split]
        touch(tmp_path / images.format(split), *names)
        write(tmp_path / file.format(split), coco(names))
    table = read(tmp_path)
    assert (contents(table), splits(table)) == (TRUTH, SPLIT_OF)
    assert all(path.exists() for path in table.paths)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (coco() | {"categories": []}, "annotation number 1 refers to category 3"),
        (coco() | {"images": [{"id": 0}]}, "a record has no 'file_name'"),
        (coco() | {"images": [{"id": 0, "file_name": name} for name in TRUTH]}, "the same id"),
        (json.dumps(coco())[:50], "not valid JSON"),
        ({"a.jpg": "rust"}, "not a labels file that farzoo reads: COCO"),
    ],
)
def test_faulty_json_is_refused(tmp_path, content, message):
    write(tmp_path / "labels.json", content)
    with pytest.raises(FarzooError, match=message):
        read(tmp_path)


@pytest.mark.parametrize(("xml", "images"), [("Annotations", "JPEGImages"), (".", ".")])
def test_voc(tmp_path, xml, images):
    touch(tmp_path / images, *TRUTH)
    for name in TRUTH:
        write(tmp_path / xml / name.replace("jpg", "xml"), voc(name))
    write(tmp_path / "ImageSets/Main/train.txt", "a\nb\n")
    write(tmp_path / "ImageSets/Main/val.txt", "c\nd\n")
    table = read(tmp_path)
    assert (contents(table), splits(table)) == (TRUTH, SPLIT_OF)

    for damaged in (voc("a.jpg")[:40], ""):
        write(tmp_path / xml / "a.xml", damaged)
        with pytest.raises(FarzooError, match=r"a\.xml is not valid XML"):
            read(tmp_path)


@pytest.mark.parametrize(
    ("settings", "layout"),
    [
        (
            "path: /gone\ntrain: images/train\nval: images/val\ntest:\nnames:\n  0: scab\n  1: rust",
            "{kind}/{split}",
        ),
        (
            "train: ../train/images\nval: ../val/images\ntest: ../test/images\nnames: [scab, rust]",
            "{split}/{kind}",
        ),
        ("train: train.txt\nval: [val.txt]\nnames: [scab, rust]", "{kind}"),
    ],
)
def test_yolo(tmp_path, settings, layout):
    write(tmp_path / "data.yaml", settings)
    write(tmp_path / "train.txt", "./images/a.jpg\n./images/b.jpg\n")
    write(tmp_path / "val.txt", "images/c.jpg\n/gone/images/d.jpg\n")
    for name, split in SPLIT_OF.items():
        touch(tmp_path / layout.format(kind="images", split=split), name)
        if TRUTH[name]:
            write(
                tmp_path / layout.format(kind="labels", split=split) / name.replace("jpg", "txt"), boxes(name)
            )
    table = read(tmp_path)
    assert (contents(table), splits(table)) == (TRUTH, SPLIT_OF)
    assert "c.jpg" not in contents(read(tmp_path, blank="unlabelled"))


def test_a_yolo_split_whose_labels_are_withheld_is_not_flawless(tmp_path):
    touch(tmp_path, "images/train/a.jpg", "images/train/b.jpg", "images/test/c.jpg")
    write(tmp_path / "data.yaml", "{train: images/train, test: images/test, names: [rust]}")
    write(tmp_path / "labels/train/a.txt", "0 0 0 1 1\n")
    table = read(tmp_path)
    assert contents(table) == {"a.jpg": ["rust"], "b.jpg": []}
    assert "left out, since no test image has one: 1 image" in " ".join(table.notes)
    assert contents(read(tmp_path, blank="negative"))["c.jpg"] == []


def test_yolo_names_stay_text_and_numbers_are_checked(tmp_path):
    touch(tmp_path, "images/a.jpg")
    write(tmp_path / "data.yaml", "train: images\nval: images\nnames: [no, 01]")
    write(tmp_path / "labels/a.TXT", "0 0 0 1 1\n\n1 0 0 1 1\n")
    table = read(tmp_path)
    assert (table.labels, list(table.splits)) == (("01", "no"), ["train"])
    write(tmp_path / "labels/a.txt", "0 0 0 1 1\n2 0 0 1 1\n")
    with pytest.raises(FarzooError, match=r"(?i)a\.txt, row 2: '2' is not the number of a class"):
        read(tmp_path)


def test_label_studio(tmp_path):
    touch(tmp_path, *TRUTH, "skipped.jpg", "waiting.jpg")
    choices = {"result": [{"value": {"choices": ["rust", "scab"]}}, {"value": {"text": ["blurry"]}}]}
    tasks = [
        task("/data/upload/3/0a1b2c3d-a.jpg", ["rust"]),
        {"data": {"photo": "/data/local-files/?d=orchard%2Fb.jpg"}, "annotations": [choices]},
        task("s3://bucket/c.jpg", []),
        task("d.jpg", ["scab"], ["scab", "rust"]),
        task("skipped.jpg", [], was_cancelled=True),
        task("waiting.jpg") | {"predictions": [choices]},
    ]
    write(tmp_path / "project-3.json", tasks)
    table = read(tmp_path)
    assert contents(table) == TRUTH
    assert table.targets[3].tolist() == [UNKNOWN, 1]
    assert "2 tasks skipped or not done" in summary(table)


def test_label_studio_min(tmp_path):
    touch(tmp_path, *TRUTH)
    answers = [
        {"choice": "rust"},
        {"choice": {"choices": ["rust", "scab"]}},
        {},
        {"box": [{"labels": ["scab"]}]},
    ]
    tasks = [
        {"image": name, "annotation_id": 1, **answer} for name, answer in zip(TRUTH, answers, strict=True)
    ]
    write(tmp_path / "export.json", tasks)
    assert contents(read(tmp_path)) == TRUTH

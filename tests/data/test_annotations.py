import json

import pytest

from data.making import TRUTH, contents, read, summary, touch
from data.writers import write
from farzoo.data.sample import UNKNOWN
from farzoo.errors import FarzooError

CLASSES = ["scab", "rust"]
SPLIT_OF = {"a.jpg": "train", "b.jpg": "train", "c.jpg": "val", "d.jpg": "val"}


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
        ({"a.jpg": "rust"}, "not a labels file that farzoo reads: LabelMe, COCO"),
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


def test_label_studio_min_annotators_who_disagree(tmp_path):
    touch(tmp_path, "a.jpg")
    answers = [[{"labels": ["rust"]}], [{"labels": ["rust"]}, {"labels": ["scab"]}]]
    write(
        tmp_path / "export.json", [{"image": "a.jpg", "annotation_id": 1, "points": one} for one in answers]
    )
    assert read(tmp_path).targets.tolist() == [[1, UNKNOWN]]


def test_label_studio_controls_and_nested_choices(tmp_path):
    touch(tmp_path, "a.jpg")
    chosen = {"kind": [["dent", "deep"], ["scratch", "deep"], ["stain", "oil"]], "light": ["dim"]}
    result = [{"from_name": name, "value": {"choices": choices}} for name, choices in chosen.items()]
    write(tmp_path / "export.json", [{"data": {"image": "a.jpg"}, "annotations": [{"result": result}]}])
    assert "fields 'kind', 'light'" in summary(read(tmp_path))
    assert read(tmp_path, label_column="kind").labels == ("dent/deep", "oil", "scratch/deep")
    with pytest.raises(FarzooError, match="one of 'kind', 'light'"):
        read(tmp_path, label_column="defect")


def test_label_studio_min_writes_one_nested_choice_as_its_path(tmp_path):
    touch(tmp_path, "a.jpg", "b.jpg")
    chosen = {"a.jpg": ["fungus", "rust"], "b.jpg": {"choices": [["fungus", "rust"], ["fungus", "scab"]]}}
    write(tmp_path / "export.json", [{"image": k, "annotation_id": 1, "kind": v} for k, v in chosen.items()])
    assert contents(read(tmp_path)) == {"a.jpg": ["rust"], "b.jpg": ["rust", "scab"]}


def test_a_label_studio_region_with_no_label_is_not_a_good_part(tmp_path):
    touch(tmp_path, "a.jpg", "b.jpg")
    unnamed = {"data": {"image": "b.jpg"}, "annotations": [{"result": [{"value": {"x": 1, "y": 1}}]}]}
    write(tmp_path / "export.json", [task("a.jpg", ["rust"]), unnamed])
    assert contents(read(tmp_path)) == {"a.jpg": ["rust"]}


def test_voc_in_any_folder_takes_the_split_of_its_image(tmp_path):
    for name, split in SPLIT_OF.items():
        touch(tmp_path / "set" / split / "pictures", name)
        write(tmp_path / "set/train/boxes" / name.replace("jpg", "xml"), voc(name))
    table = read(tmp_path)
    assert (contents(table), splits(table)) == (TRUTH, SPLIT_OF)
    assert all(path.exists() for path in table.paths)

    write(tmp_path / "set/val/boxes/a.xml", voc("d.jpg"))
    with pytest.raises(FarzooError, match="Two files give different labels to 1 image"):
        read(tmp_path)


def test_voc_difficult_objects_and_tags(tmp_path):
    touch(tmp_path / "JPEGImages", "a.jpg", "b.jpg", "c.jpg")
    hard = "<object><name>rust</name><difficult>1</difficult></object>"
    write(tmp_path / "Annotations/a.xml", f"<annotation>{hard}</annotation>")
    write(tmp_path / "Annotations/b.xml", voc("a.jpg").replace("</annotation>", f"{hard}</annotation>"))
    write(tmp_path / "ImageSets/Main/day_1.txt", "a\nb\nc\n")
    write(tmp_path / "ImageSets/Main/leaf_spot_day_1.txt", "a -1\nb  0\nc  1\n")
    table = read(tmp_path)
    assert table.labels == ("leaf_spot", "rust")
    assert table.targets.tolist() == [[0, UNKNOWN], [UNKNOWN, 1], [1, 0]]


def test_labelme_flags_and_photos_with_no_file(tmp_path):
    touch(tmp_path, "bad/a.jpg", "bad/b.jpg", "good/c.jpg", "bad/d.jpg")
    write(tmp_path / "bad/settings.json", {"theme": "dark"})
    for name in ("a.jpg", "b.jpg", "d.jpg"):
        flags = {label: label in TRUTH[name] for label in CLASSES} | {"__ignore__": True}
        write(tmp_path / "bad" / name.replace("jpg", "json"), {"flags": flags, "shapes": []})
    assert "left out: 1 image on disk ('c.jpg'). If they have no defect, add" in summary(read(tmp_path))
    assert contents(read(tmp_path, blank="negative")) == TRUTH


def test_cvat_tasks_in_folders_of_their_own(tmp_path):
    for folder, name in zip("wxyz", TRUTH, strict=True):
        touch(tmp_path / folder / "images", name)
        tags = "".join(f'<tag label="{label}"/>' for label in TRUTH[name])
        write(
            tmp_path / folder / "annotations.xml",
            f'<annotations><image name="{name}">{tags}</image></annotations>',
        )
    table = read(tmp_path)
    assert contents(table) == TRUTH
    assert all(path.exists() for path in table.paths)

    write(tmp_path / "w/annotations.xml", "<annotations><version>1.1</version><track/></annotations>")
    with pytest.raises(FarzooError, match="tracks of a video"):
        read(tmp_path)


@pytest.mark.parametrize(
    ("file", "content", "labels"),
    [
        ("classes.txt", "scab\nrust\n", "labels"),
        ("labels/classes.txt", "scab\r\nrust", "labels"),
        ("images/_darknet.labels", "scab\nrust", "images"),
        ("cfg/obj.names", "scab\nrust", "boxes"),
        ("notes.json", {"categories": [{"id": 1, "name": "rust"}, {"id": 0, "name": "scab"}]}, "labels"),
    ],
)
def test_yolo_with_a_list_of_classes(tmp_path, file, content, labels):
    touch(tmp_path / "images", *TRUTH)
    write(tmp_path / "train.txt", "data/obj/a.jpg\ndata/obj/b.jpg\n")
    write(tmp_path / "valid.txt", "images/c.jpg\nimages/d.jpg\n")
    for name in TRUTH:
        write(tmp_path / labels / name.replace("jpg", "txt"), boxes(name))
    with pytest.raises(FarzooError, match="nothing names their classes"):
        read(tmp_path)
    write(tmp_path / file, content)
    table = read(tmp_path)
    assert (contents(table), splits(table)) == (TRUTH, SPLIT_OF)


def test_each_yolo_folder_has_its_own_order_of_classes(tmp_path):
    for folder, classes in (("a", "rust\nscab"), ("d", "scab\nrust")):
        touch(tmp_path / folder, f"{folder}.jpg")
        write(tmp_path / folder / "classes.txt", classes)
        write(tmp_path / folder / f"{folder}.txt", "0 .5 .5 .1 .1")
    assert contents(read(tmp_path)) == {"a.jpg": ["rust"], "d.jpg": ["scab"]}
    for folder in "ad":
        classes = (tmp_path / folder / "classes.txt").read_text().split()
        write(tmp_path / folder / "data.yaml", {"names": classes[::-1]})
    assert contents(read(tmp_path)) == {"a.jpg": ["scab"], "d.jpg": ["rust"]}
    write(tmp_path / "a/old.yaml", "names: [elm]")
    with pytest.raises(FarzooError, match="several files that may hold the labels"):
        read(tmp_path)


def test_yolo_boxes_that_match_no_image(tmp_path):
    touch(tmp_path / "images", "a.jpg", "d.jpg")
    write(tmp_path / "data.yaml", "{train: images, names: [scab, rust]}")
    write(tmp_path / "labels/a.jpg.txt", boxes("a.jpg"))
    write(tmp_path / "labels/0a1b-d.txt", boxes("d.jpg"))
    with pytest.raises(FarzooError, match=r"1 file of boxes \('0a1b-d.txt'\).* 1 image \('d.jpg'\)"):
        read(tmp_path)
    assert contents(read(tmp_path, blank="unlabelled")) == {"a.jpg": ["rust"]}
    assert contents(read(tmp_path, blank="negative")) == {"a.jpg": ["rust"], "d.jpg": []}


def test_yolo_boxes_in_pixels_are_refused_unless_regions_are_ignored(tmp_path):
    touch(tmp_path, "a.jpg")
    write(tmp_path / "data.yaml", "names: [rust]")
    write(tmp_path / "a.txt", "0 40 30 10 10")
    with pytest.raises(FarzooError, match=r"data\.regions=false"):
        read(tmp_path)
    assert contents(read(tmp_path, regions=False)) == {"a.jpg": ["rust"]}


@pytest.mark.parametrize(
    ("suffix", "content"), [("xml", "<annotation><obj"), ("txt", "7 .5 .5 .1 .1"), ("json", '{"shapes": [')]
)
def test_one_cause_is_said_once(tmp_path, suffix, content):
    write(tmp_path / "classes.txt", "rust")
    for number in range(100):
        touch(tmp_path, f"p{number}.jpg")
        write(tmp_path / f"p{number}.{suffix}", content)
    with pytest.raises(FarzooError, match="100 files have the same kind of fault") as raised:
        read(tmp_path)
    assert len(str(raised.value).splitlines()) == 5

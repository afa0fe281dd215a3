"""Tables as they are published: in sets, without a header, with regions, or open to two readings."""

import json
import re

import pytest
from PIL import Image

from data.following import advised
from data.making import TRUTH, as_csv, contents, read, summary, touch
from farzoo.data.sample import UNKNOWN
from farzoo.errors import FarzooError

ONE_EACH = {"a.jpg": ["rust"], "b.jpg": ["scab"], "c.jpg": ["rust"], "d.jpg": ["scab"]}
IMAGES = {f"images/{name}": "" for name in TRUTH}


def write(folder, files):
    touch(folder, *files)
    for name, text in files.items():
        (folder / name).write_text(text)
    return folder


def numbered(folder, header, rows):
    rows = [(f"{n:02}.jpg", *row) for n, row in enumerate(rows)]
    touch(folder, *(row[0] for row in rows))
    return write(folder, {"labels.csv": as_csv([("image", *header), *rows])})


def photos(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        Image.new("RGB", (20, 10)).save(folder / name)


def boxes(table):
    return {
        path.name: [(one.label, *box) for one in regions for box in one.boxes((20, 10)).round().tolist()]
        for path, regions in zip(table.paths, table.regions, strict=True)
        if regions
    }


SETS = {
    "a table for each split": {
        **IMAGES,
        "train.csv": "image,labels\na.jpg,rust\nc.jpg,\nd.jpg,scab\n",
        "val.csv": "tags,file\nrust scab,b.jpg\n",
        "test.csv": "image,age,site\nq.jpg,3,north\n",
        "sample_submission.csv": "image,labels\nq.jpg,rust\n",
    },
    "a table inside each split": {
        **dict.fromkeys(["train/a.jpg", "train/c.jpg", "train/d.jpg", "valid/b.jpg", "test/q.jpg"], ""),
        "train/_classes.csv": "filename, rust, scab\na.jpg, 1, 0\nc.jpg, 0, 0\nd.jpg, 0, 1\n",
        "valid/_classes.csv": "filename, scab, rust\nb.jpg, 1, 1\n",
        "test/_classes.csv": "filename, scab, rust\nq.jpg,,\n",
    },
    "tables in a folder of their own": {
        **IMAGES,
        "labels/train.csv": "image,labels\na.jpg,rust\nc.jpg,\nd.jpg,scab\n",
        "labels/val.csv": "image,labels\nb.jpg,rust;scab\n",
        "names.csv": ",filename\n0,a.jpg\n1,b.jpg\n",
    },
    "JSON lines": {
        **dict.fromkeys(["train/a.jpg", "train/c.jpg", "train/d.jpg", "val/b.jpg"], ""),
        **{
            f"{split}/metadata.jsonl": "\n".join(
                json.dumps({"file_name": f"{n}.jpg", "labels": TRUTH[f"{n}.jpg"]}) for n in names
            )
            for split, names in (("train", "acd"), ("val", "b"))
        },
    },
    "a cell for each label": {
        **IMAGES,
        "import.csv": "TRAIN,gs://b/a.jpg,rust\nVALIDATION,gs://b/b.jpg,rust,scab\n"
        "TRAIN,gs://b/c.jpg\nTRAIN,gs://b/d.jpg,scab\n",
    },
    "0/1 columns with no header": {
        **IMAGES,
        "train.txt": "a.jpg 1 0\nc.jpg 0 0\nd.jpg 0 1\n",
        "val.txt": "b.jpg 1 1\n",
        "classes.txt": "rust\nscab\n",
    },
}


@pytest.mark.parametrize("layout", SETS)
def test_a_set_of_tables_gives_labels_and_splits(tmp_path, layout):
    table = read(write(tmp_path, SETS[layout]))
    assert contents(table) == TRUTH
    assert all(path.exists() for path in table.paths)
    assert list(table.splits) == ["val" if path.name == "b.jpg" else "train" for path in table.paths]


def test_a_column_that_one_table_lacks_is_unknown_there(tmp_path):
    write(tmp_path, {"train.csv": "id,mite,rust,scab\na.jpg,1,0,0\n", "val.csv": "id,rust,scab\nb.jpg,1,0\n"})
    assert read(tmp_path).targets.tolist() == [[1, 0, 0], [UNKNOWN, 1, 0]]
    assert read(tmp_path, blank="negative").targets.tolist() == [[1, 0, 0], [0, 1, 0]]


@pytest.mark.parametrize(
    "files",
    [
        {"labels.csv": "a.jpg,rust\nb.jpg,scab\nc.jpg,rust\nd.jpg,scab\n"},
        {"labels.csv": "a,rust\nb,scab\nc,rust\nd,scab\n"},
        {"list.txt": "image label\na.jpg rust\nb.jpg scab\nc.jpg rust\nd.jpg scab\n"},
        {"train.txt": "a.jpg 0\nb.jpg   1\nc.jpg 0\nd.jpg 1\n", "synsets.txt": "rust\nscab\n"},
        {"train.txt": "a.jpg 1\nb.jpg 2\nc.jpg 1\nd.jpg 2\n", "classes.txt": "rust\nscab\n"},
        {"train.txt": "a.jpg 7\nb.jpg 2\nc.jpg 7\nd.jpg 2\n", "classes.txt": "2 scab\n7 rust\n"},
        {"multi.txt": "PIC\\TAG\trust\tscab\na\t1\t0\nb\t0\t1\nc\t1\t0\nd\t0\t1\n"},
        {"labels.csv": "id,class_id,kind\na,0,rust\nb,1,scab\nc,0,rust\nd,1,scab\n"},
    ],
)
def test_lists_and_unusual_headers(tmp_path, files):
    notes = {"README.txt": "Name, and date\nSee a.jpg for rust, and\nb.jpg for scab.\nThat is all.\nThanks\n"}
    assert contents(read(write(tmp_path, IMAGES | notes | files))) == ONE_EACH


def test_numbers_that_repeat_the_folders_take_their_names(tmp_path):
    paths = {f"{label}/{name}": int(label == "rust") for name, (label,) in ONE_EACH.items()}
    touch(tmp_path, *paths)
    write(tmp_path, {"train.txt": "".join(f"{path} {number}\n" for path, number in paths.items())})
    assert contents(read(tmp_path)) == ONE_EACH


def test_a_list_of_several_columns_offers_each(tmp_path):
    write(tmp_path, IMAGES | {"labels.csv": "a.jpg  0.5     mono\nb.jpg  0.25    poly\n"})
    assert [one.labels for one in advised(tmp_path, "cannot tell")] == [("0.25", "0.5"), ("mono", "poly")]


def test_label_studio_csv(tmp_path):
    photos(tmp_path, "a.jpg", "b.jpg")
    box = {"x": 10, "y": 20, "width": 50, "height": 50, "original_width": 20, "original_height": 10}
    rows = [
        ("annotation_id", "annotator", "choice", "image", "marks", "lead_time"),
        (1, 1, "rust", "/data/upload/1/0000000a-a.jpg", json.dumps([box | {"rectanglelabels": ["pit"]}]), 2),
        (2, 1, json.dumps({"choices": ["rust", "scab"]}), "/data/local-files/?d=b.jpg", "", 2),
        (3, 2, "scab", "/data/local-files/?d=b.jpg", "", 2),
    ]
    table = read(write(tmp_path, {"project.csv": as_csv(rows)}))
    assert (table.labels, table.targets.tolist()) == (("pit", "rust", "scab"), [[1, 1, 0], [0, UNKNOWN, 1]])
    assert boxes(table) == {"a.jpg": [("pit", 2, 2, 12, 7)]}


RUNS = "23 3 33 3"
REGIONS = {
    "corners": {
        "t.csv": "filename,width,height,class,xmin,ymin,xmax,ymax\na.jpg,20,10,rust,2,2,4,5\nb.jpg\n"
    },
    "sizes": {"t.csv": "image,x,y,w,h,label\na.jpg,2,2,2,3,rust\nb.jpg,,,,,\n"},
    "a box in one cell": {"t.csv": 'image,bbox,label\na.jpg,"[2, 2, 2.0, 3]",rust\nb.jpg,[],\n'},
    "centres in fractions": {"t.csv": "image,label,cx,cy,w,h\na.jpg,rust,0.15,0.35,0.1,0.3\nb.jpg\n"},
    "run lengths": {"t.csv": f"ImageId,ClassId,EncodedPixels\na.jpg,rust,{RUNS}\nb.jpg,,\n"},
    "image and class in a cell": {
        "t.csv": f"ImageId_ClassId,EncodedPixels\na.jpg_rust,{RUNS}\na.jpg_pit,\nb.jpg_rust,\nb.jpg_pit,\n"
    },
    "a mask column": {"t.csv": "mask,image,labels\nmasks/m.png,a.jpg,rust\n,b.jpg,\n"},
    "boxes.csv": {
        "t.csv": "image,labels\na.jpg,rust\nb.jpg,\n",
        "boxes.csv": "image,label,x0,y0,x1,y1\na.jpg,Rust,2,2,4,5\n",
    },
    "boxes.csv alone": {"boxes.csv": "image,label,x0,y0,x1,y1\na.jpg,rust,2,2,4,5\nb.jpg\n"},
}


@pytest.mark.parametrize("form", REGIONS)
def test_every_form_of_region_gives_the_same_box(tmp_path, form):
    photos(tmp_path, "images/a.jpg", "images/b.jpg", "masks/m.png")
    mask = Image.new("L", (20, 10))
    mask.paste(255, (2, 2, 4, 5))
    mask.save(tmp_path / "masks/m.png")
    table = read(write(tmp_path, REGIONS[form]))
    assert boxes(table) == {"a.jpg": [("rust", 2, 2, 4, 5)]}
    plain = read(tmp_path, regions=False)
    assert plain.regions is None
    assert contents(table) == contents(plain) == {"a.jpg": ["rust"], "b.jpg": []}


def test_boxes_beside_class_folders(tmp_path):
    photos(tmp_path, "rust/a.jpg", "good/b.jpg")
    write(tmp_path, {"boxes.csv": "image,label,x0,y0,x1,y1\na.jpg,rust,2,2,4,5\nb.jpg,pit,1,1,2,2\n"})
    table = read(tmp_path)
    assert contents(table) == {"a.jpg": ["rust"], "b.jpg": ["good"]}
    assert boxes(table) == {"a.jpg": [("rust", 2, 2, 4, 5)]}
    assert "'pit in b.jpg'" in summary(table)


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        (["x0", "y0", "x1", "y1"], [1, 2, "far", 4]),
        (["x", "y", "w", "h"], [1, 2, "inf", 4]),
        (["rle"], ["1 2 3"]),
    ],
)
def test_faulty_regions_are_one_message_with_a_count(tmp_path, header, cells):
    numbered(tmp_path, ["label", *header], [("rust", *cells), ("scab", *cells)] * 15)
    (table,) = advised(tmp_path, "row 2: .* 30 regions cannot be read")
    assert (len(table), table.labels, table.regions) == (30, ("rust", "scab"), None)


def test_a_table_of_defects_alone_asks_about_the_other_photos(tmp_path):
    photos(tmp_path, "train_images/a.jpg", "train_images/b.jpg", "test_images/q.jpg")
    write(tmp_path, {"train.csv": f"ImageId,ClassId,EncodedPixels\na.jpg,3,{RUNS}\n"})
    good, left_out = advised(tmp_path, "no row for 1 image")
    assert (contents(good), contents(left_out)) == ({"a.jpg": ["3"], "b.jpg": []}, {"a.jpg": ["3"]})


COCO = {
    "images": [{"id": 1, "file_name": "a.jpg"}],
    "categories": [{"id": 1, "name": "rust"}],
    "annotations": [{"image_id": 1, "category_id": 1}],
}


@pytest.mark.parametrize("files", [{"t.csv": "image,label\na.jpg,rust\n"}, {"t.json": json.dumps(COCO)}])
def test_unlisted_photos_are_counted_and_can_be_good_parts(tmp_path, files):
    write(tmp_path, {"faulty/a.jpg": "", "fine/b.jpg": ""} | files)
    assert re.search(r"1 image on disk \('b.jpg'\).*data.unlisted=negative", summary(read(tmp_path)))
    assert contents(read(tmp_path, unlisted="negative")) == {"a.jpg": ["rust"], "b.jpg": []}


def test_boxes_beside_an_unusual_column_offer_both(tmp_path):
    numbered(tmp_path, ["x", "y", "w", "h", "site"], [(2, 2, 3, 4, "east"), (2, 2, 3, 4, "west")])
    assert [one.labels for one in advised(tmp_path, "cannot tell")] == [("east", "west"), ("defect",)]


def test_a_later_table_is_read_by_its_labels_and_left_out_with_none(tmp_path):
    files = {
        "train": "id,label\na,rust\nb,scab",
        "val": "id,label\nc,",
        "test": "id,age,Befund\nd.jpg,3,rust",
    }
    table = read(write(tmp_path, IMAGES | {f"{name}.csv": text for name, text in files.items()}))
    assert contents(table) == {"a.jpg": ["rust"], "b.jpg": ["scab"], "d.jpg": ["rust"]}
    assert "gives no labels: val.csv" in summary(table)


def test_a_class_id_is_the_label(tmp_path):
    assert read(numbered(tmp_path, ["class_id"], [[0], [1], [1]])).labels == ("0", "1")


def test_flags_beside_a_column_of_names_offer_both(tmp_path):
    numbered(tmp_path, ["Baumart", "dead", "leaning"], [("oak", 1, 0), ("elm", 0, 1)] * 3)
    assert [one.labels for one in advised(tmp_path, "cannot tell")] == [("elm", "oak"), ("dead", "leaning")]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("tags", ["fog wood", "sun wood"]),
        ("labels", ["sun wood", "sun wood pond", "fog hill", "fog hill lane"]),
        ("target", ["0 5", "12"]),
    ],
)
def test_words_that_may_be_tags_offer_both(tmp_path, header, cells):
    cut, whole = advised(numbered(tmp_path, [header], zip(cells)), "may be one label")
    assert (set(cut.labels), set(whole.labels)) == (set(" ".join(cells).split()), set(cells))


def test_a_slip_is_never_a_new_label(tmp_path):
    numbered(tmp_path, ["labels"], zip(["miner", "rust"] * 5 + ["rust;minr", "rsut"]))
    corrected, kept = advised(tmp_path, "row 12: 2 rare labels .*'minr' for 'miner'")
    assert (corrected.labels, kept.labels) == (("miner", "rust"), ("miner", "minr", "rsut", "rust"))


@pytest.mark.parametrize(
    "counts",
    [
        {"crack1": 50, "crack2": 1},
        {"pits": 400, "pit": 10},
        {"grade A": 50, "grade B": 1},
        {"dent": 50, "bent": 2},
    ],
)
def test_similar_real_names_are_kept(tmp_path, counts):
    rows = [[name] for name, count in counts.items() for _ in range(count)]
    assert set(read(numbered(tmp_path, ["labels"], rows)).labels) == set(counts)


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (["rust;scab", "miner", "rust, miner"], "row 4: 'rust, miner' looks like several"),
        (["rust", "scab", "rust scab", "miner", "rust, miner"], "looks like several"),
        (['{"type": "rust"}'], "row 2: the labels are JSON"),
    ],
)
def test_a_cell_that_is_no_name_stops(tmp_path, cells, cause):
    with pytest.raises(FarzooError, match=cause):
        read(numbered(tmp_path, ["labels"], zip(cells)))


def test_a_table_in_a_folder_of_its_own_has_paths_from_the_top(tmp_path):
    photos(tmp_path, "part/a.jpg", "part/m.png")
    write(tmp_path, {"splits/one.csv": "image,label,mask\npart/a.jpg,rust,part/m.png\n"})
    table = read(tmp_path / "splits/one.csv")
    assert table.paths[0] == tmp_path / "part/a.jpg"
    assert table.regions[0][0].mask_file == tmp_path / "part/m.png"


def test_a_tiles_place_in_its_scene_is_no_box(tmp_path):
    photos(tmp_path, *TRUTH, "unlisted.jpg")
    rows = [(name, label, 20 * at, 0, 20, 10) for at, (name, (label,)) in enumerate(ONE_EACH.items())]
    table = read(write(tmp_path, {"t.csv": as_csv([("image", "label", "x", "y", "width", "height"), *rows])}))
    assert (contents(table), table.regions) == (ONE_EACH, None)
    assert "not read as boxes" in summary(table)


def test_a_list_of_several_class_numbers_for_each_image(tmp_path):
    files = {"all.txt": "a.jpg 0\nb.jpg 0 1\nc.jpg\nd.jpg 1\n", "synsets.txt": "rust\nscab\n"}
    assert contents(read(write(tmp_path, IMAGES | files))) == TRUTH


def test_a_table_among_masks_finds_the_photos_above_them(tmp_path):
    write(tmp_path, {"a.jpg": "", "Label/a_label.png": "", "Label/t.csv": "image,label\na.jpg,rust\n"})
    assert read(tmp_path).paths[0] == tmp_path / "a.jpg"


def test_no_column_is_advised_where_the_labels_may_be_json(tmp_path):
    numbered(tmp_path, ["size", "attributes"], [(900, '{"kind": "rust"}'), (901, "{}")])
    assert advised(tmp_path, "may be in 'attributes', as JSON") == []

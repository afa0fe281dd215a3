import base64
import io
import json

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from data.making import contents, read
from data.writers import write
from farzoo.data.formats import open_image
from farzoo.data.readers.annotations import shapes
from farzoo.data.readers.annotations.rle import coco_runs
from farzoo.data.regions import Region, read_mask
from farzoo.errors import FarzooError

SIZE = (40, 20)
PATCH = np.array([[1, 1, 0], [0, 1, 1]], bool)


def placed(patch, left=5, top=3):
    pixels = np.zeros(SIZE[::-1], bool)
    pixels[top : top + len(patch), left : left + patch.shape[1]] = patch
    return pixels


@pytest.fixture
def regions_of(tmp_path):
    """The regions of one photo, a.png, given its labels file."""
    Image.new("RGB", SIZE).save(tmp_path / "a.png")

    def regions(name, content):
        write(tmp_path / name, content)
        table = read(tmp_path)
        assert contents(table) == {"a.png": ["rust"]}
        return () if table.regions is None else table.regions[0]

    return regions


def coco(**geometry):
    return "coco.json", {
        "images": [{"id": 1, "file_name": "a.png", "width": 40, "height": 20}],
        "categories": [{"id": 1, "name": "rust"}],
        "annotations": [{"image_id": 1, "category_id": 1, **geometry}],
    }


def cvat(tag, attributes):
    image = f'<image name="a.png" width="40" height="20"><{tag} label="rust" {attributes}/></image>'
    return "annotations.xml", f"<annotations>{image}</annotations>"


def labelme(kind, points, **more):
    shape = {"label": "rust", "shape_type": kind, "points": points, **more}
    return "a.json", {"shapes": [shape], "imageWidth": 40, "imageHeight": 20}


def studio(**value):
    item = {"original_width": 40, "original_height": 20, "value": {"labels": ["rust"], **value}}
    return "export.json", [{"data": {"image": "a.png"}, "annotations": [{"result": [item]}]}]


def voc(geometry, size=""):
    return "a.xml", f"<annotation>{size}<object><name>rust</name>{geometry}</object></annotation>"


BNDBOX = "<bndbox><xmin>4</xmin><ymin>2.0</ymin><xmax>12</xmax><ymax>6</ymax></bndbox>"


@pytest.mark.parametrize(
    ("file", "box", "is_box"),
    [
        (coco(bbox=[4, 2, 8, 4], segmentation=[]), [4, 2, 12, 6], True),
        (coco(bbox=[0.1, 0.1, 0.2, 0.2]), [4, 2, 12, 6], True),
        (coco(bbox=[30, 10, 20, 20]), [30, 10, 40, 20], True),
        (coco(segmentation=[[4, 2, 8, 2, 4, 4], [9, 5, 12, 5, 12, 6]]), [4, 2, 12, 6], False),
        (cvat("box", 'xtl="4" ytl="4" xbr="12" ybr="8" rotation="90"'), [6, 2, 10, 10], True),
        (cvat("ellipse", 'cx="8" cy="6" rx="4" ry="2" rotation="90"'), [6, 2, 10, 10], False),
        (cvat("polygon", 'points="4,2;12,2;4,6"'), [4, 2, 12, 6], False),
        (cvat("polyline", 'points="4,2;12,2"'), [3.5, 1.5, 12.5, 2.5], True),
        (labelme("circle", [[10, 10], [13, 14]]), [5, 5, 15, 15], False),
        (labelme("rotation", [[6, 2], [10, 6], [8, 8], [4, 4]]), [4, 2, 10, 8], True),
        (studio(x=25, y=10, width=20, height=20, rotation=90), [6, 2, 10, 10], True),
        (studio(x=25, y=50, radiusX=10, radiusY=10), [6, 8, 14, 12], False),
        (studio(points=[[10, 10], [30, 10], [10, 30]]), [4, 2, 12, 6], False),
        (voc(BNDBOX, "<size><width>0</width><height>0</height></size>"), [4, 2, 12, 6], True),
        (voc(BNDBOX, "<size><width>20</width><height>40</height></size>"), [4, 2, 12, 6], True),
        (voc(BNDBOX, "<size><width>80</width><height>40</height></size>"), [2, 1, 6, 3], True),
        (
            voc("<polygon><x1>4</x1><y1>2</y1><x2>9</x2><y2>2</y2><x3>4</x3><y3>6</y3></polygon>"),
            [4, 2, 9, 6],
            False,
        ),
    ],
)
def test_shapes(regions_of, file, box, is_box):
    (region,) = regions_of(*file)
    assert region.boxes(SIZE)[0].tolist() == pytest.approx(box, abs=1e-3)
    assert region.is_box == is_box


@pytest.mark.parametrize(
    ("row", "more", "is_box"),
    [
        (".2 .2 .2 .2 0.93", "", True),
        (".1 .1 .3 .1 .1 .3", "", False),
        (".2 .1 .3 .2 .2 .3 .1 .2", "", True),
        (".2 .2 .2 .2 .5 .5 2 .9 .9 1", "", True),
        (".2 .2 .2 .2 .5 .5 .9 .8", "kpt_shape: [2, 2]", True),
    ],
)
def test_yolo_rows(tmp_path, regions_of, row, more, is_box):
    write(tmp_path / "data.yaml", f"names: [rust]\n{more}")
    (region,) = regions_of("a.txt", f"0 {row}")
    assert (region.boxes(SIZE).round(3).tolist(), region.is_box) == ([[4, 2, 12, 6]], is_box)


@pytest.mark.parametrize(
    "file",
    [
        coco(),
        coco(bbox=[0, 0, 0, 0]),
        cvat("tag", ""),
        labelme("point", [[3, 3]]),
        studio(x=1, y=1, width=1),
        voc(""),
    ],
)
def test_an_annotation_with_no_geometry_is_a_label(regions_of, file):
    assert regions_of(*file) == ()


def as_png(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "PNG")
    return file.getvalue()


def brush(pixels):
    """Transparent pixels as four repeats of a value, and painted ones as four values."""
    bits = f"{4 * pixels.size:032b}{7:05b}" + "0010" * 4
    for painted in pixels.ravel():
        bits += "000011" + f"{0xFF000080:032b}" if painted else "100011" + "0" * 8
    return np.packbits(np.array(list(bits), np.uint8)).tolist()


@pytest.mark.parametrize(
    "file",
    [
        coco(segmentation={"size": [20, 40], "counts": [103, 1, 19, 2, 19, 1, 655]}),
        coco(segmentation={"size": [20, 40], "counts": "W31c010Olc0"}),
        cvat("mask", 'left="5" top="3" width="3" height="2" rle="0, 2, 2, 2"'),
        labelme("mask", [[5, 3], [7, 4]], mask=base64.b64encode(as_png(PATCH.astype(np.uint8))).decode()),
        studio(format="rle", rle=brush(placed(PATCH))),
    ],
)
def test_masks(regions_of, file):
    (region,) = regions_of(*file)
    assert (region.mask(SIZE) == placed(PATCH)).all()
    assert region.boxes(SIZE).tolist() == [[5, 3, 8, 5]]


def test_compressed_runs_are_changes_from_two_back():
    assert coco_runs("W31c010Olc0") == [103, 1, 19, 2, 19, 1, 655]


def test_a_mask_larger_than_its_image_is_refused(regions_of):
    with pytest.raises(FarzooError, match="a mask does not fit its image"):
        regions_of(*coco(segmentation={"size": [20, 40], "counts": [700, 200]}))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_regions_drawn_on_the_stored_image_are_turned(tmp_path, orientation):
    stored, exif = placed(np.ones((4, 9), bool), left=25), Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(stored).convert("L").save(tmp_path / "a.png", exif=exif)
    Image.fromarray(stored).save(tmp_path / "mask.png")
    with Image.open(tmp_path / "a.png") as image:
        upright = np.array(ImageOps.exif_transpose(image)) > 0
    for region in (
        Region.box("rust", 25, 3, 34, 7, SIZE),
        Region.box("rust", 25, 3, 34, 7),
        shapes.bitmap("rust", stored, 0, 0, SIZE),
        Region("rust", mask_file=tmp_path / "mask.png"),
    ):
        with open_image(tmp_path / "a.png") as opened:
            assert (region.upright(opened).mask(SIZE[::-1]) == upright).all()


def test_a_thin_region_does_not_vanish_when_shrunk():
    crack = placed(np.ones((1, 20), bool))
    for region in (Region.box("crack", 5, 3, 25, 4, SIZE), shapes.bitmap("crack", crack, 0, 0, SIZE)):
        assert np.flatnonzero(region.mask((10, 5)).any(axis=1)).tolist() == [0]


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "I;16"])
def test_mask_files(mode):
    file = io.BytesIO()
    Image.fromarray(placed(PATCH)).convert("L").convert(mode).save(file, "PNG")
    assert (read_mask(file.getvalue()) == placed(PATCH)).all()


def test_json_is_parsed_once(regions_of, monkeypatch):
    texts, loads = [], json.loads
    monkeypatch.setattr(json, "loads", lambda text, **more: loads(texts.append(text) or text, **more))
    regions_of(*studio())
    assert sum("a.png" in str(text) for text in texts) == 1

"""Masks that are known by their names and pixels alone."""

import zlib

import numpy as np
import pytest
from PIL import Image, ImageFilter, ImageOps

from data.following import advised
from data.making import photo, read, summary
from farzoo.data.readers.folders import find_masks
from farzoo.errors import FarzooError


def build(folder, photos=(), marked=(), empty=(), value=255):
    for name in (*photos, *marked, *empty):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        pixels = np.zeros((48, 64, *np.shape(value)), np.uint8)
        pixels[10:21, 13:30] = value if name in marked else 0
        (photo(zlib.crc32(name.encode())) if name in photos else Image.fromarray(pixels)).save(folder / name)
    return folder


def found(table, root):
    """Each image's labels, then its masks."""
    regions = [()] * len(table) if table.regions is None else table.regions
    return {
        name: [*table.labels_of(row), *(one.mask_file.relative_to(root).as_posix() for one in regions[row])]
        for row, name in enumerate(table.names)
    }


CLASSES = [
    ("train/good/0.png", "test/dent/0.png", ["ground_truth/dent/0_mask.png"]),
    ("test/good/0.png", "test/dent/0.png", ["ground_truth/dent/0/0.png", "ground_truth/dent/0/1.png"]),
    ("train/good/0.bmp", "test_public/dent/0.bmp", ["test_public/ground_truth/dent/0.png"]),
    ("Data/Images/good/0.JPG", "Data/Images/dent/0.JPG", ["Data/Masks/dent/0.png"]),
    ("good/0.jpg", "dent/0.jpg", ["mask/dent/0.png"]),
    ("good/0.jpg", "dent/0.jpg", ["mask/0.jpg"]),
    ("good/0.jpg", "dent/0.jpg", ["dent_masks/0.png"]),
    ("good/Imgs/0.jpg", "dent/Imgs/0.jpg", ["dent/Imgs/0.png"]),
    ("good/images/0.jpg", "dent/images/0.jpg", ["dent/masks/0.png"]),
    ("good/a (1).png", "dent/a (1).png", ["dent/a (1)_mask.png", "dent/a (1)_mask_1.png"]),
]


@pytest.mark.parametrize("above", ["", "defect_segmentation/"])
@pytest.mark.parametrize("folders", [None, "leaf", "top"])
@pytest.mark.parametrize(("good", "dent", "masks"), CLASSES)
def test_masks_are_regions_of_photos_in_class_folders(tmp_path, good, dent, masks, folders, above):
    build(tmp_path / above, [good, dent], masks)
    table = read(tmp_path, folders=folders)
    assert found(table, tmp_path / above) == {above + good: ["good"], above + dent: ["dent", *masks]}
    assert {region.label for regions in table.regions for region in regions} == {"dent"}
    assert table.taxonomy is None
    assert "eft out" not in summary(table)
    without = read(tmp_path, folders=folders, regions=False)
    assert found(without, tmp_path) == {above + good: ["good"], above + dent: ["dent"]}


@pytest.mark.parametrize(
    ("photos", "masks"),
    [
        ("images/{}.jpg", "masks/{}.png"),
        ("images/{}.jpg", "masks/{}.jpg"),
        ("images/img_{}.jpg", "binary_masks/mask_{}.png"),
        ("train/{}.png", "train/{}_GT.png"),
        ("Train/{}.PNG", "Train/Label/{}_label.PNG"),
        ("train_img/{}.jpg", "train_lab/{}.png"),
        ("traincrop/{}.jpg", "traincrop/{}.png"),
        ("set/images/training/{}.jpg", "set/annotations/training/{}.png"),
        ("steel/{}.jpg", "steel/{}.bmp"),
    ],
)
def test_masks_alone_say_what_is_faulty(tmp_path, photos, masks):
    names = [photos.format(n) for n in range(3)]
    build(tmp_path, names, [masks.format(0)], [masks.format(1)])
    want = {names[0]: ["defect", masks.format(0)], names[1]: [], names[2]: []}
    assert found(read(tmp_path), tmp_path) == want
    assert found(read(tmp_path, regions=False), tmp_path) == {name: want[name][:1] for name in names}
    assert list(read(tmp_path, blank="unlabelled").names) == names[:2]


def test_item_folders_are_groups(tmp_path):
    stems = [f"{item}/view{view}" for item in ("left", "right") for view in range(2)]
    masks = [f"{stem}_label.bmp" for stem in stems]
    table = read(build(tmp_path, [f"{stem}.jpg" for stem in stems], masks[::2], masks[1::2]))
    assert (table.labels, list(table.targets[:, 0])) == (("defect",), [1, 0, 1, 0])
    assert list(table.groups) == ["left", "left", "right", "right"]


def test_a_class_with_only_empty_masks_is_still_a_class(tmp_path):
    build(tmp_path, ["dent/0.jpg", "plain/0.jpg"], ["dent/0.png"], ["plain/0.png"])
    assert found(read(tmp_path), tmp_path) == {"dent/0.jpg": ["dent", "dent/0.png"], "plain/0.jpg": ["plain"]}


def test_folders_with_a_few_masks_each_need_a_choice(tmp_path):
    photos = [f"{cloth}/Train/{n}.png" for cloth in ("silk", "wool") for n in range(2)]
    build(tmp_path, photos, ["silk/Train/Label/0_label.png", "wool/Train/Label/1_label.png"])
    as_classes, as_items = advised(tmp_path, "either the folders or the masks")
    assert (as_classes.labels, len(as_classes)) == (("silk", "wool"), 4)
    assert (as_items.labels, list(as_items.targets[:, 0])) == (("defect",), [1, 0, 0, 1])


def test_a_test_split_with_no_masks_is_not_taken_for_flawless(tmp_path):
    build(tmp_path, ["train_images/0.jpg", "train_images/1.jpg", "test_images/0.jpg"], ["train_masks/0.png"])
    assert list(read(tmp_path).names) == ["train_images/0.jpg", "train_images/1.jpg"]
    assert len(read(tmp_path, blank="negative")) == 3


@pytest.mark.parametrize(
    ("values", "ending"),
    [((1, 2), "png"), (((255, 0, 0), (0, 255, 0)), "png"), (((255, 0, 0), (0, 0, 255)), "jpg")],
)
def test_masks_of_several_values_may_be_classes(tmp_path, values, ending):
    for n, value in enumerate(values):
        build(tmp_path, [f"images/{n}.jpg"], [f"masks/{n}.{ending}"], value=value)
    with pytest.raises(FarzooError, match="may each be a class"):
        read(tmp_path)
    (tmp_path / "labels.csv").write_text("image,labels\n0,dent\n1,chip\n")
    want = {"images/0.jpg": ["dent", f"masks/0.{ending}"], "images/1.jpg": ["chip", f"masks/1.{ending}"]}
    assert found(read(tmp_path), tmp_path) == want


def test_soft_edges_are_no_classes(tmp_path):
    mask = build(tmp_path, ["images/0.jpg", "images/1.jpg"], ["masks/0.png"]) / "masks/0.png"
    Image.open(mask).filter(ImageFilter.GaussianBlur(1)).save(mask)
    assert list(read(tmp_path).targets[:, 0]) == [1, 0]


def test_masks_that_fit_no_photo_are_never_photos(tmp_path):
    table = read(build(tmp_path / "a", ["dent/0.jpg", "good/0.jpg"], ["mask/dent/0.png", "mask/dent/7.png"]))
    assert len(table) == 2
    assert "1 mask whose name fits no photo" in summary(table)
    with pytest.raises(FarzooError, match="2 masks whose name fits no photo"):
        read(build(tmp_path / "b", ["images/0.jpg"], ["masks/dent/0.png", "masks/chip/0.png"]))


def test_damaged_masks_are_counted_once(tmp_path):
    masks = [f"masks/{n}.png" for n in range(5)]
    build(tmp_path, [f"images/{n}.jpg" for n in range(5)], masks)
    for name in masks[:2]:
        (tmp_path / name).write_bytes(b"")
    with pytest.raises(FarzooError, match="2 masks cannot be read"):
        read(tmp_path)


@pytest.mark.parametrize(
    "photos",
    [
        ["mask/0.jpg", "no_mask/0.jpg"],
        ["label/0.png", "cap/0.png"],
        ["oak/0.jpg", "oak/0.png", "elm/0.jpg"],
        ["wine/a.png", "wine/a_label.png", "beer/b.png"],
    ],
)
def test_photos_with_the_names_of_masks_stay_photos(tmp_path, photos):
    assert found(read(build(tmp_path, photos)), tmp_path) == {name: [name.split("/")[0]] for name in photos}


def test_drawings_are_not_masks_of_each_other(tmp_path):
    assert read(build(tmp_path, marked=["label/0.png", "stamp/0.png"])).labels == ("label", "stamp")


def test_few_photos_are_opened(tmp_path, monkeypatch):
    build(tmp_path, [f"{name}/{n}.jpg" for name in ("mask", "bare") for n in range(60)])
    opened, open_image = [], find_masks.open_image
    monkeypatch.setattr(find_masks, "open_image", lambda path: opened.append(path) or open_image(path))
    assert len(read(tmp_path)) == 120
    assert len(opened) == 5


@pytest.mark.parametrize(
    ("photos", "masks"),
    [
        ("{}.jpg", "{}.png"),
        ("images/{}.jpg", "images/{}_mask.png"),
        ("images/{}.jpg", "masks/{}.png"),
        ("shots/{}.png", "gt/{}.png"),
    ],
)
def test_masks_are_regions_of_photos_in_a_table(tmp_path, photos, masks):
    build(tmp_path, [photos.format(n) for n in "abc"], [masks.format(n) for n in "ac"], [masks.format("b")])
    (tmp_path / "labels.csv").write_text("image,labels\na,dent\na,chip\nb,dent\n")
    table = read(tmp_path)
    want = {photos.format("a"): ["chip", "dent", masks.format("a")], photos.format("b"): ["dent"]}
    assert found(table, tmp_path) == want
    assert table.regions[0][0].label == ""
    assert "left out: 1 image on disk" in summary(table)


def test_yolo_does_not_take_masks_for_flawless_photos(tmp_path):
    build(tmp_path, ["images/a.jpg", "images/b.jpg"], ["images/a_mask.png"])
    (tmp_path / "labels").mkdir()
    (tmp_path / "labels/a.txt").write_text("0 .5 .5 .2 .2")
    (tmp_path / "data.yaml").write_text("{train: images, names: [dent]}")
    assert list(read(tmp_path).names) == ["images/a.jpg", "images/b.jpg"]


def test_pictures_beside_images_and_masks_are_not_good_parts(tmp_path):
    table = read(build(tmp_path, ["images/0.jpg", "good/1.jpg", "figures/plot.png"], ["masks/0.png"]))
    assert found(table, tmp_path) == {"images/0.jpg": ["defect", "masks/0.png"], "good/1.jpg": []}
    assert "left out: 1 image on disk ('plot.png')" in summary(table)


def test_a_class_named_label_has_masks_like_any_other(tmp_path):
    names = ("cap", "label")
    build(tmp_path, [f"test/{name}/0.png" for name in names], [f"gt/{name}/0_mask.png" for name in names])
    want = {f"test/{name}/0.png": [name, f"gt/{name}/0_mask.png"] for name in names}
    assert found(read(tmp_path), tmp_path) == want


@pytest.mark.parametrize("in_a_table", [False, True])
def test_masks_that_may_be_dark_on_white_offer_both(tmp_path, in_a_table):
    build(tmp_path, ["images/0.jpg", "images/1.jpg"], ["masks/0.png"], ["masks/1.png"])
    for mask in list((tmp_path / "masks").iterdir()):
        ImageOps.invert(Image.open(mask)).save(mask)
    if in_a_table:
        (tmp_path / "labels.csv").write_text("image,mask\n0.jpg,0.png\n1.jpg,1.png\n")
    dark, light = advised(tmp_path, "mostly light")
    assert (list(dark.targets[:, 0]), list(light.targets[:, 0])) == ([1, 0], [1, 1])
    assert dark.regions[0][0].boxes((64, 48)).tolist() == [[13, 10, 30, 21]]

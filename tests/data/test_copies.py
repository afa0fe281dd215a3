"""Copies need proof, and shots of one object form a group."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image, ImageEnhance

from data.making import fabric, fruit_on_a_belt, photo, read, save_photos, textured
from farzoo import check
from farzoo.data import neighbours
from farzoo.data.groups import find_matches
from farzoo.data.input_spec import InputSpec
from farzoo.data.scan import scan

SHARED = Path(__file__).parents[3] / "shared" / "data"
DECODING = InputSpec(height=32, width=32)

CHANGES = {
    "re-saved": lambda image: image,
    "mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "upside down": lambda image: image.transpose(Image.Transpose.FLIP_TOP_BOTTOM),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
    "halved": lambda image: image.reduce(2),
    "enlarged": lambda image: image.resize((image.width * 3 // 2, image.height * 3 // 2)),
}


def saved(folder, images, suffix=".jpg", first=0, **options):
    """Adds these images to the folder's data set, whose rows are in the order of their numbers."""
    for number, image in enumerate(images, start=first):
        image.save(folder / f"{number:04}{suffix}", **options)
    names = sorted(path.name for path in folder.glob("0*"))
    return save_photos(folder, [(name, "ab"[place % 2]) for place, name in enumerate(names)])


def copies(table):
    return find_matches(scan(table, DECODING, keypoints=False).fingerprints, DECODING).copies.tolist()


def changed_copies(folder, draw, change):
    """20 originals, then a changed copy of each, then 20 changed photos of other things."""
    saved(folder, map(draw, range(20)), quality=92)
    sources = [*map(Image.open, sorted(folder.glob("*.jpg"))), *map(draw, range(20, 40))]
    return copies(read(saved(folder, map(CHANGES[change], sources), first=20, quality=75)))


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("draw", [lambda seed: photo(seed, (128, 96)), textured], ids=["smooth", "textured"])
def test_copies_are_found(tmp_path, draw, change):
    assert changed_copies(tmp_path, draw, change) == [*range(20), *range(20), *range(40, 60)]


@pytest.mark.parametrize("change", CHANGES)
def test_under_a_fixed_camera_only_what_can_be_remade_exactly_is_a_copy(tmp_path, change):
    found = changed_copies(tmp_path, fruit_on_a_belt, change)
    assert found[:20] + found[40:] == [*range(20), *range(40, 60)]
    assert all(first in (row, row - 20) for row, first in enumerate(found))
    if change == "re-saved":
        assert found[20:40] == [*range(20)]


@pytest.mark.parametrize(("suffix", "quality"), [(".png", 0), (".jpg", 92), (".jpg", 60)])
@pytest.mark.parametrize("phases", [2, 1000])
def test_strips_of_fabric_are_neither_copies_nor_one_group(tmp_path, suffix, quality, phases):
    strips = (fabric(seed, flawed=seed % 4 == 0, phases=phases) for seed in range(60))
    report = check(saved(tmp_path, strips, suffix, quality=quality))
    assert not report.problems
    assert len(set(report.table.groups)) == 60


def test_a_resized_photo_with_a_flaw_is_no_copy(tmp_path):
    whole = [textured(seed, (640, 480)) for seed in range(9)]
    flawed = np.array(whole[0])
    flawed[200:210, 300:310] //= 2
    halved = [Image.fromarray(flawed).reduce(2), whole[1].reduce(2)]
    assert copies(read(saved(tmp_path, [*whole, *halved], quality=90))) == [*range(10), 1]


def test_featureless_images_are_copies_only_with_equal_pixels(tmp_path):
    noise = np.random.default_rng(0).integers(0, 3, (30, 64, 64, 3), dtype=np.uint8)
    sea = [Image.fromarray(tile + np.uint8(60)) for tile in noise]
    assert copies(read(saved(tmp_path, [*sea, sea[4]], ".png"))) == [*range(30), 4]


def test_neighbours_are_found_among_thousands_without_comparing_all_pairs(monkeypatch):
    random, compared, in_leaf = np.random.default_rng(0), [], neighbours._in_leaf
    points = random.normal(size=(20_000, 32))
    points = np.concatenate([points, points[:100] + random.normal(0, 0.01, (100, 32)), np.zeros((2000, 32))])

    def counting(leaf, *rest):
        compared.append(len(leaf) ** 2)
        return in_leaf(leaf, *rest)

    monkeypatch.setattr(neighbours, "_in_leaf", counting)
    found = set(map(tuple, neighbours.distinct_neighbours(points, np.arange(len(points))).pairs.tolist()))
    assert {(row, 20_000 + row) for row in range(100)} <= found
    assert sum(compared) < 2000 * len(points)


def shifted(image, random):
    left, top = random.integers(12, size=2).tolist()
    return image.crop((left, top, left + image.width - 12, top + image.height - 12))


def augmented(image, random):
    image = shifted(image, random).transpose(Image.Transpose(int(random.integers(7))))
    return ImageEnhance.Brightness(image.rotate(random.uniform(-15, 15))).enhance(random.uniform(0.8, 1.2))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("change", [shifted, augmented])
def test_shots_of_one_object_are_one_group_under_any_names(tmp_path, change, seed):
    random = np.random.default_rng(seed)
    objects = random.permutation(np.arange(80) // 4)
    table = check(saved(tmp_path, (change(textured(100 * seed + one), random) for one in objects))).table
    assert len(set(zip(objects, table.groups, table.splits, strict=True))) == len(set(table.groups)) == 20
    assert set(table.splits) == {"train", "val", "test"}


def test_a_background_that_all_share_joins_nothing(tmp_path):
    def on_the_rig(seed):
        image = textured(999)
        image.paste(textured(seed, (48, 48)), (56, 36))
        return image

    assert len(set(check(saved(tmp_path, map(on_the_rig, range(40)))).table.groups)) == 40


def test_a_class_of_identical_products_is_still_measured_and_gets_no_all_clear(tmp_path):
    random = np.random.default_rng(0)
    for product in range(5):
        (tmp_path / f"product{product}").mkdir()
        for number in range(15):
            shifted(textured(product), random).save(tmp_path / f"product{product}/{number}.jpg")
    report = check(tmp_path)
    assert report.split_counts()["train"] < 75
    assert "shots-cross-splits" in {problem.kind for problem in report.problems}


def test_names_that_tell_of_an_original_make_groups(tmp_path):
    together = [
        ["7_jpg.rf.0a1b2c3d4e5f.jpg", "7_jpg.rf.ffeeddccbbaa.jpg"],
        ["leaf.jpg", "leaf - Copy.jpg", "leaf_aug3.jpg", "leaf_flipLR.jpg", "leaf_90deg.jpg"],
    ]
    alone = ["8_jpg.rf.0a1b2c3d4e5f.jpg", "black_rot_1.jpg", "black_rot_2.jpg", "ok (1).jpg", "ok (2).jpg"]
    table = check(save_photos(tmp_path, [(name, "x") for name in [*together[0], *together[1], *alone]])).table
    groups = [sorted(table.names[table.groups == group]) for group in set(table.groups)]
    assert sorted(groups) == sorted([*map(sorted, together), *([name] for name in alone)])


@pytest.mark.skipif(not SHARED.is_dir(), reason="the real image sets are not beside this checkout")
@pytest.mark.parametrize("folder", ["eurosat/train", "bracol"])
def test_real_look_alikes_are_not_copies(folder):
    table = read(SHARED / folder)
    table = table.take(table.targets[:, -1] == 1)  # open sea, and leaves with rust
    assert len(table) >= 200
    assert all(
        row == first or table.groups[row] == table.groups[first] != ""
        for row, first in enumerate(copies(table))
    )


@pytest.mark.skipif(not SHARED.is_dir(), reason="the real image sets are not beside this checkout")
def test_real_bottles_under_one_camera_are_different_bottles(tmp_path):
    shutil.copytree(SHARED / "bottle/train/good", tmp_path / "good")
    report = check(tmp_path)
    assert "copies" not in {problem.kind for problem in report.problems}
    assert len(set(report.table.groups)) >= 0.95 * len(report.table)

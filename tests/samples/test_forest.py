import csv
import pkgutil

import pytest
from PIL import Image

from farzoo_ontobag.sample import SAMPLE, ForestOptions

CLASSES = [
    "buildings",
    "degraded land",
    "grassland",
    "logged forests",
    "orchards",
    "sea",
    "shrubs",
    "woodlands",
]
SMALL = ForestOptions(train=3, test=2, size=32)
draw = pkgutil.resolve_name(SAMPLE.target)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forest")
    draw(SMALL, folder)
    return folder


@pytest.mark.parametrize(("split", "count"), [("train", 3), ("test", 2)])
def test_each_split_has_its_count_of_every_class(folder, split, count):
    counts = {path.name: len(list(path.iterdir())) for path in (folder / split).iterdir()}
    assert counts == dict.fromkeys(CLASSES, count)


def test_pictures_have_the_size_asked_for_and_none_repeats(folder):
    pixels = set()
    for path in folder.glob("*/*/*"):
        with Image.open(path) as picture:
            assert (picture.mode, picture.size) == ("RGB", (32, 32))
            pixels.add(picture.tobytes())
    assert len(pixels) == 40


def test_the_same_options_give_the_same_files(folder, tmp_path, contents):
    draw(SMALL, tmp_path)
    assert contents(tmp_path) == contents(folder)


def test_the_test_split_does_not_depend_on_the_number_of_training_images(folder, tmp_path, contents):
    draw(ForestOptions(train=1, test=2, size=32), tmp_path)
    assert contents(tmp_path / "test") == contents(folder / "test")


def test_the_taxonomy_is_one_tree_with_the_classes_as_leaves(folder):
    with (folder / "taxonomy.csv").open(newline="") as file:
        rows = list(csv.DictReader(file))
    parent = {row["child"]: row["parent"] for row in rows}
    assert len(parent) == len(rows)
    assert set(parent) - set(parent.values()) == set(CLASSES)
    assert set(parent.values()) - set(parent) == {"land cover"}
    assert parent["logged forests"] == parent["degraded land"] == "natural growth"
    assert parent["orchards"] == parent["grassland"] == "artificial growth"
    assert parent["natural growth"] == parent["artificial growth"] == "primary vegetative area"
    assert parent["sea"] == parent["buildings"] == "non-vegetation"

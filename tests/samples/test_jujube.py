import csv
import pkgutil
from collections import Counter

import numpy as np
import pytest
from PIL import Image
from pydantic import ValidationError

from farzoo_farnet.sample import SAMPLE, JujubeOptions
from farzoo_farnet.sample.combinations import TABLE_2, combinations

LABELS = {"normal", "russeting", "mild rot", "severe rot", "cracking", "shriveled", "peeling", "bird pecking"}
SMALL = JujubeOptions(images=20, size=48)
draw = pkgutil.resolve_name(SAMPLE.target)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("jujube")
    draw(SMALL, folder)
    return folder


def read_labels(folder):
    with (folder / "labels.csv").open(newline="") as file:
        return {folder / row["image"]: row["labels"].split(";") for row in csv.DictReader(file)}


def test_1930_images_give_the_papers_counts():
    fruits = combinations(1930)
    assert Counter(fruits) == TABLE_2
    assert Counter(map(len, fruits)) == {1: 660, 2: 1200, 3: 70}
    assert Counter(label for labels in fruits for label in labels) == {
        "normal": 100,
        "russeting": 520,
        "mild rot": 515,
        "severe rot": 95,
        "cracking": 530,
        "shriveled": 280,
        "peeling": 935,
        "bird pecking": 295,
    }


def test_any_other_number_keeps_the_proportions_and_every_label():
    for images in [*range(20, 120), 400, 5000]:
        counts = Counter(combinations(images))
        assert counts.total() == images
        assert all(abs(counts[labels] - count * images / 1930) < 1 for labels, count in TABLE_2.items())
        assert {label for labels in counts for label in labels} == LABELS


def test_too_few_images_for_every_label_are_refused():
    with pytest.raises(ValidationError, match="images"):
        JujubeOptions(images=19)


def test_the_table_lists_every_picture(folder):
    labels = read_labels(folder)
    assert (folder / "labels.csv").read_text().startswith("image,labels\n")
    assert set(labels) == set((folder / "images").iterdir())
    assert Counter(map(tuple, labels.values())) == Counter(combinations(20))
    assert len({path.read_bytes() for path in labels}) == 20
    for path in labels:
        with Image.open(path) as picture:
            assert (picture.format, picture.mode, picture.size) == ("JPEG", "RGB", (48, 48))


def test_the_same_options_give_the_same_files(folder, tmp_path, contents):
    draw(SMALL, tmp_path)
    assert contents(tmp_path) == contents(folder)


def test_each_defect_has_a_mask_that_is_not_empty(folder):
    expected = {
        folder / "masks" / f"{path.stem}_{label}.png"
        for path, labels in read_labels(folder).items()
        for label in labels
        if label != "normal"
    }
    assert set((folder / "masks").iterdir()) == expected
    for path in expected:
        with Image.open(path) as mask:
            assert mask.size == (48, 48)
            assert mask.getbbox() is not None


def test_masks_lie_on_the_fruit_and_on_their_defects(tmp_path):
    draw(JujubeOptions(images=20), tmp_path)
    for path, labels in read_labels(tmp_path).items():
        with Image.open(path) as picture:
            red, green, blue = np.asarray(picture, int).transpose(2, 0, 1)
        assert red.shape == (299, 299)
        # The belt is grey, so the fruit is all that lies between the reddish pixels of a row or a column.
        reddish = red > 1.3 * blue
        fruit = between(reddish) | between(reddish.T).T
        assert 0.2 < fruit.mean() < 0.5
        for label in set(labels) - {"normal"}:
            with Image.open(tmp_path / "masks" / f"{path.stem}_{label}.png") as file:
                mask = np.asarray(file)
            assert fruit[mask].mean() > 0.97, (path.name, label)
            if label == "peeling":
                assert np.median(green[mask]) > 2 * np.median(green[fruit])
            if label == "mild rot":
                assert np.median(red[mask]) < 0.8 * np.median(red[fruit])


def between(marks):
    return (marks.cumsum(axis=1) > 0) & (marks[:, ::-1].cumsum(axis=1)[:, ::-1] > 0)

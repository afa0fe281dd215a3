"""Labels from which nothing can be learnt."""

import numpy as np
import pytest

from data.making import photo, read, save_photos, table_of
from farzoo.api.check import check
from farzoo.data.problems import thin_splits


def blocking(folder, **options):
    return [problem for problem in check(folder, **options).problems if problem.blocks]


def test_one_folder_of_photos_stops_unless_they_are_good_parts(tmp_path):
    (tmp_path / "monday").mkdir()
    for seed in range(13):
        photo(seed).save(tmp_path / ("monday" if seed else "") / f"{seed}.jpg")
    (problem,) = blocking(tmp_path)
    assert problem.kind == "constant-label"
    assert all(text in problem.message for text in ("Every image has 'monday'", "left out: 1 image"))
    assert len(read(tmp_path)) == 12  # as `eval` reads it
    (tmp_path / "monday").rename(tmp_path / "good")
    assert blocking(tmp_path) == []


def test_a_class_for_nearly_each_image_stops_and_names_the_other_columns(tmp_path):
    rows = [(f"{n}.jpg", f"part {max(n, 1)}", ("oak", "elm")[n % 2]) for n in range(12)]
    save_photos(tmp_path, rows, ("image", "serial", "wood"))
    (problem,) = blocking(tmp_path, label_column="serial")
    assert problem.kind == "label-for-each-image"
    assert all(text in problem.message for text in ("10 of 12 images", "'wood'", "data.label_column=NAME"))
    assert blocking(tmp_path, label_column="wood") == []


@pytest.mark.parametrize(
    "targets",
    [np.c_[np.ones(12), np.arange(12) % 2], np.eye(7)[[0] * 6 + [1, 2, 3, 4, 5, 6]], np.eye(12)[:, :1]],
    ids=["one of two labels is constant", "a long tail", "one defect"],
)
def test_thin_data_may_train(targets):
    assert not any(problem.blocks for problem in thin_splits(table_of(targets, ["train"] * 12)))

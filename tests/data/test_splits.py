from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from data.making import photo, read, save_photos, table_of
from farzoo.data.input_spec import InputSpec
from farzoo.data.prepare import prepare
from farzoo.data.scan import scan
from farzoo.data.splits import recorded_splits, write_split
from farzoo.data.splitter import assign_splits
from farzoo.errors import FarzooError


def split(table, groups=None, earlier=None):
    count = len(table)
    keys = [f"{int(name[:-4]) * 7919 % 10007:05}" for name in table.names]
    earlier = np.array([""] * count if earlier is None else earlier, object)
    return assign_splits(table, np.arange(count) if groups is None else groups, earlier, keys)


def prepared(folder, earlier=None, **options):
    table = read(folder, **options)
    found = scan(table, InputSpec(height=8, width=8))
    return prepare(found, earlier), found


def random_targets(random, count):
    return random.random((count, 5)) < random.uniform(0.03, 0.5, 5)


@pytest.mark.parametrize("seed", range(15))
def test_every_label_is_split_three_to_one_to_one(seed):
    targets = random_targets(np.random.default_rng(seed), 300)
    splits = split(table_of(targets))
    for name, share in (("train", 0.6), ("val", 0.2), ("test", 0.2)):
        assert np.sum(splits == name) == pytest.approx(300 * share, abs=5)
        assert targets[splits == name].sum(axis=0) == pytest.approx(targets.sum(axis=0) * share, abs=3)


@pytest.mark.parametrize("seed", range(40))
def test_groups_stay_whole_in_any_row_order_and_as_images_are_added(seed):
    random = np.random.default_rng(seed)
    count = int(random.integers(2, 200))
    table = table_of(random_targets(random, count))
    groups = random.integers(0, random.integers(1, count), count)
    splits = split(table, groups)
    assert len(set(zip(groups, splits, strict=True))) == len(set(groups))
    assert np.array_equal(table.targets[splits == "train"].any(axis=0), table.targets.any(axis=0))

    order = random.permutation(count)
    assert np.array_equal(split(table.take(order), groups[order]), splits[order])

    old = np.arange(count * 2 // 3)
    before = split(table.take(old), groups[old])
    after = split(table, groups, [*before, *[""] * (count - len(old))])
    assert np.array_equal(after[old], before)
    assert len(set(zip(groups, after, strict=True))) == len(set(groups))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (["train"] * 100, (60, 20, 20)),
        (["train"] * 100 + ["test"] * 7, (85, 15, 7)),
        ([""] * 100 + ["test"] * 7, (85, 15, 7)),
        (["train"] * 100 + ["val"] * 7, (80, 7, 20)),
        (["train", "val", "test", ""], (2, 1, 1)),
        ([""] * 5, (3, 1, 1)),
        ([""], (1, 0, 0)),
    ],
)
def test_only_a_missing_split_is_cut_from_train(given, expected):
    splits = split(table_of(np.ones((len(given), 1)), given))
    assert tuple(Counter(splits)[name] for name in ("train", "val", "test")) == expected
    assert all(new == old for new, old in zip(splits, given, strict=True) if old in ("val", "test"))


def test_proposals_and_their_groups_go_only_to_train():
    table = replace(table_of(np.ones((40, 1))), proposed=np.arange(40) < 10)
    splits = split(table, groups=np.arange(40) % 20)
    assert set(splits[np.arange(40) % 20 < 10]) == {"train"}
    assert set(splits) == {"train", "val", "test"}


def test_copies_join_the_stated_groups(tmp_path):
    photo(0, (32, 32)).transpose(0).save(tmp_path / "copy.png")
    rows = [(f"{n}.png", "x", f"fruit{n // 2}" if n < 8 else "") for n in range(10)] + [("copy.png", "x", "")]
    table = prepared(save_photos(tmp_path, rows, ("image", "labels", "group")))[0].table
    assert list(table.groups[[0, 1, 10, 8, 9]]) == ["fruit0", "fruit0", "fruit0", "8.png", "9.png"]
    assert len(set(zip(table.groups, table.splits, strict=True))) == 6


def test_old_images_keep_their_splits_even_when_renamed(tmp_path):
    rows = [(f"={n}.png", "xy"[n % 2]) for n in range(30)]
    first, found = prepared(save_photos(tmp_path / "data", rows[:20]))
    write_split(first.table, found, tmp_path / "split.csv")
    assert np.array_equal(
        recorded_splits(first.table.names, found.digests, tmp_path / "split.csv"), first.table.splits
    )

    (tmp_path / "data/=0.png").rename(tmp_path / "data/renamed.png")
    grown, grown_found = prepared(
        save_photos(tmp_path / "data", [("renamed.png", "x"), *rows[1:]]), tmp_path / "split.csv"
    )
    now = dict(zip(grown_found.digests, grown.table.splits, strict=True))
    assert [now[digest] for digest in found.digests] == list(first.table.splits)
    assert Counter(grown.table.splits) == {"train": 18, "val": 6, "test": 6}
    assert Counter(recorded_splits(grown.table.names, grown_found.digests, tmp_path / "split.csv"))[""] == 10


def test_new_groups_override_an_earlier_split_that_would_leak(tmp_path):
    data = save_photos(tmp_path / "data", [(f"{n // 4}_{n}.png", "x") for n in range(20)])
    first, found = prepared(data)
    write_split(first.table, found, tmp_path / "split.csv")
    grouped, _ = prepared(data, tmp_path / "split.csv", group=r"^\d")
    assert len(set(zip(grouped.table.groups, grouped.table.splits, strict=True))) == 5
    assert "split-changed" in [problem.kind for problem in grouped.problems]


def test_a_damaged_record_is_refused(tmp_path):
    (tmp_path / "split.csv").write_text("image,split\n0.jpg,tr")
    with pytest.raises(FarzooError, match="row 2"):
        recorded_splits(np.array(["0.jpg"]), np.array([""]), tmp_path / "split.csv")

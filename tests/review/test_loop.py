"""Train, review, edit the table, and train again."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

import farzoo
from farzoo import FarzooError
from farzoo.cli.app import app
from farzoo.data.read import read_table
from farzoo.data.spreadsheet import ENCODING
from farzoo.model.storage import read_model
from farzoo.training.trainer import Trainer
from farzoo_backbones.network import NetworkBackbone
from tiny import picture, shrunk

QUICK = shrunk("fast")
MARKUP = "=<b>x"


def read(path):
    with Path(path).open(encoding=ENCODING, newline="") as file:
        return list(csv.DictReader(file))


def write(path, rows):
    with Path(path).open("w", encoding=ENCODING, newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def splits(run):
    return {Path(row["image"]).name: row["split"] for row in read(run.folder / "split.csv")}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def draw_new(count=6):
    folder, random = Path("new").absolute(), np.random.default_rng(5)
    folder.mkdir()
    for index in range(count):
        picture(random, ["red"]).save(folder / f"new{index}.png")
    return folder


@pytest.fixture
def sheet(defects):
    """The defects as 0/1 columns, in groups of two, with three unknown answers and an awkward name."""
    folder, table = Path(shutil.copytree(defects, "data")).absolute(), read_table(defects)
    rows = [
        {"image": name, "group": f"part{row // 2}"}
        | dict(zip(("blue", "green", MARKUP), targets, strict=True))
        for row, (name, targets) in enumerate(zip(table.names, table.targets, strict=True))
    ]
    for row in rows[:3]:
        row["green"] = "?"
    write(folder / "labels.csv", rows)
    return folder


def test_the_whole_loop(sheet):
    run, new = farzoo.train("fast", sheet, settings=QUICK), draw_new()
    tested = next(name for name, split in splits(run).items() if split == "test")
    shutil.copy(sheet / tested, new / "seen.png")
    shutil.copy(new / "new0.png", new / "twin.png")
    (new / "broken.png").write_bytes(b"")
    before = contents(sheet) | contents(new)

    found = farzoo.review("fast", unlabelled=new)
    table = Path(found["table"])
    assert table.parent.parent == Path("runs/review")
    assert contents(sheet) | contents(new) == before
    assert found["left_out"] == {"copies of images in the data": 1, "copies of each other": 1}
    assert list(found["unreadable"]) == [str(new / "broken.png")]
    page = Path(found["page"]).read_text(encoding="utf-8")
    assert "=&lt;b&gt;x" in page and MARKUP not in page
    assert page.count('src="') == page.count('src="data:') == len(found["suspects"]) + 6
    assert not any(cell.startswith("=") for row in read(table) for cell in row.values())

    old, back = read_table(sheet), read_table(table)
    kept = back.take(~back.proposed)
    assert (kept.labels, kept.task, back.proposed.sum()) == (old.labels, old.task, 6)
    for field in ("paths", "targets", "groups"):
        np.testing.assert_array_equal(getattr(kept, field), getattr(old, field))

    rows = read(table)
    by_name = {Path(row["image"]).name: row for row in rows}
    by_name["010.png"]["labels"] = "blue;green"
    by_name["new1.png"] |= {"labels": "blue", "confirmed": "TRUE", "split": "test"}
    by_name["new2.png"] |= {"split": "test"}
    write(table, rows)
    again = farzoo.train("fast", table, settings=QUICK)
    assert splits(again) == splits(run) | {f"new{n}.png": "test" if n == 1 else "train" for n in range(6)}
    learnt = {Path(row["image"]).name: row["labels"] for row in read(again.folder / "split.csv")}
    assert (learnt["010.png"], learnt["new1.png"]) == ("blue;green", "blue")

    edited = table.read_bytes()
    with pytest.raises(FarzooError, match="never overwrites"):
        farzoo.review(again, out=table.parent)
    second = farzoo.review(again)
    assert table.read_bytes() == edited
    assert second["images"] == 61
    assert {Path(row["image"]).name for row in second["proposals"]} == {
        f"new{n}.png" for n in (0, 2, 3, 4, 5)
    }
    assert read_table(Path(second["table"])).proposed.sum() == 5


def test_folds_learn_no_test_image_no_proposal_and_no_part_of_a_held_out_group(sheet, monkeypatch):
    rows = [
        row | {"confirmed": int(place >= 4), "p:blue": ""}
        for place, row in enumerate(read(sheet / "labels.csv"))
    ]
    write(sheet / "labels.csv", rows)
    run, jobs, train = farzoo.train("fast", sheet, settings=QUICK), [], Trainer.train
    monkeypatch.setattr(Trainer, "train", lambda self: jobs.append(self.ctx) or train(self))
    farzoo.review(run)
    learnable = np.array([split != "test" for split in splits(run).values()]) & (np.arange(60) >= 4)
    learnt = np.array([np.isin(np.arange(60), ctx.train + ctx.val) for ctx in jobs])
    np.testing.assert_array_equal(learnt.sum(axis=0), learnable * (len(jobs) - 1))
    np.testing.assert_array_equal(learnt[:, ::2], learnt[:, 1::2])
    assert not any(ctx.targets[~learnable].any() for ctx in jobs)


def test_a_wrong_class_comes_first_and_the_taxonomy_survives(classes):
    data = Path(shutil.copytree(classes, "data"))
    (data / "red/0.png").rename(data / "blue/stray.png")
    run = farzoo.train("forest-ontobag", data, settings=shrunk("forest-ontobag"))
    found = json.loads(CliRunner().invoke(app, ["review", "forest-ontobag", "--out", "out", "--json"]).stdout)
    first = found["suspects"][0]
    assert (Path(first["image"]).name, first["labels"], first["suggested"]) == (
        "stray.png",
        ["blue"],
        ["red"],
    )
    assert read("out/review.csv")[0]["image"] == first["image"]
    assert found["train"].startswith("farzoo train forest-ontobag --data out/review.csv --set=image_size=48")
    back = read_table(Path("out/review.csv"))
    assert (back.task, back.taxonomy) == ("single-label", farzoo.load(run).record.tree)


def test_a_tuned_backbone_is_set_aside_and_its_cached_front_is_used(defects, monkeypatch):
    run = farzoo.train("jujube-farnet", defects, settings=shrunk("jujube-farnet"))
    computed, front = [], NetworkBackbone.front

    def counting_front(self, images, remaining):
        computed.append(len(images))
        return front(self, images, remaining)

    monkeypatch.setattr(NetworkBackbone, "front", counting_front)
    farzoo.review(run, out="first")
    assert sum(computed) == run.metrics["images"]  # training caches no front of a test image

    # Were any trained weight used, these would change the scores.
    saved = read_model(run.folder / "model.safetensors")
    for weight in saved.model.parameters():
        weight.zero_()
    saved.write(run.folder / "model.safetensors")
    farzoo.review(run, out="second")
    assert read("first/review.csv") == read("second/review.csv")


def test_a_new_photo_of_a_held_out_object_is_left_out(defects):
    run = farzoo.train("fast", defects, settings=QUICK | {"data.group": r"^\d\d"})
    new = draw_new(2)
    for index, wanted in enumerate(("test", "train")):
        group = next(name[:2] for name, split in splits(run).items() if split == wanted)
        (new / f"new{index}.png").rename(new / f"{group}-{wanted}.png")
    found = farzoo.review(run, unlabelled=new)
    assert found["left_out"] == {"in a validation or test group": 1}
    (row,) = (row for row in read(found["table"]) if row["confirmed"] == "false")
    assert (Path(row["image"]).name, row["group"]) == (f"{group}-train.png", group)


def test_a_model_file_alone_reviews_synthetic_data(classes):
    data = Path(shutil.copytree(classes, "data"))
    (data / "SYNTHETIC").touch()
    run = farzoo.train("fast", data, settings=QUICK | {"data.task": "multi-label"})
    shutil.copy(run.folder / "model.safetensors", "alone.safetensors")
    result = CliRunner().invoke(app, ["review", "alone.safetensors", "--data", "data", "--out", "out"])
    assert "of 45 labelled images (synthetic)" in result.stdout
    assert "--set data.task=multi-label" in result.stderr
    back = read_table(Path("out/review.csv"))
    assert back.synthetic
    assert back.splits.tolist() == [row["split"] for row in read(run.folder / "split.csv")]


def test_mistakes_are_named_and_leave_no_folder(defects):
    run = farzoo.train("fast", defects, settings=QUICK)
    with pytest.raises(FarzooError, match="nowhere does not exist"):
        farzoo.review(run, unlabelled="nowhere")
    with pytest.raises(FarzooError, match="not an empty folder"):
        farzoo.review(run, out=defects)
    write("one.csv", [{"image": defects / "000.png", "labels": "blue"}])
    with pytest.raises(FarzooError, match="Too few images"):
        farzoo.review(run, "one.csv")
    assert not Path("runs/review").exists()

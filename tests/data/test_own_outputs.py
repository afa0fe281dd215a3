"""What farzoo wrote is not data, wherever it lies."""

import shutil
from pathlib import Path

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import farzoo
from data.making import contents, photo, read, summary, touch
from farzoo.data import outputs
from farzoo.data.walk import find_images
from tiny import shrunk


def heat_map(path):
    """As the first release wrote one."""
    about = PngInfo()
    about.add_itxt("Description", "The heat map of '裂果', by the farzoo model 12345678")
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", (8, 8)).save(path, pnginfo=about)
    return path


def train(**where):
    return farzoo.train("fast", ".", settings=shrunk("fast"), device="cpu", report=False, **where)


def test_working_inside_the_data_folder_does_not_change_the_data(classes):
    pytest.importorskip("rasterio")
    shutil.copytree(classes, ".", dirs_exist_ok=True)
    Path("red").rename("runs")
    Path("taxonomy.csv").unlink()
    photos, before = list(find_images([Path()])), read(Path())
    assert (len(photos), before.labels) == (45, ("blue", "green", "runs"))

    run = train()
    train(out=".")
    for out in (None, "maps", "blue", "."):
        farzoo.explain(run, "green/1.png", out=out)
    for out in (None, "scenes/wood.csv", "green/wood.csv"):
        farzoo.predict_tiles(run.folder, "green/1.png", 24, out=out)
    assert len(list(Path().rglob("*.png"))) == 45 + 7
    assert farzoo.review(run.folder, unlabelled=".", out="checked")["proposals"] == []

    after = read(Path())
    assert (list(after.names), after.labels, after.notes) == (list(before.names), before.labels, before.notes)
    assert [Path(row.image) for row in farzoo.load(run).predict(".")] == photos


def test_heat_maps_do_not_stand_beside_the_splits(tmp_path):
    touch(tmp_path, "train/oak/a.jpg", "test/oak/b.jpg")
    heat_map(tmp_path / "runs/explain/20260101-120000/a-oak.png")
    assert contents(read(tmp_path)) == {"a.jpg": ["oak"], "b.jpg": ["oak"]}


def test_another_trainers_plots_are_no_class(tmp_path):
    touch(tmp_path, "runs/a.jpg", "sags/b.jpg", "runs/classify/exp/results.png")
    assert contents(read(tmp_path)) == {"a.jpg": ["runs"], "b.jpg": ["sags"]}


def test_a_picture_is_read_only_where_it_is_named(tmp_path):
    touch(tmp_path, "scene.tif")
    named, _ = heat_map(tmp_path / "a-rust.png"), heat_map(tmp_path / "scene.png")
    assert list(find_images([named])) == [named]
    (tmp_path / "labels.csv").write_text("image,labels\na-rust.png,rust\nscene,scab\n")
    table = read(tmp_path)
    assert contents(table) == {"a-rust.png": ["rust"], "scene.tif": ["scab"]}
    assert "left out" not in summary(table)


def test_few_of_a_long_series_of_photos_are_opened(tmp_path, monkeypatch):
    photos = [tmp_path / f"line-{number:04}.png" for number in range(300)]
    for path in photos:
        photo(0, (8, 8)).save(path)
    for path in photos[:30]:
        heat_map(path.with_stem(f"{path.stem}-rust"))
    opened, is_own = [], outputs.is_own_picture
    monkeypatch.setattr(outputs, "is_own_picture", lambda path: opened.append(path) or is_own(path))
    assert list(find_images([tmp_path])) == photos
    assert len(set(opened) & set(photos)) == 3

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from typer.testing import CliRunner

import farzoo
from farzoo import FarzooError
from farzoo.cli.app import app
from farzoo.model.heat_maps import Explainer, heat_maps
from farzoo.model.storage import read_model
from farzoo.reports.overlay import overlay, peak
from tiny import picture, shrunk


def test_it_maps_the_labels_that_predict_gives(farnet, odd_data):
    files = [odd_data / "000.png", odd_data / "006.png"]
    Path("broken.jpg").touch()
    result = CliRunner().invoke(
        app, ["explain", str(farnet.folder), "broken.jpg", *map(str, files), "--json"]
    )
    broken, *explained = json.loads(result.stdout)
    assert (result.exit_code, broken["maps"], bool(broken["error"])) == (1, [], True)
    for explanation, prediction in zip(explained, farzoo.load(farnet).predict(files), strict=True):
        given = {heat["label"]: heat["probability"] for heat in explanation["maps"] if heat["given"]}
        assert given == pytest.approx({label: prediction.scores[label] for label in prediction.labels})
        assert {Path(heat["file"]).parent.parent for heat in explanation["maps"]} == {Path("runs/explain")}


def test_names_are_safe_and_nothing_is_overwritten(farnet, odd_data, odd_labels):
    photos = [Path("a/x.png"), Path("b/x.png"), Path("a/x-up.png"), Path(f"b/{'果' * 80}.png")]
    for photo in photos:
        photo.parent.mkdir(exist_ok=True)
        shutil.copy(odd_data / "000.png", photo)
    explained = farzoo.explain(farnet, ["a", "b"], out="a", labels=odd_labels)
    files = {heat.file for explanation in explained for heat in explanation.maps}
    assert len(files) == 12
    assert set(Path().rglob("*.png")) == files | set(photos)
    assert {file.parent for file in files} == {Path("a")}
    assert Path("a/x-裂果.png") in files
    assert {photo.read_bytes() for photo in photos} == {(odd_data / "000.png").read_bytes()}
    with pytest.raises(FarzooError, match="label 'rust'"):
        farzoo.explain(farnet, "a", labels="rust")


def test_a_photo_is_upright_and_a_synthetic_model_says_so(farnet):
    saved = read_model(farnet.folder / "model.safetensors")
    replace(saved, record=saved.record.model_copy(update={"synthetic": True})).write(Path("m.safetensors"))
    turned = Image.Exif()
    turned[274] = 6
    Image.new("RGB", (200, 100)).save("photo.jpg", exif=turned)
    (explanation,) = farzoo.explain("m.safetensors", "photo.jpg")
    with Image.open(explanation.maps[0].file) as painted:
        assert painted.size == (100, 200)
        assert "synthetic" in painted.info["Description"]
        assert not painted.getexif()


def test_the_paint_lies_where_the_heat_is():
    heat, grey = np.zeros((4, 8), np.float32), Image.new("RGB", (160, 40), "grey")
    assert overlay(grey, heat).tobytes() == grey.tobytes()
    heat[0, 6] = 3
    painted = overlay(grey, heat)
    assert peak(heat) == (130 / 160, 5 / 40)
    assert painted.getpixel((130, 5))[0] > 200
    assert painted.getpixel((30, 35)) == grey.getpixel((30, 35))


@pytest.mark.parametrize("recipe", ["fast", "jujube-inception"], ids=["own maps", "gradients"])
def test_maps_of_some_labels_are_those_among_all(recipe, defects):
    run = farzoo.train(recipe, defects, settings=shrunk(recipe), device="cpu", report=False)
    runner = read_model(run.folder / "model.safetensors").runner("cpu")
    images = np.stack([picture(np.random.default_rng(0), [label]) for label in ("red", "blue")])
    every = heat_maps(runner.model.pipeline, torch.from_numpy(images).permute(0, 3, 1, 2))
    first, second = Explainer(runner, images).heat([[2], [1, 0]])
    torch.testing.assert_close(torch.from_numpy(first), every[0, [2]])
    torch.testing.assert_close(torch.from_numpy(second), every[1, [1, 0]])

import csv
import io
import json
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image
from rasterio import Affine
from typer.testing import CliRunner

import farzoo
from farzoo.cli.app import app
from tiny import shrunk

EUROSAT = Path(__file__).parents[3] / "shared" / "data" / "eurosat" / "test"


def predict(*args, code=0):
    result = CliRunner().invoke(app, ["predict", *map(str, args)], catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


@pytest.fixture(scope="module")
def model(classes, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FARZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        out = tmp_path_factory.mktemp("runs") / "run"
        return farzoo.train("fast", classes, out=out, settings=shrunk("fast"), device="cpu").folder


@pytest.mark.skipif(not EUROSAT.is_dir(), reason="the real images in ../shared are absent")
def test_a_mosaic_of_real_images_gives_what_each_gives_alone(model, save):
    files = sorted(EUROSAT.glob("*/*.jpg"))[::10]
    grid = np.array([Image.open(file) for file in files]).reshape(10, 10, 64, 64, 3)
    place = {"crs": "EPSG:32633", "transform": Affine(10, 0, 400_000, 0, -10, 5_500_000)}
    save("ortho.tif", grid.swapaxes(1, 2).reshape(640, 640, 3), **place)
    tiles = json.loads(predict(model, "ortho.tif", "--tile", 64, "--json").stdout)
    for number, (tile, alone) in enumerate(zip(tiles, farzoo.load(model).predict(files), strict=True)):
        assert (tile["labels"], tile["scores"], tile["review"]) == (alone.labels, alone.scores, alone.review)
        corner = 400_000 + 640 * (number % 10), 5_500_000 - 640 * (number // 10)
        assert (tile["tile"]["min_x"], tile["tile"]["max_y"]) == corner
    assert len({str(tile["scores"]) for tile in tiles}) > 50
    assert len(json.loads(Path("ortho-tiles.geojson").read_text())["features"]) == 100


def test_a_plain_image_gets_rows_and_a_picture(model):
    Image.new("RGB", (96, 48), "red").save("a.jpg")
    rows = list(csv.DictReader(io.StringIO(predict(model, "a.jpg", "--tile=48").stdout)))
    assert [(row["image"], row["left"], row["min_x"]) for row in rows] == [
        ("a.jpg", "0", ""),
        ("a.jpg", "48", ""),
    ]
    assert sorted(path.name for path in Path().iterdir()) == ["a-tiles.png", "a.jpg"]


def test_a_far_larger_image_goes_to_review_with_a_hint(model):
    Image.new("RGB", (480, 480)).save("large.png")
    Image.new("RGB", (96, 96)).save("usual.png")
    result = predict(model, "large.png", "usual.png", "--json")
    large, usual = json.loads(result.stdout)
    assert (large["review"], bool(large["labels"]), large["error"]) == (True, True, None)
    assert "--tile 48" in large["hint"]
    assert "hint" not in usual
    assert "1 of 2" in result.stderr
    assert "--tile 48" in result.stderr


@pytest.mark.parametrize(
    ("sides", "camera", "hinted"),
    [
        ((56, 56), "Phone", False),
        ((56, 56), "", True),
        ((16, 16), "Drone", True),
        ((56, 400), "", False),
        (None, "", False),
    ],
)
def test_a_cameras_photo_may_be_larger_than_other_images(sides, camera, hinted, colour_model):
    exif = Image.Exif()
    exif[ExifTags.Base.Make] = camera
    Image.new("RGB", (1000, 750), "red").save("a.jpg", exif=exif)
    (prediction,) = colour_model(trained_sides=sides).predict("a.jpg")
    assert (prediction.labels, prediction.review, bool(prediction.hint)) == (["red"], hinted, hinted)


def test_an_image_past_the_pixel_limit_is_pointed_to_tiles(colour_model, monkeypatch):
    monkeypatch.setattr("farzoo.data.formats.MAX_PIXELS", 100)
    Image.new("RGB", (16, 16)).save("a.tif")
    (prediction,) = colour_model().predict("a.tif")
    assert "--tile" in prediction.error


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("a.png --tile 0", "8 to 4096"),
        ("a.png --tile 16 --bands 1,2", "three numbers from 1 to 3"),
        ("a.png --tile 16 --bands 1,2,4", "three numbers from 1 to 3"),
        ("a.png --tile 16 --bands rgb", "such as 4,3,2"),
        ("a.png --bands 1,2,3", "only with --tile"),
        ("a.png a.png --tile 16", "one image"),
        ("a.png --tile 16 --ray=local", "no --ray"),
        (". --tile 16", "takes one image"),
        ("a.png --tile 16 --out a.csv", "would replace a.png"),
    ],
)
def test_a_mistake_is_named_before_the_model_is_read(args, message):
    Image.new("RGB", (32, 32)).save("a.png")
    assert message in predict("no-model", *args.split(), code=2).stderr
    assert [path.name for path in Path().iterdir()] == ["a.png"]

"""What a map writes, and what it refuses to read or to replace."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image
from rasterio import Affine

import farzoo
from farzoo import FarzooError
from farzoo.data.tiles import Tile
from farzoo.geo.canvas import SIDE, Canvas
from farzoo.geo.picture import draw_map
from farzoo.inference.predictor import Prediction
from tiny import run_python

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

RED = np.full((32, 32, 3), (200, 0, 0), np.uint8)
# Zone 33's central meridian, 15 degrees east, crosses the equator here.
UTM = {"crs": "EPSG:32633", "transform": Affine(10, 0, 500_000, 0, -10, 0)}
METRES_PER_DEGREE = np.array([111_319.5, 110_574.3]) * 0.9996


def features(path="a-tiles.geojson"):
    return json.loads(Path(path).read_text())["features"]


def area(ring):
    return sum(x0 * y1 - x1 * y0 for (x0, y0), (x1, y1) in pairwise(np.array(ring) - ring[0])) / 2


@pytest.mark.parametrize("turn", [Affine.identity(), Affine.rotation(30), Affine.scale(1, -1)])
def test_tiles_lie_in_the_right_place_and_turn_counterclockwise(turn, colour_model, save, mapped):
    transform = UTM["transform"] @ turn
    rows = mapped(colour_model(), save("a.tif", RED, crs=UTM["crs"], transform=transform))
    corners = np.array([transform @ corner for corner in ((16, 0), (32, 0), (32, 16), (16, 16))])
    bounds = [float(rows[1][name]) for name in ("min_x", "min_y", "max_x", "max_y")]
    assert bounds == pytest.approx([*corners.min(axis=0), *corners.max(axis=0)])
    feature = features()[1]
    (ring,) = feature["geometry"]["coordinates"]
    expected = (corners - (500_000, 0)) / METRES_PER_DEGREE + (15, 0)
    assert np.sort(ring[:4], axis=0) == pytest.approx(np.sort(expected, axis=0), abs=1e-7)
    assert ring[0] == ring[4]
    assert area(ring) > 0
    expected = {"labels": "red", "column": 1, "review": False, "p:red": pytest.approx(1, abs=1e-4)}
    assert {name: feature["properties"][name] for name in expected} == expected


def test_a_tile_across_the_antimeridian_is_cut_in_two(colour_model, save, mapped):
    mapped(colour_model(), save("a.tif", RED, crs="EPSG:32660", transform=Affine(10, 0, 833_900, 0, -10, 0)))
    geometry = features()[0]["geometry"]
    assert geometry["type"] == "MultiPolygon"
    assert [0 < area(ring) < 1e-5 for (ring,) in geometry["coordinates"]] == [True, True]


def test_a_png_takes_its_place_from_the_files_beside_it(colour_model, save, mapped, caplog):
    Image.fromarray(RED).save("a.png")
    assert mapped(colour_model(), "a.png")[0]["min_x"] == ""
    Path("a.pgw").write_text("10\n0\n0\n-10\n500005\n-5\n")
    assert mapped(colour_model(), "a.png")[0]["min_x"] == "500000.0"
    assert "gets no GeoJSON" in caplog.text
    assert not Path("a-tiles.geojson").exists()
    Path("a.png.aux.xml").write_text("<PAMDataset><SRS>EPSG:32633</SRS></PAMDataset>")
    mapped(colour_model(), "a.png")
    assert features()[0]["geometry"]["coordinates"][0][0] == [15, 0]


def test_a_map_replaces_an_earlier_map_and_nothing_else(colour_model, save):
    image = save("a #1?.tif", RED, **UTM)
    for _ in range(2):
        files = farzoo.predict_tiles(
            colour_model(("$\\x{$", "_b", "=1"), "multi-label"), image, 16, out="m.csv"
        )
    assert sorted(path.name for path in Path().glob("m.*")) == ["m.csv", "m.geojson", "m.png"]
    for name in ("mine.csv", "mine.png", "mine.geojson"):
        Path(name).write_text("my own")
        with pytest.raises(FarzooError, match=name):
            farzoo.predict_tiles(colour_model(), image, 16, out="mine.csv")
        assert Path(name).read_text() == "my own"
        Path(name).unlink()
    for out in ("m.csv", "m.png", "new.geojson"):
        with pytest.raises(FarzooError, match="--out"):
            farzoo.predict_tiles(colour_model(), files.picture, 16, out=out)


def test_a_map_that_was_edited_is_kept(colour_model, save):
    image = save("a.tif", RED, **UTM)
    files = farzoo.predict_tiles(colour_model(), image, 16, out="m.csv")
    edited = {}
    for path in (files.rows, files.geojson, files.picture):
        path.write_bytes(path.read_bytes() + b"\n")
        edited[path.with_stem("m-kept")] = path.read_bytes()
    assert farzoo.predict_tiles(colour_model(), image, 16, out="m.csv") == files
    assert {path: path.read_bytes() for path in Path().glob("m-*")} == edited


@pytest.mark.parametrize("readable", [True, False])
def test_a_map_goes_beside_one_that_is_open_in_a_gis(readable, colour_model, save, lock):
    image = save("a.tif", RED, **UTM)
    farzoo.predict_tiles(colour_model(), image, 16, out="m.csv")
    with lock("m.csv", "m.geojson", "m.png", readable=readable):
        files = farzoo.predict_tiles(colour_model(("oak", "ash", "elm")), image, 16, out="m.csv")
    assert [files.rows, files.geojson, files.picture] == sorted(Path().glob("m-new.*"))
    assert "oak" in files.rows.read_text(encoding="utf-8")
    assert "oak" in files.geojson.read_text(encoding="utf-8")


@pytest.fixture
def server():
    """A local web server's address, and the requests that it has had."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as http:
        threading.Thread(target=http.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{http.server_port}", requests
        http.shutdown()


MAPS_EACH_FILE = """
import sys
from pathlib import Path
from farzoo import FarzooError
from farzoo.data.input_spec import InputSpec
from farzoo.data.raster.layout import describe_raster
from farzoo.data.raster.windows import read_tiles
for name in sys.argv[1:]:
    try:
        print(len(list(read_tiles(describe_raster(Path(name), 16), InputSpec(height=8, width=8)))))
    except FarzooError:
        print("refused")
"""


def test_no_file_leads_to_the_network(save, server):
    address, requests = server
    link = f"/vsicurl/{address}/b.tif"
    vrt = f"""<VRTDataset rasterXSize="32" rasterYSize="32">
        <Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata><VRTRasterBand dataType="Byte" band="1">
        <SimpleSource><SourceFilename>{link}</SourceFilename></SimpleSource></VRTRasterBand></VRTDataset>"""
    Path("vrt.tif").write_text(vrt)
    Path(f"{save('mask.tif', RED)}.msk").write_text(vrt)
    with rasterio.open(save("inside.tif", RED), "r+") as file:
        file.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=link)
    for name, content in (
        ("beside.tif", f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{link}</MDI></Metadata>'),
        ("crs.tif", f"<SRS>{address}/crs</SRS>"),
    ):
        Path(f"{save(name, RED)}.aux.xml").write_text(f"<PAMDataset>{content}</PAMDataset>")
    # In a process of its own: GDAL may hold the interpreter's lock while it waits for the server.
    names = ["beside.tif", "crs.tif", "vrt.tif", "mask.tif", "inside.tif", link]
    result = run_python(MAPS_EACH_FILE, *names, timeout=120)
    assert result.stdout.split() == ["4", *["refused"] * 5], result.stderr
    assert requests == []


def test_a_file_that_cannot_be_read_in_bounded_memory_is_refused(colour_model, mapped, monkeypatch):
    monkeypatch.setattr("farzoo.data.raster.layout.MAX_TILE_ROW_BYTES", 1000)
    tifffile.imwrite("strip.tif", RED, compression="zlib")
    tifffile.imwrite("blocks.tif", RED, tile=(16, 16))
    with pytest.raises(FarzooError, match="TILED=YES"):
        mapped(colour_model(), "strip.tif")
    assert len(mapped(colour_model(), "blocks.tif")) == 4


def canvas_of(model, predicted, side=16):
    """One row of tiles."""
    canvas = Canvas(side * len(predicted), side, model.record)
    for column, labels in enumerate(predicted):
        tile = Tile(0, column, column * side, 0, (column + 1) * side, side, None, None, None, None, 1, False)
        canvas.add_prediction(Prediction("a", "m", labels=labels, review=False), tile)
    return canvas


@pytest.mark.parametrize("count", [2, 80, 90])
def test_the_legend_gives_each_class_a_colour_of_its_own(count, colour_model):
    labels = tuple(f"class {number}" for number in range(count))
    (legend,) = draw_map(canvas_of(colour_model(labels), [[label] for label in labels]), 16, "a").legends
    names = [text.get_text() for text in legend.texts]
    assert len({patch.get_facecolor() for patch in legend.legend_handles}) == len(names) == min(count, 81)
    assert names[-1] == {2: "class 1 (1)", 80: "80. class 79 (1)", 90: "rarer verdicts (10)"}[count]


def test_one_defect_among_more_tiles_than_pixels_is_still_drawn(colour_model):
    predicted = [[] for _ in range(10 * SIDE)]
    predicted[4001] = ["red", "blue"]
    canvas = canvas_of(colour_model(task="multi-label"), predicted)
    assert canvas.class_map.shape == (1, SIDE)
    assert (canvas.class_map == canvas.class_of["red", "blue"]).sum() == 1
    (legend,) = draw_map(canvas, 16, "a").legends
    assert [text.get_text() for text in legend.texts] == ["red + blue (1)", "no label (8,999)"]

"""Tiles as GeoJSON (RFC 7946): WGS 84, longitude first, rings counterclockwise, cut at the antimeridian."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Any, TextIO

from rasterio._err import CPLE_BaseError
from rasterio.warp import transform_geom

from farzoo.data.raster.layout import Raster
from farzoo.data.tiles import Tile
from farzoo.errors import FarzooError
from farzoo.files import OutputFile
from farzoo.inference import rows
from farzoo.inference.predictor import Prediction
from farzoo.inference.record import Record

_START = '{"type": "FeatureCollection", "generator": "farzoo predict", "features": ['
_DECIMALS = 9  # of a degree: a tenth of a millimetre
_TILES_AT_ONCE = 1024  # setting up a projection costs more than projecting a tile

Ring = list[tuple[float, float]]


def is_tile_layer(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_START)) == _START.encode()


@contextmanager
def tile_layer(output: OutputFile, raster: Raster, record: Record) -> Iterator["_Layer"]:
    """The file appears once it is whole."""
    with output.writing() as draft, draft.open("w", encoding="utf-8") as file:
        layer = _Layer(file, raster, record)
        file.write(_START)
        yield layer
        layer.flush()
        file.write("\n]}\n")


class _Layer:
    def __init__(self, file: TextIO, raster: Raster, record: Record) -> None:
        self._file, self._raster, self._record = file, raster, record
        self._header = rows.header(record, tiled=True)
        self._waiting: list[tuple[Prediction, Tile]] = []
        self._separator = "\n"

    def add(self, prediction: Prediction, tile: Tile) -> None:
        if tile.coverage > 0:
            self._waiting.append((prediction, tile))
        if len(self._waiting) == _TILES_AT_ONCE:
            self.flush()

    def flush(self) -> None:
        outlines = _outlines([tile for _, tile in self._waiting], self._raster)
        for (prediction, _), outline in zip(self._waiting, outlines, strict=True):
            properties = dict(zip(self._header, rows.row(prediction, self._record), strict=True))
            properties |= {f"p:{label}": round(score, 6) for label, score in prediction.scores.items()}
            feature = {"type": "Feature", "geometry": outline, "properties": properties}
            self._file.write(self._separator + json.dumps(feature))
            self._separator = ",\n"
        self._waiting.clear()


def _outlines(tiles: list[Tile], raster: Raster) -> list[dict[str, Any]]:
    assert raster.to_map is not None
    rings = ([raster.to_map @ corner for corner in tile.corners] for tile in tiles)
    polygons = [{"type": "Polygon", "coordinates": [[*ring, ring[0]]]} for ring in rings]
    try:
        shapes = transform_geom(raster.crs, "EPSG:4326", polygons, precision=_DECIMALS)
    except CPLE_BaseError as error:
        raise FarzooError(
            f"The coordinates of {raster.path} cannot be turned into longitude and latitude ({error}).\n"
            "Check its coordinate system in a GIS."
        ) from error
    for shape in shapes:
        for polygon in shape["coordinates"] if shape["type"] == "MultiPolygon" else [shape["coordinates"]]:
            if _is_clockwise(polygon[0]):
                polygon[0].reverse()
    return shapes


def _is_clockwise(ring: Ring) -> bool:
    base = ring[0][1]  # keeps the digits of a tiny tile
    return sum((x1 - x0) * (y1 - base + y0 - base) for (x0, y0), (x1, y1) in pairwise(ring)) > 0

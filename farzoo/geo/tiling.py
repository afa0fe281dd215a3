"""Tiled inference: from one large image to a prediction for each tile, a GeoJSON layer and a picture."""

import math
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import replace
from itertools import tee
from pathlib import Path

from farzoo.data.images import Decoded
from farzoo.data.input_spec import InputSpec
from farzoo.data.nodata import WHOLE_ENOUGH
from farzoo.data.raster.layout import Raster, describe_raster
from farzoo.data.raster.windows import check_scene, read_tiles
from farzoo.data.tiles import Tile
from farzoo.files import OutputFile
from farzoo.geo.canvas import Canvas
from farzoo.geo.geojson import is_tile_layer, tile_layer
from farzoo.geo.picture import is_map_picture, save_map
from farzoo.inference.predictions import Predictions, Stream
from farzoo.inference.predictor import Prediction, Predictor
from farzoo.progress import log
from farzoo.runs.outputs import require_replaceable


def map_tiles(
    load: Callable[[], Predictor], image: Path, tile: int, bands: Sequence[int] | None, rows: Path
) -> Predictions:
    """The picture and the layer go beside `rows`. The model is loaded only once all else is checked."""
    raster = describe_raster(image, tile, bands)
    picture, layer = rows.with_suffix(".png"), rows.with_suffix(".geojson")
    require_replaceable(picture, "an earlier map", lambda at: is_map_picture(at) and not at.samefile(image))
    files = {"picture": OutputFile(picture)}
    if raster.crs:
        require_replaceable(layer, "a map as farzoo writes it", is_tile_layer)
        files["geojson"] = OutputFile(layer)
    predictor = load()
    spec, level_hint = check_scene(raster, predictor.record.decoding)
    stream = _predict(predictor, raster, files, spec, _scale_hint(raster, spec) or level_hint)
    return Predictions(predictor.record, math.prod(raster.shape), stream, files)


def _scale_hint(raster: Raster, spec: InputSpec) -> str | None:
    """Why no tile can be trusted, if one shows far more or less ground than a training image did."""
    sides: tuple[float, float] | None = spec.trained_sides
    measure = "size in pixels"
    if spec.ground_sides and raster.pixel_metres:
        usual, large = spec.ground_sides
        sides, measure = (usual / raster.pixel_metres, large / raster.pixel_metres), "size on the ground"
    if sides is None or sides[0] / 2 <= raster.tile <= sides[1] * 2:
        return None
    return f"far from the training images' {measure}, which is that of --tile {max(1, round(sides[0]))}"


def _predict(
    predictor: Predictor, raster: Raster, files: dict[str, OutputFile], spec: InputSpec, hint: str | None
) -> Stream:
    canvas = Canvas(raster.width, raster.height, predictor.record)
    with (
        tile_layer(files["geojson"], raster, predictor.record) if raster.crs else nullcontext() as layer,
        closing(read_tiles(raster, spec)) as windows,
    ):
        tiles, inputs = tee(windows)
        predictions = predictor.judge((str(raster.path), image) for _, image in inputs)
        for (tile, image), plain in zip(tiles, predictions, strict=True):
            prediction = _for_tile(plain, tile, hint)
            if isinstance(image, Decoded):
                canvas.add_pixels(tile, image.pixels)
            canvas.add_prediction(prediction, tile)
            if layer:
                layer.add(prediction, tile)
            yield prediction
        save_map(canvas, raster.tile, raster.path.name, files["picture"])
    log.info(f"Wrote the map to {' and '.join(str(file.path) for file in files.values())}.")


def _for_tile(prediction: Prediction, tile: Tile, hint: str | None) -> Prediction:
    if tile.no_data:
        return replace(prediction, tile=tile, error=None, review=tile.coverage > 0)
    if hint and not prediction.error:
        return replace(prediction, tile=tile, review=True, hint=hint)
    # The model saw whole images in training, not ones that are stretched.
    return replace(prediction, tile=tile, review=prediction.review or tile.coverage < WHOLE_ENOUGH)

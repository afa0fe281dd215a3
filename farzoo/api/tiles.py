"""`predict --tile`: from one large image to a row for each tile, a GeoJSON layer and a picture."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from itertools import tee
from pathlib import Path
from typing import TYPE_CHECKING

from farzoo.api.predict import Predictions, load, output_file, write_csv_rows
from farzoo.data.images import Decoded, InputSpec
from farzoo.data.nodata import WHOLE_ENOUGH
from farzoo.data.tiles import Tile
from farzoo.errors import require_extra
from farzoo.files import OutputFile
from farzoo.inference.predictor import Prediction, Predictor
from farzoo.progress import log
from farzoo.runs.outputs import require_replaceable

if TYPE_CHECKING:
    from farzoo.data.raster.layout import Raster


@dataclass(frozen=True)
class MapFiles:
    rows: Path
    picture: Path
    geojson: Path | None
    """None for an image that is not georeferenced."""


@dataclass(frozen=True)
class MapOutputs:
    picture: OutputFile
    geojson: OutputFile | None


def predict_tiles(
    model: str | Path | Predictor,
    image: str | Path,
    tile: int,
    *,
    out: str | Path | None = None,
    bands: Sequence[int] | None = None,
    device: str = "auto",
) -> MapFiles:
    """Maps a large image in squares of `tile` pixels. `bands` are three band numbers, counted from 1.

    The rows go to `out`, by default IMAGE-tiles.csv in the current folder, and the other files beside it.
    The result names the files that were written, which differ from those if another program locks one.
    """
    rows = OutputFile(Path(out) if out else _default_rows(Path(image)))
    with output_file(rows, as_json=False) as file:
        predictions, files = map_tiles(model, Path(image), tile, rows.path, bands, device)
        with closing(predictions):
            write_csv_rows(predictions, predictions.record, file, tiled=True)
    return MapFiles(rows.path, files.picture.path, files.geojson.path if files.geojson else None)


def map_tiles(
    model: str | Path | Predictor,
    image: Path,
    tile: int,
    rows: Path | None,
    bands: Sequence[int] | None,
    device: str,
) -> tuple[Predictions, MapOutputs]:
    """The caller writes the rows. The other files appear when it has taken the last prediction."""
    require_extra("maps", "rasterio")
    from farzoo.data.raster.layout import describe_raster
    from farzoo.data.raster.windows import check_scene

    raster = describe_raster(image, tile, bands)
    files = _choose_files(raster, rows or _default_rows(image))
    predictor = model if isinstance(model, Predictor) else load(model, device=device)
    spec, doubt = check_scene(raster, predictor.record.decoding)
    predictions = _map(predictor, raster, files, spec, _scale_hint(raster, spec) or doubt)
    return Predictions(predictor.record, math.prod(raster.shape), predictions), files


def _scale_hint(raster: "Raster", spec: InputSpec) -> str | None:
    """Why no tile can be trusted, if one shows far more or less ground than a training image did."""
    sides: tuple[float, float] | None = spec.trained_sides
    measure = "size in pixels"
    if spec.ground_sides and raster.pixel_metres:
        usual, large = spec.ground_sides
        sides, measure = (usual / raster.pixel_metres, large / raster.pixel_metres), "size on the ground"
    if sides is None or sides[0] / 2 <= raster.tile <= sides[1] * 2:
        return None
    return f"far from the training images' {measure}, which is that of --tile {max(1, round(sides[0]))}"


def _default_rows(image: Path) -> Path:
    return Path(f"{image.stem}-tiles.csv")


def _choose_files(raster: "Raster", rows: Path) -> MapOutputs:
    from farzoo.geo.geojson import is_tile_layer
    from farzoo.geo.picture import is_map_picture

    picture, layer = rows.with_suffix(".png"), rows.with_suffix(".geojson")
    require_replaceable(
        picture, "an earlier map", lambda path: is_map_picture(path) and not path.samefile(raster.path)
    )
    if raster.crs:
        require_replaceable(layer, "a map as farzoo writes it", is_tile_layer)
    return MapOutputs(OutputFile(picture), OutputFile(layer) if raster.crs else None)


def _map(
    predictor: Predictor, raster: "Raster", files: MapOutputs, spec: InputSpec, hint: str | None
) -> Generator[Prediction, None, None]:
    from farzoo.data.raster.windows import read_tiles
    from farzoo.geo.canvas import Canvas
    from farzoo.geo.geojson import tile_layer
    from farzoo.geo.picture import save_map

    canvas = Canvas(raster.width, raster.height, predictor.record)
    with ExitStack() as stack:
        outputs: list[Callable[[Prediction, Tile], None]] = [canvas.add_verdict]
        if files.geojson:
            outputs.append(stack.enter_context(tile_layer(files.geojson, raster, predictor.record)))
        tiles, to_judge = tee(stack.enter_context(closing(read_tiles(raster, spec))))
        judged = predictor.judge((str(raster.path), image) for _, image in to_judge)
        for (tile, image), verdict in zip(tiles, judged, strict=True):
            if isinstance(image, Decoded):
                canvas.add_pixels(tile, image.pixels)
            prediction = _for_tile(verdict, tile, hint)
            for add in outputs:
                add(prediction, tile)
            yield prediction
        save_map(canvas, raster.tile, raster.path.name, files.picture)
    written = (str(output.path) for output in (files.picture, files.geojson) if output)
    log.info(f"Wrote the map to {' and '.join(written)}.")


def _for_tile(prediction: Prediction, tile: Tile, hint: str | None) -> Prediction:
    if tile.no_data:
        return replace(prediction, tile=tile, error=None, review=tile.coverage > 0)
    if hint and not prediction.error:
        return replace(prediction, tile=tile, review=True, hint=hint)
    # The model saw whole images in training, not ones that are stretched.
    return replace(prediction, tile=tile, review=prediction.review or tile.coverage < WHOLE_ENOUGH)

"""`predict`: a row for each image file, here or on Ray, or for each tile of one large image."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from farzoo.data.walk import require_images
from farzoo.errors import FarzooError, require_extra
from farzoo.files import OutputFile
from farzoo.inference.predictions import Predictions, holds_predictions, save_rows
from farzoo.inference.predictor import Predictor
from farzoo.ray.cluster import LOCAL
from farzoo.ray.workers import predict_on_cluster
from farzoo.runs.models import find_model, open_model
from farzoo.runs.outputs import require_replaceable, require_suffix

_MAP_SUFFIXES = (".geojson", ".png", ".tif", ".tiff", ".gpkg", ".shp", ".kml")


def load(model: str | Path, *, device: str = "auto") -> Predictor:
    """Opens a model file, an ONNX export, a run folder, or a recipe's latest run under ./runs."""
    return open_model(find_model(model).file, device)


def predict_on_ray(
    model: str | Path,
    images: str | Path | Iterable[str | Path],
    *,
    address: str = LOCAL,
    device: str = "auto",
) -> Predictions:
    """Gives what `load(model).stream(images)` gives for files and folders, in the same order.

    `address` is HOST:PORT, "auto" for the cluster that this machine is in, or "local" to start one.
    The cluster is used from the first prediction to the last, or until `close()`.
    """
    return predict(model, images, address=address, device=device)


def predict_tiles(
    model: str | Path | Predictor,
    image: str | Path,
    tile: int,
    *,
    out: str | Path | None = None,
    bands: Sequence[int] | None = None,
    device: str = "auto",
) -> Predictions:
    """Maps a large image in squares of `tile` pixels. `bands` are three band numbers, counted from 1.

    The rows go to `out`, by default IMAGE-tiles.csv in the current folder, and the other files beside it.
    The result's stream is exhausted. It names the files that were written, which differ from those if
    another program locks one.
    """
    rows = Path(out) if out else _default_rows(Path(image))
    predictions = predict(model, image, out=rows, tile=tile, bands=bands, device=device)
    deque(predictions, maxlen=0)
    return predictions


def predict(
    model: str | Path | Predictor,
    images: str | Path | Iterable[str | Path],
    *,
    out: Path | None = None,
    as_json: bool = False,
    tile: int | None = None,
    bands: Sequence[int] | None = None,
    address: str | None = None,
    device: str = "auto",
) -> Predictions:
    """Checks the request before it loads the model. Iterating the result does the work, and writes `out`."""

    def predictor() -> Predictor:
        return model if isinstance(model, Predictor) else load(model, device=device)

    paths = [Path(path) for path in ([images] if isinstance(images, str | PathLike) else images)]
    if out:
        _check_out(out, as_json)
    if tile is not None:
        if address is not None or len(paths) > 1:
            raise FarzooError("--tile maps one image on this machine. Give it one file, and no --ray.")
        require_extra("maps", "rasterio")
        from farzoo.geo.tiling import map_tiles

        made = map_tiles(predictor, paths[0], tile, bands, out or _default_rows(paths[0]))
    elif bands is not None:
        raise FarzooError("--bands works only with --tile N.")
    elif address is None:
        files, loaded = list(require_images(paths)), predictor()
        made = Predictions(loaded.record, len(files), loaded.stream(files))
    elif isinstance(model, Predictor):
        raise FarzooError("Ray's workers load the model themselves, so give its path.")
    else:
        made = predict_on_cluster(model, paths, address, device)
    if not out:
        return made
    rows = OutputFile(out)
    return replace(made, stream=save_rows(made, rows, as_json), files=made.files | {"rows": rows})


def _default_rows(image: Path) -> Path:
    return Path(f"{image.stem}-tiles.csv")


def _check_out(path: Path, as_json: bool) -> None:
    advice = {".csv": ", or leave out --json.", ".json": ", or add --json."} | dict.fromkeys(
        _MAP_SUFFIXES, " for the rows. --tile N writes a map beside them, as GeoJSON and PNG."
    )
    content, suffix = ("JSON", ".json") if as_json else ("CSV", ".csv")
    require_suffix(path, content, suffix, ".txt", otherwise=advice.get(path.suffix.lower(), ""))
    require_replaceable(path, "a file of predictions", holds_predictions)

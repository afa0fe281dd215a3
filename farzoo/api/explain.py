"""`explain`: paints each label's heat map over an image."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

import numpy as np
from numpy.typing import NDArray
from PIL import ImageDraw
from PIL.PngImagePlugin import PngInfo

from farzoo.data.formats import ImageError
from farzoo.data.images import decode_all
from farzoo.data.names import fold
from farzoo.data.walk import require_images
from farzoo.errors import unknown_name
from farzoo.files import claim
from farzoo.inference.record import Record, read_record
from farzoo.progress import progress
from farzoo.reports.overlay import overlay, peak
from farzoo.reports.page import photo
from farzoo.runs.folder import new_folder, safe_name
from farzoo.runs.models import find_original, open_model
from farzoo.runs.outputs import require_folder

if TYPE_CHECKING:
    from farzoo.model.model import Runner

_LONGEST_SIDE = 1024
_NAME_BYTES = 80


@dataclass(frozen=True)
class HeatMap:
    label: str
    probability: float
    given: bool
    """Whether the model gives the image this label."""
    peak: tuple[float, float]
    """Where the evidence is strongest, as fractions of the image's width and height."""
    file: Path


@dataclass(frozen=True)
class Explanation:
    image: Path
    model: str
    maps: list[HeatMap] = field(default_factory=list)
    error: str | None = None


def explain(
    model: str | Path,
    images: str | Path | Iterable[str | Path],
    *,
    out: str | Path | None = None,
    labels: str | Sequence[str] = (),
    device: str = "auto",
) -> list[Explanation]:
    """Writes a PNG file for each label that an image is given, or else for its likeliest.

    `images` are files or folders. `labels` asks for those labels' maps instead, whether given or not.
    """
    paths = [images] if isinstance(images, str | PathLike) else images
    files = list(require_images([Path(path) for path in paths]))
    folder = Path(out) if out else None
    if folder:
        require_folder(folder)
    file = find_original(model, "explain").file
    record = read_record(file)
    asked = _columns(record, [labels] if isinstance(labels, str) else labels)
    runner = cast("Runner", open_model(file, device).score)
    explanations = []
    with progress("Explaining", len(files)) as advance:
        for path, seen in zip(files, look(runner, record, files, asked), strict=True):
            if isinstance(seen, ImageError):
                explanations.append(Explanation(path, record.marked_id, error=str(seen)))
            else:
                folder = folder or new_folder("explain")
                explanations.append(Explanation(path, record.marked_id, _paint(path, record, seen, folder)))
            advance(1)
    return explanations


def _columns(record: Record, labels: Sequence[str]) -> list[int]:
    column_of = {fold(label): column for column, label in enumerate(record.labels)}
    for label in labels:
        if fold(label) not in column_of:
            raise unknown_name("label", label, record.labels)
    return list(dict.fromkeys(column_of[fold(label)] for label in labels))


@dataclass(frozen=True)
class Seen:
    probabilities: NDArray[np.float32]
    heat: dict[int, NDArray[np.float32]]
    """By the label's place."""


def look(
    runner: "Runner", record: Record, files: Sequence[Path], asked: Sequence[int]
) -> Iterator[Seen | ImageError]:
    """Each file's probabilities and heat maps, in order: of the labels `asked`, or else of its own."""
    from farzoo.model.heat_maps import Explainer

    def see(pixels: list[Any]) -> Iterator[Seen]:
        explainer = Explainer(runner, np.stack(pixels))
        probabilities = explainer.output.probabilities
        labels = [
            asked or np.flatnonzero(given).tolist() or [int(scores.argmax())]
            for scores, given in zip(probabilities, record.decision.predicted(probabilities), strict=True)
        ]
        for scores, columns, maps in zip(probabilities, labels, explainer.heat(labels), strict=True):
            yield Seen(scores, dict(zip(columns, maps, strict=True)))

    decoded = decode_all(files, record.decoding)
    while batch := list(islice(decoded, runner.runtime.batch_size)):
        seen = see([pixels for pixels in batch if not isinstance(pixels, ImageError)])
        yield from (pixels if isinstance(pixels, ImageError) else next(seen) for pixels in batch)


def _paint(path: Path, record: Record, seen: Seen, folder: Path) -> list[HeatMap]:
    image, given = (
        photo(path, record.decoding, _LONGEST_SIDE),
        record.decision.predicted(seen.probabilities[None])[0],
    )
    folder.mkdir(parents=True, exist_ok=True)
    maps = []
    for column, heat in seen.heat.items():
        label, painted = record.labels[column], overlay(image, heat)
        if record.synthetic:
            size = max(9, painted.width // 40)
            ImageDraw.Draw(painted).text(
                (3, 2), "synthetic", font_size=size, stroke_width=1, stroke_fill="black"
            )
        about = PngInfo()  # `data/outputs.py` knows a heat map by this text, and keeps it out of the data
        about.add_itxt("Description", f"The heat map of '{label}', by the farzoo model {record.marked_id}")
        file = claim(folder / f"{_fit_for_a_name(path.stem)}-{_fit_for_a_name(label)}.png")
        painted.save(file, pnginfo=about, compress_level=3)
        maps.append(HeatMap(label, float(seen.probabilities[column]), bool(given[column]), peak(heat), file))
    return maps


def _fit_for_a_name(text: str) -> str:
    return safe_name(text, "unnamed").encode()[:_NAME_BYTES].decode(errors="ignore")

"""From images to predictions, around any function that scores a batch."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import asdict, dataclass, field, replace
from itertools import islice, tee
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from farzoo.data.formats import ImageError
from farzoo.data.images import Decoded, decode_with_hints
from farzoo.data.tiles import Tile
from farzoo.data.walk import find_images
from farzoo.errors import FarzooError
from farzoo.inference.output import Score
from farzoo.inference.record import Record

Source = str | PathLike[str] | bytes | Image.Image | np.ndarray


@dataclass(frozen=True)
class Prediction:
    image: str
    """The file's path, or the image's place among the inputs."""
    model: str
    labels: list[str] = field(default_factory=list)
    scores: dict[str, float] = field(default_factory=dict)
    review: bool = True
    error: str | None = None
    path: list[tuple[str, float]] | None = None
    """With a taxonomy: each node from the root down to the label, and its probability."""
    sure_of: str | None = None
    """With a taxonomy, for a label that is in doubt: the deepest node above it that is not."""
    novelty: float | None = None
    """Above 1, the image is unlike those of training."""
    hint: str | None = None
    """For an image that is in review for its size, nodata or darkness: the reason."""
    tile: Tile | None = None
    """On a map: the part of the image that this is about."""

    def to_json(self) -> dict[str, Any]:
        fields = {
            name: getattr(self, name) for name in ("image", "labels", "scores", "review", "error", "model")
        }
        if self.path is not None:
            fields["path"] = [{"node": node, "probability": probability} for node, probability in self.path]
            fields["sure_of"] = self.sure_of
        if self.hint:
            fields["hint"] = self.hint
        if self.tile:
            fields["tile"] = asdict(self.tile)
        return fields


class Predictor:
    """A trained model, ready for use."""

    def __init__(self, record: Record, score: Score, batch_size: int) -> None:
        self.record = record
        self.score = score
        self.batch_size = batch_size
        tree = record.class_tree
        self._covers = dict(zip(tree.nodes, tree.covers(record.labels), strict=True)) if tree else {}

    @property
    def labels(self) -> tuple[str, ...]:
        return self.record.labels

    def predict(self, images: Source | Iterable[Source]) -> list[Prediction]:
        """One prediction for each image: files, folders, encoded bytes, PIL images or arrays."""
        return list(self.stream(images))

    def stream(self, images: Source | Iterable[Source]) -> Generator[Prediction, None, None]:
        """Like `predict`, but gives each prediction as soon as it is made, in constant memory."""
        to_name, to_decode = tee(_expand(images))
        names = (
            str(source) if isinstance(source, Path) else str(place) for place, source in enumerate(to_name)
        )
        yield from self.judge(zip(names, decode_with_hints(to_decode, self.record.decoding), strict=True))

    def judge(self, images: Iterator[tuple[str, Decoded | ImageError]]) -> Iterator[Prediction]:
        """The predictions for images that are named and decoded already."""
        while batch := list(islice(images, self.batch_size)):
            readable = [image.pixels for _, image in batch if isinstance(image, Decoded)]
            answers = zip(*self.score(np.stack(readable))[:2], strict=True) if readable else iter(())
            for name, image in batch:
                if isinstance(image, ImageError):
                    yield Prediction(name, self.record.marked_id, error=str(image))
                else:
                    prediction = self.prediction(name, *next(answers))
                    yield replace(prediction, review=True, hint=image.hint) if image.hint else prediction

    def prediction(self, name: str, scores: NDArray[np.float32], novelty: float) -> Prediction:
        """Applies the decision rule to one image's probabilities."""
        record = self.record
        if not np.isfinite(scores).all():
            return Prediction(name, record.marked_id, error="the model gave no finite score")
        labels = [self.labels[index] for index in np.flatnonzero(record.decision.predicted(scores[None]))]
        path, sure_of = None, None
        if self._covers and record.tree:
            path = [
                (node, min(1.0, float(scores[self._covers[node]].sum())))
                for node in record.tree.path(labels[0])
            ]
            sure = [node for node, probability in path if probability >= record.recipe.decision.sure]
            sure_of = sure[-1] if sure and len(sure) < len(path) and novelty <= 1 else None
        return Prediction(
            name,
            record.marked_id,
            labels=labels,
            scores=dict(zip(self.labels, scores.tolist(), strict=True)),
            review=bool(record.decision.needs_review(scores[None], np.array([novelty]))[0]),
            path=path,
            sure_of=sure_of,
            novelty=float(novelty),
        )


def _expand(images: Any) -> Iterator[Path | bytes | Image.Image | np.ndarray]:
    if isinstance(images, str | PathLike):
        yield from find_images([Path(images)])
    elif isinstance(images, bytes | Image.Image) or (
        isinstance(images, np.ndarray) and images.ndim in (2, 3)
    ):
        yield images
    elif isinstance(images, Iterable) and getattr(images, "ndim", 1) != 0:
        for image in images:
            yield from _expand(image)
    else:
        raise FarzooError("Give paths, bytes, PIL images, or NumPy arrays of height x width x 3.")

"""Finds copies of one photo: saved again, resized, flipped or turned.

Nearest neighbours among the thumbnails are candidates, which are then verified at full resolution: different
parts under a fixed camera can have the same thumbnail, and a copy is left out of a test.
"""

import io
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, JpegImagePlugin

from farzoo.data.fingerprints import THUMBNAIL_SIDE, Fingerprints, file_digest, short_digest
from farzoo.data.formats import ImageError, open_image
from farzoo.data.images import to_rgb
from farzoo.data.input_spec import InputSpec
from farzoo.data.neighbours import distinct_neighbours
from farzoo.data.threads import map_in_threads

_TURNS = (None, *Image.Transpose)
_CANDIDATES = 2
"""The most pairs to verify for each image, since each decodes two files."""
_THUMBNAIL_ERROR = 4
"""The most that saving and resizing change a thumbnail, as the RMS in grey levels."""


def find_copies(fingerprints: Fingerprints, spec: InputSpec) -> NDArray[np.int64]:
    """Pairs of rows, from fingerprints of different files."""
    near = distinct_neighbours(_invariants(fingerprints.thumbnails), np.arange(len(fingerprints)))
    candidates, left = [], np.full(len(fingerprints), _CANDIDATES)
    for place in near.distances.argsort(kind="stable")[: (near.distances <= _THUMBNAIL_ERROR).sum()]:
        if left[near.pairs[place]].max() > 0:
            left[near.pairs[place]] -= 1
            candidates.append(place)

    def is_proven(place: int) -> bool:
        has_look_alikes = near.background[place] < 2 * _THUMBNAIL_ERROR
        return _are_copies(fingerprints.take(near.pairs[place]), spec, has_look_alikes)

    return near.pairs[candidates][list(map_in_threads(is_proven, candidates))].reshape(-1, 2)


def _invariants(thumbnails: NDArray[np.uint8]) -> NDArray[np.float32]:
    """DCT magnitudes, invariant to flips and turns. Their distance is at most the thumbnails' RMS error."""
    side = THUMBNAIL_SIDE
    cosines = np.cos(np.pi / side * np.outer(np.arange(12), np.arange(side) + 0.5)).astype(np.float32)
    cosines /= np.linalg.norm(cosines, axis=1, keepdims=True)
    rows, columns = np.triu_indices(len(cosines))
    weights = np.where(rows == columns, 0.5, 0.5**0.5).astype(np.float32) / side
    spectra = (
        abs(cosines @ chunk @ cosines.T) for chunk in np.array_split(thumbnails, 1 + len(thumbnails) // 4096)
    )
    return np.concatenate([(one[:, rows, columns] + one[:, columns, rows]) * weights for one in spectra])


def _are_copies(pair: Fingerprints, spec: InputSpec, has_look_alikes: bool) -> bool:
    small, other_small = map(Image.fromarray, pair.thumbnails)
    errors = [_rms(_difference(_turned(small, turn), other_small)) for turn in _TURNS]
    if min(errors) > _THUMBNAIL_ERROR:
        return False
    try:
        one, other = (_Photo(*file, spec) for file in zip(pair.paths, pair.digests, strict=True))
    except (ImageError, OSError):  # an earlier run's file has gone
        return False
    turn = _TURNS[int(np.argmin(errors))]
    back = {Image.Transpose.ROTATE_90: 4, Image.Transpose.ROTATE_270: 2}.get(turn, turn)  # type: ignore[arg-type]
    turned = _turned(one.image, turn)
    if other.is_saved_from(turned) or one.is_saved_from(_turned(other.image, back)):
        return True
    # Two frames from one camera can differ by no more than noise, so for them only an exact copy will do.
    as_from_one_camera = has_look_alikes or (one.image.size == other.image.size and turn is None)
    return not as_from_one_camera and _agree_everywhere(turned, other.image)


class _Photo:
    """A file's pixels at full resolution, and how it was compressed."""

    def __init__(self, path: Path, digest: int, spec: InputSpec) -> None:
        content = path.read_bytes()
        if short_digest(file_digest(io.BytesIO(content))) != digest:
            raise ImageError("the file has changed")
        with open_image(content) as opened:
            self.jpeg = opened.image if isinstance(opened.image, JpegImagePlugin.JpegImageFile) else None
            if self.jpeg:
                self.jpeg.load()  # so that it is not decoded at a reduced size
            self.image = to_rgb(opened, spec)

    def is_saved_from(self, source: Image.Image) -> bool:
        """Whether saving `source` as this file was saved gives exactly its pixels."""
        if source.size != self.image.size:
            return False
        if self.jpeg:
            file, sampling = io.BytesIO(), JpegImagePlugin.get_sampling(self.jpeg)
            source.convert(self.jpeg.mode).save(
                file, "JPEG", qtables=self.jpeg.quantization, subsampling=sampling
            )
            source = Image.open(file).convert("RGB")
        return source.tobytes() == self.image.tobytes()


def _agree_everywhere(one: Image.Image, other: Image.Image) -> bool:
    """Compression and resizing spread their error thinly, or along edges. A flaw stands out in one place."""
    size = (max(2, min(one.width, other.width) // 2), max(2, min(one.height, other.height) // 2))
    one, other = (image.resize(size, Image.Resampling.BILINEAR).convert("L") for image in (one, other))
    difference = _difference(one, other)
    slope = np.hypot(*np.gradient(np.asarray(one, np.float32)))
    error = _rms(difference)
    return error <= 0.5 + _rms(slope) / 2 and bool((abs(difference) <= 4 + 6 * error + slope).all())


def _turned(image: Image.Image, turn: int | None) -> Image.Image:
    return image if turn is None else image.transpose(Image.Transpose(turn))


def _difference(one: Image.Image, other: Image.Image) -> NDArray[np.float32]:
    return np.asarray(one, np.float32) - np.asarray(other)


def _rms(values: NDArray[np.float32]) -> float:
    return float(np.sqrt(np.square(values).mean()))

"""What is kept of each image to recognise it, its copies, and other shots of its object.

Thumbnails and keypoints show what an image looks like, so a model holds only the digests.
"""

import hashlib
from dataclasses import dataclass, replace
from io import BufferedIOBase
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from farzoo.errors import FarzooError
from farzoo.files import atomic_write

FILE_NAME = "fingerprints.npz"
"""In a run folder."""
THUMBNAIL_SIDE = 24
KEYPOINT = np.dtype([("place", "f2", 2), ("size", "f2"), ("angle", "f2"), ("descriptor", "u1", 128)])

_KEYPOINT_SIDE = 128
# Where each of SIFT's 4 x 4 x 8 bins goes when the image is mirrored.
_MIRRORED = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()

Digests = NDArray[np.uint64]
"""The first eight bytes of each file's SHA-256 hash."""


@dataclass(frozen=True, eq=False)
class Fingerprints:
    paths: NDArray[np.object_]
    digests: Digests
    """0 for an unreadable file."""
    thumbnails: NDArray[np.uint8]
    keypoints: NDArray[np.object_]
    """An array of KEYPOINT for each image."""

    @classmethod
    def blank(cls, paths: NDArray[np.object_]) -> Self:
        keypoints = np.empty(len(paths), object)
        keypoints.fill(np.zeros(0, KEYPOINT))
        thumbnails = np.zeros((len(paths), THUMBNAIL_SIDE, THUMBNAIL_SIDE), np.uint8)
        return cls(paths, np.zeros(len(paths), np.uint64), thumbnails, keypoints)

    def __len__(self) -> int:
        return len(self.paths)

    def take(self, rows: NDArray[Any]) -> Self:
        return type(self)(*(column[rows] for column in vars(self).values()))

    def without_keypoints(self) -> Self:
        return replace(self, keypoints=self.blank(self.paths).keypoints)

    def followed_by(self, others: Self) -> Self:
        """These images, and then those of `others` that are different files."""
        new = others.take(~np.isin(others.digests, self.digests))
        return type(self)(*map(np.concatenate, zip(vars(self).values(), vars(new).values(), strict=True)))

    def save(self, path: Path) -> None:
        with atomic_write(path) as draft, draft.open("wb") as file:
            np.savez(
                file,
                paths=np.array([str(path.absolute()) for path in self.paths]),
                digests=self.digests,
                thumbnails=self.thumbnails,
                keypoints=np.concatenate(list(self.keypoints)),
                counts=np.array([len(keypoints) for keypoints in self.keypoints]),
            )

    @classmethod
    def load(cls, path: Path) -> Self:
        try:
            with np.load(path) as arrays:
                each = np.split(arrays["keypoints"], arrays["counts"].cumsum()[:-1])
                paths = np.fromiter(map(Path, arrays["paths"]), object)
                return cls(paths, arrays["digests"], arrays["thumbnails"], np.fromiter(each, object))
        except (BadZipFile, EOFError, KeyError, ValueError) as error:
            raise FarzooError(f"{path} is damaged. Delete it, and the images are read again.") from error


def file_digest(file: BufferedIOBase) -> bytes:
    return hashlib.file_digest(file, "sha256").digest()[:16]


def hex_digest(path: Path) -> str:
    """Empty for a file that cannot be read."""
    try:
        with path.open("rb") as file:
            return file_digest(file).hex()
    except OSError:
        return ""


def short_digest(digest: bytes) -> int:
    return int.from_bytes(digest[:8], "little")


def thumbnail(image: Image.Image) -> NDArray[np.uint8]:
    return np.asarray(image.resize((THUMBNAIL_SIDE,) * 2, Image.Resampling.BILINEAR).convert("L"))


def sift_keypoints(image: Image.Image, most: int) -> NDArray[np.void]:
    """The strongest SIFT keypoints of a downscaled image, with mirror-invariant RootSIFT descriptors."""
    import cv2

    scale = min(1.5, _KEYPOINT_SIDE / (image.width * image.height) ** 0.5)
    size = (max(8, round(image.width * scale)), max(8, round(image.height * scale)))
    grey = np.asarray(image.convert("L").resize(size, Image.Resampling.BILINEAR))
    # A tenth of the usual contrast threshold: parts are often plain.
    found, descriptors = cv2.SIFT.create(most, 3, 0.004, 15).detectAndCompute(grey, None)
    keypoints = np.zeros(len(found), KEYPOINT)
    if found:
        roots = np.sqrt(descriptors / np.maximum(descriptors.sum(axis=1, keepdims=True), 1))
        half, mirrored = roots[:, :64], roots[:, _MIRRORED[:64]]
        keypoints["descriptor"] = (180 * np.hstack([half + mirrored, abs(half - mirrored)])).round()
        keypoints["place"] = [point.pt for point in found]
        keypoints["size"] = [point.size for point in found]
        keypoints["angle"] = np.radians([point.angle for point in found])
    return keypoints[:most]

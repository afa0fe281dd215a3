"""What the images themselves say, from one pass over all of them."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from farzoo.data.copies import FINGERPRINT_BYTES, fingerprint
from farzoo.data.formats import ImageError, open_image
from farzoo.data.images import Decoding, resized, to_rgb
from farzoo.data.table import ImageTable
from farzoo.data.threads import map_in_threads
from farzoo.progress import progress


@dataclass(frozen=True, eq=False)
class Survey:
    """One entry for each row of a table. An unreadable image has "" and zeros."""

    digests: NDArray[np.object_]
    """A hex hash of each file's content."""
    fingerprints: NDArray[np.uint8]
    """For `farzoo.data.copies`. They do not depend on the decoding size."""
    sizes: NDArray[np.int32]
    """Upright height and width, before resizing."""
    cameras: NDArray[np.object_]
    unreadable: dict[int, str]
    """The cause, by row."""

    @property
    def readable(self) -> NDArray[np.bool_]:
        return self.digests != ""


def survey(
    table: ImageTable, decoding: Decoding, keep: Callable[[int, NDArray[np.uint8]], None] | None = None
) -> Survey:
    """Reads and decodes each image once. `keep` gets the readable ones' pixels, in order, on this thread."""
    found = Survey(
        digests=np.full(len(table), "", dtype=object),
        fingerprints=np.zeros((len(table), FINGERPRINT_BYTES), np.uint8),
        sizes=np.zeros((len(table), 2), np.int32),
        cameras=np.full(len(table), "", dtype=object),
        unreadable={},
    )

    def look(row: int) -> NDArray[np.uint8] | str | None:
        try:
            with open_image(table.paths[row]) as opened, table.paths[row].open("rb") as file:
                image = to_rgb(opened, decoding)
                digest = hashlib.file_digest(file, "sha256").digest()[:16]
        except ImageError as error:
            return str(error)
        found.digests[row] = digest.hex()
        found.fingerprints[row] = fingerprint(image, digest)
        found.sizes[row] = opened.upright_size[::-1]
        found.cameras[row] = opened.camera
        return resized(image, decoding) if keep else None

    with progress("Reading images", len(table)) as advance:
        for row, result in enumerate(map_in_threads(look, range(len(table)))):
            if isinstance(result, str):
                found.unreadable[row] = result
            elif keep and result is not None:
                keep(row, result)
            advance(1)
    return found

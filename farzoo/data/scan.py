"""One decoding pass over all images, which gathers their digests, fingerprints, sizes and cameras."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from farzoo.data.fingerprints import Fingerprints, file_digest, short_digest, sift_keypoints, thumbnail
from farzoo.data.formats import ImageError, NoDataError, open_image
from farzoo.data.images import resized, to_rgb
from farzoo.data.input_spec import InputSpec
from farzoo.data.names import by_cause, counted, listing
from farzoo.data.table import ImageTable
from farzoo.data.threads import map_in_threads
from farzoo.errors import FarzooError
from farzoo.progress import progress

_KEYPOINTS_AN_IMAGE = (30, 100)
_KEYPOINTS_IN_ALL = 3_000_000


@dataclass(frozen=True, eq=False)
class Scan:
    """One entry for each row of `table`. An unreadable image has "" and zeros."""

    table: ImageTable
    """Without the images that are mostly nodata."""
    spec: InputSpec
    digests: NDArray[np.object_]
    """A hex hash of each file's content."""
    fingerprints: Fingerprints
    sizes: NDArray[np.int32]
    """Upright height and width, before resizing."""
    cameras: NDArray[np.object_]
    unreadable: dict[int, str]
    """The cause, by row."""

    @property
    def readable(self) -> NDArray[np.bool_]:
        return self.digests != ""

    def require_readable(self) -> None:
        if causes := {self.table.names[row]: cause for row, cause in self.unreadable.items()}:
            heading = f"{counted(len(causes), 'image')} cannot be read. Mend or remove them:"
            raise FarzooError("\n".join([heading, *by_cause(causes)]))


def scan(
    table: ImageTable,
    spec: InputSpec,
    keep: Callable[[int, NDArray[np.uint8]], None] | None = None,
    *,
    keypoints: bool = True,
) -> Scan:
    """Reads and decodes each image once. `keep` gets the readable ones' pixels, in order, on this thread."""
    digests, cameras = (np.full(len(table), "", dtype=object) for _ in range(2))
    fingerprints, sizes = Fingerprints.blank(table.paths), np.zeros((len(table), 2), np.int32)
    most = int(np.clip(_KEYPOINTS_IN_ALL // max(1, len(table)), *_KEYPOINTS_AN_IMAGE))

    def scan_one(row: int) -> NDArray[np.uint8] | ImageError | None:
        try:
            with open_image(table.paths[row]) as opened, table.paths[row].open("rb") as file:
                image, digest = to_rgb(opened, spec), file_digest(file)
        except ImageError as error:
            return type(error)(str(error))  # without the traceback, which holds the pixels
        digests[row], sizes[row], cameras[row] = digest.hex(), opened.upright_size[::-1], opened.camera
        fingerprints.digests[row], fingerprints.thumbnails[row] = short_digest(digest), thumbnail(image)
        if keypoints:
            fingerprints.keypoints[row] = sift_keypoints(image, most)
        return resized(image, spec) if keep else None

    rows: list[int] = []
    unreadable: dict[int, str] = {}
    with progress("Reading images", len(table)) as advance:
        for row, result in enumerate(map_in_threads(scan_one, range(len(table)))):
            advance(1)
            if isinstance(result, NoDataError):
                continue
            if isinstance(result, ImageError):
                unreadable[len(rows)] = str(result)
            elif keep and result is not None:
                keep(len(rows), result)
            rows.append(row)
    kept = np.array(rows, np.int64)
    if len(empty := np.delete(table.names, kept)):
        note = f"Mostly nodata, and left out: {counted(len(empty), 'image')} ({listing(empty, 3)})."
        table = replace(table.take(kept), notes=(*table.notes, note))
    return Scan(table, spec, digests[kept], fingerprints.take(kept), sizes[kept], cameras[kept], unreadable)

"""Where in an image a label is: a box, polygons or a mask."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from farzoo.data.formats import Opened, open_image, turn_upright

Size = tuple[float, float]
"""Width and height."""
FRACTIONS: Size = (1, 1)
"""The frame of coordinates that run from 0 to 1."""


@dataclass(frozen=True, eq=False, slots=True)
class Region:
    """Has one of `polygons`, `run_lengths` and `mask_file`. In a table it fits the upright original."""

    label: str
    """Empty for a mask that marks whichever defect its image has."""
    polygons: tuple[NDArray[np.float32], ...] = ()
    """Each is points x 2, as x and y."""
    is_box: bool = False
    """The one polygon only bounds the defect."""
    run_lengths: NDArray[np.uint32] | None = None
    """Of background and of defect in turn, down each column of the frame, as in COCO."""
    mask_file: Path | None = None
    """An image whose non-zero pixels are the defect."""
    inverted: bool = False
    """In `mask_file` the zeros are the defect."""
    frame: Size | None = None
    """The size of the image that it was drawn on, where the labels state one."""
    orientation: int = 1
    """The EXIF turn that makes a mask upright."""

    @classmethod
    def box(cls, label: str, x0: float, y0: float, x1: float, y1: float, frame: Size | None = None) -> Self:
        corners = np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)], np.float32)
        return cls(label, (corners,), is_box=True, frame=frame)

    @classmethod
    def polygon(cls, label: str, outlines: Iterable[Any], frame: Size | None = None) -> Self:
        """Each outline is x1, y1, x2, y2 and so on, or pairs of them."""
        return cls(label, tuple(np.array(one, np.float32).reshape(-1, 2) for one in outlines), frame=frame)

    def upright(self, image: Opened) -> Self:
        """In the pixels of that image once it is upright.

        Most programs show a photo upright. One that did not is known by a frame that lies the other way,
        or, with no frame, by points that fit only the stored image.
        """
        (width, height), frame = image.upright_size, self.frame
        if self.mask_file and image.orientation > 4:
            with open_image(self.mask_file) as mask:
                frame = mask.upright_size
        if frame is None and self.polygons and image.orientation > 4:
            reach = np.concatenate(self.polygons).max(axis=0) - 1
            if (reach > (width, height)).any() and (reach <= image.size).all():
                frame = image.size
        lies_across = frame is not None and (frame[0] - frame[1]) * (width - height) < 0
        orientation = image.orientation if lies_across and image.orientation > 4 else 1
        if not self.polygons:
            return replace(self, orientation=orientation)
        if orientation == 1 and frame == (height, width):  # converters often swap the two
            frame = None
        fractions = (_turned(points / (frame or (width, height)), orientation) for points in self.polygons)
        polygons = tuple((points * (width, height)).astype(np.float32) for points in fractions)
        return replace(self, polygons=polygons, frame=(width, height))

    def mask(self, size: tuple[int, int]) -> NDArray[np.bool_]:
        """Height x width, for the upright image at this width and height. Raises ImageError."""
        if self.polygons:
            drawn = Image.new("1", size)
            for points in self.polygons:
                # Pillow fills from the centre of one pixel to that of another, both included.
                scaled = points * np.divide(size, self.frame or size)
                inset = scaled - 0.5 - (scaled - scaled.mean(axis=0)).clip(-0.499, 0.499)
                ImageDraw.Draw(drawn).polygon(inset.round().ravel().tolist(), fill=1)
            return np.array(drawn)
        drawn = Image.fromarray(self._stored_mask().astype(np.float32))
        drawn = turn_upright(drawn, self.orientation)
        return np.array(drawn.resize(size, Image.Resampling.BOX)) > 0  # a thin crack must not vanish

    def _stored_mask(self) -> NDArray[np.bool_]:
        if self.mask_file:
            return read_mask(self.mask_file) ^ self.inverted
        assert self.run_lengths is not None and self.frame is not None
        width, height = map(int, self.frame)
        runs = np.repeat(np.arange(len(self.run_lengths)) % 2 == 1, self.run_lengths)
        return np.pad(runs, (0, width * height - len(runs))).reshape(width, height).T

    def boxes(self, size: tuple[int, int]) -> NDArray[np.float32]:
        """x0, y0, x1 and y1 of each defect that it marks. A mask has one for each connected component."""
        if self.polygons:
            points = (np.concatenate(self.polygons) * np.divide(size, self.frame or size)).clip(0, size)
            return np.array([[*points.min(axis=0), *points.max(axis=0)]], np.float32)
        from scipy import ndimage

        found = ndimage.find_objects(ndimage.label(self.mask(size), np.ones((3, 3)))[0])
        return np.array([(x.start, y.start, x.stop, y.stop) for y, x in found], np.float32).reshape(-1, 4)


def read_mask(path: Path | bytes) -> NDArray[np.bool_]:
    """Upright. Raises ImageError."""
    with open_image(path) as opened:
        samples, is_lossy = np.atleast_3d(opened.samples()), getattr(opened.image, "format", "") == "JPEG"
    values = samples[..., :3].max(axis=2) if samples.shape[2] > 2 else samples[..., 0]
    if samples.shape[2] in (2, 4) and not samples[..., -1].all():  # painted on a transparent layer
        values = samples[..., -1]
    marked = Image.fromarray(values > (values.max() / 2 if is_lossy else 0))  # JPEG rings around an edge
    return np.array(turn_upright(marked, opened.orientation))


def _turned(points: NDArray[Any], orientation: int) -> NDArray[Any]:
    """From fractions of the stored image to fractions of the upright one."""
    x, y = points.T
    return np.column_stack(
        {1: (x, y), 5: (y, x), 6: (1 - y, x), 7: (1 - y, 1 - x), 8: (y, 1 - x)}[orientation]
    )

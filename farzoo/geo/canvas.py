"""Gathers a map's tiles at a fixed size, so that a grid of any size takes the same memory."""

from collections import Counter

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from farzoo.data.tiles import Tile
from farzoo.inference.predictor import Prediction
from farzoo.inference.record import Record

SIDE = 900
NO_DATA, UNREADABLE, OTHER, NO_LABEL = range(4)
_MOST_CLASSES = 10_000  # labels can combine in as many ways as there are tiles


class Canvas:
    """A thumbnail and a class map. A class is one of the four above, a label, or a combination of labels."""

    def __init__(self, width: int, height: int, record: Record) -> None:
        self.width, self.height, self.record = width, height, record
        self.scale = SIDE / max(width, height)
        shape = max(1, round(height * self.scale)), max(1, round(width * self.scale))
        self.photo = np.full((*shape, 3), 255, np.uint8)
        self.class_map = np.full(shape, NO_DATA, np.int16)
        self.review = np.zeros(shape, bool)
        self.class_of: dict[tuple[str, ...], int] = {(): NO_LABEL}
        self.class_of |= {(label,): index for index, label in enumerate(record.labels, NO_LABEL + 1)}
        self.counts: Counter[int] = Counter()
        self.to_review = 0
        self._background = {NO_DATA, NO_LABEL, self.class_of.get((record.normal_label or "",), NO_LABEL)}

    def add_pixels(self, tile: Tile, pixels: NDArray[np.uint8]) -> None:
        area = self.photo[self._place(tile)]
        area[:] = np.asarray(Image.fromarray(pixels).resize(area.shape[1::-1], Image.Resampling.BOX))

    def add_prediction(self, prediction: Prediction, tile: Tile) -> None:
        index, place = self._class_index(prediction, tile), self._place(tile)
        self.counts[index] += 1
        self.to_review += prediction.review
        self.review[place] |= prediction.review
        # Where several tiles share a pixel, a sound one must not hide a defect.
        if index not in self._background or self.class_map[place][0, 0] == NO_DATA:
            self.class_map[place] = index

    def _class_index(self, prediction: Prediction, tile: Tile) -> int:
        if tile.no_data or prediction.error:
            return NO_DATA if tile.no_data else UNREADABLE
        labels = tuple(prediction.labels)
        if len(self.class_of) < _MOST_CLASSES:
            self.class_of.setdefault(labels, NO_LABEL + len(self.class_of))
        return self.class_of.get(labels, OTHER)

    def _place(self, tile: Tile) -> tuple[slice, slice]:
        height, width = self.class_map.shape
        return self._span(tile.top, tile.bottom, height), self._span(tile.left, tile.right, width)

    def _span(self, start: int, end: int, size: int) -> slice:
        first = min(round(start * self.scale), size - 1)
        return slice(first, max(first + 1, round(end * self.scale)))

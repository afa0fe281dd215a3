"""Finds out whether the labels depend on details that the model's input would blur away.

Small defects are blobs. Each image's brightest and darkest blobs are measured with a band-pass filter at each
level of an image pyramid. A label that the blobs separate only at the fine levels needs a large input.
This takes no network, and a few milliseconds for each image.
"""

import math

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageFilter
from scipy.stats import rankdata

from farzoo.data.images import decode
from farzoo.data.input_spec import InputSpec
from farzoo.data.table import ImageTable, each_kind_in_turn
from farzoo.data.threads import map_in_threads
from farzoo.progress import progress

_PYRAMID = 2 ** (np.arange(10) / 2)
_MOST_IMAGES = 300
_MAX_ASPECT = 16
_WORTHWHILE = 1.5
"""The least factor by which the input's side is enlarged: less is not worth the time."""
_STANDARD_ERRORS = 3
_LEAST_SEPARATION = 0.3
"""For a label alone, the separation is 2 x ROC AUC - 1, the rank-biserial correlation."""
_STILL_VISIBLE = 0.6
"""The share of a label's best separation at which it counts as visible."""
_NETWORKS_NEED = 2
"""A network needs a blob this many times as wide as the narrowest that still stands out."""


def sizes_for_detail(
    table: ImageTable, sizes: NDArray[np.int32], spec: InputSpec, largest: int
) -> dict[str, tuple[int, int]]:
    """The labels that seem to need a larger input than `spec`'s, each with that height and width.

    `sizes` holds the images' own heights and widths.
    """
    height, width = np.median(sizes, axis=0)
    height, width = min(height, _MAX_ASPECT * width), min(width, _MAX_ASPECT * height)
    finest = np.array([height, width]) * min(1, largest / math.sqrt(height * width))
    least_scale = _WORTHWHILE * math.sqrt(spec.height * spec.width / finest.prod())
    if least_scale > 1:
        return {}

    sample = table.take(each_kind_in_turn(table.targets)[:_MOST_IMAGES])
    close = spec.model_copy(update=dict(zip(("height", "width"), _whole(finest), strict=True)))
    blobs = []
    with progress("Looking for fine detail", len(sample)) as advance:
        for found in map_in_threads(lambda path: _blobs(decode(path, close)), sample.paths):
            blobs.append(found)
            advance(1)
    scales = _scales_needed(np.array(blobs), sample.targets == 1)
    needy = zip(table.labels, scales, strict=True)
    return {label: _whole(finest * scale) for label, scale in needy if scale >= least_scale}


def _whole(size: NDArray[np.float64]) -> tuple[int, int]:
    return round(size[0]), round(size[1])


def _blobs(pixels: NDArray[np.uint8]) -> NDArray[np.float64]:
    """For each level, the band-pass filter's highest and lowest response, in standard deviations."""
    grey, blobs = Image.fromarray(pixels).convert("L"), []
    for factor in _PYRAMID:
        size = (max(1, round(grey.width / factor)), max(1, round(grey.height / factor)))
        small = grey.resize(size, Image.Resampling.BILINEAR)
        band = np.asarray(small, np.float32) - np.asarray(small.filter(ImageFilter.BoxBlur(2)))
        blobs.append(np.array([band.max(), -band.min()]) / (band.std() + 0.5))
    return np.array(blobs)


def _scales_needed(blobs: NDArray[np.float64], present: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For each label, the share of the finest size that it needs, or 0 if blobs say nothing about it."""
    images, counts = len(present), present.sum(axis=0)
    ranks = 2 * rankdata(blobs, axis=0).reshape(images, -1) / images - 1
    # One regression on all labels, so that one defect's blobs neither hide nor stand in for another's.
    effects = np.linalg.lstsq(present - present.mean(axis=0), ranks, rcond=1e-6)[0]
    if (present.sum(axis=1) == 1).all():  # a class's lead is then over the mean of all, itself included
        effects *= len(counts) / max(1, len(counts) - 1)
    separations = effects.reshape(-1, *blobs.shape[1:]).max(axis=2)  # labels x levels
    best = separations.max(axis=1)
    by_chance = np.sqrt(images / (3 * np.maximum(1e-9, counts * (images - counts))))
    past_best = separations.argmax(axis=1)[:, None] < np.arange(len(_PYRAMID))
    # Once it is lost it stays lost: a return at a coarser step is chance.
    lost = (past_best & (separations < _STILL_VISIBLE * best[:, None])).cumsum(axis=1) > 0
    coarsest = np.where(lost, 1, _PYRAMID).max(axis=1)
    shown = best >= np.maximum(_LEAST_SEPARATION, _STANDARD_ERRORS * by_chance)
    return shown * np.minimum(1, _NETWORKS_NEED / coarsest)

"""The shapes that labelling programs draw, as regions. They raise ValueError for malformed numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from farzoo.data.limits import MAX_PIXELS
from farzoo.data.regions import Region, Size
from farzoo.data.sample import Sample

Annotation = Region | str
"""A label alone, where it has no geometry."""

_ANGLES = np.linspace(0, 2 * np.pi, 32, endpoint=False)


def label_of(annotation: Annotation) -> str:
    return annotation if isinstance(annotation, str) else annotation.label


def sample_of(path: Path, annotations: Sequence[Annotation], split: str = "") -> Sample:
    regions = tuple(one for one in annotations if isinstance(one, Region))
    return Sample(path, tuple(dict.fromkeys(map(label_of, annotations))), regions=regions, split=split)


def frame_of(width: Any, height: Any) -> Size | None:
    """Programs write 0 or nothing for a size that they do not know."""
    try:
        return (float(width), float(height)) if float(width) > 0 and float(height) > 0 else None
    except (TypeError, ValueError):
        return None


def box(label: str, corners: Any, frame: Size | None, degrees: float = 0, pivot: Any = None) -> Annotation:
    """From x0, y0, x1 and y1, turned clockwise about the pivot, which by default is its centre."""
    x0, y0, x1, y1 = map(float, corners)
    points = _rotated(np.array([(x0, y0), (x1, y0), (x1, y1), (x0, y1)]), degrees, pivot)
    return Region(label, (points,), is_box=True, frame=frame) if _has_area(points) else label


def polygon(label: str, outlines: Iterable[Any], frame: Size | None) -> Annotation:
    """A parallelogram is a box: that is how several formats write an oriented one."""
    region = Region.polygon(label, outlines, frame)
    polygons = tuple(filter(_has_area, region.polygons))
    if not polygons:
        return label
    points, is_box = polygons[0], False
    if len(polygons) == 1 and len(points) == 4:
        is_box = (
            abs(points[0] - points[1] + points[2] - points[3]).max() < 1e-3 * np.ptp(points, axis=0).max()
        )
    return replace(region, polygons=polygons, is_box=bool(is_box))


def ellipse(label: str, centre: Any, radii: Any, frame: Size | None, degrees: float = 0) -> Annotation:
    points = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]) * radii + centre
    return polygon(label, [_rotated(points, degrees)], frame)


def line(label: str, points: Any, frame: Size | None) -> Annotation:
    """A line has no width, so its region is the box around it."""
    points = np.array(points, float).reshape(-1, 2)
    return box(label, [*points.min(axis=0) - 0.5, *points.max(axis=0) + 0.5], frame)


def run_lengths(label: str, runs: Any, frame: Size) -> Annotation:
    runs = np.asarray(runs, np.int64)
    if (runs < 0).any() or not runs.sum() <= frame[0] * frame[1] <= MAX_PIXELS:
        raise ValueError("a mask does not fit its image")
    return Region(label, run_lengths=runs.astype(np.uint32), frame=frame) if runs[1::2].any() else label


def bitmap(label: str, pixels: NDArray[np.bool_], left: int, top: int, frame: Size | None) -> Annotation:
    """From the part of a mask that starts at this column and row."""
    if frame is None:
        raise ValueError("a mask has no image size")
    columns, rows = np.nonzero(pixels.T)
    columns, rows = columns + left, rows + top
    inside = (rows >= 0) & (rows < frame[1]) & (columns >= 0) & (columns < frame[0])
    places = (columns * int(frame[1]) + rows)[inside]
    edges = np.setxor1d(places, places + 1, assume_unique=True)  # where a run starts or ends
    return run_lengths(label, np.diff(edges, prepend=0), frame)


def _rotated(points: NDArray[Any], degrees: float, pivot: Any = None) -> NDArray[np.float32]:
    if degrees:
        pivot = points.mean(axis=0) if pivot is None else pivot
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        points = (points - pivot) @ np.array([(cos, sin), (-sin, cos)]) + pivot
    return points.astype(np.float32)


def _has_area(points: NDArray[np.float32]) -> bool:
    """False also where a number is missing, which a data frame writes as NaN."""
    return len(points) > 2 and bool(np.isfinite(points).all() and (points != points[0]).any(axis=0).all())

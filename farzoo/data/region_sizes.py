"""How many regions a data set has, and how large they are at a model's input size."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from farzoo.data.formats import ImageError
from farzoo.data.names import by_cause, counted
from farzoo.data.problems import Problem
from farzoo.data.regions import Region
from farzoo.data.scan import Scan
from farzoo.data.threads import map_in_threads


@dataclass(frozen=True, eq=False)
class RegionSizes:
    by_label: dict[str, int]
    """Each connected part of a mask counts as one."""
    images: int
    pixels: NDArray[np.float64]
    """Each region's area at the input size."""
    problems: tuple[Problem, ...]

    @property
    def small(self) -> float | None:
        """The area that a tenth of the regions stay under."""
        return float(np.quantile(self.pixels, 0.1)) if len(self.pixels) else None


def measure_regions(scan: Scan) -> RegionSizes:
    table, spec = scan.table, scan.spec
    regions = () if table.regions is None else table.regions
    marked = [(row, region) for row, its in enumerate(regions) if scan.readable[row] for region in its]

    def shares(item: tuple[int, Region]) -> NDArray[np.float64] | str:
        (height, width), region = scan.sizes[item[0]].tolist(), item[1]
        try:
            areas = _areas(region, (width, height))
        except ImageError as error:
            return f"its mask cannot be read: {error}"
        return areas / (width * height) if areas.all() else "a region has no area, or lies outside the image"

    by_label, rows, found, causes = Counter[str](), set(), [np.zeros(0)], {}
    for (row, region), result in zip(marked, map_in_threads(shares, marked), strict=True):
        if isinstance(result, str):
            causes[table.names[row]] = result
        elif len(result):
            by_label[region.label or "+".join(table.labels_of(row))] += len(result)
            rows.add(row)
            found.append(result)
    message = "\n".join([f"The regions of {counted(len(causes), 'image')} are faulty:", *by_cause(causes)])
    problems = (Problem("faulty-regions", message, images=tuple(causes)),) if causes else ()
    pixels = np.concatenate(found) * spec.height * spec.width
    return RegionSizes(dict(sorted(by_label.items())), len(rows), pixels, problems)


def _areas(region: Region, size: tuple[int, int]) -> NDArray[np.float64]:
    """In pixels: of its polygons together, by the shoelace formula, or of each connected part of its mask."""
    if region.polygons:
        inside = (points.astype(float).clip(0, size).T for points in region.polygons)
        return np.array([sum(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 for x, y in inside)])
    from scipy import ndimage

    parts = ndimage.label(region.mask(size), np.ones((3, 3)))[0]
    return np.bincount(parts[parts > 0])[1:].astype(float)

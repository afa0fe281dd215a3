"""One square of a large image."""

from dataclasses import dataclass, fields


@dataclass(frozen=True)
class Tile:
    row: int
    column: int
    left: int
    """This and the next three are pixels of the upright image. Right and bottom lie just outside the tile."""
    top: int
    right: int
    bottom: int
    min_x: float | None
    """This and the next three are in the image's own coordinate system, if it has one."""
    min_y: float | None
    max_x: float | None
    max_y: float | None
    coverage: float
    """The share of a whole tile that holds data. It is also below 1 where the image's edge cuts the tile."""
    no_data: bool
    """Under half of its pixels hold data, so it gets no labels."""

    @property
    def corners(self) -> list[tuple[int, int]]:
        return corners_of(self.left, self.top, self.right, self.bottom)


TILE_COLUMNS = tuple(field.name for field in fields(Tile))


def corners_of(left: int, top: int, right: int, bottom: int) -> list[tuple[int, int]]:
    return [(left, top), (left, bottom), (right, bottom), (right, top)]

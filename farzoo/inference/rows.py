"""Predictions as the rows of a table."""

from farzoo.data.tiles import TILE_COLUMNS
from farzoo.inference.predictor import Prediction
from farzoo.inference.record import Record

COLUMNS = ("image", "labels", "review", "error", "model")
SURE_OF = "sure_of"


def header(record: Record, *, tiled: bool = False) -> list[str]:
    return [
        *COLUMNS,
        *(TILE_COLUMNS if tiled else ()),
        *(f"p:{label}" for label in record.labels),
        *([SURE_OF] if record.class_tree else []),
    ]


def is_header(columns: list[str]) -> bool:
    """Whether `header` gives these columns for some model."""
    fixed = tuple(column for column in columns if not column.startswith("p:") and column != SURE_OF)
    return fixed in (COLUMNS, COLUMNS + TILE_COLUMNS)


def row(prediction: Prediction, record: Record) -> list[object]:
    return [
        prediction.image,
        ";".join(prediction.labels),
        prediction.review,
        prediction.error,
        prediction.model,
        *(vars(prediction.tile).values() if prediction.tile else ()),
        *(f"{prediction.scores[label]:.6f}" if prediction.scores else None for label in record.labels),
        *([prediction.sure_of] if record.class_tree else []),
    ]

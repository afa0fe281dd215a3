"""Predictions as the rows of a table."""

from farzoo.inference.predictor import Prediction
from farzoo.inference.record import Record

COLUMNS = ("image", "labels", "review", "error", "model")
SURE_OF = "sure_of"


def _has_tree(record: Record) -> bool:
    return record.task == "single-label" and record.taxonomy is not None


def header(record: Record) -> list[str]:
    return [*COLUMNS, *(f"p:{label}" for label in record.labels), *([SURE_OF] if _has_tree(record) else [])]


def row(prediction: Prediction, record: Record) -> list[object]:
    return [
        prediction.image,
        ";".join(prediction.labels),
        prediction.review,
        prediction.error,
        prediction.model,
        *(f"{prediction.scores[label]:.6f}" if prediction.scores else None for label in record.labels),
        *([prediction.sure_of] if _has_tree(record) else []),
    ]

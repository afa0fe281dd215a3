"""Predictions as the rows of a table."""

from collections.abc import Sequence

from farzoo.inference.predictor import Prediction


def header(labels: Sequence[str]) -> list[str]:
    return ["image", "labels", "review", "error", "model", *(f"p:{label}" for label in labels)]


def row(prediction: Prediction, labels: Sequence[str]) -> list[str]:
    return [
        prediction.image,
        ";".join(prediction.labels),
        str(prediction.review).lower(),
        prediction.error or "",
        prediction.model,
        *(f"{prediction.scores[label]:.6f}" if prediction.scores else "" for label in labels),
    ]

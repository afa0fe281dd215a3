"""The parts of a report that run the model again, on a few images only."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from farzoo.data.formats import ImageError
from farzoo.data.images import decode
from farzoo.evaluation.metrics import errors
from farzoo.evaluation.results import Results
from farzoo.reports.overlay import overlay
from farzoo.reports.page import jpeg_uri, photo

if TYPE_CHECKING:
    from farzoo.model.model import Runner

MISTAKES = 6
WEIGHED_IMAGES = 8
_LABELS_EACH = 2


@dataclass(frozen=True)
class WrongLabel:
    label: str
    missed: bool
    probability: float
    heat: str | None


@dataclass(frozen=True)
class Mistake:
    name: str
    photo: str
    true: list[str]
    predicted: list[str]
    review: bool
    wrong: list[WrongLabel]


@dataclass(frozen=True)
class Gallery:
    total: int
    """Images with a mistake, shown or not."""
    mistakes: list[Mistake] = field(default_factory=list)
    why_no_heat: str = ""


def worst_mistakes(results: Results, runner: "Runner | None") -> Gallery:
    table, record = results.table, results.record
    wrong = errors(table.targets, results.predicted)
    severity = np.where(wrong, np.abs(results.probabilities - table.targets), 0)
    pixels = _readable(results, _varied(results, wrong, severity))
    total = int(wrong.any(axis=1).sum())
    if not pixels:
        return Gallery(total)
    labels = [_worst_first(wrong[row], severity[row])[:_LABELS_EACH] for row in pixels]
    heat, why_no_heat = None, "This form of the model has no heat maps."
    if runner:
        from farzoo.model.heat_maps import Explainer, NoHeatMaps  # the report of an export needs no torch

        try:
            heat, why_no_heat = Explainer(runner, np.stack(list(pixels.values()))).heat(labels), ""
        except NoHeatMaps as refusal:
            why_no_heat = str(refusal)
    mistakes = []
    for place, row in enumerate(pixels):
        image = photo(table.paths[row], record.decoding)
        shown = [
            WrongLabel(
                record.labels[column],
                not results.predicted[row, column],
                float(results.probabilities[row, column]),
                jpeg_uri(overlay(image, heat[place][turn])) if heat else None,
            )
            for turn, column in enumerate(labels[place])
        ]
        predicted = [record.labels[column] for column in np.flatnonzero(results.predicted[row])]
        review = bool(results.needs_review[row])
        mistakes.append(
            Mistake(table.names[row], jpeg_uri(image), table.labels_of(row), predicted, review, shown)
        )
    return Gallery(total, mistakes, why_no_heat)


def _worst_first(wrong: NDArray[np.bool_], severity: NDArray[np.floating]) -> list[int]:
    return sorted(np.flatnonzero(wrong).tolist(), key=lambda place: -severity[place])


def _varied(results: Results, wrong: NDArray[np.bool_], severity: NDArray[np.floating]) -> list[int]:
    """The surest mistakes. Another of a kind or of an object that is already shown waits for its turn."""
    counts = wrong.sum(axis=1)
    ranked = _worst_first(counts > 0, severity.sum(axis=1) / np.maximum(counts, 1))
    met: set[object] = set()
    firsts = []
    for row in ranked:
        kind = (wrong[row].tobytes(), (wrong[row] & results.predicted[row]).tobytes())
        if met.isdisjoint(keys := {kind, results.table.groups[row]}):
            firsts.append(row)
            met |= keys
    chosen = list(dict.fromkeys(firsts + ranked))[:MISTAKES]
    return sorted(chosen, key=ranked.index)


def mean_label_weights(results: Results, runner: "Runner | None") -> NDArray[np.float32] | None:
    """The relation's weights, averaged over images that are spread evenly through the set."""
    if runner is None or results.record.recipe.relation is None:
        return None
    from farzoo.model.heat_maps import Explainer

    rows = np.linspace(0, len(results.table) - 1, WEIGHED_IMAGES).astype(int)
    pixels = _readable(results, np.unique(rows).tolist())
    weights = Explainer(runner, np.stack(list(pixels.values()))).label_weights() if pixels else None
    return None if weights is None else weights.mean(axis=0)


def _readable(results: Results, rows: list[int]) -> dict[int, NDArray[np.uint8]]:
    """A file may have been moved while the model trained."""
    pixels = {}
    for row in rows:
        with suppress(ImageError):
            pixels[row] = decode(results.table.paths[row], results.record.decoding)
    return pixels

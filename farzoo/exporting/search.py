"""Mixed precision by sensitivity analysis: which layers stay in float, to lose under half a point."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from farzoo.errors import FarzooError
from farzoo.evaluation.metrics import Targets, measure
from farzoo.exporting.quantise import Quantiser
from farzoo.inference.exported import BATCH_SIZE, Session
from farzoo.inference.output import Output
from farzoo.inference.record import Record
from farzoo.progress import log, progress
from farzoo.tasks import Task
from farzoo.tasks.thresholds import log_odds

_MOST_LOSS = 0.005
GUARDED = {"map": "mAP", "recall": "recall", "f1": "F1"}
_PROBED_IMAGES = 8
_MOST_PROBES = 48
_ERROR_LEFT = (1 / 2, 1 / 4, 1 / 8, 1 / 16, 1 / 64)
"""Each further pass over the validation images keeps enough layers in float to leave this share of error."""

Floats = NDArray[np.float32]
Figures = dict[str, Any]


@dataclass(frozen=True)
class Validator:
    """Measures a graph on the validation images."""

    record: Record
    targets: Targets
    score: Callable[[Session], Output]
    """Gives their probabilities and novelty."""

    def __call__(self, session: Session) -> Figures:
        record, (probabilities, novelty, *_) = self.record, self.score(session)
        given = record.decision.predicted(probabilities)
        overall, per_label = measure(
            Task("multi-label"), record.labels, self.targets, probabilities, given, None
        )
        # More good parts called good must not make up for missed defects.
        defects = (self.targets == 1) & (np.array(record.labels) != record.normal_label)
        return {
            "map": overall["map"],
            "recall": float(given[defects].mean()) if defects.any() else None,
            "f1": overall["micro_f1"],
            "review": float(record.decision.needs_review(probabilities, novelty).mean()),
            "recall_by_label": {label: row["recall"] for label, row in per_label.items()},
        }


def to_int8(
    graph: onnx.ModelProto, images: NDArray[np.uint8], validator: Validator
) -> tuple[onnx.ModelProto, Figures]:
    """The first graph that loses little enough, and its figures. `images` calibrate it."""
    quantiser, original = Quantiser(graph, images), Session(graph.SerializeToString())
    if not quantiser.macs:
        raise FarzooError("The backbone has no convolution or dense layer to put in int8. Leave out --int8.")
    before = validator(original)
    if before["map"] is None:
        raise FarzooError(
            f"The {len(validator.targets)} validation images cannot measure what int8 loses: no label has "
            "images both with and without it. Give more labelled images with --data PATH."
        )
    for layers in _choices(quantiser, original, images[:_PROBED_IMAGES]):
        candidate = quantiser.model(layers)
        after = validator(session := Session(candidate.SerializeToString()))
        losses = {name: before[name] - after[name] for name in GUARDED if before[name] is not None}
        worst = max(losses, key=lambda name: losses[name])
        outcome = (
            f"With {len(layers)} of {len(quantiser.macs)} layers in int8, "
            f"the largest loss is {100 * max(0, losses[worst]):.2f} points of {GUARDED[worst]}."
        )
        log.info(outcome)
        if losses[worst] < _MOST_LOSS:
            before["images_per_second"], after["images_per_second"] = _rates([original, session], images)
            if after["images_per_second"] < before["images_per_second"]:
                log.warning("On this CPU, int8 is no faster than float for this network.")
            return candidate, {
                "images": len(validator.targets),
                "layers": len(quantiser.macs),
                "int8_layers": len(layers),
                "int8_work": sum(quantiser.macs[layer] for layer in layers) / sum(quantiser.macs.values()),
                "float": before,
                "int8": after,
            }
    raise FarzooError(
        f"int8 costs this model too much, so no file is written. {outcome}\n"
        "Export it without --int8, or give more validation images: among few, one close call is a large loss."
    )


def _choices(quantiser: Quantiser, original: Session, images: NDArray[np.uint8]) -> Iterator[list[str]]:
    """All layers, then ever fewer. Those with the most logit error per multiply-accumulate go first."""
    layers = list(quantiser.macs)
    yield layers
    groups = [group.tolist() for group in np.array_split(layers, min(len(layers), _MOST_PROBES))]
    expected, error = _logits(original(images)[0]), np.zeros(len(groups))
    with progress("Finding sensitive layers", len(groups)) as advance:
        for place, group in enumerate(groups):
            probabilities = Session(quantiser.model(group).SerializeToString())(images).probabilities
            error[place] = np.square(_logits(probabilities) - expected).mean()
            advance(1)
    order = np.argsort(error / [sum(quantiser.macs[layer] for layer in group) for group in groups])
    counts = np.searchsorted(error[order].cumsum(), np.multiply(_ERROR_LEFT, error.sum()), side="right")
    for count in sorted(set(counts.tolist()) - {0, len(groups)}, reverse=True):
        yield [layer for place in order[:count] for layer in groups[place]]


def _logits(probabilities: Floats) -> NDArray[np.float64]:
    """Logits show a change in a confident prediction too. They are clipped where fp32 has no digits left."""
    return log_odds(probabilities.clip(1e-4, 1 - 1e-4))


def _rates(sessions: Sequence[Session], images: NDArray[np.uint8]) -> list[float]:
    """Images a second, without decoding. The sessions take turns, and each one's best counts."""
    batch, seconds = images[:BATCH_SIZE], np.zeros((5, len(sessions)))
    for turn, place in np.ndindex(seconds.shape):
        start = time.perf_counter()
        sessions[place](batch)
        seconds[turn, place] = time.perf_counter() - start
    return (len(batch) / seconds.min(axis=0)).tolist()

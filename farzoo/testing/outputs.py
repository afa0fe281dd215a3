"""Checks of what a part gives. Each raises a `Fault` that completes a sentence about the part."""

import re
from typing import Any

import torch
from torch import Tensor

from farzoo.parts.contract import Backbone, Part
from farzoo.parts.views import Views
from farzoo.testing.trial import BATCH, LABELS, ROWS, Trial, as_list

_AXES = {"maps": "D x H x W", "vector": "D", "per-label": "C x D", "scores": "C", "images": "3 x H x W"}
_WRONG_DEVICE = re.compile("same device|expected device")


class Fault(Exception):
    pass


def same(first: Any, second: Any) -> bool:
    """Equal but for rounding, which depends on the batch's size."""
    first, second = as_list(first), as_list(second)
    if [one.shape for one in first] != [one.shape for one in second]:
        return False
    for one, other in zip(first, second, strict=True):
        # The cap keeps the logit of an impossible class from excusing all the others.
        slack = 1e-3 * float(one.abs().clamp(max=100).mean()) if one.is_floating_point() else 1
        if not torch.allclose(one.float(), other.float(), rtol=1e-3, atol=slack):
            return False
    return True


@torch.no_grad()
def declared_output(trial: Trial, part: Part) -> None:
    gives = trial.entry.value.gives
    declared = trial.shapes if gives == "images" else _declared_shapes(trial, part)
    given = part(*trial.arguments())
    if isinstance(given, Tensor) == (gives == "maps") or not all(map(torch.is_tensor, as_list(given))):
        wanted = "a list of tensors, even of one" if gives == "maps" else "one tensor"
        raise Fault(f"gives a {type(given).__name__}. Make `forward` return {wanted}.")
    _require_shapes(given, declared, len(BATCH), "Make `forward` and `self.output` agree.")
    dtype = torch.uint8 if gives == "images" else torch.float32
    for one in as_list(given):
        if one.dtype != dtype:
            raise Fault(f"gives {one.dtype}. Make `forward` return {dtype}.")
        if not one.isfinite().all():
            raise Fault("gives NaN or infinity. Guard each log and division, and use IMPOSSIBLE for -inf.")


def _declared_shapes(trial: Trial, part: Part) -> Any:
    gives, declared = trial.entry.value.gives, getattr(part, "output", None)
    axes = _AXES[gives].split(" x ")

    def fits(shape: Any) -> bool:
        return (
            isinstance(shape, tuple)
            and len(shape) == len(axes)
            and (axes[0] != "C" or shape[0] == len(LABELS))
        )

    if not (isinstance(declared, tuple) and declared and all(map(fits, declared))):
        raise Fault(
            f"has `output` = {declared}, for {len(LABELS)} labels. Its spec gives '{gives}', so set "
            f"`self.output` in its constructor to a tuple of shapes, each {_AXES[gives]} with no batch axis."
        )
    return declared


def _require_shapes(given: Any, declared: Any, images: int, advice: str) -> None:
    found, wanted = [tuple(one.shape) for one in as_list(given)], [(images, *shape) for shape in declared]
    if found != wanted:
        raise Fault(f"gives the shapes {found} for a batch of {images}, where {wanted} is declared. {advice}")


@torch.no_grad()
def repeatable(trial: Trial, part: Part) -> None:
    if not same(part(*trial.arguments()), part(*trial.arguments())):
        advice = (
            "Take all its randomness from `draws`."
            if isinstance(part, Views)
            else "Use dropout and noise only if `self.training`, and keep nothing between calls."
        )
        raise Fault(f"gives another output each time for the same input. {advice}")


@torch.no_grad()
def batch_independence(trial: Trial, part: Part) -> None:
    together = as_list(part(*trial.arguments()))
    for place, row in enumerate(BATCH):
        alone = part(*trial.arguments(row[None]))
        _require_shapes(alone, [one.shape[1:] for one in together], 1, "Give `squeeze` an axis.")
        if not same([one[place, None] for one in together], alone):
            raise Fault(
                "gives an image another output alone than in a batch. Look for a mean, norm, softmax or "
                "attention over axis 0, which is the batch, and for a missing `batch_first=True`."
            )


@torch.no_grad()
def explanations(trial: Trial, part: Part) -> None:
    start = (len(BATCH), len(LABELS))
    maps = part.maps(trial.features(BATCH)) if trial.entry.kind == "head" else None
    if maps is not None and (maps.ndim != 4 or maps.shape[:2] != start):
        raise Fault(f"gives heat maps of the shape {tuple(maps.shape)}. Make `maps` return N x C x H x W.")
    weights = part.label_weights(trial.features(BATCH)) if trial.entry.kind == "relation" else None
    if weights is not None and weights.shape != (*start, len(LABELS)):
        raise Fault(f"gives label weights of the shape {tuple(weights.shape)}. Make them N x C x C.")


def epoch(trial: Trial, part: Part) -> None:
    if isinstance(part, Views):
        rows = part.epoch(trial.targets)
        if (
            rows.ndim != 1
            or rows.dtype != torch.long
            or not len(rows)
            or rows.min() < 0
            or rows.max() >= ROWS
        ):
            raise Fault("names rows that do not exist. Make `epoch` return int64 indices in `targets`.")


@torch.no_grad()
def cuts(trial: Trial, part: Part) -> None:
    if not isinstance(part, Backbone):
        return
    maps = [member(*trial.arguments()) for member in part.members()]
    if not same(part(*trial.arguments()), [one for own in maps for one in own]):
        raise Fault(
            "gives other feature maps than its members do. Make `forward` join those of `members`, in order."
        )
    for member, whole in zip(part.members(), maps, strict=True):
        count = len(member.blocks())
        if count and (type(member).front is Backbone.front or type(member).rest is Backbone.rest):
            raise Fault("has blocks, but cannot be cut. Define `front` and `rest`, or remove `blocks`.")
        for remaining in range(1, count + 1):
            if not same(whole, member.rest(member.front(trial.features(BATCH), remaining), remaining)):
                raise Fault(
                    f"gives other feature maps when it is cut with remaining={remaining}. "
                    "Make `rest(front(images, remaining), remaining)` equal `forward(images)`."
                )


@torch.no_grad()
def device(trial: Trial, part: Part) -> None:
    """The meta device refuses a stray CPU tensor as a GPU does. It has no values, so other errors pass."""
    arguments = [
        [one.to("meta") for one in given] if isinstance(given, list) else given.to("meta")
        for given in trial.arguments()
    ]
    try:
        part.to("meta")(*arguments)
    except RuntimeError as error:
        if _WRONG_DEVICE.search(str(error)):
            raise Fault(
                "would fail on a GPU, because it uses a tensor on the CPU. Keep constants in buffers, "
                "and give each new tensor the input's `device=`."
            ) from error

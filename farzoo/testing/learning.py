"""Checks that a part can be trained, saved and loaded. Each raises a `Fault`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from pydantic_core import to_jsonable_python
from safetensors.torch import load_file
from torch import Tensor

from farzoo.errors import FarzooError
from farzoo.model.tensors import restore, write_tensors
from farzoo.parts.contract import Backbone, Classifier, Context, Part
from farzoo.parts.views import Views
from farzoo.tasks import Task
from farzoo.testing.outputs import Fault, same
from farzoo.testing.trial import BATCH, LABELS, Trial, as_list


def bare_context(trial: Trial, part: Part) -> None:
    """Training builds each part once before it has counted the labels."""
    with suppress(FarzooError):  # a part may refuse, in words, to work with no taxonomy
        trial.build(Context(trial.task, LABELS, (0,) * len(LABELS)))


@torch.no_grad()
def saving(trial: Trial, part: Part) -> None:
    loaded = trial.build(replace(trial.context, restoring=True), to_jsonable_python(trial.slot))
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        write_tensors(Path(folder, "part"), part.state_dict(), "{}", disposable=True)
        try:
            restore(loaded, load_file(Path(folder, "part")))
        except RuntimeError as error:
            raise Fault(
                f"cannot load what it saved: {' '.join(str(error).split())} Register every buffer in the "
                "constructor, as a tensor of any shape, and give each parameter its final shape there."
            ) from error
    advice = (
        "Keep all trained or random state in parameters and buffers, and lists of layers in a ModuleList."
    )
    try:
        given = loaded(*trial.arguments())
    except Exception as error:
        raise Fault(f"fails after saving and loading: {type(error).__name__}: {error}. {advice}") from error
    if not same(part(*trial.arguments()), given):
        raise Fault(f"gives another output after saving and loading. {advice}")


def gradients(trial: Trial, part: Part) -> None:
    if isinstance(part, Backbone) and part.learns_by == "fit":
        raise Fault("defines `fit`, but a backbone can train only by gradient. Move the fitting to a head.")
    if isinstance(part, Views) or part.learns_by == "fit":
        return
    idle = _idle_parameters(trial, part)
    # A weight may have nothing to do in one task, as an LSTM's memory in a sequence of one label.
    for other in (replace(trial, task=Task(task)) for task in trial.entry.value.tasks if task != trial.task):
        if idle:
            twin = other.build(other.context)
            other.train(twin)
            still_idle = _idle_parameters(other, twin)
            idle = [name for name in idle if name in still_idle]
    if idle:
        raise Fault(
            f"gets no gradient for {', '.join(idle[:5])}. Use each parameter in `forward`, with no `detach`, "
            "`no_grad` or rounding after it. Remove one that is unused, and make a constant a buffer."
        )


@torch.enable_grad()
def _idle_parameters(trial: Trial, part: Part) -> list[str]:
    """The parameters that a training step would not change. Raises if no gradient reaches the input."""
    given = trial.features(BATCH)
    inputs = [one.requires_grad_() for one in as_list(given) if one.is_floating_point()]
    # Copies, since a part may change its input in place, which autograd forbids for a leaf.
    features: Any = [one.clone() for one in given] if isinstance(given, list) else given.clone()
    part.requires_grad_(True).train(part.learns_by == "gradient")
    try:
        if isinstance(part, Classifier):
            loss = part.loss(features, trial.targets[BATCH], trial.task.loss)
        else:
            loss = torch.stack([(one * torch.randn_like(one)).sum() for one in as_list(part(features))]).sum()
    finally:
        part.eval()
    if loss.ndim:
        raise Fault(f"gives a loss of the shape {tuple(loss.shape)}. Make `loss` return one number.")
    if loss.requires_grad:
        loss.backward()

    grads = [one.grad for one in (*inputs, *part.parameters()) if one.grad is not None]
    if not all(grad.isfinite().all() for grad in grads):
        raise Fault("gives a gradient of NaN or infinity. Look for a root, log or division at zero.")
    if inputs and not any(map(_has_gradient, inputs)):
        raise Fault(
            "passes no gradient back to its input, so no part before it could train. "
            "Remove any `detach`, `no_grad`, rounding or NumPy from `forward`, or define `fit`."
        )
    # A bias before a softmax or a norm has a gradient of zero, and does no harm.
    return [
        name
        for name, one in part.named_parameters()
        if one.grad is None or (one.ndim > 1 and not _has_gradient(one))
    ]


def _has_gradient(tensor: Tensor) -> bool:
    return tensor.grad is not None and bool(tensor.grad.any())

"""Turns a torch model into an ONNX graph, and checks that the two give the same outputs."""

import logging
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from io import StringIO
from typing import Any

import numpy as np
import onnx
import torch
from numpy.typing import NDArray
from onnx_ir.passes.common import ClearMetadataAndDocStringPass
from torch import Tensor, nn

from farzoo.errors import FarzooError
from farzoo.inference.exported import BATCH_SIZE, INPUT, OUTPUTS, Session
from farzoo.model.model import Model
from farzoo.parts.contract import Backbone, Part

_OPSET = 20
"""The first with GELU."""
_TOLERANCE = 0.005
_NOVELTY_TOLERANCE = 0.05
_MOST_BYTES = 2 * 10**9


class _ChannelsLast(nn.Module):
    """The model, for images as a decoder gives them: N x H x W x C."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        return self.model(images.permute(0, 3, 1, 2))[:2]


def convert(model: Model, images: NDArray[np.uint8]) -> tuple[onnx.ModelProto, float]:
    """The graph in fp32, and the largest difference from the model's probabilities on these images."""
    if (size := sum(tensor.nbytes for tensor in model.state_dict().values())) > _MOST_BYTES:
        raise FarzooError(
            f"The model holds {size / 1e9:.1f} GB, and one ONNX file takes 2. Train a smaller backbone."
        )
    module, pixels = _ChannelsLast(model).eval(), torch.from_numpy(images)
    try:
        graph = _trace(module, pixels, input_names=[INPUT], output_names=OUTPUTS)
        probabilities, (ours, theirs) = _both_outputs(module, pixels, graph)
        # Squared, since the root would magnify the rounding of a training image's distance to itself.
        _require_close(ours.square(), theirs.square(), _NOVELTY_TOLERANCE)
        return graph, _require_close(*probabilities)
    except Exception as error:  # a plugin's part can fail in any way
        raise _export_error(model, pixels, error) from error


def _trace(module: nn.Module, signal: Any, **names: Sequence[str]) -> onnx.ModelProto:
    """`signal` is a tensor or a list of them, with any batch size."""
    batch = {0: torch.export.Dim("batch")}
    pair = _rows(signal, [0, 0])  # the exporter takes a size of 1 for a constant
    shapes = ([batch] * len(pair) if isinstance(pair, list) else batch,)
    with _silence():
        # torch.onnx would do this step too, but hides a fixed batch size, and tries twice before it fails.
        traced = torch.export.export(module, (pair,), dynamic_shapes=shapes)
        program = torch.onnx.export(
            traced,
            dynamic_shapes=shapes,
            opset_version=_OPSET,
            verbose=False,
            **names,  # type: ignore[arg-type]
        )
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # it holds stack traces, with this machine's paths
    return program.model_proto


@contextmanager
def _silence() -> Iterator[None]:
    """The exporter warns of its own internals, and prints whole graphs when it fails."""
    before = logging.root.manager.disable
    logging.disable(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"), redirect_stderr(StringIO()):
            yield
    finally:
        logging.disable(before)


def _rows(signal: Any, rows: Any) -> Any:
    return [one[rows] for one in signal] if isinstance(signal, list) else signal[rows]


def _tensors(signal: Any) -> list[Tensor]:
    return [signal] if isinstance(signal, Tensor) else list(signal)


@torch.no_grad()
def _both_outputs(module: nn.Module, signal: Any, graph: onnx.ModelProto) -> list[tuple[Tensor, Tensor]]:
    """Each output from torch and from the graph, for one image alone and then the rest in batches."""
    runtime, count = Session(graph.SerializeToString()).runtime, len(_tensors(signal)[0])
    batches = [slice(0, 1), *(slice(start, start + BATCH_SIZE) for start in range(1, count, BATCH_SIZE))]
    ours, theirs = [], []
    for batch in (_rows(signal, rows) for rows in batches):
        feed = {one.name: x.numpy() for one, x in zip(graph.graph.input, _tensors(batch), strict=True)}
        ours.append(_tensors(module(batch)))
        theirs.append(map(torch.from_numpy, runtime.run(None, feed)))
    joined = (map(torch.cat, zip(*side, strict=True)) for side in (ours, theirs))
    return list(zip(*joined, strict=True))


def _require_close(ours: Tensor, theirs: Tensor, tolerance: float = _TOLERANCE) -> float:
    """Gives the largest difference. Past 1, a difference counts as a share of the value."""
    if not (gap := float(((ours - theirs).abs() / ours.abs().clamp(min=1)).max())) <= tolerance:
        raise ValueError(f"its outputs in ONNX differ from the original's by up to {gap:.3g}")
    return gap


def _export_error(model: Model, pixels: Tensor, error: BaseException) -> FarzooError:
    """Names the first part that also fails alone."""
    culprit = "The model"
    for slot, part, signal in _parts(model, pixels.permute(0, 3, 1, 2)):
        try:
            for outputs in _both_outputs(part, signal, _trace(part, signal)):
                _require_close(*outputs)
        except Exception as its_own:
            network = f" ({part.options.name})" if hasattr(part.options, "name") else ""
            culprit, error = f"The {slot} '{part.origin.name}'{network}", its_own
            break
    while error.__cause__:
        error = error.__cause__
    cause = str(error).strip().partition("\n")[0][:300] or type(error).__name__
    return FarzooError(
        f"{culprit} cannot be exported: {cause}\n"
        "Train with another part, or run the model with farzoo as it is."
    )


def _parts(model: Model, signal: Any) -> Iterator[tuple[str, Part, Any]]:
    """Each part, or each member of an ensemble, with what it is given."""
    for slot, part in model.pipeline.parts.items():
        for member in part.members() if isinstance(part, Backbone) else [part]:
            yield slot, member, signal
        signal = model.pipeline.run([slot], signal)
        if slot == "backbone":
            signal = [one.float() for one in signal]

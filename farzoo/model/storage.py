"""Saves a model as one file, and loads it with no network."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor

from farzoo import checksum
from farzoo.data.fingerprints import Digests
from farzoo.data.input_spec import InputSpec
from farzoo.errors import FarzooError
from farzoo.inference.decision import Decision
from farzoo.inference.predictor import Predictor
from farzoo.inference.record import EVIDENCE, Record, parse_record, read_digests, record_text, verify_checksum
from farzoo.model.model import Model, Runner
from farzoo.model.pipeline import assemble
from farzoo.model.runtime import choose_runtime
from farzoo.model.tensors import digest, restore, write_tensors
from farzoo.parts.contract import Context
from farzoo.registry.catalog import Entry, catalog
from farzoo.registry.recipe import Recipe
from farzoo.registry.resolve import with_paths


@dataclass(frozen=True)
class Evidence:
    """What a model keeps of its data: which images it has met, and its scores for the held-out ones."""

    trained_digests: Digests
    held_out_digests: Digests
    test_digests: Digests
    """Never learnt from. They are kept so that no later calibration uses them."""
    scores: Tensor
    """Logits before calibration, so that other decision settings can be fitted with no images at hand."""
    targets: Tensor
    groups: Tensor


@dataclass(frozen=True)
class Saved:
    """All that a model file holds."""

    model: Model
    record: Record
    evidence: Evidence

    def write(self, path: Path) -> None:
        evidence = {
            EVIDENCE + name: value if isinstance(value, Tensor) else torch.tensor(_as_bytes(value))
            for name, value in vars(self.evidence).items()
        }
        write_tensors(path, self.model.state_dict() | evidence, self.record.as_saved())

    def runner(self, device: str) -> Runner:
        runtime = choose_runtime(device, self.record.recipe.precision)
        return Runner(runtime.place(self.model).eval(), runtime)

    def predictor(self, device: str) -> Predictor:
        runner = self.runner(device)
        return Predictor(self.record, runner, runner.runtime.batch_size)


def _as_bytes(digests: Digests) -> np.ndarray:
    return digests.astype("<u8").view(np.uint8).reshape(-1, 8)


def make_record(
    model: Model, recipe: Recipe, spec: InputSpec, decision: Decision, *, synthetic: bool
) -> Record:
    context = model.pipeline.context
    origins = (getattr(module, "origin", None) for module in model.modules())
    plugins = [origin.plugin for origin in origins if isinstance(origin, Entry)]
    return Record(
        id=_model_id(context.labels, decision.model_dump(), model.state_dict()),
        # A model is handed on, and must not tell of the user's machine.
        recipe=with_paths(recipe, lambda path: path.name),
        task=context.task,
        labels=context.labels,
        counts=context.counts,
        taxonomy=context.taxonomy.edges if context.taxonomy else None,
        decoding=spec,
        decision=decision,
        plugins={plugin.name: f"{plugin.package}=={plugin.version}" for plugin in plugins},
        synthetic=synthetic,
    )


def _model_id(labels: tuple[str, ...], decision: dict[str, Any], weights: dict[str, Tensor]) -> str:
    return digest([labels, decision], weights)[:8]


def read_model(path: Path) -> Saved:
    record = parse_record(text := record_text(path), path)
    installed = {plugin.name for plugin in catalog().plugins}
    for name, needed in record.plugins.items():
        if name not in installed:
            if causes := [one.reason for one in catalog().left_out() if one.plugin.name == name]:
                raise FarzooError(f"{path} needs the plugin '{name}'. {causes[0]}")
            raise FarzooError(f"{path} needs the plugin '{name}', which is not installed. Install {needed}.")
    verify_checksum(text, path)
    tensors = load_file(path)
    weights = {name: tensor for name, tensor in tensors.items() if not name.startswith(EVIDENCE)}
    # Format 1 has no checksum, but its id is a hash too.
    if record.format == 1 and record.id != _model_id(record.labels, json.loads(text)["decision"], weights):
        raise checksum.damaged(path)
    context = Context(record.task, record.labels, record.counts, record.tree, restoring=True)
    with torch.random.fork_rng(devices=[]):
        model = Model(assemble(record.recipe.slots(), record.decoding.shape, context))
    try:
        restore(model, weights)
    except RuntimeError as error:
        raise FarzooError(
            f"The tensors in {path} do not fit the installed parts: {str(error)[:300]}\n"
            f"It was saved with {', '.join(sorted(set(record.plugins.values())))}."
        ) from error
    trained, held_out, test = (read_digests(path, kind) for kind in ("trained", "held_out", "test"))
    scored = (tensors[EVIDENCE + name].clone() for name in ("scores", "targets", "groups"))
    evidence = Evidence(trained, held_out, test, *scored)
    return Saved(model.eval().requires_grad_(False), record, evidence)

"""Saves a model as one file, and loads it with no network."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from safetensors.torch import load_file

from farzoo.data.images import Decoding
from farzoo.errors import FarzooError
from farzoo.inference.predictor import Predictor
from farzoo.inference.record import FINGERPRINTS, Record, read_record
from farzoo.model.pipeline import Pipeline, assemble, to_probabilities
from farzoo.model.runtime import Runtime, choose_runtime
from farzoo.model.tensors import digest, restore, write_tensors
from farzoo.parts.contract import Context, Part
from farzoo.registry.catalog import catalog
from farzoo.registry.recipe import Recipe


def make_record(pipeline: Pipeline, recipe: Recipe, decoding: Decoding, *, synthetic: bool) -> Record:
    context = pipeline.context
    recipe = Recipe.model_validate(_without_folders(recipe.model_dump()))
    plugins = [
        module.origin.plugin
        for module in pipeline.modules()
        if isinstance(module, Part) and hasattr(module, "origin")
    ]
    return Record(
        id=digest([context.labels, recipe.decision.model_dump()], pipeline.state_dict())[:8],
        recipe=recipe,
        task=context.task,
        labels=context.labels,
        counts=context.counts,
        taxonomy=context.taxonomy.edges if context.taxonomy else None,
        decoding=decoding,
        thresholds=(recipe.decision.threshold,) * len(context.labels)
        if context.task == "multi-label"
        else None,
        plugins={plugin.name: f"{plugin.package}=={plugin.version}" for plugin in plugins},
        synthetic=synthetic,
    )


def _without_folders(value: Any) -> Any:
    """Keeps only the name of each path: a model is handed on, and must not tell of the user's machine."""
    if isinstance(value, dict):
        return {key: _without_folders(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_without_folders(item) for item in value]
    return value.name if isinstance(value, Path) else value


def save_model(path: Path, pipeline: Pipeline, record: Record, fingerprints: NDArray[np.generic]) -> None:
    tensors = {**pipeline.state_dict(), FINGERPRINTS: torch.from_numpy(np.ascontiguousarray(fingerprints))}
    write_tensors(path, tensors, record.model_dump_json())


def load_pipeline(path: Path, record: Record) -> Pipeline:
    installed = {plugin.name for plugin in catalog().plugins}
    for name, needed in record.plugins.items():
        if name not in installed:
            raise FarzooError(f"{path} needs the plugin '{name}', which is not installed. Install {needed}.")
    context = Context(record.task, record.labels, record.counts, record.tree, restoring=True)
    with torch.random.fork_rng(devices=[]):
        pipeline = assemble(record.recipe.slots(), (record.decoding.height, record.decoding.width), context)
    tensors = load_file(path)
    tensors.pop(FINGERPRINTS, None)
    try:
        restore(pipeline, tensors)
    except RuntimeError as error:
        raise FarzooError(
            f"The weights in {path} do not fit the installed parts: {str(error)[:300]}\n"
            f"It was saved with {', '.join(sorted(set(record.plugins.values())))}."
        ) from error
    return pipeline


def as_predictor(pipeline: Pipeline, record: Record, runtime: Runtime) -> Predictor:
    runtime.place(pipeline).eval()

    @torch.no_grad()
    def probabilities(images: NDArray[np.uint8]) -> NDArray[np.float32]:
        with runtime.autocast():
            scores = pipeline(runtime.send(torch.from_numpy(images).permute(0, 3, 1, 2)))
        return to_probabilities(scores, record.task).cpu().numpy()

    return Predictor(record, probabilities, runtime.batch_size)


def load_model(path: Path, device: str = "auto") -> Predictor:
    record = read_record(path)
    runtime = choose_runtime(device, record.recipe.precision)
    return as_predictor(load_pipeline(path, record), record, runtime)

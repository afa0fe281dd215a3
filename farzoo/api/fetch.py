"""`fetch`: downloads the weights that a recipe needs."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch.hub
from huggingface_hub.constants import HF_HUB_CACHE

from farzoo.data.input_spec import InputSpec
from farzoo.model.pipeline import assemble
from farzoo.parts.contract import Context
from farzoo.registry.tables import MANY_CLASSES, has_variant
from farzoo.runs.request import make_request
from farzoo.tasks import Task


def fetch(recipe: str | Path, *, settings: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """Builds the recipe's parts, which makes each get its weights, and says where downloads are kept."""
    names = []
    for variant in [{}, {MANY_CLASSES: True}] if has_variant(recipe) else [{}]:
        resolved = make_request(recipe, None, {**variant, **(settings or {})}, 0).recipe
        size = resolved.image_size if isinstance(resolved.image_size, tuple) else (resolved.image_size,) * 2
        context = Context(Task("single-label"), ("a", "b"), (1, 1))
        members = assemble(
            resolved.slots(), InputSpec(height=size[0], width=size[1]).shape, context
        ).backbone.members()
        names += [getattr(member.options, "name", member.origin.name) for member in members]
    return {
        "recipe": resolved.name,
        "backbones": list(dict.fromkeys(names)),
        "folders": {"huggingface": HF_HUB_CACHE, "torch": torch.hub.get_dir()},
    }

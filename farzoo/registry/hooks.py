"""The hooks that a plugin may implement."""

from collections.abc import Iterable, Mapping
from typing import Any

import pluggy

from farzoo.registry.specs import DatasetSpec, PartSpec, ReaderSpec

hookspec = pluggy.HookspecMarker("farzoo")
hookimpl = pluggy.HookimplMarker("farzoo")


@hookspec
def farzoo_backbones() -> Iterable[PartSpec]:
    """Parts that turn images into feature maps."""
    raise NotImplementedError


@hookspec
def farzoo_heads() -> Iterable[PartSpec]:
    """Parts that turn feature maps into a vector or into per-label features."""
    raise NotImplementedError


@hookspec
def farzoo_relations() -> Iterable[PartSpec]:
    """Parts that mix per-label features across labels."""
    raise NotImplementedError


@hookspec
def farzoo_classifiers() -> Iterable[PartSpec]:
    """Parts that turn features into one logit for each label."""
    raise NotImplementedError


@hookspec
def farzoo_views() -> Iterable[PartSpec]:
    """Augmentations: parts that make random views of training images."""
    raise NotImplementedError


@hookspec
def farzoo_datasets() -> Iterable[DatasetSpec]:
    """Synthetic samples, which a recipe trains on when it is given no data."""
    raise NotImplementedError


@hookspec
def farzoo_readers() -> Iterable[ReaderSpec]:
    """Readers of label formats. They are asked before farzoo's own."""
    raise NotImplementedError


@hookspec
def farzoo_recipes() -> Mapping[str, Mapping[str, Any]]:
    """Recipes by name, each in the form of a table of a recipe file."""
    raise NotImplementedError

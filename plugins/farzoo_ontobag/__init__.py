"""Ontological bagging: classification of images with a taxonomy of their classes."""

from farzoo.parts import DatasetSpec, PartSpec, hookimpl
from farzoo_ontobag import options
from farzoo_ontobag.sample import SAMPLE


@hookimpl
def farzoo_heads() -> list[PartSpec]:
    return [
        PartSpec(
            name="weak-attributes",
            summary="Responses to local patterns that tell each node's children apart",
            target="farzoo_ontobag.weak_attributes:WeakAttributes",
            options=options.WeakAttributesOptions,
            takes="maps",
            gives="vector",
            tasks=("single-label",),
        )
    ]


@hookimpl
def farzoo_classifiers() -> list[PartSpec]:
    return [
        PartSpec(
            name="ontobag",
            summary="Linear SVMs for every class and every node of a taxonomy, merged",
            target="farzoo_ontobag.classifier:Ontobag",
            options=options.OntobagOptions,
            takes="vector",
            gives="scores",
            tasks=("single-label",),
        )
    ]


@hookimpl
def farzoo_views() -> list[PartSpec]:
    return [
        PartSpec(
            name="affine",
            summary="Random turns, shifts, zooms and flips, with reflected edges",
            target="farzoo_ontobag.affine:Affine",
            options=options.AffineOptions,
            takes="images",
            gives="images",
        )
    ]


@hookimpl
def farzoo_datasets() -> list[DatasetSpec]:
    return [SAMPLE]

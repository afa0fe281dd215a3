"""Ontological bagging: classification of images with a taxonomy of their classes."""

from farzoo.parts import DatasetSpec, PartSpec, hookimpl
from farzoo_ontobag import options
from farzoo_ontobag.sample import SAMPLE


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
def farzoo_datasets() -> list[DatasetSpec]:
    return [SAMPLE]

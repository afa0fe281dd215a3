"""Ontological bagging: classification of images with a taxonomy of their classes."""

from typing import Literal

from pydantic import Field

from farzoo.parts import DatasetSpec, Options, PartSpec, hookimpl
from farzoo_ontobag.sample import SAMPLE


class OntobagOptions(Options):
    rule: Literal["soft", "hyponym", "hypernym"] = "soft"
    """How the SVMs are merged. `soft` adds the ancestors' evidence to each class's. `hyponym` (the paper's
    section 6.3) changes only the confidence. `hypernym` (its section 8) picks under the best parent."""
    bags: int = Field(default=0, ge=0, le=200)
    """Bootstrap samples whose SVMs are averaged. With 0, each SVM is fitted once, on all the images."""
    c: float = Field(default=3.0, ge=1e-4, le=1e3)
    """The cost of a row inside the margin, with the features scaled to unit length on average."""
    folds: int = Field(default=5, ge=2, le=20)
    """Folds of the training images, whose held-out scores set the rule's weight and the calibration."""


class WeakAttributesOptions(Options):
    attributes: int = Field(default=10, ge=1, le=100)
    """Weak attributes learnt for each child of each node."""
    rounds: int = Field(default=5, ge=1, le=50)
    """How often the SVMs are fitted and the windows reassigned."""
    grid: int = Field(default=3, ge=1, le=7)
    """Windows along each side of the image. Neighbours overlap by half."""
    width: int = Field(default=128, ge=1, le=1024)
    """The principal components of a window that the attributes see."""
    c: float = Field(default=1.0, ge=1e-4, le=1e3)
    """The cost of a window inside the margin."""
    images: int = Field(default=50, ge=1, le=1000)
    """The most images of each class that are read, and that make up one attribute's positive bags."""
    pooled: bool = True
    """Join each map's normalised average to the responses."""


class AffineOptions(Options):
    rotation: float = Field(default=45, ge=0, le=180)
    """The largest turn either way, in degrees."""
    shift: float = Field(default=0.2, ge=0, le=1)
    """The largest shift along each axis, as a fraction of that side."""
    zoom: float = Field(default=0.2, ge=0, lt=1)
    """The most by which each axis is stretched or shrunk."""
    flip: bool = True
    """Mirror half of the images from left to right."""


@hookimpl
def farzoo_heads() -> list[PartSpec]:
    return [
        PartSpec(
            name="weak-attributes",
            summary="Responses to local patterns that tell each node's children apart",
            target="farzoo_ontobag.weak_attributes:WeakAttributes",
            options=WeakAttributesOptions,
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
            options=OntobagOptions,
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
            options=AffineOptions,
            takes="images",
            gives="images",
        )
    ]


@hookimpl
def farzoo_datasets() -> list[DatasetSpec]:
    return [SAMPLE]

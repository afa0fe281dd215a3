"""FAR-Net: a feature-wise attention-based relation network for multi-label defect classification."""

from typing import Literal

from pydantic import Field

from farzoo.parts import DatasetSpec, Options, PartSpec, hookimpl
from farzoo_farnet.sample import SAMPLE


class HeadOptions(Options):
    width: int = Field(default=1024, ge=1, le=8192)
    """Channels of LFA's first two convolutions."""
    ada: bool = True
    """Gate each label's map by squeeze and excitation."""


class RelationOptions(Options):
    key_width: int = Field(default=64, ge=1, le=4096)
    """The width of queries and keys, d_K."""


class LabelPoolOptions(Options):
    scale: float = Field(default=1.0, gt=0)
    """Each label's scale before training."""
    bias: float = 0.0
    """Each label's bias before training."""
    apart: bool = False
    """Each of a label's features is trained to be its score alone, so that their mean is a blend."""


class JitterOptions(Options):
    flips: Literal["auto", "all", "both", "horizontal", "none"] = "both"
    """The mirrorings that leave the labels true. `all` adds quarter turns, for square images. `auto` tries
    each on the model so far, so it needs an earlier stage."""
    shrink: float = Field(default=0.15, ge=0, lt=1)
    """The most by which each side shrinks. The image then shifts within the room that this leaves."""
    crop: float = Field(default=0.0, ge=0, lt=1)
    """The most of each side that is cropped away. Only for labels that any part of the image shows."""
    light: float = Field(default=0.15, ge=0, lt=1)
    """The most by which brightness and contrast change."""


class SsdaOptions(JitterOptions):
    smallest_crop: float = Field(default=0.5, gt=0, le=1)
    """The shortest side of a crop, as a fraction of the image's."""
    level: float = Field(default=0.4, gt=0, lt=1)
    """A crop keeps every place where a true label's map reaches this fraction of its range."""
    most_repeats: int = Field(default=3, ge=1, le=20)
    """The most times that an image with a rare label appears in one epoch."""


@hookimpl
def farzoo_heads() -> list[PartSpec]:
    return [
        PartSpec(
            name="farnet",
            summary="One attended, gated map for each label (LFA and ADA)",
            target="farzoo_farnet.head:FarNetHead",
            options=HeadOptions,
            examples=[{"width": 16}, {"width": 16, "ada": False}],
            takes="maps",
            gives="per-label",
        )
    ]


@hookimpl
def farzoo_relations() -> list[PartSpec]:
    return [
        PartSpec(
            name="arl",
            summary="Attention between labels (ARL)",
            target="farzoo_farnet.relation:AttentionRelation",
            options=RelationOptions,
            takes="per-label",
            gives="per-label",
        )
    ]


@hookimpl
def farzoo_classifiers() -> list[PartSpec]:
    return [
        PartSpec(
            name="label-pool",
            summary="The mean of each label's features, with a learned scale and bias",
            target="farzoo_farnet.label_pool:LabelPool",
            options=LabelPoolOptions,
            takes="per-label",
            gives="scores",
        )
    ]


@hookimpl
def farzoo_views() -> list[PartSpec]:
    makers = (
        (
            "jitter",
            "Flips, light and a slight shrink, which never crop a defect away",
            "jitter:Jitter",
            JitterOptions,
        ),
        (
            "ssda",
            "Repeats rare labels, and crops where the model's own maps keep the defects",
            "ssda:Ssda",
            SsdaOptions,
        ),
    )
    return [
        PartSpec(
            name=name,
            summary=summary,
            target=f"{__name__}.{target}",
            options=options,
            takes="images",
            gives="images",
        )
        for name, summary, target, options in makers
    ]


@hookimpl
def farzoo_datasets() -> list[DatasetSpec]:
    return [SAMPLE]

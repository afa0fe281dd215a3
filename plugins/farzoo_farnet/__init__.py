"""FAR-Net: a feature-wise attention-based relation network for multi-label defect classification."""

from pydantic import Field

from farzoo.parts import DatasetSpec, JitterOptions, Options, PartSpec, hookimpl
from farzoo_farnet.sample import SAMPLE


class HeadOptions(Options):
    width: int = Field(default=1024, ge=1, le=8192)
    """Channels of LFA's first two convolutions."""
    ada: bool = True
    """Gate each label's map by squeeze and excitation."""


class RelationOptions(Options):
    key_width: int = Field(default=64, ge=1, le=4096)
    """The width of queries and keys, d_K."""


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
def farzoo_views() -> list[PartSpec]:
    return [
        PartSpec(
            name="ssda",
            summary="Repeats rare labels, and crops where the model's own maps keep the defects",
            target="farzoo_farnet.ssda:Ssda",
            options=SsdaOptions,
            takes="images",
            gives="images",
        )
    ]


@hookimpl
def farzoo_datasets() -> list[DatasetSpec]:
    return [SAMPLE]

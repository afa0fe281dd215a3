"""The parts of the recipes `fast`, `best` and `edge`."""

from typing import Literal

from pydantic import Field

from farzoo.parts import JitterOptions, Options, PartSpec, hookimpl


class PoolOptions(Options):
    fuse: Literal["concat", "sum"] = "concat"
    """How several maps' vectors are joined. `sum` pads the narrower ones with zeros."""
    normalise: bool = False
    """Centre each map's vector on the training mean and scale it to unit length."""


class LabelAttentionOptions(Options):
    width: int = Field(default=128, ge=1, le=8192)
    """Hidden units of the MLP that weighs and scores each position."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    """Share of the channels dropped in training."""
    apart: bool = False
    """Each map has an attention of its own, and gives each label one score."""


class LabelPoolOptions(Options):
    scale: float = Field(default=1.0, gt=0)
    """Each label's scale before training."""
    bias: float = 0.0
    """Each label's bias before training."""
    apart: bool = False
    """Each of a label's features is trained to be its score alone, so that their mean is a blend."""


class LdaOptions(Options):
    shrinkage: float = Field(default=0.2, ge=1e-4, le=1e3)
    """The share of the mean variance that is added in every direction."""
    kin: float = Field(default=1.0, ge=0)
    """With a taxonomy, the mean of a class's nearest relatives counts as this many of its own images."""


@hookimpl
def farzoo_heads() -> list[PartSpec]:
    return [
        PartSpec(
            name="pool",
            summary="Averages each map over its positions and joins the vectors",
            target="farzoo_standard.pool:Pool",
            options=PoolOptions,
            examples=[{"normalise": True}, {"fuse": "sum"}],
            takes="maps",
            gives="vector",
        ),
        PartSpec(
            name="label-attention",
            summary="Lets each label choose the positions that it is scored on",
            target="farzoo_standard.label_attention:LabelAttention",
            options=LabelAttentionOptions,
            examples=[{}, {"apart": True}],
            takes="maps",
            gives="per-label",
        ),
    ]


@hookimpl
def farzoo_classifiers() -> list[PartSpec]:
    return [
        PartSpec(
            name="label-pool",
            summary="The mean of each label's features, with a learned scale and bias",
            target="farzoo_standard.label_pool:LabelPool",
            options=LabelPoolOptions,
            takes="per-label",
            gives="scores",
        ),
        PartSpec(
            name="lda",
            summary="Linear discriminant analysis, in which a taxonomy's related classes inform each other",
            target="farzoo_standard.lda:Lda",
            options=LdaOptions,
            takes="vector",
            gives="scores",
            tasks=("single-label",),
        ),
    ]


@hookimpl
def farzoo_views() -> list[PartSpec]:
    return [
        PartSpec(
            name="jitter",
            summary="Flips, light and a slight shrink, which never crop a defect away",
            target="farzoo_standard.jitter:Jitter",
            options=JitterOptions,
            takes="images",
            gives="images",
        )
    ]

"""The plain heads and classifiers, which the papers' methods are compared with."""

from farzoo.parts import PartSpec, hookimpl
from farzoo_baselines import options


@hookimpl
def farzoo_heads() -> list[PartSpec]:
    return [
        PartSpec(
            name="pool",
            summary="Averages each map over its positions and joins the vectors",
            target="farzoo_baselines.pool:Pool",
            options=options.PoolOptions,
            takes="maps",
            gives="vector",
        ),
        PartSpec(
            name="label-attention",
            summary="Lets each label choose the positions that it is scored on",
            target="farzoo_baselines.label_attention:LabelAttention",
            options=options.LabelAttentionOptions,
            takes="maps",
            gives="per-label",
        ),
    ]


@hookimpl
def farzoo_classifiers() -> list[PartSpec]:
    return [
        PartSpec(
            name="linear",
            summary="One linear layer, trained by gradient",
            target="farzoo_baselines.linear:Linear",
            options=options.LinearOptions,
            takes="vector",
            gives="scores",
        ),
        PartSpec(
            name="linear-svm",
            summary="One linear SVM for each label, calibrated on held-out scores",
            target="farzoo_baselines.linear_svm:FlatSvm",
            options=options.LinearSvmOptions,
            takes="vector",
            gives="scores",
        ),
    ]

"""The options of the baseline parts. Nothing here imports torch."""

from typing import Literal

from pydantic import Field

from farzoo.parts import Options


class PoolOptions(Options):
    fuse: Literal["concat", "sum"] = "concat"
    """How several maps' vectors are joined. `sum` pads the narrower ones with zeros."""
    normalise: bool = False
    """Centre each map's vector on the training mean and scale it to unit length."""


class LabelAttentionOptions(Options):
    width: int = Field(default=256, ge=1, le=8192)
    """Hidden units of the MLP that weighs and scores each position."""
    dropout: float = Field(default=0.1, ge=0, lt=1)
    """Share of the input dropped in training."""


class LinearOptions(Options):
    dropout: float = Field(default=0.0, ge=0, lt=1)
    """Share of the input dropped in training."""


class LinearSvmOptions(Options):
    c: float = Field(default=3.0, ge=1e-4, le=1e3)
    """The cost of a row inside the margin, with the features scaled to unit length on average."""
    folds: int = Field(default=5, ge=2, le=20)
    """Folds of the training images, whose held-out scores calibrate the probabilities."""

"""Options that parts of several plugins share. Nothing here imports torch."""

from typing import Literal

from pydantic import Field

from farzoo.registry.specs import Options


class JitterOptions(Options):
    """The options of the `jitter` augmentation, and of any that extends it."""

    flips: Literal["auto", "all", "both", "horizontal", "none"] = "both"
    """The mirrorings that leave the labels true. `all` adds quarter turns, for square images. `auto` tries
    each on the model so far, so it needs an earlier stage."""
    shrink: float = Field(default=0.15, ge=0, lt=1)
    """The most by which each side shrinks. The image then shifts within the room that this leaves."""
    crop: float = Field(default=0.0, ge=0, lt=1)
    """The most of each side that is cropped away. Only for labels that any part of the image shows."""
    light: float = Field(default=0.15, ge=0, lt=1)
    """The most by which brightness and contrast change."""

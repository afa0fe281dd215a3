"""A synthetic stand-in for the paper's forest images, which are not public."""

from pydantic import Field

from farzoo.parts import DatasetSpec, Options


class ForestOptions(Options):
    train: int = Field(100, ge=1)
    """Training images in each class."""
    test: int = Field(19, ge=1)
    """Test images in each class."""
    size: int = Field(80, ge=16)
    """The side of each picture, in pixels."""


SAMPLE = DatasetSpec(
    name="forest",
    summary="Synthetic aerial scenes: eight classes of land cover, and their taxonomy",
    options=ForestOptions,
    target="farzoo_ontobag.sample.draw:draw",
    version=2,
)

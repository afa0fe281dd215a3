"""A synthetic stand-in for the paper's jujube images, which are not public."""

from pydantic import Field

from farzoo.parts import DatasetSpec, Options


class JujubeOptions(Options):
    images: int = Field(400, ge=20)
    """How many pictures. 1930 gives the paper's Table 2 exactly, any other number its proportions."""
    size: int = Field(299, ge=16)
    """The side of each picture, in pixels."""


SAMPLE = DatasetSpec(
    name="jujube",
    summary="Synthetic dried jujubes on a belt: eight labels, and a mask for each defect",
    options=JujubeOptions,
    target="farzoo_farnet.sample.draw:draw",
    version=2,
)

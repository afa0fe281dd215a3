"""One labelled image, as every reader gives it."""

from dataclasses import dataclass
from pathlib import Path

from farzoo.data.regions import Region

UNKNOWN = -1
"""As a target: the image may or may not have the label."""


@dataclass(slots=True)
class Sample:
    """Several may be about the same image. `ImageTable` holds them merged, as columns."""

    path: Path
    labels: tuple[str, ...] = ()
    unknown: tuple[str, ...] = ()
    """Labels that the image may or may not have."""
    regions: tuple[Region, ...] = ()
    """Where its labels are, as far as the data says."""
    split: str = ""
    group: str = ""
    proposed: bool = False
    """Its labels are a model's, and nobody has confirmed them."""
    row: int = 0
    """In a table, for messages."""

"""The options of the ontology parts. Nothing here imports torch."""

from typing import Literal

from pydantic import Field

from farzoo.parts import Options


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

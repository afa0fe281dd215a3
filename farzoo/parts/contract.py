"""What a part is, and what it is given."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal, Protocol

from torch import Tensor, nn

from farzoo.registry.catalog import Entry
from farzoo.tasks import Task

if TYPE_CHECKING:
    from farzoo.data.taxonomy import Taxonomy

Shape = tuple[int, ...]
Shapes = tuple[Shape, ...]
"""One image's tensors, without the batch axis: `((3, H, W),)` for images, `((D, H, W), ...)` for feature
maps, `((D,),)` for a vector, `((C, D),)` for per-label features and `((C,),)` for logits."""


@dataclass(frozen=True)
class Context:
    """What a part may know of the problem. It is the same in training and after loading."""

    task: Task
    labels: tuple[str, ...]
    counts: tuple[int, ...]
    """Training images with each label. A count may be zero."""
    taxonomy: "Taxonomy | None" = None
    """If present, every label is one of its nodes."""
    restoring: bool = False
    """True when saved weights are about to be loaded: fetch nothing, and read no file."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "task", Task(self.task))  # its name will do


class Rows(Protocol):
    """A part's input for every training image, read on demand: feature maps may not fit in memory."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Tensor) -> Any:
        """What `forward` would be given for these rows, in fp32 on the part's device."""


class Part(nn.Module):
    """One step of the pipeline. A subclass sets `output` in its constructor and defines `forward`.

    Feature maps come and go as a list of tensors, and everything else as one tensor. A part trains by
    gradient descent if it has parameters, or else defines `fit` and keeps the result in buffers. A buffer
    may change its shape in `fit`: loading gives it the saved shape.
    """

    output: Shapes
    origin: Entry
    """The part's name and plugin, set by `build_part`."""

    def __init__(self, options: Any, shapes: Shapes, context: Context) -> None:
        super().__init__()
        self.options = options
        self.shapes = shapes
        self.context = context

    @property
    def learns_by(self) -> Literal["fit", "gradient"] | None:
        if type(self).fit is not Part.fit:
            return "fit"
        return "gradient" if any(True for _ in self.parameters()) else None

    def fit(self, features: Rows, targets: Tensor, groups: Tensor) -> None:
        """Trains on all the rows at once. Torch's generator is seeded beforehand.

        `targets` is N x C on the CPU: 1, 0, or -1 for unknown, and one-hot for a single-label task.
        Rows with the same number in `groups` show the same object, so keep them in one fold.
        """
        raise NotImplementedError

    def maps(self, features: Any) -> Tensor | None:
        """Each label's heat map, N x C x H x W, from a part that has them."""
        return None

    def label_weights(self, features: Any) -> Tensor | None:
        """How much each label (row) draws on each other (column), N x C x C, from a relation that can say."""
        return None


class Backbone(Part):
    """Turns uint8 RGB images, N x 3 x H x W, into a list of feature maps.

    To let a stage train only its last blocks, on a cached front, define `blocks`, `front` and `rest`.
    """

    def members(self) -> Sequence["Backbone"]:
        """The independent networks whose feature maps, in order, are the output. Each is cached apart."""
        return [self]

    def blocks(self) -> Sequence[nn.Module]:
        """The blocks, in order, at any of which the network can be cut."""
        return []

    def front(self, images: Tensor, remaining: int) -> list[Tensor]:
        """Runs all but the last `remaining` blocks, of which there is at least one."""
        raise NotImplementedError

    def rest(self, features: list[Tensor], remaining: int) -> list[Tensor]:
        """Runs the last `remaining` blocks on what `front` gave."""
        raise NotImplementedError


class Classifier(Part):
    """Gives fp32 logits, N x C, which a sigmoid (multi-label) or a softmax turns into probabilities."""

    def __init__(self, options: Any, shapes: Shapes, context: Context) -> None:
        super().__init__(options, shapes, context)
        self.output = ((len(context.labels),),)

    def loss(
        self, features: Tensor, targets: Tensor, criterion: Callable[[Tensor, Tensor], Tensor]
    ) -> Tensor:
        """The training loss. `criterion(logits, targets)` is the stage's; a part may use its own."""
        return criterion(self(features), targets)

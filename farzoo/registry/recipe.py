"""What a recipe holds: parts, and the stages that train them."""

import re
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat

from farzoo.registry.specs import Options
from farzoo.registry.validation import Slot

SlotName = Literal["backbone", "head", "relation", "classifier"]
Precision = Literal["auto", "fp32", "bf16", "fp16"]
Side = Annotated[int, Field(ge=16, le=4096)]
Share = Annotated[float, Field(gt=0, le=1)]

SLOTS: tuple[SlotName, ...] = ("backbone", "head", "relation", "classifier")


def _in_seconds(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not (typed := re.fullmatch(r"\s*(\d*\.?\d+)\s*(s|sec|m|min|h|)\s*", value.lower())):
        raise ValueError("give a time such as 90s, 10m or 1.5h")
    return float(typed[1]) * {"m": 60, "h": 3600}.get(typed[2][:1], 1)


Seconds = Annotated[float, Field(gt=0), BeforeValidator(_in_seconds)]


class Stage(Options):
    """One stage of training."""

    learn: tuple[SlotName, ...] = Field(min_length=1)
    """The slots that train. All others are frozen."""
    backbone_depth: Share | tuple[Share, ...] = 1.0
    """The fraction of the backbone's blocks, from its end, that trains. A list has one for each member."""
    skip: tuple[Literal["relation"], ...] = ()
    """Slots that this stage leaves out."""
    stand_ins: dict[Literal["head", "relation", "classifier"], Slot] = Field(default_factory=dict)
    """Parts that take a slot for this stage alone."""
    views: Slot | None = None
    """The augmentation of the training images."""
    cached_views: int = Field(default=2, ge=1, le=64)
    """Augmented views of each image, the plain one included, whose frozen features are cached."""
    epochs: int = Field(default=10, ge=1, le=10_000)
    """Passes over the training images."""
    keep: Literal["best", "latest"] = "best"
    """The epoch that is kept: the best by validation, or the latest within one standard error of the best."""
    min_steps: int = Field(default=0, ge=0)
    """On a small set, epochs are added to reach this many steps, up to four times `epochs`."""
    batch_size: int = Field(default=16, ge=2)
    """Images in one step."""
    optimizer: Literal["adamw", "sgd"] = "adamw"
    """The optimiser."""
    lr: float = Field(default=1e-3, gt=0)
    """The highest learning rate."""
    backbone_lr: PositiveFloat | tuple[PositiveFloat, ...] | None = None
    """The backbone's highest learning rate, if not `lr`. A list has one for each member."""
    schedule: Literal["cosine", "exponential"] = "cosine"
    """A short warm-up and then cosine decay to zero, or exponential decay to a tenth."""
    momentum: float = Field(default=0.9, ge=0, lt=1)
    """SGD's momentum, or Adam's first beta."""
    weight_decay: float = Field(default=0.01, ge=0)
    """Applies to weights, not to biases or norms."""
    label_smoothing: float = Field(default=0.0, ge=0, lt=1)
    """How far the cross-entropy's targets move toward uniform."""
    taxonomy_weight: float = Field(default=0.0, ge=0)
    """With a taxonomy and one label to an image, the weight of the loss on the true class's ancestors."""


class DecisionOptions(Options):
    """How probabilities become labels."""

    threshold: float | None = Field(default=None, gt=0, lt=1)
    """One threshold for all labels of a multi-label task. By default each is chosen for F1."""
    min_recall: float | None = Field(default=None, gt=0, lt=1)
    """Lower the defects' thresholds until this recall is shown, or every held-out example is caught."""
    normal: str = "auto"
    """The label that means "no defect", or `none`. `auto` infers one such as `healthy`."""
    margin: float = Field(default=0.35, ge=0, le=20)
    """A score whose log-odds lie this near to changing the verdict sends the image to review."""
    sure: float = Field(default=0.9, gt=0.5, le=1)
    """An unsure prediction names the deepest node of the taxonomy that has this probability."""
    prevalence: float = Field(default=0.01, gt=0, lt=1)
    """The share of defective parts in production, at which the report restates precision."""


class Recipe(Options):
    """A model and its training. Once resolved, it names every option and extends nothing."""

    name: str
    summary: str = ""
    """One line for `farzoo list`."""
    image_size: Side | tuple[Side, Side] = 224
    """The side of a square whose area the input has, at the data's aspect ratio; or [height, width]."""
    largest_image_size: Side | None = None
    """Where the labels depend on fine detail, the input grows from `image_size` up to this."""
    max_enlargement: float = Field(default=2.0, ge=1)
    """The input is made smaller where the usual image would be enlarged more than this."""
    backbone: Slot
    """The part that turns images into feature maps."""
    head: Slot
    """The part that turns feature maps into features."""
    relation: Slot | None = None
    """The part that mixes features across labels, if any."""
    classifier: Slot
    """The part that turns features into logits."""
    stages: dict[str, Stage] = Field(min_length=1)
    """The stages, in order. `false` removes an inherited one."""
    epochs_scale: float = Field(default=1.0, gt=0, le=100)
    """Multiplies every stage's epochs."""
    time_limit: Seconds | None = None
    """The whole run's time, in seconds or as `10m`. Stages, and then the input, are cut down to fit it."""
    precision: Precision = "auto"
    """`auto` is bf16 where the hardware has it, fp16 on older CUDA GPUs, and otherwise fp32.

    A precision that the hardware would emulate counts as `auto`.
    """
    decision: DecisionOptions = DecisionOptions()
    """How probabilities become labels."""
    sample: Slot | None = None
    """The synthetic sample to train on when there is no `--data`."""

    def slots(self, stage: Stage | None = None) -> dict[SlotName, Slot]:
        """The parts in order: of the final model, or as a stage sees them."""
        slots = {name: getattr(self, name) for name in SLOTS}
        if stage:
            slots.update(stage.stand_ins.items())
            slots.update((name, None) for name in stage.skip)
        return {name: slot for name, slot in slots.items() if slot}

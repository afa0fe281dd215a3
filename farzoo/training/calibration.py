"""The steps after the last stage: calibration, thresholds and novelty, none of which sees a test image."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from farzoo.data.table import each_kind_in_turn
from farzoo.inference.decision import Decision, fit_decision
from farzoo.inference.output import Output
from farzoo.model.model import Model
from farzoo.model.storage import Evidence
from farzoo.registry.recipe import Recipe
from farzoo.tasks.thresholds import Validation
from farzoo.training.context import TrainingContext
from farzoo.training.distributed import SINGLE_PROCESS
from farzoo.training.features import FeatureLoader
from farzoo.training.plan import WHOLE, StagePlan

_NOVELTY_EXAMPLES = 256
_NOVELTY_EXAMPLES_A_LABEL = 6


class FeatureExtractor:
    """Runs a trained model on a run's images, from the cache as far as that is still good."""

    def __init__(self, model: Model, plans: Sequence[StagePlan], ctx: TrainingContext) -> None:
        self.model, self.ctx = model, replace(ctx, process_group=SINGLE_PROCESS)
        self.plan = replace(plans[-1], pipeline=model.pipeline, views=None)

    def __call__(self, rows: Sequence[int], description: str, *, exact: bool = False) -> Output:
        """Tensors on the CPU. A cached front is rounded, so `exact` runs all of a tuned network."""
        if not rows:
            per_label = torch.empty(0, len(self.model.pipeline.context.labels))
            return Output(per_label, torch.empty(0), per_label, self.model.novelty.examples[:0].cpu())
        opened = [WHOLE if exact and count else count for count in self.plan.cuts]
        loader = FeatureLoader(self.plan, self.ctx, "head", opened, keep_in_memory=False)
        return Output(*loader.read(rows, description, self.model.from_features))


def novelty_examples(ctx: TrainingContext) -> int:
    return min(len(ctx.train), max(_NOVELTY_EXAMPLES, _NOVELTY_EXAMPLES_A_LABEL * ctx.targets.shape[1]))


def fit_novelty(extractor: FeatureExtractor, held_out: Tensor) -> None:
    """`held_out` holds the validation images' embeddings."""
    ctx = extractor.ctx
    chosen = each_kind_in_turn(ctx.targets[ctx.train].numpy())[: novelty_examples(ctx)]
    rows = [ctx.train[place] for place in chosen]
    examples = extractor(rows, "Learning what is usual").embedding
    extractor.model.novelty.fit(torch.cat([examples, held_out]), ctx.groups[rows + ctx.val], len(rows))


def fit_calibration(
    model: Model, recipe: Recipe, normal: int | None, evidence: Evidence, *, is_fresh: bool = False
) -> Decision:
    """Calibrates the model on its held-out logits, and chooses its decision rule from them.

    `is_fresh` says that training never saw those images, not even to choose an epoch.
    """
    context, parts = model.pipeline.context, model.pipeline.parts
    chose_epoch = not is_fresh and any(
        stage.keep == "best"
        and any(slot in parts and parts[slot].learns_by == "gradient" for slot in stage.learn)
        for stage in recipe.stages.values()
    )
    model.calibration.fit(evidence.scores, evidence.targets)
    probabilities = model.calibration(evidence.scores.to(model.calibration.slope.device)).cpu().numpy()
    held_out = probabilities, evidence.targets.numpy(), evidence.groups.numpy()
    return fit_decision(
        recipe.decision, context.task, Validation(context.labels, normal, *held_out, chose_epoch)
    )

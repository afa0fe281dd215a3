"""The steps after the last stage: calibration, thresholds and novelty, none of which sees a test image."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from farzoo.data.table import each_kind_in_turn
from farzoo.evaluation.thresholds import fit_decision
from farzoo.inference.decision import Decision
from farzoo.model.finished import Model
from farzoo.model.storage import Evidence
from farzoo.registry.recipe import Recipe
from farzoo.training.feed import Feed
from farzoo.training.job import Job
from farzoo.training.plan import WHOLE, StagePlan
from farzoo.training.team import ALONE

_NOVELTY_EXAMPLES = 256
_NOVELTY_EXAMPLES_A_LABEL = 6


class Reader:
    """Runs a trained model on a run's images, from the cache as far as that is still good."""

    def __init__(self, model: Model, plans: Sequence[StagePlan], job: Job) -> None:
        self.model, self.job = model, replace(job, team=ALONE)
        self.plan = replace(plans[-1], pipeline=model.pipeline, views=None)

    def __call__(self, rows: Sequence[int], description: str, *, exact: bool = False) -> list[Tensor]:
        """Scores and embeddings. A cached front is rounded, so `exact` runs all of a tuned network."""
        pipeline = self.model.pipeline
        if not rows:
            width = sum(shape[0] for shape in pipeline.backbone.output)
            return [torch.empty(0, len(pipeline.context.labels)), torch.empty(0, width)]
        opened = [WHOLE if exact and count else count for count in self.plan.cuts]
        feed = Feed(self.plan, self.job, "head", opened, keep_in_memory=False)
        return feed.read(rows, description, self.model.read)


def novelty_examples(job: Job) -> int:
    return min(len(job.train), max(_NOVELTY_EXAMPLES, _NOVELTY_EXAMPLES_A_LABEL * job.targets.shape[1]))


def fit_novelty(reader: Reader, held_out: Tensor) -> None:
    """`held_out` holds the validation images' embeddings."""
    job = reader.job
    chosen = each_kind_in_turn(job.targets[job.train].numpy())[: novelty_examples(job)]
    rows = [job.train[place] for place in chosen]
    _, examples = reader(rows, "Learning what is usual")
    reader.model.novelty.fit(torch.cat([examples, held_out]), job.groups[rows + job.val], len(rows))


def settle(
    model: Model, recipe: Recipe, normal: int | None, evidence: Evidence, *, is_fresh: bool = False
) -> Decision:
    """Calibrates the model on its held-out scores, and chooses its decision rule from them.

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
        recipe.decision, context.task, context.labels, normal, *held_out, chose_epoch=chose_epoch
    )

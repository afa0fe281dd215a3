"""The steps after the last stage: calibration, thresholds and novelty, none of which sees a test image."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from farzoo.evaluation.thresholds import fit_decision
from farzoo.inference.decision import Decision
from farzoo.model.finished import Model
from farzoo.model.storage import Evidence
from farzoo.progress import progress
from farzoo.registry.recipe import DecisionOptions
from farzoo.training.feed import Feed
from farzoo.training.job import Job
from farzoo.training.plan import WHOLE, StagePlan

_NOVELTY_EXAMPLES = 256
_NOVELTY_EXAMPLES_A_LABEL = 6


class Reader:
    """Runs a trained model on a run's images, from the cache as far as that is still good."""

    def __init__(self, model: Model, plans: Sequence[StagePlan], job: Job) -> None:
        self.model, self.job = model, job
        untrained = [0] * len(model.pipeline.backbone.members())
        self.opened = [
            max(counts) for counts in zip(untrained, *(plan.open_blocks for plan in plans), strict=True)
        ]
        self.plan = replace(plans[-1], pipeline=model.pipeline, views=None, opened_before=untrained)

    @torch.no_grad()
    def __call__(
        self, rows: Sequence[int], description: str, *, exact: bool = False
    ) -> tuple[Tensor, Tensor]:
        """Scores and embeddings. A cached front is rounded, so `exact` runs all of a tuned network."""
        opened = [WHOLE if exact and count else count for count in self.opened]
        feed = Feed(self.plan, self.job, "head", opened, keep_in_memory=False)
        width = sum(shape[0] for shape in self.model.pipeline.backbone.output)
        read = [(torch.empty(0, len(self.model.pipeline.context.labels)), torch.empty(0, width))]
        with progress(description, len(rows)) as advance:
            for batch in feed.batches([(row, 0) for row in rows]):
                maps = feed(batch)
                with self.job.runtime.autocast():
                    scores, embeddings = self.model.read(maps)
                read.append((scores.cpu(), embeddings.cpu()))
                advance(len(batch))
        return torch.cat([scores for scores, _ in read]), torch.cat([embeddings for _, embeddings in read])


def fit_novelty(reader: Reader, held_out: Tensor) -> None:
    """`held_out` holds the validation images' embeddings."""
    job = reader.job
    targets = job.targets[job.train]
    # Each kind of image in turn, so that a rare label is among the examples.
    kinds = targets.unique(dim=0, return_inverse=True)[1]
    shuffled = torch.randperm(len(kinds), generator=torch.Generator().manual_seed(0))
    by_kind = shuffled[kinds[shuffled].argsort(stable=True)]
    turn = torch.arange(len(kinds)) - torch.searchsorted(kinds[by_kind], kinds[by_kind])
    chosen = by_kind[turn.argsort(stable=True)][
        : max(_NOVELTY_EXAMPLES, _NOVELTY_EXAMPLES_A_LABEL * targets.shape[1])
    ]
    rows = [job.train[place] for place in chosen.tolist()]
    _, examples = reader(rows, "Learning what is usual")
    reader.model.novelty.fit(torch.cat([examples, held_out]), job.groups[rows + job.val], len(rows))


def settle(model: Model, options: DecisionOptions, normal: int | None, evidence: Evidence) -> Decision:
    """Calibrates the model on its held-out scores, and chooses its decision rule from them."""
    context = model.pipeline.context
    model.calibration.fit(evidence.scores, evidence.targets)
    probabilities = model.calibration(evidence.scores.to(model.calibration.slope.device)).cpu().numpy()
    targets, groups = evidence.targets.numpy(), evidence.groups.numpy()
    return fit_decision(options, context.task, context.labels, normal, probabilities, targets, groups)

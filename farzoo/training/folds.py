"""Cross-validation on cached features: scores every image with a model that has not learnt its label."""

import math
from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from farzoo.errors import FarzooError
from farzoo.model.calibration import Calibration
from farzoo.model.pipeline import Pipeline, assemble
from farzoo.parts.resampling import grouped_folds
from farzoo.registry.recipe import Recipe
from farzoo.training.context import TrainingContext
from farzoo.training.features import FeatureLoader
from farzoo.training.plan import StagePlan, plan_stages
from farzoo.training.trainer import Trainer

FOLDS = 5
# A short training learns what most labels say, and has no time to learn the wrong ones by heart.
_SHARE_OF_EPOCHS = 1 / 3
_FEWEST_STEPS = 150


def out_of_fold(
    recipe: Recipe, untrained: Pipeline, ctx: TrainingContext, learnable: Sequence[int]
) -> Tensor:
    """Calibrated probabilities for every row of the job, each from a fold that learnt nothing of its group.

    Only the targets of the rows in `learnable` are read. `untrained` lends its backbone, which stays frozen:
    one that was tuned on these images would have memorised their labels, and tuning it in each fold is dear.
    """
    rows = torch.tensor(learnable, dtype=torch.long)
    targets = torch.zeros_like(ctx.targets).index_copy(0, rows, ctx.targets[rows])
    torch.manual_seed(ctx.seed_for("folds"))
    folds = grouped_folds(targets, ctx.groups, FOLDS)
    if len(folds[rows].unique()) < 2:
        raise FarzooError(
            "Too few images or groups lie outside the test split to check one against another.\n"
            "Label more, or mark checked proposals as `confirmed`."
        )
    logits = torch.empty(targets.shape)
    for fold in folds.unique().tolist():
        held_out = (folds == fold).nonzero()[:, 0].tolist()
        # With no validation split, the held-out images do not even choose the epoch.
        part = replace(ctx, targets=targets, train=rows[folds[rows] != fold].tolist(), val=[])
        plan = _train_fold(recipe, untrained, part, f"fold {fold + 1}")
        logits[held_out] = FeatureLoader(plan, part, "head", keep_in_memory=False).logits(held_out, "Scoring")
    calibration = Calibration(untrained.context.task, targets.shape[1])
    calibration.fit(logits[rows], targets[rows])
    return calibration(logits)


def _train_fold(recipe: Recipe, untrained: Pipeline, ctx: TrainingContext, title: str) -> StagePlan:
    """Gives a plan that holds the whole trained pipeline."""
    torch.manual_seed(ctx.seed_for(title))
    counts = tuple((ctx.targets[ctx.train] == 1).sum(dim=0).tolist())
    context = replace(untrained.context, counts=counts)
    pipeline = assemble(recipe.slots(), ctx.images.spec.shape, context, {"backbone": untrained.backbone})
    # Cut the backbone where training did, so that the front that it cached is of use.
    cuts = plan_stages(recipe, pipeline)[0].cuts
    plans = [
        replace(plan, name=f"{title}, {plan.name}", cuts=cuts)
        for plan in plan_stages(_quick(recipe, len(ctx.train)), pipeline)
    ]
    if not plans:
        raise FarzooError(f"In '{recipe.name}' only the backbone learns. Review with another recipe's model.")
    Trainer(pipeline, plans, ctx).train()
    return replace(plans[-1], pipeline=pipeline)


def _quick(recipe: Recipe, images: int) -> Recipe:
    """The recipe with a frozen backbone, plain images alone, and fewer epochs."""
    stages = {}
    for name, stage in recipe.stages.items():
        learn = tuple(slot for slot in stage.learn if slot != "backbone")
        if set(learn) <= set(stage.stand_ins):
            continue
        enough = math.ceil(_FEWEST_STEPS / math.ceil(images / stage.batch_size))
        epochs = min(stage.epochs, max(enough, math.ceil(stage.epochs * _SHARE_OF_EPOCHS)))
        stages[name] = stage.model_copy(update={"learn": learn, "views": None, "epochs": epochs})
    return recipe.model_copy(update={"stages": stages})

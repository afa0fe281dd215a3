"""One run, from its table to its files: build, read the images, split, train, measure, save."""

import json
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from farzoo.data.prepare import prepare
from farzoo.data.splits import write_split
from farzoo.data.spreadsheet import write_csv
from farzoo.data.survey import choose_decoding, survey
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError
from farzoo.evaluation.results import Results, unseen
from farzoo.files import write_text
from farzoo.inference.predictor import Predictor
from farzoo.model.pipeline import Pipeline, assemble, to_probabilities
from farzoo.model.runtime import choose_runtime
from farzoo.model.storage import as_predictor, make_record, save_model
from farzoo.model.tensors import digest
from farzoo.parts.contract import Context
from farzoo.progress import log, progress
from farzoo.training.cache import FeatureCache
from farzoo.training.checkpoint import Checkpoint, Epoch
from farzoo.training.feed import Feed
from farzoo.training.job import Job
from farzoo.training.pixels import Pixels
from farzoo.training.plan import StagePlan, plan_stages
from farzoo.training.trainer import Trainer
from farzoo.workflows import runs
from farzoo.workflows.requests import fit_to_data


def fit_run(
    request: runs.Request, table: ImageTable, out: Path | None, device: str, earlier_split: Path | None
) -> Path:
    runtime = choose_runtime(device, request.recipe.precision)
    decoding = choose_decoding(
        table, request.recipe.image_size, max_enlargement=request.recipe.max_enlargement
    )
    size = (decoding.height, decoding.width)

    # A trial assembly refuses what cannot work, and gets the weights, before the images are read.
    torch.manual_seed(request.seed)
    context = Context(table.task, table.labels, (0,) * len(table.labels), table.taxonomy)
    trial = assemble(request.recipe.slots(), size, context)
    plan_stages(request.recipe, trial)

    with Pixels(len(table), size, runtime) as pixels:
        surveyed = survey(table, decoding, pixels.keep)
        prepared = prepare(table, surveyed, earlier_split)
        prepared.require_trainable()
        table = prepared.table
        _describe(
            table, [problem.message for problem in prepared.problems], f"{size[1]} x {size[0]} on {runtime}"
        )
        train, val, test = (np.flatnonzero(table.splits == split) for split in SPLITS)

        recipe = fit_to_data(request.recipe, size, len(train))
        context = replace(context, counts=tuple((table.targets[train] == 1).sum(axis=0).tolist()))
        pipeline = assemble(recipe.slots(), size, context, {"backbone": trial.backbone})
        plans = plan_stages(recipe, pipeline)
        groups = torch.from_numpy(np.unique(table.groups, return_inverse=True)[1])
        job = Job(
            pixels,
            torch.tensor(table.targets),
            groups,
            train.tolist(),
            val.tolist(),
            runtime,
            FeatureCache(),
            request.seed,
        )

        folder = out or runs.new_folder(recipe.name)
        data_digest = digest([pixels.digests, table.labels, table.splits.tolist()], {"targets": job.targets})
        with runs.occupying(folder), _wording_failures(folder, recipe.name):
            if not request.data_digest:
                runs.require_unused(folder)
                runs.Run(folder, request.model_copy(update={"data_digest": data_digest})).save()
            elif request.data_digest != data_digest:
                raise FarzooError(
                    f"The images or labels have changed since the run in {folder} began. Start a new run."
                )
            write_split(table, surveyed, folder / runs.SPLIT)

            history = Trainer(pipeline, plans, job, Checkpoint(folder / runs.CHECKPOINT)).train()

            record = make_record(pipeline, recipe, decoding, synthetic=table.synthetic)
            predictor = as_predictor(pipeline, record, runtime)
            learnt_from = surveyed.fingerprints[np.concatenate([train, val])]
            held_out = test[unseen(surveyed.fingerprints[test], learnt_from)]
            probabilities = _score(predictor, pipeline, plans, job, held_out.tolist())
            results = Results(record, "test", table.take(held_out), probabilities, len(test) - len(held_out))
            _write_results(folder, results, history)
            save_model(
                folder / runs.MODEL, pipeline, record, learnt_from
            )  # last: it marks the run as finished
            (folder / runs.CHECKPOINT).unlink(missing_ok=True)
    return folder


def _describe(table: ImageTable, problems: list[str], setup: str) -> None:
    for note in table.notes:
        log.info(note)
    for problem in problems:
        log.warning(problem)
    counts = Counter(table.splits.tolist())
    splits = ", ".join(f"{counts[split]} {split}" for split in SPLITS)
    log.info(f"Training at {setup}: {table.task}, {len(table.labels)} labels, {splits} images.")


@contextmanager
def _wording_failures(folder: Path, recipe: str) -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise FarzooError(
            f"The GPU ran out of memory. Any checkpoint in {folder} is intact.\n"
            "Free the GPU and add --resume, or train again with --set training.batch_size=8 or a smaller image_size."
        ) from error
    except KeyboardInterrupt:
        log.warning(f"Stopped. Go on with: farzoo train {recipe} --out {folder} --resume")
        raise


def _score(
    predictor: Predictor, pipeline: Pipeline, plans: list[StagePlan], job: Job, rows: list[int]
) -> NDArray[np.float32]:
    """What the saved model will give for these images."""
    if not rows:
        return np.empty((0, len(predictor.labels)), np.float32)
    if not any(any(plan.open_blocks) for plan in plans):
        # The cache holds just what an untouched backbone gives, and other runs can share it.
        feed = Feed(replace(plans[-1], pipeline=pipeline, views=None), job, "head")
        return to_probabilities(feed.scores(rows, "Testing"), predictor.record.task).numpy()
    batches = []
    with progress("Testing", len(rows)) as advance:
        for start in range(0, len(rows), predictor.batch_size):
            images = job.pixels[rows[start : start + predictor.batch_size]]
            batches.append(predictor.probabilities(images.permute(0, 2, 3, 1).cpu().numpy()))
            advance(len(images))
    return np.concatenate(batches)


def _write_results(folder: Path, results: Results, history: list[Epoch]) -> None:
    cells = [["" if value is None else value for value in epoch.model_dump().values()] for epoch in history]
    write_csv(folder / runs.HISTORY, list(Epoch.model_fields), cells)
    results.scored().save(folder / runs.SCORES)
    write_text(folder / runs.METRICS, json.dumps(results.summary(), indent=2))

"""One run from top to bottom: scan, split, choose a plain recipe, build, train, calibrate, test, save."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from farzoo.data.choose_input import choose_input_spec
from farzoo.data.splits import write_split
from farzoo.data.spreadsheet import write_csv
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError, is_out_of_memory
from farzoo.evaluation.nearness import FEWEST_SHOTS, as_near_as_shots
from farzoo.evaluation.results import Results
from farzoo.files import write_text
from farzoo.inference.decision import normal_label
from farzoo.inference.record import Record
from farzoo.model.model import Model, Runner
from farzoo.model.storage import Evidence, Saved, make_record
from farzoo.model.tensors import digest
from farzoo.progress import log
from farzoo.registry.recipe import Recipe
from farzoo.runs import folder as run_folder
from farzoo.runs.folder import Request, Run
from farzoo.training.calibration import FeatureExtractor, fit_calibration, fit_novelty
from farzoo.training.checkpoint import Checkpoint, Epoch
from farzoo.training.distributed import current_process_group
from farzoo.training.selection import choose_recipe
from farzoo.training.setup import Setup, set_up
from farzoo.training.trainer import Trainer
from farzoo.training.workers import send_to_workers


@dataclass(frozen=True)
class Finished:
    """A saved run, and what its report needs."""

    folder: Path
    results: Results
    runner: Runner
    problems: list[str]
    history: list[Epoch]


def train_run(
    request: Request, table: ImageTable, out: Path | None, device: str, earlier_split: Path | None
) -> Finished:
    recipe, resuming = request.chosen or request.recipe, request.chosen is not None
    spec = choose_input_spec(table, recipe.image_size, max_enlargement=recipe.max_enlargement)
    setup = set_up(recipe, table, spec, request.seed, device, earlier_split, resuming=resuming)
    recipe, setup = choose_recipe(recipe, setup, request.started)
    pipeline, plans = setup.build(recipe)

    table, ctx = setup.data.table, replace(setup.ctx, process_group=current_process_group())
    normal = normal_label(recipe.decision, table.task, table.labels, table.targets[ctx.train + ctx.val])
    folder = out or run_folder.new_folder(recipe.name)
    with run_folder.occupying(folder), _explaining_failures(folder, request):
        _begin(folder, request, recipe, setup)
        send_to_workers(recipe, pipeline, ctx)
        history = Trainer(pipeline, plans, ctx, Checkpoint(folder / run_folder.CHECKPOINT)).train()

        model = ctx.runtime.place(Model(pipeline)).eval()
        extractor = FeatureExtractor(model, plans, ctx)
        saved = _calibrate(extractor, recipe, setup, normal)
        results = _test(extractor, saved.record, setup)

        write_split(table, setup.data.scan, folder / run_folder.SPLIT, near=results.table.names[results.near])
        write_csv(
            folder / run_folder.HISTORY, Epoch.model_fields, (vars(epoch).values() for epoch in history)
        )
        results.scored().save(folder / run_folder.SCORES)
        write_text(folder / run_folder.METRICS, json.dumps(results.summary(), indent=2))
        saved.write(folder / run_folder.MODEL)  # last, because it marks the run as finished
        (folder / run_folder.CHECKPOINT).unlink(missing_ok=True)
    problems = [problem.message for problem in setup.data.problems]
    return Finished(folder, results, Runner(model, ctx.runtime), problems, history)


def _begin(folder: Path, request: Request, recipe: Recipe, setup: Setup) -> None:
    table, ctx = setup.data.table, setup.ctx
    data_digest = digest([ctx.images.digests, table.labels, table.splits.tolist()], {"targets": ctx.targets})
    if not request.data_digest:
        run_folder.require_unused(folder)
        Run(folder, request.model_copy(update={"data_digest": data_digest, "chosen": recipe})).save()
    elif request.data_digest != data_digest:
        raise FarzooError(
            f"The images or labels have changed since the run in {folder} began. Start a new run."
        )
    write_split(table, setup.data.scan, folder / run_folder.SPLIT)
    setup.data.scan.fingerprints.save(folder / run_folder.FINGERPRINTS)


def _calibrate(extractor: FeatureExtractor, recipe: Recipe, setup: Setup, normal: int | None) -> Saved:
    data, ctx, model = setup.data, setup.ctx, extractor.model
    validation = extractor(ctx.val, "Calibrating")
    fit_novelty(extractor, validation.embedding)
    # A given split may put copies or other shots of a training object in validation. They prove nothing.
    apart = torch.from_numpy(data.held_out("val")[1].apart)
    digests = (data.scan.fingerprints.digests[data.table.splits == split] for split in SPLITS)
    scored = (values[apart] for values in (validation.logits, ctx.targets[ctx.val], ctx.groups[ctx.val]))
    evidence = Evidence(*digests, *scored)
    decision = fit_calibration(model, recipe, normal, evidence)
    return Saved(
        model, make_record(model, recipe, setup.spec, decision, synthetic=data.table.synthetic), evidence
    )


def _test(extractor: FeatureExtractor, record: Record, setup: Setup) -> Results:
    (rows, held_out), learnt = setup.data.held_out("test"), setup.ctx.train + setup.ctx.val
    output = extractor(rows, "Testing", exact=True).map(np.asarray)
    if len(shots := setup.data.matches.shots_among(np.array(learnt))) >= FEWEST_SHOTS:
        known = extractor(learnt, "Looking for more shots").embedding.numpy()
        held_out = held_out.also_near(as_near_as_shots(output.embedding, known, shots))
    return Results.of(record, "test", held_out, output.probabilities, output.novelty)


@contextmanager
def _explaining_failures(folder: Path, request: Request) -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if not is_out_of_memory(error):
            raise
        raise FarzooError(
            f"The GPU ran out of memory. Any checkpoint in {folder} is intact.\n"
            "Free the GPU and add --resume, or train again with --set training.batch_size=8 "
            "or a smaller image_size."
        ) from error
    except KeyboardInterrupt:
        out = folder if request.command == "train" else folder.parent
        log.warning(f"Stopped. To go on, repeat the command with: --out {out} --resume")
        raise

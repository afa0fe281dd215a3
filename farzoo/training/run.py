"""One run, from its table to its files: train, calibrate, measure, save."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from farzoo.data.splits import write_split
from farzoo.data.spreadsheet import write_csv
from farzoo.data.table import SPLITS, ImageTable
from farzoo.errors import FarzooError, is_out_of_memory
from farzoo.evaluation.nearness import FEWEST_SHOTS, as_near_as_shots
from farzoo.evaluation.results import Results
from farzoo.evaluation.thresholds import normal_label
from farzoo.files import write_text
from farzoo.model.model import Model, Runner
from farzoo.model.storage import Evidence, Saved, make_record
from farzoo.model.tensors import digest
from farzoo.progress import log
from farzoo.reports.drawing import report_run
from farzoo.runs.folder import (
    CHECKPOINT,
    FINGERPRINTS,
    HISTORY,
    METRICS,
    MODEL,
    SCORES,
    SPLIT,
    Request,
    Run,
    new_folder,
    occupying,
    require_unused,
)
from farzoo.training.calibration import FeatureExtractor, fit_calibration, fit_novelty
from farzoo.training.checkpoint import Checkpoint, Epoch
from farzoo.training.distributed import current_process_group
from farzoo.training.selection import chosen_workbench
from farzoo.training.setup import Workbench
from farzoo.training.trainer import Trainer
from farzoo.training.workers import send_to_workers


def fit_run(
    request: Request,
    table: ImageTable,
    out: Path | None,
    device: str,
    earlier_split: Path | None,
    *,
    report: bool,
) -> Path:
    with chosen_workbench(request, table, device, earlier_split) as bench:
        table, ctx = bench.table, replace(bench.ctx, process_group=current_process_group())
        normal = normal_label(
            bench.recipe.decision, table.task, table.labels, table.targets[ctx.train + ctx.val]
        )
        folder = out or new_folder(bench.recipe.name)
        with occupying(folder), _wording_failures(folder, request):
            _begin(folder, request, bench)
            send_to_workers(bench.recipe, bench.pipeline, ctx)
            history = Trainer(bench.pipeline, bench.plans, ctx, Checkpoint(folder / CHECKPOINT)).train()
            extractor = FeatureExtractor(ctx.runtime.place(Model(bench.pipeline)), bench.plans, ctx)
            saved = _finish(bench, extractor, normal)
            results = _test(bench, extractor, saved)
            write_split(table, bench.scan, folder / SPLIT, near=results.table.names[results.near])
            _write_results(folder, results, history)
            saved.write(folder / MODEL)  # last, because it marks the run as finished
            (folder / CHECKPOINT).unlink(missing_ok=True)
        if report:  # only now, so that neither a crash nor Ctrl-C while drawing can lose the model
            epochs = [epoch.model_dump() for epoch in history]
            report_run(folder, results, Runner(saved.model.eval(), ctx.runtime), bench.problems, epochs)
    return folder


def _begin(folder: Path, request: Request, bench: Workbench) -> None:
    table, ctx = bench.table, bench.ctx
    data_digest = digest([ctx.images.digests, table.labels, table.splits.tolist()], {"targets": ctx.targets})
    if not request.data_digest:
        require_unused(folder)
        Run(folder, request.model_copy(update={"data_digest": data_digest, "chosen": bench.recipe})).save()
    elif request.data_digest != data_digest:
        raise FarzooError(
            f"The images or labels have changed since the run in {folder} began. Start a new run."
        )
    write_split(table, bench.scan, folder / SPLIT)
    bench.scan.fingerprints.save(folder / FINGERPRINTS)


def _finish(bench: Workbench, extractor: FeatureExtractor, normal: int | None) -> Saved:
    ctx, model = bench.ctx, extractor.model
    scores, embeddings = extractor(ctx.val, "Calibrating")
    fit_novelty(extractor, embeddings)
    # A given split may put copies or other shots of a training object in validation. They prove nothing.
    apart = torch.from_numpy(bench.held_out("val")[1].apart)
    digests = (bench.scan.fingerprints.digests[bench.table.splits == split] for split in SPLITS)
    evidence = Evidence(
        *digests, *(values[apart] for values in (scores, ctx.targets[ctx.val], ctx.groups[ctx.val]))
    )
    decision = fit_calibration(model, bench.recipe, normal, evidence)
    record = make_record(model, bench.recipe, bench.spec, decision, synthetic=bench.table.synthetic)
    return Saved(model, record, evidence)


def _test(bench: Workbench, extractor: FeatureExtractor, saved: Saved) -> Results:
    rows, held_out = bench.held_out("test")
    read = extractor(rows, "Testing", exact=True)
    answers = (answer.cpu().numpy() for answer in saved.model.answer(*map(bench.ctx.runtime.send, read)))
    learnt = bench.ctx.train + bench.ctx.val
    if len(shots := bench.matches.shots_among(np.array(learnt))) >= FEWEST_SHOTS:
        embeddings = extractor(learnt, "Looking for more shots")[1].numpy()
        held_out = held_out.also_near(as_near_as_shots(read[1].numpy(), embeddings, shots))
    return Results.of(saved.record, "test", held_out, *answers)


def _write_results(folder: Path, results: Results, history: list[Epoch]) -> None:
    write_csv(folder / HISTORY, Epoch.model_fields, (epoch.model_dump().values() for epoch in history))
    results.scored().save(folder / SCORES)
    write_text(folder / METRICS, json.dumps(results.summary(), indent=2))


@contextmanager
def _wording_failures(folder: Path, request: Request) -> Iterator[None]:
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

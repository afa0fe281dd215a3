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
from farzoo.model.finished import Model, Scorer
from farzoo.model.storage import Evidence, Saved, make_record
from farzoo.model.tensors import digest
from farzoo.progress import log
from farzoo.training.checkpoint import Checkpoint, Epoch
from farzoo.training.finishing import Reader, fit_novelty, settle
from farzoo.training.followers import assign
from farzoo.training.team import current_team
from farzoo.training.trainer import Trainer
from farzoo.workflows import runs
from farzoo.workflows.choices import chosen_workbench
from farzoo.workflows.report import report_run
from farzoo.workflows.workbench import Workbench


def fit_run(
    request: runs.Request,
    table: ImageTable,
    out: Path | None,
    device: str,
    earlier_split: Path | None,
    *,
    report: bool,
) -> Path:
    with chosen_workbench(request, table, device, earlier_split) as bench:
        table, job = bench.table, replace(bench.job, team=current_team())
        normal = normal_label(
            bench.recipe.decision, table.task, table.labels, table.targets[job.train + job.val]
        )
        folder = out or runs.new_folder(bench.recipe.name)
        with runs.occupying(folder), _wording_failures(folder, request):
            _begin(folder, request, bench)
            assign(bench.recipe, bench.pipeline, job)
            history = Trainer(bench.pipeline, bench.plans, job, Checkpoint(folder / runs.CHECKPOINT)).train()
            reader = Reader(job.runtime.place(Model(bench.pipeline)), bench.plans, job)
            saved = _finish(bench, reader, normal)
            results = _test(bench, reader, saved)
            write_split(table, bench.survey, folder / runs.SPLIT, near=results.table.names[results.near])
            _write_results(folder, results, history)
            saved.write(folder / runs.MODEL)  # last, because it marks the run as finished
            (folder / runs.CHECKPOINT).unlink(missing_ok=True)
        if report:  # only now, so that neither a crash nor Ctrl-C while drawing can lose the model
            epochs = [epoch.model_dump() for epoch in history]
            report_run(folder, results, Scorer(saved.model.eval(), job.runtime), bench.problems, epochs)
    return folder


def _begin(folder: Path, request: runs.Request, bench: Workbench) -> None:
    table, job = bench.table, bench.job
    data_digest = digest([job.pixels.digests, table.labels, table.splits.tolist()], {"targets": job.targets})
    if not request.data_digest:
        runs.require_unused(folder)
        runs.Run(
            folder, request.model_copy(update={"data_digest": data_digest, "chosen": bench.recipe})
        ).save()
    elif request.data_digest != data_digest:
        raise FarzooError(
            f"The images or labels have changed since the run in {folder} began. Start a new run."
        )
    write_split(table, bench.survey, folder / runs.SPLIT)
    bench.survey.fingerprints.save(folder / runs.FINGERPRINTS)


def _finish(bench: Workbench, reader: Reader, normal: int | None) -> Saved:
    job, model = bench.job, reader.model
    scores, embeddings = reader(job.val, "Calibrating")
    fit_novelty(reader, embeddings)
    # A given split may put copies or other shots of a training object in validation. They prove nothing.
    apart = torch.from_numpy(bench.held_out("val")[1].apart)
    digests = (bench.survey.fingerprints.digests[bench.table.splits == split] for split in SPLITS)
    evidence = Evidence(
        *digests, *(values[apart] for values in (scores, job.targets[job.val], job.groups[job.val]))
    )
    decision = settle(model, bench.recipe, normal, evidence)
    record = make_record(model, bench.recipe, bench.decoding, decision, synthetic=bench.table.synthetic)
    return Saved(model, record, evidence)


def _test(bench: Workbench, reader: Reader, saved: Saved) -> Results:
    rows, held_out = bench.held_out("test")
    read = reader(rows, "Testing", exact=True)
    answers = (answer.cpu().numpy() for answer in saved.model.answer(*map(bench.job.runtime.send, read)))
    learnt = bench.job.train + bench.job.val
    if len(shots := bench.matches.shots_among(np.array(learnt))) >= FEWEST_SHOTS:
        embeddings = reader(learnt, "Looking for more shots")[1].numpy()
        held_out = held_out.also_near(as_near_as_shots(read[1].numpy(), embeddings, shots))
    return Results.of(saved.record, "test", held_out, *answers)


def _write_results(folder: Path, results: Results, history: list[Epoch]) -> None:
    write_csv(folder / runs.HISTORY, Epoch.model_fields, (epoch.model_dump().values() for epoch in history))
    results.scored().save(folder / runs.SCORES)
    write_text(folder / runs.METRICS, json.dumps(results.summary(), indent=2))


@contextmanager
def _wording_failures(folder: Path, request: runs.Request) -> Iterator[None]:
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

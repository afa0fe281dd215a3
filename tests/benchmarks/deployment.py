"""Images a second and test mAP of each model in torch, in float ONNX and in int8: files in, rows out.

    python tests/benchmarks/deployment.py DATA MODEL... [--images N] [--repeats N] [--keep DIR]

The last row times the peer's network in int8 on the same runtime, with every layer in int8, which is its
fastest form. Its weights are random, which changes no timing and needs no download.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import torch

import farzoo
from farzoo.data.images import decode
from farzoo.data.input_spec import InputSpec
from farzoo.evaluation.metrics import headline
from farzoo.exporting.quantise import Quantiser
from farzoo.exporting.tracing import convert
from farzoo.inference.decision import Decision
from farzoo.inference.exported import BATCH_SIZE, Session
from farzoo.inference.predictions import Predictions, write_rows
from farzoo.inference.predictor import Predictor
from farzoo.model.model import Model
from farzoo.model.pipeline import assemble
from farzoo.model.storage import make_record
from farzoo.parts import Context
from farzoo.registry.resolve import resolve_recipe
from farzoo.runs.labelled import read_for
from farzoo.runs.models import find_model
from farzoo.tasks import Task

PEER = "vit_small_patch14_dinov2.lvd142m"
PEER_SIDE = 224


def timed(predictor, paths):
    start = time.perf_counter()
    made = Predictions(predictor.record, len(paths), predictor.stream(paths))
    predictions = list(write_rows(made, io.StringIO(), as_json=False))
    return len(paths) / (time.perf_counter() - start), predictions


def measured(predictors, table, repeats):
    """Each one's best rate and its mAP. They take turns, so that a busy moment does not hit only one."""
    for predictor in predictors.values():
        timed(predictor, table.paths[: predictor.batch_size])
    turns = [{name: timed(one, table.paths) for name, one in predictors.items()} for _ in range(repeats)]
    for name in predictors:
        scores = np.array([list(one.scores.values()) for one in turns[0][name][1]])
        yield name, max(turn[name][0] for turn in turns), headline(Task("multi-label"), table.targets, scores)


def forms(model, data, folder):
    """An export that is already in the folder is used again."""
    predictors = {"torch": farzoo.load(model, device="cpu")}
    for form in ("float", "int8"):
        file = folder / f"{predictors['torch'].record.id}-{form}.onnx"
        if not file.exists():
            farzoo.export(model, data, out=file, int8=form == "int8")
        predictors[f"{form} ONNX"] = farzoo.load(file)
    return predictors


def peer(table):
    """The network with average pooling and a linear layer."""
    recipe = resolve_recipe("jujube-inception", {"backbone": {"name": PEER, "pretrained": False, "keep": 1}})
    spec, count = InputSpec(height=PEER_SIDE, width=PEER_SIDE), len(table.labels)
    context = Context("multi-label", table.labels, (1,) * count)
    model = Model(assemble(recipe.slots(), (3, PEER_SIDE, PEER_SIDE), context)).requires_grad_(False)
    model.novelty.fit(torch.rand(8, model.pipeline.backbone.output[0][0]), torch.arange(8), 8)
    images = np.stack([decode(path, spec) for path in table.paths[:2]])
    quantiser = Quantiser(convert(model, images)[0], images)
    decision = Decision(task="multi-label", thresholds=(0.5,) * count, margin=0)
    record = make_record(model, recipe, spec, decision, synthetic=False)
    return Predictor(record, Session(quantiser.model(quantiser.macs).SerializeToString()), BATCH_SIZE)


def compare_forms(data, models, images, repeats, folder):
    print(f"{torch.cpu.get_capabilities()['cpu_name']}, {torch.get_num_threads()} threads")
    print(f"{'':36}{'images/s':>10}{'x best float':>14}{'test mAP':>10}")
    for model in models:
        predictors = forms(model, data, folder)
        record, (table, _) = predictors["torch"].record, read_for(find_model(model), data, {})
        test = np.flatnonzero(table.splits == "test")
        table = table.take(np.random.default_rng(0).permutation(test)[:images])
        table = table.with_labels(record.labels, record.task)
        rows = list(measured(predictors, table, repeats))
        best_float = max(rate for form, rate, _ in rows if form != "int8 ONNX")
        for form, rate, score in rows:
            name = f"{record.recipe.name}, {form}"
            print(f"{name:36}{rate:10.1f}{rate / best_float:14.2f}{100 * score:10.1f}", flush=True)
    ((name, rate, _),) = measured({"the peer's network, int8 ONNX": peer(table)}, table, repeats)
    print(f"{name:36}{rate:10.1f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data")
    parser.add_argument("models", nargs="+")
    parser.add_argument("--images", type=int, help="the most test images; by default, all")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--keep", help="a folder for the exports, which a later call uses again")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        compare_forms(args.data, args.models, args.images, args.repeats, Path(args.keep or scratch))

"""farzoo's int8 against onnxruntime.quantization: every layer in int8, on each run's validation images.

    taskset -c 0 python tests/benchmarks/quantisers.py RUN...

Both get the same layers and calibration images, and 7-bit weights with a scale per channel. A speed is of
the network alone, by CPU time.
"""

import math
import os
import sys
import tempfile
import time
from pathlib import Path

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # before the import

import numpy as np
import onnx
from onnxruntime import quantization

from farzoo.data.images import decode
from farzoo.evaluation.metrics import headline
from farzoo.exporting.graph import Graph, attribute
from farzoo.exporting.int8 import choose_images
from farzoo.exporting.quantise import Quantiser
from farzoo.exporting.tracing import convert
from farzoo.inference.exported import BATCH_SIZE, INPUT, Session
from farzoo.model.storage import read_model
from farzoo.runs.models import find_model
from farzoo.tasks import Task


class Batches(quantization.CalibrationDataReader):
    def __init__(self, images):
        self.images = images

    def __len__(self):
        return len(self.images)

    def set_range(self, start_index, end_index):
        self.batches = iter([{INPUT: self.images[start_index:end_index]}])

    def get_next(self):
        return next(self.batches, None)


def by_library(model, layers, images, method):
    """Quantises the tensors that farzoo does: a dense layer's input, and all between convolutions."""
    graph = Graph.of(model)
    nodes = [node for node in model.graph.node if node.output[0] in layers]
    if all(node.op_type == "Conv" for node in nodes):
        joins = ("Add", "AveragePool", "Clip", "Concat", "MaxPool", "Relu")
        ends = [node.input[0] for node in graph.nodes if attribute(node, "to") == onnx.TensorProto.BFLOAT16]
        nodes += [node for node in graph.upstream(ends) if node.op_type in joins]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "model.onnx"
        onnx.save(model, file)
        quantization.quant_pre_process(file, file, skip_symbolic_shape=True)
        quantization.quantize_static(
            file,
            file,
            Batches(images),
            op_types_to_quantize=list({node.op_type for node in nodes}),
            nodes_to_quantize=[node.name for node in nodes],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
            calibrate_method=quantization.CalibrationMethod[method],
            extra_options={
                "OpTypesToExcludeOutputQuantization": ["MatMul"],
                "CalibStridedMinMax": math.gcd(len(images), BATCH_SIZE),
            },
        )
        return onnx.load(file)


def compare(models, images, targets):
    """The first model is the reference. They take turns at each batch, so a busy moment slows them alike."""
    sessions = {name: Session(model.SerializeToString()) for name, model in models.items()}
    batches, seconds = {name: [] for name in models}, dict.fromkeys(models, 0.0)
    for row in range(0, len(images), BATCH_SIZE):
        for name, session in sessions.items():
            start = time.process_time()
            batches[name].append(session(images[row : row + BATCH_SIZE])[0])
            seconds[name] += time.process_time() - start
    scores = {name: np.concatenate(rows) for name, rows in batches.items()}
    print(f"{'':24}{'mean change':>12}{'largest':>9}{'mAP':>8}{'images/s':>10}")
    for name, probabilities in scores.items():
        change = np.abs(probabilities - next(iter(scores.values())))
        score, rate = headline(Task("multi-label"), targets, probabilities), len(images) / seconds[name]
        print(f"{name:24}{change.mean():12.4f}{change.max():9.3f}{score:8.4f}{rate:10.1f}", flush=True)


def load(run):
    """Its float graph, its calibration images, and its validation images with their targets."""
    found = find_model(run)
    saved = read_model(found.file)
    chosen = choose_images(found, saved, None, {})
    images = np.stack([decode(path, saved.record.decoding) for path in chosen.validation.paths])
    return convert(saved.model, images[:2])[0], chosen.calibration, images, chosen.validation.targets


if __name__ == "__main__":
    for run in sys.argv[1:]:
        model, calibration, images, targets = load(run)
        quantiser = Quantiser(model, calibration)
        models = {"float": model, "farzoo": quantiser.model(quantiser.macs)}
        for method in ("MinMax", "Percentile"):
            models[f"library, {method}"] = by_library(model, quantiser.macs, calibration, method)
        print(f"{run}: {len(quantiser.macs)} layers, {len(images)} images")
        compare(models, images, targets)

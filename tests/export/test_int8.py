"""int8: the rewritten graph, the search for sensitive layers, and the command."""

import csv
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import onnx
import pytest
from typer.testing import CliRunner

import farzoo
from farzoo import FarzooError
from farzoo.cli.app import app
from farzoo.exporting import search
from farzoo.exporting.int8 import choose_images
from farzoo.exporting.quantise import Quantiser, _rounded_by_kernel
from farzoo.inference.exported import Session
from farzoo.model.storage import read_model
from farzoo.runs.models import find_model
from tiny import COLOURS, picture

RANDOM = np.random.default_rng(0)
IMAGES = np.stack([picture(RANDOM, list(COLOURS)[: turn % 4]) for turn in range(16)])

# Each kind of node that the rewrite treats apart, with channels of very different sizes.
NETWORK = """
<ir_version: 10, opset_import: ["" : 20]>
net (uint8[N, 48, 48, 3] images) => (float[N, 8] probabilities, float[N] novelty) {
    turned = Transpose<perm = [0, 3, 1, 2]>(images)
    floats = Cast<to = 1>(turned)
    pixels = Sub(floats, grey)
    stem = Conv<strides = [2, 2]>(pixels, first, uneven)
    active = Relu(stem)
    depthwise = Conv<group = 8, pads = [1, 1, 1, 1]>(active, each)
    pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(depthwise)
    branch = Conv(pooled, shared)
    sum = Add(branch, pooled)
    block = Relu(sum)
    left = Conv(block, shared)
    right = AveragePool<kernel_shape = [3, 3], pads = [1, 1, 1, 1], count_include_pad = 1>(block)
    joined = Concat<axis = 1>(left, right)
    tokens = Transpose<perm = [0, 2, 3, 1]>(joined)
    product = MatMul(tokens, dense)
    maps = Add(product, uneven)
    stored = Cast<to = 16>(maps)
    features = Cast<to = 1>(stored)
    places = Constant<value_ints = [1, 2]>()
    scores = ReduceMean<keepdims = 0>(features, places)
    probabilities = Sigmoid(scores)
    labels = Constant<value_ints = [1]>()
    novelty = ReduceMax<keepdims = 0>(scores, labels)
}
"""


@pytest.mark.parametrize("positions", [1, 9, 49])
def test_rounding_keeps_each_kernels_sum(positions):
    values = np.random.default_rng(0).uniform(-63, 63, (200, positions)).astype(np.float32)
    values[0], values[1] = 63, -63
    levels = _rounded_by_kernel(values)
    assert (levels == np.rint(levels)).all()
    assert np.abs(levels).max() == 63
    assert np.abs(levels - values).max() < 1
    assert np.abs((levels - values).sum(axis=1)).max() <= 0.501


@pytest.fixture(scope="module")
def network():
    random, sizes = np.random.default_rng(0), np.geomspace(0.02, 1, 8)
    weights = {
        "first": random.normal(size=(8, 3, 3, 3)) * sizes[:, None, None, None] / 1000,
        "grey": np.reshape([100, 110, 120], (3, 1, 1)),
        "uneven": sizes / 2,
        "each": random.normal(size=(8, 1, 3, 3)) / sizes[:, None, None, None] / 3,
        "shared": random.normal(size=(8, 8, 1, 1)) / 3,
        "dense": random.normal(size=(16, 8)) / 4,
    }
    model = onnx.parser.parse_model(NETWORK)
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.float32(w), n) for n, w in weights.items())
    return onnx.shape_inference.infer_shapes(model)


def answers(model, images=IMAGES):
    return Session(model.SerializeToString())(images)[0]


def test_equalising_changes_no_answer_and_int8_little(network):
    quantiser = Quantiser(network, IMAGES)
    assert list(quantiser.macs) == ["stem", "depthwise", "branch", "left", "right", "product"]
    np.testing.assert_allclose(answers(quantiser.model([])), answers(network), atol=5e-4)
    for layers in (quantiser.macs, *(set(quantiser.macs) - {layer} for layer in quantiser.macs)):
        model = quantiser.model(layers)
        onnx.checker.check_model(model, full_check=True)
        np.testing.assert_allclose(answers(model), answers(network), atol=0.01)
        np.testing.assert_allclose(answers(model, IMAGES[:1]), answers(model)[:1], atol=1e-6)


def test_no_pair_of_products_can_overflow_16_bits(network):
    quantiser = Quantiser(network, IMAGES)
    tensors = map(onnx.numpy_helper.to_array, quantiser.model(quantiser.macs).graph.initializer)
    assert 0 < 2 * 255 * max(int(np.abs(one).max()) for one in tensors if one.dtype == np.int8) < 2**15


@pytest.mark.parametrize("in_float", [(), ("depthwise",), ("branch",)])
def test_the_runtime_runs_just_the_chosen_layers_in_int8(in_float, network):
    quantiser = Quantiser(network, IMAGES)
    import onnxruntime  # only now, when farzoo has turned its telemetry off

    options = onnxruntime.SessionOptions()
    options.optimized_model_filepath = "fused.onnx"
    onnxruntime.InferenceSession(
        quantiser.model(set(quantiser.macs) - {*in_float}).SerializeToString(), options
    )
    kinds = Counter(node.op_type for node in onnx.load("fused.onnx").graph.node)
    assert kinds["QLinearConv"] == 5 - len(in_float)
    assert [kinds[kind] for kind in ("QLinearAdd", "QLinearConcat", "MatMulIntegerToFloat")] == [1, 1, 1]


PATCHES = """
<ir_version: 10, opset_import: ["" : 20]>
net (uint8[N, 8, 8, BANDS] images) => (float[N, BANDS, 2, 2] features) {
    turned = Transpose<perm = [0, 3, 1, 2]>(images)
    floats = Cast<to = 1>(turned)
    pixels = Sub(floats, grey)
    patches = Conv<strides = [4, 4]>(pixels, embedding)
    mixed = Conv<strides = [1, 1]>(patches, pointwise)
    stored = Cast<to = 16>(mixed)
    features = Cast<to = 1>(stored)
}
"""


@pytest.mark.parametrize("bands", [1, 3, 6])
def test_the_patch_embedding_stays_in_float_with_any_number_of_bands(bands):
    model = onnx.parser.parse_model(PATCHES.replace("BANDS", str(bands)))
    shapes = {"grey": (bands, 1, 1), "embedding": (bands, bands, 4, 4), "pointwise": (bands, bands, 1, 1)}
    for name, shape in shapes.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(shape, np.float32), name))
    quantiser = Quantiser(onnx.shape_inference.infer_shapes(model), np.ones((2, 8, 8, bands), np.uint8))
    assert list(quantiser.macs) == ["mixed"]
    assert quantiser.graph.constants["pixels.rows"].shape == (bands, 1, 8)


class ByDistance:
    """Stands for the validation images: all figures fall as the answers move."""

    targets = IMAGES

    def __init__(self, network, severity):
        self.expected, self.severity, self.passes = answers(network), severity, 0

    def __call__(self, session):
        self.passes += 1
        return dict.fromkeys(
            search.GUARDED, 1 - self.severity * np.abs(session(IMAGES)[0] - self.expected).max()
        )


def test_a_sensitive_layer_is_found_and_kept_in_float(network):
    # A huge pair of weights whose effects cancel leaves the last layer no levels for its other weights.
    text = NETWORK.replace("(left, right)", "(left, right, right)")
    fragile = onnx.parser.parse_model(text)
    for tensor in network.graph.initializer:
        values = onnx.numpy_helper.to_array(tensor)
        if tensor.name == "dense":
            values = np.concatenate([values[:8], values[8:] + 300, np.full((8, 8), -300, np.float32)])
        fragile.graph.initializer.append(onnx.numpy_helper.from_array(values, tensor.name))
    validator = ByDistance(fragile, 0.5)
    model, figures = search.to_int8(fragile, IMAGES, validator)
    assert (figures["layers"], figures["int8_layers"], validator.passes) == (5, 4, 3)
    assert "product.weight" in {tensor.name for tensor in model.graph.initializer}


def test_it_gives_up_after_a_few_passes(network):
    validator = ByDistance(network, 1e6)
    with pytest.raises(FarzooError, match="no file is written"):
        search.to_int8(network, IMAGES, validator)
    assert validator.passes <= 7


def test_recall_leaves_out_the_label_for_no_defect(exported):
    record = farzoo.load(exported).record
    decision = record.decision.model_copy(update={"normal": 0, "thresholds": (0.5,) * 3})
    targets, scores = np.eye(3, dtype=np.int8), np.float32([[0.9, 0, 0], [0.9, 0.4, 0], [0, 0, 0.9]])
    validator = search.Validator(
        record.model_copy(update={"decision": decision}), targets, lambda _: (scores, np.zeros(3))
    )
    assert validator(None)["recall"] == 0.5


def test_the_splits_are_told_apart_even_with_no_run(trained, defects):
    with (trained.folder / "split.csv").open(encoding="utf-8-sig") as file:
        splits = {row["image"]: row["split"] for row in csv.DictReader(file)}
    found = find_model(shutil.copy(trained.folder / "model.safetensors", "alone.safetensors"))
    saved = read_model(found.file)
    chosen = choose_images(found, saved, defects, {})
    assert set(chosen.validation.names) == {name for name in splits if splits[name] == "val"}
    assert len(chosen.calibration) == Counter(splits.values())["train"]

    rows = [f"{defects / name},red" for name in splits if splits[name] != "val"]
    Path("labels.csv").write_text("\n".join(["image,labels", *rows]))
    with pytest.raises(FarzooError, match="no validation images"):
        choose_images(found, saved, "labels.csv", {})


def test_the_command_reports_what_the_file_then_gives(trained, exported, defects):
    file = exported.with_name("int8.onnx")
    words = ["export", str(trained.folder), "--out", str(file), "--int8", "--json"]
    result = json.loads(CliRunner().invoke(app, words, catch_exceptions=False).stdout)
    assert result["model"].startswith(f"{trained.metrics['model']}-int8-")
    assert farzoo.load(file).predict(defects / "000.png")[0].model == result["model"]
    assert result["bytes"] < exported.stat().st_size
    before, after = (result["validation"][side] for side in ("float", "int8"))
    assert all(before[name] - after[name] < 0.005 for name in ("map", "recall", "f1"))
    assert farzoo.evaluate(file, split="val", report=False)["metrics"]["map"] == after["map"]
    assert farzoo.evaluate(file, report=False)["images"] == trained.metrics["images"]

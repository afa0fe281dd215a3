"""Saves a tiny model of each family that this format has none of yet, with its scores.

    PYTHONPATH=tests python tests/saved/keep.py

Files that are here are never made again: later versions must open them as they are.
"""

import json
import shutil
import tempfile
from pathlib import Path

import farzoo
from farzoo.inference.record import FORMAT
from tiny import NETWORK, draw_classes, draw_defects, shrunk

HERE = Path(__file__).parent
CNN = NETWORK | {"keep": 0.4}
PAIR = [CNN, NETWORK | {"name": "test_vit", "keep": 0.2, "size": 32}]
FAMILIES = {
    "farnet": ("jujube-farnet", {"backbone": CNN}),
    "cnn-rnn": ("jujube-cnn-rnn", {"backbone": CNN, "classifier.embedding": 8, "classifier.hidden": 8}),
    "blend": ("best", {"backbone.members": PAIR, "head.width": 8}),
    "lda": ("fast", {"many_classes": True, "backbone": CNN}),
    "ontobag": ("forest-ontobag-weak", {"backbone.members": [CNN]}),
    "forest": ("forest-rf", {"backbone.members": [CNN], "classifier.trees": 5}),
    "svm": ("forest-svm", {"backbone.members": [CNN]}),
}


def keep(file):
    (prediction,) = farzoo.load(file, device="cpu").predict(HERE / "synthetic.png")
    expected = {"labels": prediction.labels, "scores": prediction.scores, "model": prediction.model}
    Path(f"{file}.json").write_text(json.dumps(expected, indent=1) + "\n")


with tempfile.TemporaryDirectory() as defects, tempfile.TemporaryDirectory() as classes:
    defects, classes = draw_defects(Path(defects), 30), draw_classes(Path(classes), 8)
    if not (HERE / "synthetic.png").exists():
        shutil.copy(defects / "002.png", HERE / "synthetic.png")
    for family, (recipe, settings) in FAMILIES.items():
        file = HERE / f"format-{FORMAT}" / f"{family}.safetensors"
        if file.exists():
            continue
        data = defects if family in ("farnet", "cnn-rnn", "blend") else classes
        with tempfile.TemporaryDirectory() as run:
            farzoo.train(
                recipe, data, out=run, settings=shrunk(recipe, **settings), device="cpu", report=False
            )
            file.parent.mkdir(exist_ok=True)
            keep(Path(shutil.copy(Path(run, "model.safetensors"), file)))
            if family == "farnet":
                farzoo.export(run, out=file.with_suffix(".onnx"))
                keep(file.with_suffix(".onnx"))

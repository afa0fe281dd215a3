import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import timm
from PIL import Image
from safetensors import safe_open
from safetensors.torch import load_file, save_file

import farzoo
from farzoo import FarzooError
from farzoo.evaluation.intervals import Scored
from tiny import draw_defects, run_python, shrunk


@pytest.fixture
def run(defects):
    return farzoo.train("fast", defects, settings=shrunk("fast"), device="cpu")


NO_NETWORK = """
import json, socket, sys
def refuse(*args): raise SystemExit("the network was used")
socket.socket.connect = socket.getaddrinfo = refuse
import farzoo
model = farzoo.load(sys.argv[1], device="cpu")
print(json.dumps([list(p.scores.values()) for p in model.predict(sys.argv[2:])]))
"""


def test_the_file_alone_gives_its_scores_in_a_new_process_with_no_network(defects, tmp_path):
    weights = tmp_path / "private" / "weights.safetensors"
    weights.parent.mkdir()
    save_file(timm.create_model("test_resnet").state_dict(), weights)
    backbone = {"name": "test_resnet", "weights": weights}
    run = farzoo.train(
        "jujube-farnet", defects, settings=shrunk("jujube-farnet", backbone=backbone), device="cpu"
    )
    scored = Scored.load(run.folder / "test-scores.npz")
    alone = Path(shutil.move(run.folder / "model.safetensors", "alone.safetensors"))
    shutil.rmtree(weights.parent)

    result = run_python(NO_NETWORK, alone, *(defects / name for name in scored.names))
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(json.loads(result.stdout), scored.probabilities, atol=1e-6)
    assert b"private" not in alone.read_bytes()
    assert os.fsencode(defects) not in alone.read_bytes()
    assert alone.stat().st_mode == (run.folder / "metrics.json").stat().st_mode


def rewritten(run, **changes):
    file = run.folder / "model.safetensors"
    with safe_open(file, "pt") as opened:
        record = json.loads(opened.metadata()["farzoo"])
    save_file(load_file(file), "changed.safetensors", metadata={"farzoo": json.dumps(record | changes)})
    return "changed.safetensors"


def test_files_that_cannot_be_opened_say_why(run):
    with pytest.raises(FarzooError, match=r"format 99.*Upgrade"):
        farzoo.load(rewritten(run, format=99))
    with pytest.raises(FarzooError, match=r"plugin 'exotic'.*farzoo-exotic==2"):
        farzoo.load(rewritten(run, plugins={"exotic": "farzoo-exotic==2"}))
    with pytest.raises(FarzooError, match="damaged"):
        farzoo.load(rewritten(run, labels=None))
    Path("cut.safetensors").write_bytes((run.folder / "model.safetensors").read_bytes()[:-100])
    with pytest.raises(FarzooError, match="cut short"):
        farzoo.load("cut.safetensors")
    save_file({}, "other.safetensors")
    with pytest.raises(FarzooError, match="not a farzoo model"):
        farzoo.load("other.safetensors")


def test_paths_bytes_images_and_arrays_give_the_same_scores(run, defects):
    path, model = defects / "000.png", farzoo.load(run)
    image = Image.open(path)
    forms = (
        path,
        str(path),
        path.read_bytes(),
        image,
        np.array(image),
        np.array(image)[None],
        [image],
        np.array([path]),
    )
    scores = [model.predict(form)[0].scores for form in forms]
    assert scores == [scores[0]] * len(forms)
    assert len(model.predict(defects)) == 60


def test_eval_repeats_the_metrics_of_training(run):
    assert farzoo.evaluate("fast", device="cpu")["metrics"] == pytest.approx(run.metrics["metrics"])


def test_eval_never_scores_the_images_that_the_model_learnt_from(run, defects, tmp_path, caplog):
    more = draw_defects(tmp_path, 70)
    summary = farzoo.evaluate(run, more)
    assert (summary["images"], summary["left_out"]) == (
        run.metrics["images"] + 10,
        60 - run.metrics["images"],
    )
    assert "left out" in caplog.text
    assert farzoo.evaluate(run, split="train")["split"] == "train"
    assert "not test scores" in caplog.text


def test_eval_names_a_label_that_the_model_lacks(run, tmp_path):
    labels = draw_defects(tmp_path, 7) / "labels.csv"
    labels.write_text(labels.read_text().replace("green", "mould"))
    with pytest.raises(FarzooError, match="mould"):
        farzoo.evaluate(run, tmp_path)

"""What a model has learnt from never tests it, and all else does."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image
from safetensors.numpy import load_file

import farzoo
from data.making import fabric, textured
from farzoo import FarzooError
from farzoo.evaluation.nearness import as_near_as_shots
from tiny import shrunk

SAVED = Path(__file__).parents[1] / "saved"


def train(data, **more):
    return farzoo.train("fast", data, settings=shrunk("fast"), device="cpu", **more)


def recorded(run, key="image"):
    with (run.folder / "split.csv").open(encoding="utf-8-sig") as file:
        return {row[key]: row["split"] for row in csv.DictReader(file)}


def shot(seed, shift=0):
    return textured(seed).crop((shift, shift, 140 + shift, 100 + shift))


def save(image, path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    image.save(path)


@pytest.fixture
def run():
    for seed in range(40):
        save(shot(seed), f"data/{'ab'[seed % 2]}/{seed:02}.jpg")
    return train("data")


def test_renumbered_files_keep_their_splits(run):
    for folder in Path("data").iterdir():
        files = sorted(folder.iterdir())
        for file, content in zip(files, [file.read_bytes() for file in reversed(files)], strict=True):
            file.write_bytes(content)
    assert recorded(train("data"), "digest") == recorded(run, "digest")
    summary = farzoo.evaluate(run, report=False)
    assert (summary["images"], summary["left_out"]) == (run.metrics["images"], 0)
    assert summary["metrics"] == pytest.approx(run.metrics["metrics"])


def test_a_test_image_that_is_moved_to_its_right_class_or_edited_is_scored(run):
    moved, edited, *_ = (name for name, split in recorded(run).items() if split == "test" and name[0] == "a")
    Path("data", moved).rename("data/b/moved.jpg")
    Image.open(f"data/{edited}").rotate(3).save(f"data/{edited}")
    summary = farzoo.evaluate(run, report=False)
    assert summary["images"] == run.metrics["images"]
    assert summary["per_label"]["b"]["support"] == run.metrics["per_label"]["b"]["support"] + 1


@pytest.mark.parametrize("keeps_fingerprints", [True, False])
def test_copies_are_left_out_and_other_shots_are_scored_and_counted(run, keeps_fingerprints):
    assert (run.metrics["near_training"], run.metrics["metrics_apart"]) == (0, None)
    trained = [name for name, split in recorded(run).items() if split == "train"]
    save(Image.open(f"data/{trained[0]}").reduce(2), "new/a/halved.jpg")
    save(Image.open(f"data/{trained[1]}"), "new/a/converted.png")
    save(shot(int(trained[2][2:4]), shift=9), "new/a/again.jpg")
    for seed in range(50, 60):
        save(shot(seed), f"new/{'ab'[seed % 2]}/{seed}.jpg")
    if not keeps_fingerprints:
        (run.folder / "fingerprints.npz").unlink()
    farzoo.calibrate(run, out="calibrated.safetensors")
    for model in (run, "calibrated.safetensors"):
        summary = farzoo.evaluate(model, "new", report=False)
        assert (summary["images"], summary["left_out"], summary["near_training"]) == (11, 2, 1)
        assert summary["metrics_apart"].keys() == summary["metrics"].keys()
    assert farzoo.calibrate(run, "new", out="fresh.safetensors")["images"] == 10

    shutil.move(run.folder / "model.safetensors", "alone.safetensors")
    assert farzoo.evaluate("alone.safetensors", "new", report=False)["near_training"] is None


def test_shots_across_a_given_split_prove_no_recall_and_get_no_all_clear():
    rows = ["image,labels,split"]
    for seed in range(20):
        for shift, split in enumerate(("train", "val", "test")):
            save(shot(seed, 7 * shift), f"{seed}-{split}.jpg")
            rows.append(f"{seed}-{split}.jpg,{'rust' * (seed % 2)},{split}")
    Path("labels.csv").write_text("\n".join(rows))
    summary = train("labels.csv", report=False).metrics
    assert (summary["images"], summary["near_training"], summary["recall_bounds"]) == (20, 20, {"rust": 0})


def test_features_tell_of_shots_that_keypoints_missed():
    random = np.random.default_rng(0)
    objects = random.normal(size=(60, 32))

    def seen(rows, noise=0.2):
        embeddings = objects[rows] + random.normal(0, noise, (len(rows), 32))
        return embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)

    learnt, shots = seen(np.arange(100) // 2), np.arange(100).reshape(50, 2)
    assert as_near_as_shots(seen([3, 4, 55, 56], 0.1), learnt, shots).tolist() == [True, True, False, False]
    objects[:] = objects[0]  # a fixed camera
    assert not as_near_as_shots(seen([3, 4, 55, 56]), seen(np.arange(100) // 2), shots).any()


def test_every_strip_of_fabric_is_tested():
    for seed in range(60):
        kind = "flaw" if seed % 4 == 0 else "good"
        save(fabric(seed, flawed=kind == "flaw"), f"data/{'train' if seed % 3 else 'test'}/{kind}/{seed}.png")
    run = train("data")
    for summary in (run.metrics, farzoo.evaluate(run, report=False)):
        assert (summary["images"], summary["left_out"], summary["near_training"]) == (20, 0, 0)


def test_chips_that_are_mostly_nodata_are_left_out_of_training_and_of_tests():
    for seed in range(30):
        values = np.array(shot(seed), np.float32)
        values[: 80 if seed < 4 else 5] = -99999
        Path(folder := f"data/{'ab'[seed % 2]}").mkdir(parents=True, exist_ok=True)
        nodata = [(42113, "s", 0, "-99999")]
        tifffile.imwrite(f"{folder}/{seed}.tif", values, photometric="rgb", extratags=nodata)
    run = train("data")
    assert len(recorded(run)) == 26
    assert farzoo.show(run.folder)["decoding"]["float_range"] == [0, 255]
    assert farzoo.evaluate(run, split="all", report=False)["images"] == run.metrics["images"]


def test_a_model_holds_only_a_digest_of_each_image(run):
    farzoo.calibrate(SAVED / "format-1/farnet.safetensors", out="upgraded.safetensors")
    for file in (run.folder / "model.safetensors", "upgraded.safetensors"):
        evidence = {name: value for name, value in load_file(file).items() if name.startswith("evidence.")}
        assert all(value.ndim == 1 or value.shape[1] <= 8 for value in evidence.values())
        assert farzoo.show(file)["format"] == 2


def test_an_export_of_a_released_model_holds_no_thumbnail():
    onnx = pytest.importorskip("onnx")
    model = SAVED / "format-1/farnet.safetensors"
    farzoo.export(model, out="model.onnx")
    metadata = {entry.key: entry.value for entry in onnx.load("model.onnx").metadata_props}
    thumbnails = load_file(model)["evidence.trained_fingerprints"]
    assert metadata.keys() >= {"farzoo", "farzoo.digests"} and "farzoo.fingerprints" not in metadata
    assert len(metadata["farzoo.digests"]) < 20 * len(thumbnails)
    assert json.loads(metadata["farzoo"])["format"] == 2


@pytest.mark.parametrize("name", ["1/farnet.safetensors", "2/farnet.safetensors", "2/farnet.onnx"])
def test_a_model_with_zeros_in_its_middle_is_refused(name):
    content = bytearray((SAVED / f"format-{name}").read_bytes())
    content[len(content) // 2 : len(content) // 2 + 4096] = bytes(4096)
    (file := Path(Path(name).name)).write_bytes(content)
    with pytest.raises(FarzooError, match="damaged"):
        farzoo.load(file)


@pytest.mark.parametrize("name", ["farnet.safetensors", "farnet.onnx"])
def test_any_changed_byte_of_a_model_is_noticed(name):
    whole = (SAVED / "format-2" / name).read_bytes()
    record = range(whole.index(b"thresholds"), whole.index(b"sha256:") + 71, 23)
    for place in [*record, *np.random.default_rng(0).integers(len(whole), size=15)]:
        Path(name).write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        with pytest.raises(FarzooError):
            farzoo.load(name)

"""An exported file in use."""

import json
import re
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import ExifTags, Image

import farzoo
from farzoo import FarzooError, errors
from farzoo.inference.exported import Session
from tiny import COLOURS, picture, run_python

USES_IT = """
import sys, farzoo
from farzoo.cli.app import app
file, photo = sys.argv[1:]
for words in (["show", file], ["predict", file, photo], ["eval", file, "--out", "results"]):
    app(words, standalone_mode=False)
assert farzoo.load(file).predict(photo)[0].scores
assert "torch" not in sys.modules
"""


def test_it_is_shown_run_and_evaluated_without_torch_or_telemetry(exported, trained, defects, tmp_path):
    # ONNX Runtime keeps a device id and its events under the home folder, unless it is told not to.
    result = run_python(USES_IT, exported, defects / "000.png", env={"HOME": str(tmp_path)})
    assert result.returncode == 0, result.stderr
    assert not [path for path in tmp_path.rglob("*") if re.search("microsoft|onnx", path.name.lower())]
    assert Path("results/report.html").exists()
    summary = json.loads(Path("results/metrics.json").read_text())
    assert (summary["split"], summary["model"]) == ("test", trained.metrics["model"])
    assert summary["metrics"] == pytest.approx(trained.metrics["metrics"])


def test_alone_it_still_knows_its_record_and_the_images_that_it_learnt_from(exported, trained, defects):
    file = shutil.copy(exported, "alone.onnx")
    assert farzoo.show(file) == farzoo.show(trained.folder)
    assert farzoo.evaluate(file, defects, report=False)["images"] == trained.metrics["images"]
    with pytest.raises(FarzooError, match="Give --data"):
        farzoo.evaluate(file)


def test_it_is_standard_onnx_and_tells_nothing_of_this_machine(exported, defects):
    onnx.checker.check_model(exported, full_check=True)
    assert {one.domain for one in onnx.load(exported).opset_import} == {""}
    for trace in (
        sys.prefix,
        Path(farzoo.__file__).parent,
        defects,
        exported.parent,
        '.py"',
        "site-packages",
    ):
        assert str(trace).encode() not in exported.read_bytes()


def test_any_batch_gives_the_original_answers(exported, trained):
    images = np.random.default_rng(0).integers(256, size=(37, 48, 48, 3), dtype=np.uint8)
    session, original = Session(exported), farzoo.load(trained, device="cpu").score
    for batch in (images, images[:1]):
        for ours, theirs in zip(session(batch)[:2], original(batch)[:2], strict=True):
            np.testing.assert_allclose(ours, theirs, atol=2e-3, rtol=2e-3)


def test_the_program_in_the_docs_agrees_with_predict_on_12_megapixels(exported):
    random, photos = np.random.default_rng(0), []
    for turn, labels in enumerate((["red"], ["blue", "green"], list(COLOURS))):
        pixels = np.array(picture(random, labels).resize((4000, 3000), Image.Resampling.NEAREST))
        pixels[::5] //= 2  # fine lines, which each way of resizing renders differently
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = (1, 6, 3)[turn]
        photos.append(f"{turn}.jpg")
        Image.fromarray(pixels).save(photos[-1], exif=exif)
    manual = (Path(__file__).parents[2] / "docs/export.md").read_text(encoding="utf-8")
    program = re.search(r"```python\n(.*?)```", manual, re.DOTALL)[1]
    result = run_python(f"{program}assert 'farzoo' not in sys.modules", exported, *photos)
    assert result.returncode == 0, result.stderr
    theirs, ours = list(map(json.loads, result.stdout.splitlines())), farzoo.load(exported).predict(photos)
    assert [row["labels"] for row in theirs] == [one.labels for one in ours]
    assert len({tuple(one.labels) for one in ours}) > 1
    np.testing.assert_allclose(
        [row["scores"] for row in theirs], [[*one.scores.values()] for one in ours], atol=1e-5
    )


def test_commands_that_need_the_original_say_so(exported, defects):
    for command, call in {
        "explain": lambda: farzoo.explain(exported, defects),
        "review": lambda: farzoo.review(exported),
        "calibrate": lambda: farzoo.calibrate(exported, out="new.safetensors"),
        "export": lambda: farzoo.export(exported, out="new.onnx"),
    }.items():
        with pytest.raises(FarzooError, match=f"`{command}` cannot use an ONNX file"):
            call()
    with pytest.raises(FarzooError, match="on the CPU"):
        farzoo.load(exported, device="cuda")


def with_record(exported, text):
    model = onnx.load(exported)
    onnx.helper.set_model_props(model, {"farzoo": text} if text else {})
    return model.SerializeToString()


def test_a_damaged_or_foreign_file_is_refused(exported, defects, capfd):
    whole, record = exported.read_bytes(), farzoo.load(exported).record
    for content, cause in (
        (b"", "not an ONNX model"),
        (b"<html>", "not an ONNX model"),
        (whole[: len(whole) // 2], "cut short"),
        (with_record(exported, None), "not one that `farzoo export` wrote"),
        (with_record(exported, "{"), "record is damaged"),
        (with_record(exported, '{"format": 99}'), "Upgrade farzoo"),
        (with_record(exported, record.model_copy(update={"labels": ("a",)}).model_dump_json()), "do not fit"),
        (with_record(exported, record.model_dump_json()), "changed after farzoo saved it"),
    ):
        Path("odd.onnx").write_bytes(content)
        with pytest.raises(FarzooError, match=cause):
            farzoo.evaluate("odd.onnx", defects, report=False)
    assert capfd.readouterr() == ("", "")


def test_mistakes_in_the_command_are_refused(trained, exported, monkeypatch):
    with pytest.raises(FarzooError, match="never overwritten"):
        farzoo.export(trained, out=exported)
    with pytest.raises(FarzooError, match=r"ends in \.onnx"):
        farzoo.export(trained, out="model.bin")
    with pytest.raises(FarzooError, match=r"writes a \.safetensors file"):
        farzoo.calibrate(trained, out="model.onnx")
    Path("broken").mkdir()
    Path("broken/a.jpg").touch()
    with pytest.raises(FarzooError, match="can be read"):
        farzoo.export(trained, "broken", out="model.onnx")
    monkeypatch.setattr(errors, "find_spec", lambda module: None)
    for call in (lambda: farzoo.export(trained, out="model.onnx"), lambda: farzoo.load(exported)):
        with pytest.raises(FarzooError, match="'onnx' extra"):
            call()


def test_with_no_images_at_hand_it_is_checked_on_noise_and_says_so(trained, caplog):
    file = shutil.copy(trained.folder / "model.safetensors", "alone.safetensors")
    assert not farzoo.export(file, out="model.onnx")["check"]["from_files"]
    assert "checked on noise" in caplog.text

"""No command destroys what a person wrote, or writes under a name that promises another format."""

import csv
import errno
import json
import os
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

import farzoo
from farzoo import FarzooError
from farzoo.cli.app import app
from farzoo.data.read import SYNTHETIC_MARKER, read_table
from farzoo.files import atomic_write, cache_folder, write_text
from farzoo.inference.predictor import Predictor
from farzoo.registry.resolve import resolve_recipe
from farzoo.reports import drawing as report
from farzoo.runs.samples import sample_folder
from farzoo.training.trainer import Trainer
from tiny import shrunk

SAVED = Path(__file__).parents[1] / "saved"
MODEL, PHOTO = SAVED / "format-1" / "lda.safetensors", SAVED / "synthetic.png"
FORMATS = pytest.mark.parametrize(("name", "flags"), [("rows.csv", []), ("rows.json", ["--json"])])


def run(*args, code=0):
    result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result.stderr


def predict(out, *flags, photos=1, code=0):
    return run("predict", MODEL, *[PHOTO] * photos, "--out", out, *flags, code=code)


def names(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def count_rows(name):
    text = Path(name).read_text(encoding="utf-8-sig")
    return len(json.loads(text) if text.startswith("[") else list(csv.DictReader(text.splitlines())))


def edit(name, old=b"synthetic.png", new=b"corrected.png"):
    """Changes a file, but neither its size nor its time."""
    path = Path(name)
    before, content = path.stat(), path.read_bytes()
    assert old in content
    path.write_bytes(content.replace(old, new, 1))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return path.read_bytes()


@FORMATS
def test_untouched_predictions_are_replaced_and_leave_nothing_behind(name, flags):
    predict(name, *flags)
    assert "kept" not in predict(name, *flags, photos=2)
    assert (names(), count_rows(name)) == ([name], 2)


@FORMATS
def test_each_corrected_file_is_kept(name, flags):
    predict(name, *flags)
    kept = {}
    for photos, stem in ((2, "rows-kept"), (3, "rows-kept-2")):
        copy = Path(name).with_stem(stem)
        kept[copy] = edit(name)
        assert f"kept as {copy}" in predict(name, *flags, photos=photos)
        assert count_rows(name) == photos
    assert {copy: copy.read_bytes() for copy in kept} == kept


@FORMATS
def test_a_script_goes_on_without_the_checksums(name, flags):
    predict(name, *flags)
    shutil.rmtree(cache_folder())
    predict(name, *flags)
    assert names() == [name]
    shutil.rmtree(cache_folder())
    predict(name, *flags, photos=2)
    assert (count_rows(name), count_rows(Path(name).with_stem("rows-kept"))) == (2, 1)


def test_a_cache_that_cannot_be_written_stops_nothing(monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("FARZOO_CACHE", "file/cache")
    for text in ("first", "second"):
        assert write_text(Path("a.md"), text).read_text() == text
    assert Path("a-kept.md").read_text() == "first"


@FORMATS
def test_training_passes_over_kept_copies(name, flags, classes):
    data = Path(shutil.copytree(classes, "data"))
    predict(data / name, *flags)
    edit(data / name)
    assert "kept as" in predict(data / name, *flags)
    assert list(read_table(data).names) == list(read_table(classes).names)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.json", '[{"image":"/data/upload/1/a.jpg","id":1,"choice":"rust","annotation_id":1}]'),
        ("a.json", '[{"image": "a.jpg", "labels": ["rust"], "annotation_id": 1}]'),
        ("a.csv", "image,labels\na.jpg,rust\n"),
        ("a.csv", "image,labels,review,error,model,p:rust,confirmed\na.jpg,rust,false,,1,0.9,x\n"),
    ],
)
def test_another_kind_of_file_is_refused_before_the_model_is_read(name, content):
    Path(name).write_text(content)
    flags = ["--json"] if name == "a.json" else []
    assert "not a file of predictions" in run("predict", "no-model", PHOTO, "--out", name, *flags, code=2)
    assert (names(), Path(name).read_text()) == ([name], content)


@pytest.mark.parametrize("existed", [False, True])
def test_what_is_saved_during_a_prediction_is_kept(existed, monkeypatch):
    if existed:
        predict("rows.csv")
    stream = Predictor.stream

    def slow(self, images):
        yield from stream(self, images)
        Path("rows.csv").write_text("my own")

    monkeypatch.setattr(Predictor, "stream", slow)
    predict("rows.csv", photos=2)
    assert (Path("rows-kept.csv").read_text(), count_rows("rows.csv")) == ("my own", 2)


@pytest.mark.parametrize("readable", [True, False])
def test_rows_go_beside_a_file_that_is_open_in_excel(readable, lock):
    predict("rows.csv")
    corrected = edit("rows.csv")
    with lock("rows.csv", readable=readable):
        assert "Wrote 2 rows to rows-new.csv" in predict("rows.csv", photos=2)
        assert "Wrote 3 rows to rows-new-2.csv" in predict("rows.csv", photos=3)
    assert names() == ["rows-new-2.csv", "rows-new.csv", "rows.csv"]
    assert (count_rows("rows-new.csv"), count_rows("rows-new-2.csv")) == (2, 3)
    assert Path("rows.csv").read_bytes() == corrected


def test_a_file_that_cannot_be_copied_is_not_replaced(monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    Path("a.md").write_text("my own")
    monkeypatch.setattr(shutil, "copy2", full)
    assert write_text(Path("a.md"), "new") == Path("a-new.md")
    assert {name: Path(name).read_text() for name in names()} == {"a.md": "my own", "a-new.md": "new"}


def test_a_failed_write_changes_nothing():
    Path("a.md").write_text("my own")
    with pytest.raises(KeyboardInterrupt), atomic_write(Path("a.md")):
        raise KeyboardInterrupt
    assert (names(), Path("a.md").read_text()) == (["a.md"], "my own")


@pytest.mark.parametrize(
    ("words", "advice"),
    [
        *(
            (f"predict no-model a.png --out x.{suffix}", "--out x.csv")
            for suffix in ("tif", "TIF", "gpkg", "xlsx", "shp", "png", "geojson", "parquet", "tsv", "gz")
        ),
        ("predict no-model a.png --tile 16 --out map.tif", "--out map.csv"),
        ("predict no-model a.png --ray=local --out x.parquet", "--out x.csv"),
        ("predict no-model a.png --out x.json", "add --json"),
        ("predict no-model a.png --json --out x.csv", "--out x.json"),
        ("predict no-model a.png --json --out x.jsonl", "--out x.json"),
        ("calibrate MODEL --out x.pt", "--out x.safetensors"),
        ("calibrate MODEL --out x.json", "--out x.safetensors"),
        ("export MODEL --out x.tflite", ".onnx"),
        ("taxonomy build . --from a.ttl --out x.ttl", ".owl"),
        ("train fast --data DATA --out x.safetensors", "takes a folder"),
        ("eval MODEL --out x.json", "takes a folder"),
        ("compare fast --data DATA --out x.csv", "takes a folder"),
        ("explain MODEL a.png --out x.png", "takes a folder"),
        ("review MODEL --out x.csv", "takes a folder"),
    ],
)
def test_a_name_that_promises_another_format_is_refused(words, advice, defects):
    paths = {"MODEL": MODEL, "DATA": defects}
    assert advice in run(*(paths.get(word, word) for word in words.split()), code=2)
    assert not names()


@pytest.mark.parametrize("name", ["a.CSV", "a", "a.txt", "a.csv.tmp", "a.2027-01-04", "tmp.Xa81bQ3kLm"])
def test_a_name_that_promises_no_other_format_is_taken(name):
    Path(name).touch()
    predict(name)
    assert (names(), count_rows(name)) == ([name], 1)


def compare(data, **more):
    return farzoo.compare(["fast"], data, out="study.v2", settings=shrunk("fast"), resume=True, **more)


@pytest.mark.parametrize("name", ["comparison.csv", "comparison.md", "report.html"])
def test_compare_refuses_a_users_own_file_before_it_trains(name, defects):
    write_text(Path("study.v2", name), "my own")
    with pytest.raises(FarzooError, match=f"{name}, which is not from a comparison"):
        compare(defects)
    assert (names("study.v2"), Path("study.v2", name).read_text()) == ([name], "my own")


def test_compare_keeps_what_was_changed_and_replaces_the_rest(classes, no_reports, monkeypatch, lock):
    monkeypatch.setattr(report, "attempt", no_reports)
    study = Path(compare(classes)["folder"])
    edited = {}
    for path in (study / name for name in ("comparison.md", "report.html", "plots/intervals.svg")):
        edited[path.with_stem(f"{path.stem}-kept")] = edit(path, b"fast", b"mine")
    with lock("comparison.csv"):
        tables = compare(classes, seeds=2)["tables"]
    assert {path: path.read_bytes() for path in study.rglob("*-kept*")} == edited
    assert tables == [str(study / "comparison-new.csv"), str(study / "comparison.md")]
    assert list(study.glob("*-new*")) == [Path(tables[0])]
    assert Path(tables[0]).read_text(encoding="utf-8").splitlines()[1].startswith("fast,2,")


def test_a_resumed_run_keeps_what_was_put_in_its_folder(defects, monkeypatch):
    def stop(self):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "train", stop)
        with pytest.raises(KeyboardInterrupt):
            farzoo.train("fast", defects, out="run", settings=shrunk("fast"))
    split = edit("run/split.csv", b"\n", b",note\n")
    for name in ("history.csv", ".notes.partial", ".lock"):
        Path("run", name).write_text("my own")
    shutil.rmtree(cache_folder())
    farzoo.train("fast", out="run", resume=True)
    assert [name for name in names("run") if "kept" in name] == ["history-kept.csv", "split-kept.csv"]
    assert Path("run/split-kept.csv").read_bytes() == split
    for name in ("history-kept.csv", ".notes.partial", ".lock"):
        assert Path("run", name).read_text() == "my own"


def test_a_changed_sample_is_kept_but_half_a_drawing_is_not(monkeypatch):
    def stop(*_, **__):
        raise KeyboardInterrupt

    recipe = resolve_recipe("jujube-farnet", {"sample": {"images": 30, "size": 48}})
    with monkeypatch.context() as patch:
        patch.setattr("PIL.Image.Image.save", stop)
        with pytest.raises(KeyboardInterrupt):
            sample_folder(recipe)
    folder = sample_folder(recipe)
    (folder / SYNTHETIC_MARKER).unlink()
    (folder / "labels.csv").write_text("my own")
    assert len(read_table(sample_folder(recipe))) == 30
    assert [(kept / "labels.csv").read_text() for kept in folder.parent.glob("*-kept*")] == ["my own"]

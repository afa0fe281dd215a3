import json
import shutil
import subprocess
import sys

import pytest
import typer
from PIL import ExifTags, Image
from typer.testing import CliRunner

from data.making import photo, save_photos
from farzoo.api.check import check
from farzoo.cli.check import check as check_command

ROWS = [(f"{n:02}.jpg", ["rust", "scab", "rust;scab", ""][n % 4]) for n in range(40)]


def run(*arguments):
    app = typer.Typer()
    app.command()(check_command)
    return CliRunner().invoke(app, list(map(str, arguments)))


def problems(folder):
    return {problem.kind: problem for problem in check(folder).problems}


def test_the_report_of_sound_data(tmp_path):
    result = run(save_photos(tmp_path, ROWS), "--json")
    report = json.loads(result.stdout)
    assert result.exit_code == 0
    assert {key: report[key] for key in ("task", "images", "labels", "splits", "problems", "together")} == {
        "task": "multi-label",
        "images": 40,
        "labels": {"rust": 20, "scab": 20},
        "splits": {"train": 24, "val": 8, "test": 8},
        "problems": [],
        "together": [{"labels": ["rust", "scab"], "images": 10}],
    }


def test_the_text_says_how_far_images_shrink_and_keeps_markup_as_text(tmp_path):
    save_photos(tmp_path, [("a.jpg", "[bold]x[/bold]"), ("b.jpg", "[/y]")], size=(256, 256))
    result = run(tmp_path, "--set", "image_size=64", "--set", "data.task=multi-label")
    assert result.exit_code == 0
    assert all(
        text in result.stdout for text in ("[bold]x[/bold]", "[/y]", "shrunk 4.0 times", "multi-label")
    )


def test_all_unreadable_files_are_listed_and_block_training(tmp_path):
    save_photos(tmp_path, ROWS)
    (tmp_path / "00.jpg").unlink()
    (tmp_path / "01.jpg").write_bytes(b"")
    (tmp_path / "02.jpg").write_bytes((tmp_path / "02.jpg").read_bytes()[:-200])
    result = run(tmp_path, "--json")
    report = json.loads(result.stdout)
    assert (result.exit_code, report["images"]) == (2, 37)
    assert report["problems"][0]["images"] == ["00.jpg", "01.jpg", "02.jpg"]
    assert all(
        text in result.stderr
        for text in ("00.jpg: the file is missing", "01.jpg: the file is empty", "02.jpg")
    )


def test_no_image_at_all_points_to_the_images_option(tmp_path):
    (tmp_path / "labels.csv").write_text("image,labels\na.jpg,rust\n")
    result = run(tmp_path)
    assert result.exit_code == 2
    assert "--images" in result.stderr


@pytest.mark.parametrize(
    ("setting", "message"),
    [("data.shet=1", "Did you mean 'data.sheet'"), ("data.blank=no", "'negative'"), ("epochs=3", "data.KEY")],
)
def test_a_wrong_setting_is_explained(tmp_path, setting, message):
    result = run(tmp_path, "--set", setting)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize(
    ("labels", "kind", "message"),
    [
        (["rust", "scab"] * 8 + ["mite"], "label-not-in-split", "'mite'"),
        (["rust"] * 12 + ["mite"], "rare-label", "have 'mite'"),
        (["a", "b", "c", "d", "e"], "empty-split", "too few images"),
        (["rust"] * 5, "constant-label", "Every image has 'rust'"),
    ],
)
def test_tiny_sets_can_train_and_say_what_cannot_be_measured(tmp_path, labels, kind, message):
    save_photos(tmp_path, [(f"{n}.jpg", label) for n, label in enumerate(labels)])
    found = problems(tmp_path)
    assert message in found[kind].message
    assert not any(problem.blocks for problem in found.values())


def test_test_images_alone_cannot_train(tmp_path):
    save_photos(tmp_path, [("a.jpg", "rust", "test")], ("image", "labels", "split"))
    assert not check(tmp_path).trainable


def test_leaks_and_conflicts_in_given_splits_are_counted(tmp_path):
    rows = [("a.jpg", "rust", "train", "f1"), ("b.jpg", "rust", "val", "f1"), ("c.jpg", "scab", "test", "f2")]
    save_photos(tmp_path, rows, ("image", "labels", "split", "group"))
    shutil.copy(tmp_path / "a.jpg", tmp_path / "c.jpg")
    found = problems(tmp_path)
    assert found["groups-cross-splits"].images == ("a.jpg", "b.jpg")
    assert found["copies-cross-splits"].images == found["conflicting-copies"].images == ("a.jpg", "c.jpg")
    assert list(check(tmp_path).table.splits) == ["train", "val", "test"]


@pytest.mark.parametrize("trait", ["Image size", "The camera"])
@pytest.mark.parametrize("follows_label", [True, False])
def test_a_camera_that_gives_the_label_away_is_reported(tmp_path, trait, follows_label):
    exif = Image.Exif()
    exif[ExifTags.Base.Model] = "Phone"
    for n, (name, labels) in enumerate(ROWS):
        if labels if follows_label else n < 20:
            size, options = ((48, 32), {}) if trait == "Image size" else ((32, 32), {"exif": exif})
            photo(n, size).save(tmp_path / name, **options)
    found = problems(save_photos(tmp_path, ROWS))
    assert [problem.message.split(" predicts")[0] for problem in found.values()] == [trait] * follows_label


def test_check_needs_neither_torch_nor_scikit_learn(tmp_path):
    script = "import sys, farzoo; farzoo.check(sys.argv[1]); print({'torch', 'sklearn'} & set(sys.modules))"
    ran = subprocess.run(
        [sys.executable, "-c", script, save_photos(tmp_path, ROWS[:2])], capture_output=True, text=True
    )
    assert ran.stdout.strip() == "set()", ran.stderr

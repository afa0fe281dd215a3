import errno
import shutil
import signal
from pathlib import Path

import pytest
import timm
import torch
from safetensors.torch import save_file

import farzoo
from farzoo import FarzooError
from farzoo.runs.folder import occupying
from farzoo.training.checkpoint import Checkpoint
from farzoo.training.loop import TrainingLoop
from tiny import as_flags, run_python, shrunk

RECIPE = "jujube-farnet"


def train(data, out, recipe=RECIPE, resume=False, **more):
    return farzoo.train(recipe, data, out=out, settings=shrunk(recipe, **more), device="cpu", resume=resume)


def model(folder):
    return Path(folder, "model.safetensors").read_bytes()


@pytest.fixture
def fail_in(monkeypatch):
    """Makes training raise once, at the start of a stage's epoch, with a checkpoint after every epoch."""
    monkeypatch.setattr(Checkpoint, "is_due", True)
    original, pending = TrainingLoop.train_epoch, {}

    def epoch(self, number, advance):
        if error := pending.pop((self.plan.name, number), None):
            raise error
        return original(self, number, advance)

    monkeypatch.setattr(TrainingLoop, "train_epoch", epoch)
    return lambda stage, number, error=KeyboardInterrupt: pending.update({(stage, number): error})


@pytest.mark.parametrize("recipe", [RECIPE, "jujube-farnet-paper"])
def test_stopping_at_every_epoch_gives_the_unbroken_weights(defects, fail_in, recipe):
    train(defects, "unbroken", recipe)
    for stage in ("backbone", "head", "relation", "all"):
        for epoch in (1, 2):
            fail_in(stage, epoch)
            with pytest.raises(KeyboardInterrupt):
                train(defects, "broken", recipe, resume=True)
            assert not Path("broken/model.safetensors").exists()
    farzoo.train(recipe, out="broken", resume=True, device="cpu")
    assert model("broken") == model("unbroken")


KILLED_WHILE_SAVING = """
import os, signal
from farzoo.cli import main
from farzoo.model import tensors
from farzoo.training.checkpoint import Checkpoint

Checkpoint.is_due, saves, save_file = True, [], tensors.save_file
def dying(packed, path, metadata):
    saves.append(save_file(packed, path, metadata=metadata))
    if len(saves) == 4:
        os.truncate(path, 1000)
        os.kill(os.getpid(), signal.SIGKILL)
tensors.save_file = dying
main()
"""


@pytest.mark.skipif(not hasattr(signal, "SIGKILL"), reason="this system has no SIGKILL")
def test_a_process_killed_in_mid_save_resumes_to_the_unbroken_weights(defects, caplog):
    caplog.set_level("INFO", "farzoo")
    killed = run_python(
        KILLED_WHILE_SAVING, "train", RECIPE, "--data", defects, "--device=cpu", *as_flags(shrunk(RECIPE))
    )
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    resumed = farzoo.train(RECIPE, resume=True, device="cpu")
    assert "Resuming in the stage 'head', after 1 epochs" in caplog.text
    assert model(resumed) == model(train(defects, "unbroken"))
    assert not list(resumed.folder.glob(".*"))


def test_a_recipe_file_with_local_weights_resumes_from_anywhere_but_not_once_edited(
    defects, fail_in, monkeypatch
):
    save_file(timm.create_model("test_resnet").state_dict(), "start.safetensors")
    recipe = Path("mine.toml").absolute()
    recipe.write_text(
        'extends = "fast"\nimage_size = 48\nbackbone = {name = "test_resnet", weights = "start.safetensors"}'
    )
    fail_in("head", 2)
    with pytest.raises(KeyboardInterrupt):
        farzoo.train(recipe, defects, out="run", settings={"training.epochs": 2})
    recipe.write_text(recipe.read_text().replace("48", "40"))
    with pytest.raises(FarzooError, match="other settings"):
        farzoo.train(recipe, out="run", resume=True)
    monkeypatch.chdir("run")
    farzoo.train("mine", out=".", resume=True)
    assert farzoo.show(".")["recipe"]["backbone"]["weights"] == "start.safetensors"


def test_resuming_nothing_does_not_train_on_the_sample():
    with pytest.raises(FarzooError, match="no unfinished run"):
        farzoo.train(RECIPE, out="run", resume=True)


def test_too_little_gpu_memory(defects, fail_in):
    fail_in("head", 2, torch.OutOfMemoryError)
    with pytest.raises(FarzooError, match=r"(?s)ran out of memory.*batch_size"):
        train(defects, "run")
    assert Checkpoint(Path("run/checkpoint.safetensors")).load()[0].stage == 1


def test_a_loss_that_turns_nan(defects):
    with pytest.raises(FarzooError, match=r"(?s)became (nan|inf) in the stage 'all'.*stages\.all\.lr"):
        train(defects, "run", **{"stages.all.lr": 1e30})
    _, tensors = Checkpoint(Path("run/checkpoint.safetensors")).load()
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_a_full_disk(defects, fail_in, monkeypatch):
    def full(packed, path, metadata):
        Path(path).write_bytes(b"half")
        raise OSError(errno.ENOSPC, "No space left on device")

    fail_in("head", 2)
    with pytest.raises(KeyboardInterrupt):
        train(defects, "run")
    checkpoint = Path("run/checkpoint.safetensors").read_bytes()
    monkeypatch.setattr("farzoo.model.tensors.save_file", full)
    with pytest.raises(FarzooError, match="No space left"):
        train(defects, "run", resume=True)
    assert Path("run/checkpoint.safetensors").read_bytes() == checkpoint


def test_a_run_is_never_overwritten_or_resumed_as_another(defects, fail_in, tmp_path):
    data = shutil.copytree(defects, tmp_path / "data")
    fail_in("head", 1)
    with pytest.raises(KeyboardInterrupt):
        train(data, "run")
    with pytest.raises(FarzooError, match="Add --resume"):
        train(data, "run")
    with pytest.raises(FarzooError, match="other settings"):
        train(data, "run", resume=True, epochs_scale=2)
    with occupying(Path("run")), pytest.raises(FarzooError, match="Another process"):
        train(data, "run", resume=True)
    shutil.copy(data / "001.png", data / "000.png")
    with pytest.raises(FarzooError, match="have changed"):
        train(data, "run", resume=True)

    shutil.copy(defects / "000.png", data / "000.png")
    finished = model(train(data, "run", resume=True))
    with pytest.raises(FarzooError, match="never overwrites"):
        train(data, "run")
    assert model(train(data, "run", resume=True)) == finished

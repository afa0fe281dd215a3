"""Reduced precision runs only where it is native, and only in the backbone and the head."""

import numpy as np
import pytest
import torch

import farzoo
from farzoo.model.heat_maps import Explainer
from farzoo.model.runtime import choose_runtime
from farzoo.model.storage import read_model
from farzoo.parts import warp
from farzoo.training.loop import TrainingLoop
from farzoo_standard.jitter import Jitter
from tiny import picture, shrunk

ASKED = ("auto", "bf16", "fp16", "fp32")


@pytest.mark.parametrize(
    ("device", "has", "used"),
    [
        ("cuda", (8, 0), ("bf16", "bf16", "fp16", "fp32")),
        ("cuda", (7, 5), ("fp16", "fp16", "fp16", "fp32")),
        ("mps", None, ("fp32", "fp32", "fp16", "fp32")),
        ("cpu", {"avx512_bf16": True, "amx_bf16": True}, ("bf16", "bf16", "bf16", "fp32")),
        ("cpu", {"avx512_bf16": False, "avx512_bw": True}, ("fp32",) * 4),
        ("cpu", {"neon": True, "bf16": True}, ("fp32",) * 4),
    ],
)
def test_a_precision_is_never_emulated(monkeypatch, device, has, used):
    monkeypatch.setattr("farzoo.model.runtime._choose_device", torch.device)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: has)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: has)
    assert tuple(choose_runtime(device, asked).precision for asked in ASKED) == used


def test_a_bf16_run_resumes_and_predicts_in_fp32_on_a_cpu_without_it(defects, monkeypatch):
    used, epoch = [], TrainingLoop.train_epoch

    def noting(self, *more):
        used.append(self.ctx.runtime.precision)
        if len(used) == 1:
            raise KeyboardInterrupt
        return epoch(self, *more)

    monkeypatch.setattr(TrainingLoop, "train_epoch", noting)
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": not used})
    with pytest.raises(KeyboardInterrupt):
        farzoo.train("fast", defects, out="run", settings=shrunk("fast", precision="bf16"), device="cpu")
    saved = read_model(
        farzoo.train("fast", out="run", resume=True, device="cpu").folder / "model.safetensors"
    )
    assert (used[0], set(used[1:])) == ("bf16", {"fp32"})
    assert (saved.record.recipe.precision, saved.runner("cpu").runtime.precision) == ("bf16", "fp32")


@pytest.mark.parametrize("precision", ["bf16", "fp16"])
def test_no_augmentation_runs_under_autocast(defects, monkeypatch, any_precision, precision):
    autocast, forward = [], Jitter.forward

    def noting(self, *batch):
        autocast.append(torch.is_autocast_enabled("cpu"))
        return forward(self, *batch)

    monkeypatch.setattr(Jitter, "forward", noting)
    settings = shrunk("jujube-farnet", precision=precision, image_size=16, epochs_scale=0.5)
    farzoo.train("jujube-farnet", defects, settings=settings, device="cpu")
    assert set(autocast) == {False}


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_warp_is_exact_under_autocast(dtype):
    images = torch.randint(256, (1, 3, 8, 600), dtype=torch.uint8)
    with torch.autocast("cpu", dtype):
        assert torch.equal(warp(images, torch.eye(2, 3)[None]).round(), images.float())


def test_a_heat_maps_gradients_are_not_rounded(classes, any_precision):
    parts = {"head.part": "pool", "classifier.part": "linear"}
    run = farzoo.train("fast", classes, settings=shrunk("fast", precision="bf16", **parts), device="cpu")
    runner = read_model(run.folder / "model.safetensors").runner("cpu")
    images = np.array(picture(np.random.default_rng(0), ["red"]))[None]
    with runner.runtime.autocast():
        maps = runner.feature_maps(images)
    maps = [one.float().requires_grad_() for one in maps]
    (gradient,) = torch.autograd.grad(runner.model.pipeline.logits(maps)[0, 0], maps)
    (heat,) = Explainer(runner, images).heat([[0]])
    np.testing.assert_allclose(heat, (maps[0].detach() * gradient).sum(1), rtol=1e-5, atol=1e-7)

import numpy as np
import pytest
import torch

import farzoo
from farzoo.data.input_spec import InputSpec
from farzoo.model.pipeline import assemble
from farzoo.model.runtime import Runtime, choose_runtime
from farzoo.parts import Context, build_part
from farzoo.registry.catalog import catalog
from farzoo.registry.resolve import resolve_recipe
from farzoo.registry.tables import nest
from farzoo.training.cache import FeatureCache
from farzoo.training.context import TrainingContext
from farzoo.training.image_store import ImageStore
from farzoo.training.loop import TrainingLoop
from farzoo.training.plan import plan_stages
from tiny import shrunk

CONTEXT = Context("multi-label", ("a", "b", "c"), (2, 2, 2))
META = Runtime(torch.device("meta"), "fp32")
GRADIENT_RECIPES = [name for name in catalog().of_kind("recipe") if not name.startswith("forest")]


@pytest.mark.parametrize("name", GRADIENT_RECIPES)
def test_a_training_step_makes_no_stray_cpu_tensor(name, monkeypatch):
    """The meta device holds no values, but like a GPU it refuses to mix with CPU tensors."""
    monkeypatch.setattr("farzoo.training.features.describe", lambda part, without=(): part.origin.name)
    recipe = resolve_recipe(name, nest(shrunk(name)))
    cache = FeatureCache()
    cache.is_full = True
    pixels = ImageStore(4, InputSpec(height=48, width=48), META)
    for row in range(4):
        pixels.keep(row, np.full((48, 48, 3), row, np.uint8))
    ctx = TrainingContext(
        pixels, torch.eye(4, 3, dtype=torch.int8), torch.arange(4), [0, 1, 2, 3], [], META, cache, seed=0
    )
    for plan in plan_stages(recipe, assemble(recipe.slots(), (3, 48, 48), CONTEXT)):
        META.place(plan.pipeline)
        if plan.views:
            plan.views.prepare(
                lambda images: torch.rand(len(images), 3, 2, 2),
                torch.empty(4, 3, 48, 48),
                ctx.targets,
            )
            META.place(plan.views)
        loop = TrainingLoop(plan, ctx)
        loop.trainable_modules.train()
        assert loop.train_step([(0, 0), (1, 1), (2, 1)]).device.type == "meta"
        assert all(parameter.grad is not None for parameter in loop.trainable_modules.parameters())


@pytest.mark.parametrize("name", ["jitter", "affine"])
def test_views_stay_on_their_device(name):
    views = META.place(build_part("views", {"part": name}, ((3, 8, 12),), CONTEXT))
    images = torch.empty(2, 3, 8, 12, dtype=torch.uint8, device="meta")
    made = views(images, torch.empty(2, views.DRAWS, device="meta"), torch.arange(2, device="meta"))
    assert (made.shape, made.dtype, made.device) == (images.shape, images.dtype, images.device)


@pytest.mark.parametrize(("capability", "precision"), [((7, 5), "fp16"), ((8, 0), "bf16")])
def test_a_gpu_is_chosen_with_its_native_precision(monkeypatch, capability, precision):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda device: capability)
    assert choose_runtime() == Runtime(torch.device("cuda:0"), precision)


@pytest.mark.parametrize(("native", "precision"), [(True, "bf16"), (False, "fp32")])
def test_a_cpu_uses_bf16_only_where_it_is_native(monkeypatch, native, precision):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": native})
    assert choose_runtime("cpu").precision == precision


@pytest.mark.skipif(choose_runtime().device.type == "cpu", reason="there is no GPU")
@pytest.mark.parametrize("recipe", catalog().of_kind("recipe"))
def test_a_model_trained_on_a_gpu_agrees_on_a_cpu(recipe, defects, classes):
    data = classes if recipe.startswith("forest") else defects
    run = farzoo.train(recipe, data, settings=shrunk(recipe, precision="auto"))
    on_gpu, on_cpu = (
        np.array(
            [list(prediction.scores.values()) for prediction in farzoo.load(run, device=device).predict(data)]
        )
        for device in ("auto", "cpu")
    )
    assert np.abs(on_gpu - on_cpu).mean() < 0.05

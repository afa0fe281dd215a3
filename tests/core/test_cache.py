import functools
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import farzoo
from farzoo.training import features
from farzoo.training.cache import FeatureCache
from farzoo_backbones.network import NetworkBackbone
from tiny import NETWORK, shrunk


@pytest.fixture
def train(monkeypatch):
    """Trains, and gives the run and how many images the backbone was run on."""
    original, counts = NetworkBackbone.forward, []

    def counted(self, images):
        counts.append(len(images) if images.any() else 0)  # a blank image finds the shapes
        return original(self, images)

    def run(data, recipe="fast", seed=0, **more):
        counts.clear()
        return farzoo.train(recipe, data, settings=shrunk(recipe, **more), seed=seed, device="cpu"), sum(
            counts
        )

    monkeypatch.setattr(NetworkBackbone, "forward", counted)
    return run


def entries():
    return sorted(Path(os.environ["FARZOO_CACHE"]).glob("features/*/*"))


def assert_same_weights(one, other):
    torch.testing.assert_close(
        *(load_file(run.folder / "model.safetensors") for run in (one, other)), atol=2e-3, rtol=0
    )


def test_each_image_is_computed_once_across_epochs_runs_and_recipes(train, defects):
    assert train(defects)[1] == 60
    assert train(defects)[1] == 0
    assert train(defects, **{"head.part": "pool", "classifier.part": "linear"})[1] == 0


def test_each_member_is_cached_apart(train, classes):
    train(classes, "forest-knn", **{"backbone.members": [NETWORK]})
    _, computed = train(classes, "forest-knn")
    assert computed == 45, "only the second member should have run"


@pytest.mark.parametrize("change", [{"seed": 1}, {"image_size": 40}, {"precision": "bf16"}])
def test_other_weights_sizes_or_precisions_are_computed_anew(train, defects, change, any_precision):
    train(defects)
    assert train(defects, **change)[1] == 60


def test_features_from_other_farzoo_code_of_the_same_version_are_computed_anew(
    train, defects, monkeypatch, tmp_path
):
    train(defects)
    (tmp_path / "added.py").write_text("")
    monkeypatch.setattr(farzoo, "__path__", [*farzoo.__path__, str(tmp_path)])
    monkeypatch.setattr(features, "_code", functools.cache(features._code.__wrapped__))
    assert train(defects)[1] == 60


def test_an_edited_image_is_never_served_from_the_cache(train, defects, tmp_path):
    data = shutil.copytree(defects, tmp_path / "data")
    train(data)
    times = (data / "000.png").stat()
    image = Image.open(data / "000.png").copy()
    image.putpixel((0, 0), (0, 0, 0))
    image.save(data / "000.png")
    os.utime(data / "000.png", ns=(times.st_atime_ns, times.st_mtime_ns))
    assert train(data)[1] == 1


def test_damaged_entries_are_computed_again(train, defects):
    first, _ = train(defects)
    empty, cut, flipped = entries()[:3]
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:100])
    flipped.write_bytes(flipped.read_bytes()[:-20] + b"\xff" * 8 + flipped.read_bytes()[-12:])
    again, computed = train(defects)
    assert computed == 3
    assert_same_weights(first, again)


def test_a_set_too_large_for_memory_and_the_cache_is_streamed(train, defects, monkeypatch, tmp_path):
    held, _ = train(defects)
    monkeypatch.setenv("FARZOO_CACHE", str(tmp_path))
    monkeypatch.setenv("FARZOO_CACHE_GB", "0.00002")
    monkeypatch.setattr("farzoo.training.features.MEMORY_BYTES", 0)
    monkeypatch.setattr("farzoo.training.image_store.MEMORY_BYTES", 0)
    streamed, computed = train(defects)
    assert computed > 60
    assert 0 < sum(entry.stat().st_size for entry in entries()) <= 20_000
    assert_same_weights(held, streamed)


def test_the_key_used_longest_ago_goes_first_and_other_folders_never(monkeypatch):
    monkeypatch.setenv("FARZOO_CACHE_GB", "0.00001")
    old, recent, new, tensors = "a" * 32, "b" * 32, "c" * 32, [torch.zeros(1000)]
    cache = FeatureCache()
    (cache.root / "mine").mkdir()
    os.utime(cache.root / "mine", (0, 0))
    for age, key in enumerate((old, recent), start=1):
        cache.put(key, "x", tensors)
        os.utime(cache.root / key, (age, age))
    FeatureCache().put(new, "x", tensors)
    assert sorted(folder.name for folder in cache.root.iterdir()) == [recent, new, "mine"]


def test_caches_that_share_a_folder_see_whole_entries_or_none():
    def work(worker):
        cache, wrong = FeatureCache(), 0
        for step in range(100):
            cache.put("a" * 32, "x", [torch.full((20_000,), float(step))])
            if worker == 0 and step % 10 == 0:
                shutil.rmtree(cache.root, ignore_errors=True)
            found = cache.get("a" * 32, "x")
            wrong += bool(found) and len(found[0].unique()) != 1
        return wrong

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(3))) == [0, 0, 0]

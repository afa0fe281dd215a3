import csv

import numpy as np
import pytest

import farzoo
from farzoo.data.input_spec import InputSpec
from farzoo.inference.decision import Decision
from farzoo.inference.predictor import Predictor
from farzoo.inference.record import Record
from farzoo.registry.resolve import resolve_recipe


@pytest.fixture
def colour_model():
    """Makes a model that names an image's strongest colour, and keeps the pixels that it is shown."""

    def make(labels=("red", "green", "blue"), task="single-label", score=None, **spec):
        def strongest(images):
            means = images.mean(axis=(1, 2)) / 255
            return means if task == "multi-label" else (means + 1e-6) / (means + 1e-6).sum(1, keepdims=True)

        def run(images):
            predictor.seen.extend(images)
            return (score or strongest)(images).astype(np.float32), np.zeros(len(images), np.float32)

        thresholds = (0.5 if task == "multi-label" else 0,) * len(labels)
        record = Record(
            id="12345678",
            recipe=resolve_recipe("fast"),
            task=task,
            labels=labels,
            counts=(1,) * len(labels),
            taxonomy=None,
            decoding=InputSpec(height=12, width=20, **spec),
            decision=Decision(task=task, thresholds=thresholds, margin=0.1),
            plugins={},
            synthetic=False,
        )
        predictor = Predictor(record, run, 4)
        predictor.seen = []
        return predictor

    return make


@pytest.fixture
def save():
    """Saves H x W x bands with GDAL."""
    import rasterio

    def write(name, samples, colours=None, **profile):
        height, width, count = samples.shape
        shape = {"height": height, "width": width, "count": count, "dtype": samples.dtype}
        with rasterio.open(name, "w", **shape, **profile) as file:
            file.write(np.moveaxis(samples, -1, 0))
            if colours:
                file.write_colormap(1, colours)
        return name

    return write


@pytest.fixture
def mapped(monkeypatch):
    """Maps an image and gives its rows. Drawing takes longer than all else, so it is left out."""
    monkeypatch.setattr("farzoo.geo.tiling.save_map", lambda *_: None)

    def run(model, image, tile=16, **options):
        with farzoo.predict_tiles(model, image, tile, **options).rows.open(encoding="utf-8-sig") as file:
            return list(csv.DictReader(file))

    return run

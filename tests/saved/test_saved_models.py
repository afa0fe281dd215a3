"""Every model that a version has saved opens in all later ones, and gives the same answer."""

import json
from pathlib import Path

import pytest

import farzoo
from farzoo.inference.record import FORMAT

HERE = Path(__file__).parent
EXPECTED = sorted(HERE.glob("format-*/*.json"))


def test_every_format_has_its_models():
    assert {file.parent.name for file in EXPECTED} == {f"format-{number + 1}" for number in range(FORMAT)}


@pytest.mark.parametrize("file", EXPECTED, ids=lambda file: f"{file.parent.name}/{file.stem}")
def test_a_saved_model_gives_its_scores(file):
    expected = json.loads(file.read_text())
    (prediction,) = farzoo.load(file.with_suffix(""), device="cpu").predict(HERE / "synthetic.png")
    assert (prediction.labels, prediction.model) == (expected["labels"], expected["model"])
    assert prediction.scores == pytest.approx(expected["scores"], abs=5e-3)

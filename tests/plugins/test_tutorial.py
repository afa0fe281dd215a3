"""Follows docs/plugins.md, with a package that pip really installs."""

import csv
import json
import re
import runpy
import shutil
import site
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from farzoo import load
from pages import blocks, shrink_recipes
from plugins.making import farzoo


def pip(*words):
    """Installs into a folder of this test's own, with the build backend that is already here."""
    offline = ["--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    command = [sys.executable, "-m", "pip", *words, *offline, "--target", "installed"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stderr
    site.addsitedir(str(Path("installed").absolute()))


def test_the_tutorial(defects, restart, monkeypatch):
    pytest.importorskip("onnxscript")
    shutil.copytree(defects, "photos")
    printed = {}
    for block in blocks("docs/plugins.md"):
        if file := re.search(r"(?:Replace|Save this as)\s`(\S+)`", block.lead):
            Path(file[1]).write_text(block.text)
        for program, *words in block.commands("farzoo", "pip"):
            if program == "pip":
                pip(*words)
                continue
            restart()
            shrink_recipes(monkeypatch)
            few_epochs = ["--set=epochs_scale=0.1"] * (words[0] in ("train", "compare"))
            small_sample = ["--set=sample.images=40"] * (words == ["train", "acme"])
            printed[words[0]] = farzoo(*words, *few_epochs, *small_sample).stdout
            if words[0] == "export":
                saved, exported = (load(model).predict("photos") for model in ("acme", "acme.onnx"))
                scores = ([list(row.scores.values()) for row in rows] for rows in (saved, exported))
                np.testing.assert_allclose(*scores, atol=1e-2)

    assert set(printed) == {"plugin", "list", "train", "export", "predict", "compare"}
    for kind in ("backbone", "head", "relation", "classifier"):
        assert re.search(rf"acme-{kind} +{kind} +acme ", printed["list"])
    assert len(list(csv.DictReader(Path("predictions.csv").read_text().splitlines()))) == 60
    assert "gated" in printed["compare"]
    (model,) = Path("runs").glob("*/*/gated-seed0/model.safetensors")
    assert json.loads(farzoo("show", model, "--json").stdout)["plugins"]["acme"] == "farzoo-acme==0.1.0"
    assert b"relation.gate" in model.read_bytes()


def test_a_built_package_passes_its_own_tests(restart, tmp_path, monkeypatch):
    farzoo("plugin", "new", "acme")
    pip("install", "./acme")
    shutil.rmtree("acme/src")
    restart()
    tests = runpy.run_path("acme/tests/test_plugin.py")
    tests["test_the_parts_keep_their_contracts"]()
    tests["test_the_recipe_trains_saves_and_loads"](tmp_path, monkeypatch)
    assert (tmp_path / "run" / "model.safetensors").is_file()

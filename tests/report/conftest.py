from pathlib import Path

import numpy as np
import pytest

import farzoo
from farzoo.data.input_spec import InputSpec
from farzoo.data.table import ImageTable
from farzoo.evaluation.results import Results
from farzoo.inference.decision import Decision
from farzoo.inference.record import Record
from farzoo.registry.resolve import resolve_recipe
from farzoo.reports import drawing
from tiny import draw_defects, shrunk

ODD_NAMES = {"blue": "裂果", "green": "_$a^$ <b>x</b>", "red": "../up"}


@pytest.fixture(scope="module", autouse=True)
def module_reports(no_reports):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "attempt", no_reports)
        yield


@pytest.fixture(scope="session")
def odd_labels():
    return list(ODD_NAMES.values())


@pytest.fixture(scope="session")
def odd_data(tmp_path_factory):
    data = draw_defects(tmp_path_factory.mktemp("odd"))
    text = (data / "labels.csv").read_text()
    for plain, odd in ODD_NAMES.items():
        text = text.replace(plain, odd)
    (data / "labels.csv").write_text(text, encoding="utf-8")
    return data


@pytest.fixture(scope="session")
def farnet(odd_data, no_reports, tmp_path_factory):
    """A run with its report, on labels that look like markup, mathematics and paths."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(drawing, "attempt", no_reports)
        patch.setenv("FARZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        out = tmp_path_factory.mktemp("farnet") / "run"
        return farzoo.train(
            "jujube-farnet", odd_data, out=out, settings=shrunk("jujube-farnet"), device="cpu"
        )


@pytest.fixture(scope="session")
def results(defects):
    """Makes results from targets and probabilities, with no model behind them."""

    def make(targets, scores, labels, task="multi-label", *, normal=None, groups=None, bounds=None, **more):
        targets, count = np.array(targets, np.int8).reshape(-1, len(labels)), len(targets)
        thresholds = (0.5 if task == "multi-label" else 0,) * len(labels)
        record = Record(
            id="12345678",
            recipe=resolve_recipe("fast"),
            task=task,
            labels=labels,
            counts=(1,) * len(labels),
            decoding=InputSpec(height=48, width=48),
            decision=Decision(
                task=task, thresholds=thresholds, normal=normal, margin=0.6, recall_bounds=bounds or {}
            ),
            plugins={},
            **{"taxonomy": None, "synthetic": False, **more},
        )
        names = np.array([f"{row}.png" for row in range(count)], object)
        paths = np.array([defects / f"{row % 60:03}.png" for row in range(count)], object)
        groups = names if groups is None else np.array(groups, object)
        splits = np.full(count, "test", object)
        table = ImageTable(Path("data"), record.task, tuple(labels), names, paths, targets, splits, groups)
        scores = np.array(scores, np.float32).reshape(targets.shape)
        return Results(record, "test", table, scores, np.zeros(count, np.float32))

    return make

"""The page itself: with odd data, and in a browser."""

import html
import json
import os
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

from farzoo.reports.run import write_run_report

CHROMIUM = shutil.which("chromium")
PROBE = """<pre id="found"></pre><script>onload = () => found.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    sideways: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    drawn: [...page.images].map(image => image.naturalWidth > 0 && image.src.startsWith("data:")),
    dead_links: [...page.links].filter(link => !page.querySelector(link.getAttribute("href"))).length,
    text: page.body.innerText,
  })))</script>"""


def draw(measured, name="report"):
    write_run_report(Path(name, "report.html"), Path(name, "plots"), measured, None)
    return Path(name, "report.html").read_text(encoding="utf-8")


def test_labels_stay_text(farnet, odd_labels):
    page = (farnet.folder / "report.html").read_text(encoding="utf-8")
    assert "<b>x</b>" not in page
    assert all(label in html.unescape(page) for label in odd_labels)
    for plot in ("confusion", "confidence", "label-weights"):
        assert set(odd_labels) <= set(
            ElementTree.parse(farnet.folder / f"plots/{plot}.svg").getroot().itertext()
        )


@pytest.mark.parametrize(
    ("targets", "scores", "labels", "task", "expected"),
    [
        ([], [], ["a", "b"], "multi-label", "Nothing could be measured"),
        ([[1]], [[0.2]], ["a"], "multi-label", "The model never finds 'a'"),
        ([[1]], [[1]], ["a"], "single-label", "made no mistake"),
        ([[-1, -1]], [[0.2, 0.9]], ["a", "b\x07"], "multi-label", "Not measured"),
        (
            [[1, -1], [0, 1], [-1, 0]],
            [[0.2, 0.9]] * 3,
            ["a", "b"],
            "multi-label",
            "'b' is found in 1 of its 1",
        ),
    ],
)
def test_with_little_to_measure(results, targets, scores, labels, task, expected):
    page = draw(results(targets, scores, labels, task))
    assert expected in html.unescape(page)
    assert not re.search(r"\b(nan|None)\b", re.sub(r'src="[^"]*"', "", page))
    assert all(
        ElementTree.parse(plot).getroot().tag.endswith("svg") for plot in Path("report").rglob("*.svg")
    )


def test_a_synthetic_model_is_marked_on_the_page_and_every_plot(results):
    measured = results(np.eye(2), [[0.8, 0.2]] * 2, ["a", "ok"], "single-label", normal=1, synthetic=True)
    assert "images drawn by code" in draw(measured)
    assert [">synthetic<" in plot.read_text(encoding="utf-8") for plot in Path("report").rglob("*.svg")] == [
        True
    ] * 4


def test_a_photo_that_has_gone_is_left_out(results):
    measured = results([[1], [1]], [[0.1], [0.2]], ["a"])
    measured.table.paths[0] = Path("gone.png")
    assert draw(measured).count("data:image/jpeg") == 1


@pytest.mark.skipif(CHROMIUM is None, reason="needs chromium")
def test_in_a_browser(farnet, odd_labels, results, tmp_path):
    labels = [f"{'a-long-name-' * 4}{number:02}" for number in range(81)]
    edges = [(label, f"branch {number % 9}") for number, label in enumerate(labels)]
    true = np.eye(81)[np.arange(243) % 81]
    scores = np.random.default_rng(0).dirichlet(np.full(81, 0.02), len(true)) * 0.7 + true * 0.3
    pages = {
        (farnet.folder / "report.html").read_text(encoding="utf-8"): odd_labels,
        draw(results(true, scores, labels, "single-label", taxonomy=edges)): ["All 81 labels", "branch 8"],
    }
    views = [(page, width) for page in pages for width in (390, 1280)]
    frames = (f'<iframe width="{width}" srcdoc="{html.escape(page)}"></iframe>' for page, width in views)
    (tmp_path / "all.html").write_text(f'<meta charset="utf-8">{"".join(frames)}{PROBE}', encoding="utf-8")

    off = ("gpu", "quic", "background-networking", "component-update", "sync")
    flags = ["--headless", "--no-first-run", f"--user-data-dir={tmp_path / 'profile'}"]
    flags += [f"--disable-{feature}" for feature in off]
    flags += ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [CHROMIUM, *flags, "--dump-dom", (tmp_path / "all.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=300).stdout

    found = json.loads(html.unescape(re.search(r'<pre id="found">(.*?)</pre>', dom, re.DOTALL)[1]))
    for (page, _), seen in zip(views, found, strict=True):
        assert (seen["sideways"], seen["dead_links"]) == (0, 0)
        assert len(seen["drawn"]) >= 10
        assert all(seen["drawn"])
        assert all(text in seen["text"] for text in pages[page])

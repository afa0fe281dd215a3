import os
from pathlib import Path

import numpy as np

from farzoo.evaluation.intervals import Scored
from plugins.making import hook
from tiny import run_python

BACKBONE = """
from farzoo.parts import Backbone
from third_party.tone import tone

class Mine(Backbone):
    def __init__(self, options, shapes, context):
        super().__init__(options, shapes, context)
        self.output = shapes

    def forward(self, images):
        return [tone(images / 255)]
"""
RECIPE = """
image_size = 16
backbone.part = "mine"
head.part = "pool"
classifier.part = "gaussian-nb"
stages.fit.learn = ["classifier"]
"""
# A second run shows what the same code gives with an empty cache.
TRAINS = """
import os, sys, farzoo
for out in sys.argv[2:]:
    farzoo.train("mine.toml", sys.argv[1], out=out, device="cpu", report=False)
    os.environ["FARZOO_CACHE"] = "empty"
"""


def test_an_edited_part_is_not_served_the_old_features(install, classes):
    """The edit is in a module that the part only imports, and changes no weight or option."""

    def train(tone, *runs):
        install("third", hook("backbone"), part=BACKBONE, tone=f"def tone(pixels): return {tone}")
        result = run_python(TRAINS, classes, *runs)
        assert result.returncode == 0, result.stderr
        return [Scored.load(Path(run, "test-scores.npz")).probabilities for run in runs]

    Path("mine.toml").write_text(RECIPE)
    (before,) = train("pixels", "before")
    assert any(path.is_file() for path in Path(os.environ["FARZOO_CACHE"]).rglob("*"))
    after, from_scratch = train("(pixels * 50).sin()", "after", "from-scratch")
    assert not np.allclose(before, from_scratch, atol=1e-3)
    np.testing.assert_allclose(after, from_scratch, atol=1e-6)

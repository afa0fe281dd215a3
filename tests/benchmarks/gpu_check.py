"""Checks and times training, saving and predicting on a GPU, in a few minutes and with no download.

    python tests/benchmarks/gpu_check.py [--device D] [--quick]

It trains on the synthetic samples from random weights, so the scores show only that learning happens.
`--device cpu --quick` tries the script itself on a machine with no GPU.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from throughput import compare_throughput

import farzoo
from farzoo.evaluation.intervals import Scored
from farzoo.model.runtime import choose_runtime
from farzoo.runs.folder import SCORES, open_run
from farzoo.runs.samples import sample_folder

RECIPES = {
    "jujube-farnet": {"training.backbone_depth": 1},
    "jujube-cnn-rnn": {},
    "fast": {"sample.part": "jujube"},
    "best": {"sample.part": "jujube"},
    "edge": {"sample.part": "jujube"},
    "forest-ontobag": {},
}
QUICK = {"image_size": 80, "epochs_scale": 0.2}
QUICK_SAMPLES = {"jujube": {"sample.images": 40}, "forest": {"sample.train": 4, "sample.test": 2}}


def scores(model, paths):
    return np.array([list(prediction.scores.values()) for prediction in model.predict(paths)])


def check(recipe, settings, device, folder):
    """Prints one line, and says whether the saved model gives its scores again, here and on the CPU."""
    start = time.perf_counter()
    run = farzoo.train(recipe, out=folder, settings={"backbone.pretrained": False, **settings}, device=device)
    seconds = time.perf_counter() - start
    scored, data = Scored.load(folder / SCORES), sample_folder(open_run(folder).request.recipe)
    paths, model = [data / name for name in scored.names], farzoo.load(run, device=device)
    reloaded = np.abs(scores(model, paths) - scored.probabilities).max()
    start = time.perf_counter()
    model.predict(paths)
    rate = len(paths) / (time.perf_counter() - start)
    on_cpu = np.abs(scores(farzoo.load(run, device="cpu"), paths[:16]) - scored.probabilities[:16]).mean()
    name, value = next(iter(run.metrics["metrics"].items()))
    passed = bool(reloaded < 0.02 and on_cpu < 0.05)
    print(
        f"{'ok    ' if passed else 'FAILED'} {recipe}: trained in {seconds:.0f} s, "
        f"synthetic {name} {value:.3f}, {rate:.0f} images a second; "
        f"scores differ by {reloaded:.1e} once loaded, and {on_cpu:.1e} on the CPU"
    )
    return passed, data


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="auto")
    parser.add_argument("--quick", action="store_true")
    args = parser.parse_args()
    runtime = choose_runtime(args.device)
    if args.device == "auto" and runtime.device.type == "cpu":
        sys.exit("There is no GPU.")
    print(f"On {runtime}")
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["FARZOO_CACHE"] = scratch
        results = []
        for recipe, settings in RECIPES.items():
            quick = QUICK | QUICK_SAMPLES["forest" if recipe.startswith("forest") else "jujube"]
            results.append(
                check(recipe, settings | (quick if args.quick else {}), args.device, Path(scratch, recipe))
            )
        scale = {"size": 80, "images": 16} if args.quick else {"images": 400, "epochs": 3}
        compare_throughput(results[0][1], device=args.device, **scale)
    sys.exit(not all(passed for passed, _ in results))


if __name__ == "__main__":
    main()

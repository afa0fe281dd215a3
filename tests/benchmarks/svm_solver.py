"""CPU seconds, on one thread, of the SVMs that `ontobag` fits: by our solver, and by `LinearSVC`.

python tests/benchmarks/svm_solver.py DATA

DATA has train/CLASS/ and a taxonomy.csv. `LinearSVC` is given the features as our solver is, rotated onto
the rows' span, which is exact and makes them several times narrower.
"""

import sys
import time
from pathlib import Path
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits
from torch.nn import functional

from farzoo.data.taxonomy import load_taxonomy
from farzoo.parts import Context, LinearSvm, build_part, fit_svms
from farzoo_ontobag import OntobagOptions
from farzoo_ontobag.grouping import hierarchy

SIDE = 64


@torch.no_grad()
def features(files):
    """The quarters of each of ResNet-18's blocks, normalised as `pool` does: 7,680 numbers an image."""
    slot = {"part": "timm", "name": "resnet18.a1_in1k", "read": [block / 9 for block in range(2, 9)]}
    backbone = build_part("backbone", slot, ((3, SIDE, SIDE),), Context("single-label", (), ())).eval()
    pixels = np.stack([Image.open(file).convert("RGB").resize((SIDE, SIDE)) for file in files])
    batches = [backbone(batch) for batch in torch.from_numpy(pixels).permute(0, 3, 1, 2).split(64)]
    blocks = [torch.cat(maps).flatten(1) for maps in zip(*batches, strict=True)]
    return torch.cat([functional.normalize(block - block.mean(0)) for block in blocks], dim=1)


def liblinear(tolerance):
    def solve(svm, signs, weights):
        x, solutions = svm.x.double().numpy(), []
        for sign, rows in zip(signs.T.numpy(), weights.T.bool().numpy(), strict=True):
            # The last feature is the constant. The dual solver is the faster of the two here.
            model = LinearSVC(C=svm.c, dual=True, fit_intercept=False, tol=tolerance)
            solutions.append(model.fit(x[rows], sign[rows]).coef_[0])
        return torch.from_numpy(np.stack(solutions, axis=1)).float()

    return solve


def main(data):
    files = sorted(Path(data).glob("train/*/*"))
    labels = sorted({file.parent.name for file in files})
    classes = [labels.index(file.parent.name) for file in files]
    nodes = hierarchy(load_taxonomy(Path(data, "taxonomy.csv"), labels), labels, [True] * len(labels))
    x, targets = features(files), nodes.covers.T[classes].int()
    print(f"{len(x)} x {x.shape[1]} features, {targets.shape[1]} nodes")

    options, exact = OntobagOptions(), None
    # The default tolerance gives the reference, and 0.1 is about as exact as our solver.
    solvers = {"LinearSVC": liblinear(1e-4), "LinearSVC, tol=0.1": liblinear(0.1), "ours": LinearSvm.solve}
    for name, solve in solvers.items():
        torch.manual_seed(0)
        start = time.process_time()
        with patch.object(LinearSvm, "solve", solve):
            margins = fit_svms(x, targets, torch.arange(len(x)), options.c, options.folds).held_out
        seconds, exact = time.process_time() - start, margins if exact is None else exact
        print(f"{name}: {seconds:.1f} s, held-out margins off by {(margins - exact).abs().mean():.4f}")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with threadpool_limits(1):
        main(sys.argv[1])

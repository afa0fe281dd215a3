"""How far a multi-label model's probabilities, thresholds and review flag can be trusted, on its test split.

python tests/benchmarks/trust.py MODEL [FOLDER_OF_OTHER_IMAGES]...
"""

import sys

import numpy as np
from sklearn.metrics import f1_score

import farzoo
from farzoo.runs.labelled import read_for
from farzoo.runs.models import find_model


def main(reference, *others):
    model = farzoo.load(reference)
    table, _ = read_for(find_model(reference), None, {})
    table = table.take(table.splits == "test")
    predictions, truth = model.predict(table.paths), table.targets == 1
    scores = np.array([list(prediction.scores.values()) for prediction in predictions])
    given = np.array([np.isin(model.labels, prediction.labels) for prediction in predictions])
    review, wrong = np.array([prediction.review for prediction in predictions]), (given != truth).any(axis=1)

    gaps = np.bincount(np.minimum(scores * 10, 9).astype(int).ravel(), (scores - truth).ravel())
    print(f"Calibration error: {np.abs(gaps).sum() / scores.size:.4f}")
    own, flat = (f1_score(truth, labels, average="macro") for labels in (given, scores >= 0.5))
    print(f"Macro F1: {own:.4f}, and {flat:.4f} at a flat 0.5")
    print(f"Sent to review: {review.mean():.3f} of {len(review)} test images")
    print(f"Wrong: {wrong[review].mean():.3f} of those, and {wrong[~review].mean():.3f} of the rest")
    for folder in others:
        flags = [prediction.review for prediction in model.stream(folder)]
        print(f"Sent to review: {np.mean(flags):.3f} of {len(flags)} images in {folder}")


if __name__ == "__main__":
    main(*sys.argv[1:])

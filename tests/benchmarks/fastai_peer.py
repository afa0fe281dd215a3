"""The strongest peer: fastai fine-tuning DINOv2-small, on the splits that farzoo makes. Needs `bench`.

    python tests/benchmarks/fastai_peer.py DATA [--estimate]

Prints one JSON object. `--estimate` times a few batches of each phase and scales them up, with no score.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch
from fastai.vision import all as fastai

from farzoo.data.prepare import prepare
from farzoo.data.read import read_table
from farzoo.data.survey import choose_decoding, survey
from farzoo.evaluation.metrics import headline

NETWORK = "vit_small_patch14_dinov2.lvd142m"
SIDE, BATCH, UNFROZEN_EPOCHS = 224, 32, 4
ESTIMATED_FROM = 2 * BATCH


def split_table(data):
    table = read_table(data)
    return prepare(table, survey(table, choose_decoding(table, 32, max_enlargement=1))).table


def learner(table, train, val):
    multi = table.task == "multi-label"
    labels = list(table.labels)
    block = fastai.DataBlock(
        blocks=(
            fastai.ImageBlock,
            (fastai.MultiCategoryBlock if multi else fastai.CategoryBlock)(vocab=labels),
        ),
        get_x=lambda row: table.paths[row],
        get_y=lambda row: table.labels_of(row) if multi else table.labels_of(row)[0],
        splitter=fastai.IndexSplitter(range(len(train), len(train) + len(val))),
        item_tfms=fastai.Resize(SIDE, method="squish"),
        batch_tfms=fastai.aug_transforms(),
    )
    loaders = block.dataloaders([*train, *val], bs=BATCH)
    learn = fastai.vision_learner(loaders, NETWORK, img_size=SIDE)
    return learn.to_fp16() if torch.cuda.is_available() else learn


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def fit(learn, unfrozen_epochs):
    """The seconds of the frozen epoch, and of the unfrozen ones."""
    _, frozen = timed(lambda: learn.fit_one_cycle(1, 3e-3))
    learn.unfreeze()
    return frozen, timed(lambda: learn.fit_one_cycle(unfrozen_epochs, slice(3e-5, 1e-3)))[1]


def predict(learn, rows):
    (probabilities, _), seconds = timed(lambda: learn.get_preds(dl=learn.dls.test_dl(rows)))
    columns = [learn.dls.vocab.o2i[label] for label in sorted(learn.dls.vocab, key=str.casefold)]
    return probabilities[:, columns].numpy(), len(rows) / seconds


def measure(data, estimate):
    table = split_table(data)
    train, val, test = (np.flatnonzero(table.splits == split).tolist() for split in ("train", "val", "test"))
    fastai.set_seed(0)
    learn = learner(table, train[:ESTIMATED_FROM], val[:2]) if estimate else learner(table, train, val)
    with learn.no_bar(), learn.no_logging():
        frozen, unfrozen = fit(learn, 1 if estimate else UNFROZEN_EPOCHS)
        probabilities, speed = predict(learn, test[: 4 * BATCH] if estimate else test)
    if estimate:
        shown = len(train) // BATCH * BATCH  # fastai drops an epoch's last, short batch
        seconds = (frozen + UNFROZEN_EPOCHS * unfrozen) * shown / ESTIMATED_FROM
        seconds += (1 + UNFROZEN_EPOCHS) * len(val) / speed
        return {"score": None, "seconds": seconds, "images_a_second": speed}
    score = headline(table.task, table.targets[test], probabilities)
    return {"score": score, "seconds": frozen + unfrozen, "images_a_second": speed}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--estimate", action="store_true")
    arguments = parser.parse_args()
    print(json.dumps(measure(arguments.data, arguments.estimate)))

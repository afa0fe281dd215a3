"""The strongest peer: fastai fine-tuning DINOv2-small, on the splits that farzoo makes. Needs `bench`.

    python tests/benchmarks/fastai_peer.py DATA

Prints one JSON object.
"""

import argparse
import json
import time
from pathlib import Path

import numpy as np
import torch
from fastai.vision import all as fastai

from farzoo.data.choose_input import choose_input_spec
from farzoo.data.prepare import prepare
from farzoo.data.read import read_table
from farzoo.data.scan import scan
from farzoo.evaluation.metrics import headline

NETWORK = "vit_small_patch14_dinov2.lvd142m"
SIDE, BATCH, UNFROZEN_EPOCHS = 224, 32, 4


def split_table(data):
    table = read_table(data)
    return prepare(scan(table, choose_input_spec(table, 32, max_enlargement=1))).table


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


def fit(learn):
    learn.fit_one_cycle(1, 3e-3)
    learn.unfreeze()
    learn.fit_one_cycle(UNFROZEN_EPOCHS, slice(3e-5, 1e-3))


def predict(learn, rows):
    (probabilities, _), seconds = timed(lambda: learn.get_preds(dl=learn.dls.test_dl(rows)))
    columns = [learn.dls.vocab.o2i[label] for label in sorted(learn.dls.vocab, key=str.casefold)]
    return probabilities[:, columns].numpy(), len(rows) / seconds


def measure(data):
    table = split_table(data)
    train, val, test = (np.flatnonzero(table.splits == split).tolist() for split in ("train", "val", "test"))
    fastai.set_seed(0)
    learn = learner(table, train, val)
    with learn.no_bar(), learn.no_logging():
        _, seconds = timed(lambda: fit(learn))
        probabilities, speed = predict(learn, test)
    score = headline(table.task, table.targets[test], probabilities)
    return {"score": score, "seconds": seconds, "images_a_second": speed}


def estimate(data, measured_data, measured):
    """The time on `data`, from a run on other data. Every image has one size, so only their number counts."""

    def parts(data):
        splits = split_table(data).splits
        validating = (1 + UNFROZEN_EPOCHS) * (splits == "val").sum() / measured["images_a_second"]
        return (splits == "train").sum() // BATCH, validating  # fastai drops an epoch's last, short batch

    (batches, validating), (measured_batches, measured_validating) = parts(data), parts(measured_data)
    seconds = (measured["seconds"] - measured_validating) * batches / measured_batches + validating
    return measured | {"score": None, "seconds": seconds}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    print(json.dumps(measure(parser.parse_args().data)))

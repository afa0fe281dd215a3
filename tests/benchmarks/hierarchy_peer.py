"""HiClass, with a classifier for each parent node, on frozen ResNet-50 features. Needs the `bench` extra.

    python tests/benchmarks/hierarchy_peer.py RUN

RUN is a finished run on data with a taxonomy. The peer gets its input size and its training and test images.
"""

import sys
from pathlib import Path

import numpy as np
import timm
import torch
from hiclass import LocalClassifierPerParentNode
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import StandardScaler

from farzoo.data.fingerprints import hex_digest
from farzoo.data.images import decode_all
from farzoo.data.read import read_table
from farzoo.data.splits import recorded_splits
from farzoo.inference.record import read_record
from farzoo.runs.folder import SPLIT, open_run


@torch.no_grad()
def features(paths, spec):
    network = timm.create_model("resnet50.a1_in1k", pretrained=True, num_classes=0)
    network.eval().to(memory_format=torch.channels_last)
    mean, std = (torch.tensor(network.pretrained_cfg[key]) for key in ("mean", "std"))
    batches = (
        np.stack(list(decode_all(batch, spec))) for batch in np.array_split(paths, len(paths) // 16 + 1)
    )
    return torch.cat(
        [network(((torch.tensor(batch) / 255 - mean) / std).permute(0, 3, 1, 2)) for batch in batches]
    )


def main(folder):
    run = open_run(folder)
    record, table = read_record(run.model), read_table(run.request.data, run.request.options)
    splits = recorded_splits(
        table.names, np.array([hex_digest(path) for path in table.paths]), folder / SPLIT
    )
    train, test = table.take(splits == "train"), table.take(splits == "test")
    paths = [list(record.tree.path(label))[1:] for label in table.labels]
    levels = np.array([path + [""] * (max(map(len, paths)) - len(path)) for path in paths])

    scaler = StandardScaler()
    peer = LocalClassifierPerParentNode(LogisticRegression(max_iter=1000))
    peer.fit(scaler.fit_transform(features(train.paths, record.decoding)), levels[train.targets.argmax(1)])
    ways = peer.predict(scaler.transform(features(test.paths, record.decoding)))
    predicted = [next(node for node in reversed(way) if node) for way in ways]
    pairs = list(zip(np.array(table.labels)[test.targets.argmax(1)], predicted, strict=True))
    accuracy = np.mean([true == guess for true, guess in pairs])
    distance = np.mean([record.tree.distance(true, guess) for true, guess in pairs])
    print(f"HiClass on {len(pairs)} test images: accuracy {accuracy:.3f}, tree distance {distance:.3f}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))

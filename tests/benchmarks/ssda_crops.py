"""How often SSDA's crops keep every defect, judged by the sample's masks, beside random crops as large.

farzoo train jujube-farnet
python tests/benchmarks/ssda_crops.py jujube-farnet
"""

import sys

import numpy as np
import torch
from PIL import Image

from farzoo.data.images import decode_all
from farzoo.data.read import read_table
from farzoo.inference.record import read_record
from farzoo.model.heat_maps import heat_maps
from farzoo.model.storage import read_model
from farzoo.parts import build_part
from farzoo.runs.models import find_model
from farzoo.runs.samples import sample_folder

CROPS = 20
KEPT = 0.95


def keeps_all(masks, centre, half):
    """For each crop, whether it holds at least KEPT of every mask."""
    kept = []
    for mask in masks:
        points = (torch.from_numpy(np.argwhere(mask)[:, ::-1].copy()) + 0.5) / torch.tensor(
            mask.shape[::-1]
        ) * 2 - 1
        inside = ((points - centre[:, None]).abs() <= half[:, None]).all(dim=2)
        kept.append(inside.float().mean(dim=1) >= KEPT)
    return torch.stack(kept).all(dim=0)


def main(model):
    found = find_model(model)
    record, folder = read_record(found.file), sample_folder(found.run.request.recipe)
    pipeline, table = read_model(found.file).model.pipeline, read_table(folder)
    table = table.take(np.arange(0, len(table), 2))
    images = torch.from_numpy(np.stack(list(decode_all(table.paths, record.decoding)))).permute(0, 3, 1, 2)
    ssda = build_part("views", {"part": "ssda"}, pipeline.backbone.shapes, pipeline.context)
    ssda.prepare(lambda batch: heat_maps(pipeline, batch), images, torch.tensor(table.targets))

    torch.manual_seed(0)
    guided, blind, sides = [], [], []
    for row, path in enumerate(table.paths):
        if masks := [np.array(Image.open(mask)) for mask in (folder / "masks").glob(f"{path.stem}_*")]:
            centre, half = ssda.window(torch.rand(CROPS, ssda.DRAWS), torch.full((CROPS,), row))
            guided.append(keeps_all(masks, centre, half))
            blind.append(keeps_all(masks, (1 - half) * (2 * torch.rand(CROPS, 2) - 1), half))
            sides.append(half)
    print(f"{len(guided)} synthetic images, {CROPS} crops each, of mean side {torch.cat(sides).mean():.2f}")
    for name, kept in {"SSDA": guided, "Random": blind}.items():
        print(f"{name} crops that keep every defect: {torch.cat(kept).float().mean():.3f}")


if __name__ == "__main__":
    main(sys.argv[1])

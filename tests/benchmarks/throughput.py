"""Images a second in training and prediction: farzoo beside the stock loop, on the same network.

    python tests/benchmarks/throughput.py DATA [--network NAME] [--size N] [--images N] [--device D]

Every layer learns, and nothing is cached. Both sides start from the image files, and are warmed up first.
The weights are random, which changes no timing and needs no download.
"""

import argparse
import os
import time
from pathlib import Path

import numpy as np
import timm
import torch
from PIL import Image
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from farzoo.data.input_spec import InputSpec
from farzoo.data.read import read_table
from farzoo.data.scan import scan
from farzoo.inference.decision import Decision
from farzoo.inference.predictor import Predictor
from farzoo.model.model import Model, Runner
from farzoo.model.pipeline import assemble
from farzoo.model.runtime import Runtime, choose_runtime
from farzoo.model.storage import make_record
from farzoo.parts import Context
from farzoo.registry.resolve import resolve_recipe
from farzoo.training.cache import FeatureCache
from farzoo.training.context import TrainingContext
from farzoo.training.image_store import ImageStore
from farzoo.training.loop import TrainingLoop
from farzoo.training.plan import plan_stages

BATCH = 16


def per_second(count, work, device):
    start = time.perf_counter()
    work()
    if device.type != "cpu":
        torch.accelerator.synchronize()
    return count / (time.perf_counter() - start)


class Files(Dataset):
    def __init__(self, table, steps):
        self.table = table
        self.transform = transforms.Compose([*steps, transforms.ToTensor(), transforms.Normalize(0.5, 0.5)])

    def __len__(self):
        return len(self.table)

    def __getitem__(self, row):
        image = Image.open(self.table.paths[row]).convert("RGB")
        return self.transform(image), torch.tensor(self.table.targets[row] == 1).float()


def stock(table, network, size, epochs, runtime, workers):
    """timm's model, torchvision's transforms on PIL images in a DataLoader, and AdamW."""
    device = runtime.device
    model = timm.create_model(network, num_classes=len(table.labels)).to(device)
    optimizer = torch.optim.AdamW(model.parameters())
    scaler = torch.amp.GradScaler(device.type, enabled=runtime.precision == "fp16")
    resize = transforms.Resize((size, size))
    augment = [
        transforms.RandomHorizontalFlip(),
        transforms.RandomVerticalFlip(),
        transforms.RandomAffine(0, scale=(0.85, 1)),
        transforms.ColorJitter(0.15, 0.15),
    ]

    def loader(rows, steps):
        settings = {
            "num_workers": workers,
            "pin_memory": device.type == "cuda",
            "persistent_workers": workers > 0,
        }
        return DataLoader(Files(rows, steps), BATCH, **settings)

    def train(rows, epochs):
        model.train()
        batches = loader(rows, [resize, *augment])
        for _ in range(epochs):
            for images, targets in batches:
                with runtime.autocast():
                    scores = model(images.to(device))
                    loss = torch.nn.functional.binary_cross_entropy_with_logits(scores, targets.to(device))
                optimizer.zero_grad()
                scaler.scale(loss).backward()
                scaler.step(optimizer)
                scaler.update()

    @torch.no_grad()
    def predict(rows):
        model.eval()
        with runtime.autocast():
            return [model(images.to(device)).sigmoid().cpu() for images, _ in loader(rows, [resize])]

    return both_rates(table, epochs, device, train, predict)


def ours(table, network, size, epochs, runtime):
    changes = {
        "backbone": {"name": network, "pretrained": False, "keep": 1},
        "training": {"backbone_depth": 1},
    }
    recipe, spec = resolve_recipe("jujube-inception", changes), InputSpec(height=size, width=size)
    context = Context("multi-label", table.labels, (1,) * len(table.labels))
    pipeline = runtime.place(assemble(recipe.slots(), (3, size, size), context))
    (plan,) = plan_stages(recipe, pipeline)
    model = Model(pipeline)
    model.novelty.fit(torch.rand(256, pipeline.backbone.output[0][0]), torch.arange(256), 256)
    decision = Decision(task="multi-label", thresholds=(0.5,) * len(table.labels), margin=0)
    record = make_record(model, recipe, spec, decision, synthetic=False)
    predictor = Predictor(record, Runner(runtime.place(model), runtime), runtime.batch_size)

    def train(rows, epochs):
        images, every = ImageStore(len(rows), spec, runtime), list(range(len(rows)))
        scan(rows, spec, images.keep, keypoints=False)
        data = (images, torch.tensor(rows.targets), torch.tensor(every), every, [])
        loop = TrainingLoop(plan, TrainingContext(*data, runtime, FeatureCache(), 0))
        for epoch in range(1, epochs + 1):
            loop.train_epoch(epoch, lambda steps: None)

    return both_rates(table, epochs, runtime.device, train, lambda rows: predictor.predict(rows.paths))


def both_rates(table, epochs, device, train, predict):
    warm_up = table.take(np.arange(BATCH))
    train(warm_up, 1)
    training = per_second(len(table) * epochs, lambda: train(table, epochs), device)
    predict(warm_up)
    return np.array([training, per_second(len(table), lambda: predict(table), device)])


def compare_throughput(data, network="inception_v3", size=299, images=64, epochs=1, device="auto"):
    table = read_table(Path(data), with_taxonomy=False)
    table = table.take(np.arange(min(images, len(table))))
    runtime = choose_runtime(device)
    on_cpu = runtime.device.type == "cpu"
    usual = "fp32" if on_cpu else runtime.precision
    hardware = torch.cuda.get_device_name() if runtime.device.type == "cuda" else runtime.device.type
    print(
        f"{network}, {size} px, {len(table)} images; {hardware}, {torch.cpu.get_capabilities()['cpu_name']}"
    )

    # The stock loop goes first, because farzoo changes how the process allocates memory.
    stock_rates = {
        precision: np.max(
            [
                stock(table, network, size, epochs, Runtime(runtime.device, precision), workers)
                for workers in {0 if on_cpu else 2, min(8, os.cpu_count())}
            ],
            axis=0,
        )
        for precision in dict.fromkeys([usual, runtime.precision])
    }
    rates = ours(table, network, size, epochs, runtime)
    print(f"{'':24}{'training':>18}{'prediction':>18}")
    print(f"{'farzoo, ' + runtime.precision:24}" + "".join(f"{rate:18.1f}" for rate in rates))
    for precision, theirs in stock_rates.items():
        cells = [f"{rate:.1f} ({own / rate:.2f}x)" for rate, own in zip(theirs, rates, strict=True)]
        print(f"{'stock loop, ' + precision:24}" + "".join(f"{cell:>18}" for cell in cells))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], argument_default=argparse.SUPPRESS)
    parser.add_argument("data")
    for flag, kind in {"network": str, "size": int, "images": int, "epochs": int, "device": str}.items():
        parser.add_argument(f"--{flag}", type=kind)
    compare_throughput(**vars(parser.parse_args()))

"""Tiny synthetic data and networks, so that a whole run takes a moment."""

import subprocess
import sys
from itertools import combinations

import numpy as np
from PIL import Image

from farzoo.registry.resolve import resolve_recipe
from farzoo.registry.tables import as_settings

COLOURS = {"blue": (30, 30, 230), "green": (30, 230, 30), "red": (230, 30, 30)}
NETWORK = {"part": "timm", "name": "test_resnet", "pretrained": False}
TAXONOMY = "child,parent\nblue,cold\ngreen,cold\ncold,colour\nred,colour\n"


def picture(random, labels, size=48):
    """Coarse noise with one coloured square for each label."""
    ground = Image.fromarray(random.integers(70, 180, (6, 6, 3), dtype=np.uint8)).resize((size, size))
    pixels = np.array(ground)
    for place, label in enumerate(COLOURS):
        if label in labels:
            top, left = place * size // 3, random.integers(size // 2)
            pixels[top : top + size // 3, left : left + size // 2] = COLOURS[label]
    return Image.fromarray(pixels)


def draw_defects(folder, count=60):
    random, lines = np.random.default_rng(0), ["image,labels"]
    for index in range(count):
        labels = [label for bit, label in enumerate(COLOURS) if (index % 7 + 1) >> bit & 1]
        picture(random, labels).save(folder / f"{index:03}.png")
        lines.append(f"{index:03}.png,{';'.join(labels)}")
    (folder / "labels.csv").write_text("\n".join(lines))
    return folder


def draw_classes(folder, each=15):
    random = np.random.default_rng(1)
    for label in COLOURS:
        (folder / label).mkdir()
        for index in range(each):
            picture(random, [label]).save(folder / label / f"{index}.png")
    (folder / "taxonomy.csv").write_text(TAXONOMY)
    return folder


def draw_balanced(folder, task, train=48, val=12, test=30):
    """With given splits, in each of which all labels are equally common."""
    random, lines = np.random.default_rng(0), ["image,labels,split"]
    kinds = [*combinations(COLOURS, 1), *(combinations(COLOURS, 2) if task == "multi-label" else ())]
    for index, split in enumerate(["train"] * train + ["val"] * val + ["test"] * test):
        labels = kinds[index % len(kinds)]
        picture(random, labels).save(folder / f"{index:03}.png")
        lines.append(f"{index:03}.png,{';'.join(labels)},{split}")
    (folder / "labels.csv").write_text("\n".join(lines))
    if task == "single-label":
        (folder / "taxonomy.csv").write_text(TAXONOMY)
    return folder


def shrunk(recipe, **more):
    """Settings that give a recipe tiny networks with random weights, tiny images and few epochs."""
    resolved = resolve_recipe(recipe, {key: more[key] for key in more.keys() & {"many_classes"}})
    settings = {"image_size": 48, "precision": "fp32"}
    if resolved.backbone["part"] == "ensemble":
        settings["backbone.members"] = [NETWORK, {**NETWORK, "name": "test_vit", "size": 32}]
    elif resolved.backbone["part"] == "timm":
        settings["backbone"] = dict(NETWORK)
    else:
        settings["backbone.pretrained"] = False
    if resolved.head["part"] == "farnet":
        settings["head.width"] = 16
    for name in resolved.stages:
        settings |= {f"stages.{name}.epochs": 2, f"stages.{name}.min_steps": 0}
    return settings | more


def as_flags(settings):
    return [f"--set={key}={value}" for key, value in as_settings(settings)]


def run_python(code, *args, **keywords):
    command = [sys.executable, "-c", code, *map(str, args)]
    return subprocess.run(command, capture_output=True, text=True, check=False, **keywords)

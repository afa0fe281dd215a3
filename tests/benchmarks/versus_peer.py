"""Our recipes beside fastai fine-tuning DINOv2, as a Markdown table. Needs the `bench` extra.

    python tests/benchmarks/versus_peer.py DATA... [--recipes A,B] [--keep FOLDER] [--estimate-peer]

Our time is the whole command's, with an empty cache and the report. The peer's is its fitting alone. Results
are kept in FOLDER under the CPU's name and used again: delete a file there to measure it anew.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from fastai_peer import estimate

import farzoo
from farzoo.data.read import read_table
from farzoo.evaluation.intervals import Scored
from farzoo.runs.folder import SCORES, safe_name

PREDICTED = 128


def python(*arguments, **environment):
    command = [sys.executable, *map(str, arguments)]
    return json.loads(subprocess.check_output(command, env=os.environ | environment))


def kept(file, measure):
    if not file.exists():
        file.write_text(json.dumps(measure()))
    return json.loads(file.read_text())


def ours(recipe, data, run):
    shutil.rmtree(run, ignore_errors=True)
    with tempfile.TemporaryDirectory() as cache:
        start = time.perf_counter()
        summary = python(
            "-m", "farzoo", "train", recipe, "--data", data, "--out", run, "--json", FARZOO_CACHE=cache
        )
        seconds = time.perf_counter() - start
    table, model = read_table(data), farzoo.load(run)
    path_of = dict(zip(table.names, table.paths, strict=True))
    paths = [path_of[name] for name in Scored.load(run / SCORES).names[:PREDICTED]]
    model.predict(paths[: model.batch_size])
    start = time.perf_counter()
    model.predict(paths)
    speed = len(paths) / (time.perf_counter() - start)
    score = summary["metrics"].get("map") or summary["metrics"]["accuracy"]
    return {"score": score, "seconds": seconds, "images_a_second": speed}


def row(data, name, own, peer):
    errors = f"{(1 - own['score']) / (1 - peer['score']):.2f}" if own["score"] and peer["score"] else ""
    cells = [
        data.name,
        name,
        f"{own['score']:.3f}" if own["score"] else "",
        errors,
        f"{own['seconds']:.0f} s" + ("" if own["score"] else ", estimated"),
        f"{peer['seconds'] / own['seconds']:.1f}",
        f"{own['images_a_second']:.1f}",
        f"{own['images_a_second'] / peer['images_a_second']:.1f}",
    ]
    return f"| {' | '.join(cells)} |"


def main(sets, recipes, keep, estimate_peer):
    hardware = torch.cuda.get_device_name() if torch.cuda.is_available() else "no GPU"
    machine = f"{torch.cpu.get_capabilities()['cpu_name']}, {os.cpu_count()} cores, {hardware}"
    folder = keep / safe_name(machine)
    folder.mkdir(parents=True, exist_ok=True)
    print(f"{machine}\n")
    print("| Data | Recipe | Score | Error ratio | Training | Times sooner | Images/s | Times faster |")
    print("|---|---|--:|--:|--:|--:|--:|--:|")
    script = Path(__file__).with_name("fastai_peer.py")
    for data in sets:
        whole = folder / f"{data.name}-peer.json"
        if estimate_peer and not whole.exists() and data != sets[0]:
            peer = estimate(data, sets[0], json.loads((folder / f"{sets[0].name}-peer.json").read_text()))
        else:
            peer = kept(whole, lambda data=data: python(script, data))
        print(row(data, "fastai", peer, peer), flush=True)
        for recipe in recipes.split(","):
            run = folder / f"{data.name}-{safe_name(recipe)}"
            own = kept(run.with_name(f"{run.name}.json"), lambda ctx=(recipe, data, run): ours(*ctx))
            print(row(data, f"`{recipe}`", own, peer), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("sets", nargs="+", type=Path, metavar="DATA")
    parser.add_argument("--recipes", default="fast,best,edge")
    parser.add_argument("--keep", type=Path, default=Path("runs/versus-peer"))
    parser.add_argument(
        "--estimate-peer", action="store_true", help="run it on the first set alone, and scale its time"
    )
    main(**vars(parser.parse_args()))

"""Distributed training, with two CPU processes on loopback."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import farzoo
from farzoo.evaluation.intervals import Scored
from tiny import as_flags, shrunk

# Runs the command line, noting each process's weights after every stage, and the features that it computed.
WATCHED = """
import json, os
from farzoo.cli import main
from farzoo.model.tensors import digest
from farzoo.training.checkpoint import Checkpoint
from farzoo.training.loop import TrainingLoop
from farzoo.training.features import Augmenter
from farzoo.training.trainer import Trainer

rank = os.environ["RANK"]
os.environ["FARZOO_CACHE"] += f"/machine{rank}"
os.makedirs(f"machine{rank}", exist_ok=True)
os.chdir(f"machine{rank}")
seen = {"stages": [], "images": 0}
stage, epoch, view = Trainer._stage, TrainingLoop.train_epoch, Augmenter.__call__
Checkpoint.is_due = True

def noting(self, plan, *more):
    stage(self, plan, *more)
    seen["stages"].append([plan.name, digest(None, self.pipeline.state_dict())])
    json.dump(seen, open(f"../seen{rank}.json", "w"))

def failing(self, number, advance):
    if f"{self.plan.name}/{number}" == os.environ["FAIL_IN"]:
        os._exit(9)
    return epoch(self, number, advance)

def counting(self, items):
    seen["images"] += len(items)
    return view(self, items)

Trainer._stage, TrainingLoop.train_epoch, Augmenter.__call__ = noting, failing, counting
main()
"""


# One process fails in a training step. As can happen with NCCL, both destroying the group and exiting block.
FAILING = """
import atexit, os, sys, threading
from torch import distributed
import farzoo
from farzoo.cli import main
from farzoo.training import distributed as ours
from farzoo.training.loop import TrainingLoop

def failing(self, items):
    raise {error}

distributed.destroy_process_group = threading.Event().wait
if os.environ["RANK"] == "{rank}":
    TrainingLoop.train_step, ours._SECONDS_TO_EXIT = failing, 1
    atexit.register(threading.Event().wait)
{call}
"""

# Trains twice, where only the leader has bf16, and notes the precisions and the threads that are left.
TWICE = """
import gc, json, os, sys, threading
from pathlib import Path
import torch
import farzoo
from farzoo.training.loop import TrainingLoop

rank, seen, step = os.environ["RANK"], {"precisions": [], "threads": []}, TrainingLoop.train_step
torch.cpu.get_capabilities = lambda: {"avx512_bf16": rank == "0"}

def noting(self, items):
    seen["precisions"].append(self.ctx.runtime.precision)
    self.cycle = self
    return step(self, items)

TrainingLoop.train_step = noting
gc.disable()
for _ in range(2):
    farzoo.train("fast", sys.argv[2], settings=json.loads(sys.argv[3]), device="cpu", report=False)
    seen["threads"] += [thread.name for thread in threading.enumerate()]
    seen["threads"] += [name.read_text() for name in Path("/proc/self/task").glob("*/comm")]
Path(f"seen{rank}.json").write_text(json.dumps(seen))
"""


def torchrun(*arguments, fail_in="", script=WATCHED):
    """By default, each process has a folder and a cache of its own, as on two machines."""
    Path("watched.py").write_text(script)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    launch = ["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    command = [sys.executable, "-m", "torch.distributed.run", *launch, Path("watched.py").absolute()]
    loopback = {"GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo", "FAIL_IN": fail_in}
    return subprocess.run(
        [*command, "train", *map(str, arguments), "--device=cpu", "--no-report", "--json"],
        env=os.environ | loopback,
        capture_output=True,
        text=True,
        timeout=600,
    )


def seen():
    return [json.loads(Path(f"seen{rank}.json").read_text()) for rank in (0, 1)]


def test_replicas_stay_identical_one_writes_and_a_killed_run_resumes(defects):
    arguments = ["jujube-farnet", "--data", defects, *as_flags(shrunk("jujube-farnet"))]
    whole = torchrun(*arguments, "--out=whole")
    assert whole.returncode == 0, whole.stderr
    assert json.loads(whole.stdout)["task"] == "multi-label"
    leader, follower = (notes["stages"] for notes in seen())
    assert leader == follower
    assert [name for name, _ in leader] == ["backbone", "head", "relation", "all"]
    assert not list(Path("machine1").iterdir())

    assert torchrun(*arguments, "--out=broken", fail_in="all/2").returncode != 0
    resumed = torchrun(*arguments, "--out=broken", "--resume")
    assert "Resuming in the stage 'all', after 1 epochs" in resumed.stderr
    whole, broken = (Path("machine0", run, "model.safetensors").read_bytes() for run in ("whole", "broken"))
    assert whole == broken


def test_features_are_shared_out_and_give_the_plain_model(classes):
    settings = shrunk("forest-ontobag")
    done = torchrun("forest-ontobag", "--data", classes, "--out=run", *as_flags(settings))
    assert done.returncode == 0, done.stderr
    leader, follower = seen()
    assert leader["stages"] == follower["stages"]
    members, training_images = 2, 27
    assert follower["images"] > 0
    assert leader["images"] + follower["images"] == members * training_images

    plain = farzoo.train("forest-ontobag", classes, settings=settings, device="cpu")
    together, alone = (Scored.load(Path(run, "test-scores.npz")) for run in ("machine0/run", plain))
    np.testing.assert_allclose(together.probabilities, alone.probabilities, atol=0.02)


@pytest.mark.parametrize(
    ("rank", "error", "printed", "from_cli"),
    [
        (1, "farzoo.FarzooError('The disk is full.')", "Error: The disk is full.", True),
        (0, "KeyboardInterrupt", "Stopped. To go on", True),
        (1, "ValueError('a bug')", "ValueError: a bug", False),
    ],
    ids=["command", "interrupt", "script"],
)
def test_an_error_in_one_process_is_printed_and_ends_the_job(defects, rank, error, printed, from_cli):
    settings = shrunk("fast")
    call = "main()" if from_cli else f"farzoo.train('fast', sys.argv[4], settings={settings}, device='cpu')"
    script = FAILING.format(rank=rank, error=error, call=call)
    done = torchrun("fast", "--data", defects, *as_flags(settings), script=script)
    assert done.returncode != 0
    assert printed in done.stderr


def test_unlike_processes_share_a_precision_and_leave_no_thread(defects):
    done = torchrun(defects, json.dumps(shrunk("fast", precision="bf16")), script=TWICE)
    assert done.returncode == 0, done.stderr
    for notes in seen():
        assert set(notes["precisions"]) == {"fp32"}
        assert [name for name in notes["threads"] if "gloo" in name or "farzoo" in name] == []


def test_a_named_gpu_is_refused(monkeypatch):
    for name, value in {"TORCHELASTIC_RUN_ID": "none", "WORLD_SIZE": "2"}.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(farzoo.FarzooError, match="CUDA_VISIBLE_DEVICES"):
        farzoo.train("fast", "anywhere", device="cuda:1")

"""Predictions on one local cluster, which these tests share in their order."""

import ipaddress
import os
import secrets
import shutil
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
import ray

import farzoo
from farzoo import FarzooError
from farzoo.ray import workers
from farzoo.ray.cluster import LOCAL, ray_cluster
from tiny import shrunk

psutil = pytest.importorskip("psutil")  # Ray brings its own copy


@pytest.fixture(scope="module")
def model(classes, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FARZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
        out = tmp_path_factory.mktemp("runs") / "run"
        return farzoo.train("fast", classes, out=out, settings=shrunk("fast"), device="cpu").folder


@pytest.fixture(scope="module")
def cluster():
    """Gives a function that lists the cluster's processes, and one that stops it."""
    earlier = set(psutil.Process().children(recursive=True))
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("RAY_AUTH_TOKEN", secrets.token_hex(32))  # or Ray would use the home folder's
        patch.setenv("RAY_OVERRIDE_RESOURCES", '{"CPU": 2}')  # two workers, on any machine
        stack.enter_context(ray_cluster(LOCAL))
        yield lambda: set(psutil.Process().children(recursive=True)) - earlier, stack.close


@pytest.fixture
def photos(classes):
    """Relative paths, with unreadable files among them, and one file twice."""
    shutil.copytree(classes, "photos")
    Path("photos/green/empty.png").touch()
    return ["photos", "absent.jpg", "photos/red/0.png"]


def employ(kind, monkeypatch):
    predict = workers._predict
    monkeypatch.setattr(workers, "_predict", lambda worker, *rest: predict(kind(**vars(worker)), *rest))


def test_every_row_comes_once_and_in_order_though_a_worker_dies(
    cluster, model, photos, monkeypatch, capsys, caplog
):
    deaths = Path("deaths").absolute()

    class Mortal(workers.Worker):
        def predict(self, task):
            result = super().predict(task)
            if b"empty.png" in task and not deaths.exists():
                deaths.touch()
                os._exit(1)
            return result

    employ(Mortal, monkeypatch)
    monkeypatch.setattr(workers, "FILES_PER_TASK", 16)
    monkeypatch.setattr(workers, "CORES_PER_WORKER", 1)
    made = farzoo.predict_on_ray(model, photos, device="cpu")
    on_ray, plain = list(made), farzoo.load(model, device="cpu").predict(photos)
    assert "worker died" in caplog.text
    assert capsys.readouterr().out == ""
    assert made.count == len(plain) == 48
    for one, other in zip(on_ray, plain, strict=True):
        assert (one.image, one.labels, one.review, one.error) == (
            other.image,
            other.labels,
            other.review,
            other.error,
        )
        assert one.scores == pytest.approx(other.scores, abs=1e-5)
    assert sum(one.error is not None for one in on_ray) == 2


def test_images_that_a_worker_cannot_see_stop_the_run(cluster, model, photos, monkeypatch):
    missing = workers.Prediction("photos/blue/0.png", "id", error=workers.MISSING)

    class Elsewhere(workers.Worker):
        def predict(self, task):
            return [missing]

    employ(Elsewhere, monkeypatch)
    with pytest.raises(FarzooError, match=r"cannot see .*0\.png"):
        list(farzoo.predict_on_ray(model, photos, device="cpu"))


def test_a_workers_allocator_is_tuned(cluster, model, photos, monkeypatch):
    class Reporting(workers.Worker):
        def predict(self, task):
            # As it was when the process started, which is when glibc reads it.
            return FarzooError(str(psutil.Process().environ().get("MALLOC_MMAP_MAX_")))

    employ(Reporting, monkeypatch)
    with pytest.raises(FarzooError, match=r"^0$"):
        list(farzoo.predict_on_ray(model, photos, device="cpu"))


def test_the_command_joins_a_cluster_by_its_address(cluster, model, photos):
    address = ray.get_runtime_context().gcs_address
    command = [sys.executable, "-m", "farzoo", "predict", model, *photos, "--device=cpu", f"--ray={address}"]
    result = subprocess.run(command, capture_output=True, text=True, check=False, timeout=600)
    assert result.returncode == 1, result.stderr
    assert len(result.stdout.splitlines()) == 1 + 48
    assert "2 of 48 files could not be read" in result.stderr


def test_the_cluster_keeps_to_loopback_and_leaves_no_process(cluster):
    processes, stop = cluster
    running, ends, commands = processes(), set(), ""
    for process in running:
        with suppress(psutil.NoSuchProcess):
            commands += " ".join(process.cmdline())
            ends |= {end.ip for link in process.net_connections() for end in (link.laddr, link.raddr) if end}
    assert ends
    assert all(ipaddress.ip_address(end.removeprefix("::ffff:")).is_loopback for end in ends), ends
    assert "raylet" in commands
    assert "dashboard.py" not in commands  # the process that probes metadata services
    stop()
    _, alive = psutil.wait_procs(running, timeout=30)
    assert [process for process in alive if process.status() != psutil.STATUS_ZOMBIE] == []

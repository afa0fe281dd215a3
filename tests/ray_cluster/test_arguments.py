"""What `--ray` does before any cluster starts."""

import os
import socket
from pathlib import Path
from pkgutil import resolve_name

import pytest
import ray
from typer.testing import CliRunner

from farzoo import FarzooError
from farzoo.cli.app import app
from farzoo.ray.cluster import _PATCHES, ray_cluster
from farzoo.ray.workers import Worker, plan_workers


@pytest.mark.parametrize(
    ("args", "expected"),
    [
        ("m photos --ray", "m photos local"),
        ("m --ray photos", "m photos local"),
        ("m --ray photos more", "m photos,more local"),
        ("m photos --ray --json", "m photos local"),
        ("m photos --ray head:6379", "m photos head:6379"),
        ("--ray head:6379 m photos", "m photos head:6379"),
        ("m photos --ray=auto", "m photos auto"),
        ("m photos --ray auto", "is an address and a path"),
    ],
)
def test_a_path_is_never_taken_for_the_address(args, expected, monkeypatch):
    def echo(model, paths, address, device):
        raise FarzooError(f"{model} {','.join(map(str, paths))} {address}")

    monkeypatch.setattr("farzoo.api.predict.predict_on_cluster", echo)
    for folder in ("photos", "auto"):
        Path(folder).mkdir()
    assert expected in CliRunner().invoke(app, ["predict", *args.split()]).stderr


def test_a_wrong_address_is_refused_at_once():
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        for address, message in (
            (f"127.0.0.1:{deaf.getsockname()[1]}", "No Ray cluster answers"),
            (f"ray://127.0.0.1:{deaf.getsockname()[1]}", "no Ray address"),
            ("photso/", "no Ray address"),
        ):
            with pytest.raises(FarzooError, match=message), ray_cluster(address):
                pass


@pytest.mark.parametrize("name", _PATCHES)
def test_nothing_starts_if_ray_has_lost_a_private_name(name, monkeypatch):
    monkeypatch.setattr(ray, "init", lambda *_, **__: pytest.fail("Ray was started"))
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "false")
    others = {other: resolve_name(other) for other in _PATCHES if other != name}
    monkeypatch.delattr(name)
    environment = dict(os.environ)
    with pytest.raises(FarzooError, match=name), ray_cluster("local"):
        pass
    assert {other: resolve_name(other) for other in others} == others
    assert os.environ == environment


@pytest.mark.parametrize(
    ("machines", "model", "device", "expected"),
    [
        ([{"CPU": 1}], "m.safetensors", "auto", (1, {"num_cpus": 1})),
        ([{}, {"CPU": 16}, {"CPU": 6}], "m.safetensors", "auto", (5, {"num_cpus": 4})),
        ([{"CPU": 8}, {"CPU": 8, "GPU": 2}], "m.safetensors", "auto", (2, {"num_gpus": 1})),
        ([{"CPU": 8, "GPU": 2}], "m.safetensors", "cpu", (2, {"num_cpus": 4})),
        ([{"CPU": 8}, {"CPU": 8, "GPU": 2}], "m.onnx", "auto", (2, {"num_cpus": 8})),
    ],
)
def test_workers_fit_the_machines(machines, model, device, expected):
    assert plan_workers(machines, Worker(Path(model), "id", Path(), device)) == expected


def test_a_gpu_that_the_cluster_lacks_is_not_waited_for():
    with pytest.raises(FarzooError, match="no GPU"):
        plan_workers([{"CPU": 8}], Worker(Path("m.safetensors"), "id", Path(), "cuda"))


def test_a_worker_that_cannot_see_the_model_says_so():
    assert "same paths" in str(Worker(Path("elsewhere.safetensors"), "id", Path(), "cpu").predict(b"a.png"))

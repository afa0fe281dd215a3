"""What `--ray` does before any cluster starts."""

import socket
from pathlib import Path

import pytest
from typer.testing import CliRunner

from farzoo import FarzooError
from farzoo.api.ray import Worker, plan_workers
from farzoo.cli.app import app
from farzoo.ray.cluster import ray_cluster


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
    def broadcast(model, paths, *, address, device):
        raise FarzooError(f"{model} {','.join(map(str, paths))} {address}")

    monkeypatch.setattr("farzoo.api.ray.predict_on_ray", broadcast)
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
    assert "same paths" in str(Worker(Path("elsewhere.safetensors"), "id", Path(), "cpu").answer(b"a.png"))

"""`farzoo serve` as a user runs it."""

import json
import os
import re
import signal
import subprocess
import sys

import httpx
import pytest
from typer.testing import CliRunner

import farzoo
from farzoo.cli.app import app
from tiny import run_python, shrunk


@pytest.mark.skipif(os.name != "posix", reason="sends Ctrl+C as a signal")
def test_it_answers_as_predict_does_and_stops_quietly(defects):
    run = farzoo.train("fast", defects, out="run", settings=shrunk("fast"), device="cpu").folder
    photos = sorted(defects.glob("*.png"))[:20]
    printed = CliRunner().invoke(app, ["predict", str(run), *map(str, photos), "--json", "--device=cpu"])

    command = [sys.executable, "-m", "farzoo", "serve", run, "--port=0", "--device=cpu"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env={**os.environ, "FARZOO_TOKEN": "a-token"}, **pipes) as server:
        try:
            url = re.search(r"http://127\.0\.0\.1:\d+", server.stderr.readline())[0]
            files = [("images", (photo.name, photo.read_bytes())) for photo in photos]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as http:
                assert http.post("/predict", files=files).status_code == 401
                rows = http.post("/predict", files=files, headers={"Authorization": "Bearer a-token"}).json()
            server.send_signal(signal.SIGINT)
            assert (*server.communicate(timeout=60), server.returncode) == ("", "", 0)
        finally:
            server.kill()

    for photo, row, expected in zip(photos, rows, json.loads(printed.stdout), strict=True):
        assert row == expected | {"image": photo.name, "scores": pytest.approx(expected["scores"], abs=1e-4)}


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    result = CliRunner().invoke(app, ["serve", "no-model"])
    assert result.exit_code == 2
    assert 'pip install ".[serve]"' in result.stderr


def test_the_server_needs_no_torch():
    code = "import sys, farzoo.api.serve, farzoo.serving.app, farzoo.serving.server; print(*sys.modules)"
    loaded = set(run_python(code).stdout.split())
    assert "fastapi" in loaded
    assert not {"torch", "sklearn", "matplotlib"} & loaded

"""Real servers on loopback, around a model so plain that a test knows its answers."""

import io
import socket
import threading
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPResponse

import httpx
import numpy as np
import pytest
import uvicorn
from PIL import Image

from farzoo.data.input_spec import InputSpec
from farzoo.inference.decision import Decision
from farzoo.inference.predictor import Predictor
from farzoo.inference.record import Record
from farzoo.registry.resolve import resolve_recipe
from farzoo.serving.access import Access, url_of
from farzoo.serving.app import create_app
from farzoo.serving.batching import Batcher
from farzoo.serving.limits import Limits
from farzoo.serving.server import create_server, run

PATIENCE = 60


class Colours:
    """Scores an image by its mean red, green and blue. A test can hold it at work by clearing `free`."""

    def __init__(self):
        self.batches = []
        self.failure = None
        self.busy, self.free = threading.Event(), threading.Event()
        self.free.set()

    def __call__(self, images):
        self.batches.append(len(images))
        self.busy.set()
        assert self.free.wait(PATIENCE)
        if self.failure:
            raise self.failure
        return (images.mean(axis=(1, 2)) / 255).astype(np.float32), np.zeros(len(images), np.float32)


@dataclass
class Running:
    url: str
    http: httpx.Client
    predictor: Predictor
    inner: uvicorn.Server
    stack: ExitStack

    def connect(self, data=b""):
        """A bare connection, for clients that stall or vanish."""
        address = ("127.0.0.1", httpx.URL(self.url).port)
        connection = self.stack.enter_context(socket.create_connection(address, PATIENCE))
        connection.sendall(data)
        return connection

    def begin_post(self, length, body=b"", headers=""):
        head = f"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n{headers}\r\n"
        return self.connect(head.encode() + body)

    @staticmethod
    def status(connection):
        with closing(HTTPResponse(connection)) as response:
            response.begin()
            response.read()
            return response.status


@pytest.fixture
def predictor_of():
    def make(labels=("red", "green", "blue"), taxonomy=None, synthetic=False):
        task = "single-label" if taxonomy else "multi-label"
        record = Record(
            id="12345678",
            recipe=resolve_recipe("fast"),
            task=task,
            labels=labels,
            counts=(1, 1, 1),
            taxonomy=taxonomy,
            decoding=InputSpec(height=8, width=12, trained_sides=(18, 18)),
            decision=Decision(task=task, thresholds=(0 if taxonomy else 0.5,) * 3, margin=0.6),
            plugins={},
            synthetic=synthetic,
        )
        return Predictor(record, Colours(), batch_size=4)

    return make


@contextmanager
def _running(predictor, token, limits):
    access, batcher = Access("127.0.0.1", token), Batcher(predictor)
    with access.listen(0) as listener:
        server = create_server(create_app(predictor.record, batcher, access, limits), limits.timeout)
        url, thread = url_of(listener), threading.Thread(target=run, args=(server, listener, batcher))
        thread.start()
        try:
            with ExitStack() as stack:
                http = httpx.Client(base_url=url, trust_env=False, timeout=PATIENCE)
                assert stack.enter_context(http).get("/health").status_code == 200
                yield Running(url, http, predictor, server, stack)
        finally:
            predictor.score.free.set()
            server.should_exit = True
            thread.join()


@pytest.fixture
def start(predictor_of, caplog):
    with ExitStack() as servers:
        yield lambda predictor=None, token=None, **limits: servers.enter_context(
            _running(predictor or predictor_of(), token, Limits(**limits))
        )
    assert [record for record in caplog.get_records("call") if record.exc_info] == []


@pytest.fixture(scope="session")
def png():
    def encode(colour, size=(20, 16)):
        file = io.BytesIO()
        Image.new("RGB", size, colour).save(file, "PNG")
        return file.getvalue()

    return encode

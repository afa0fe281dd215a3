"""Many clients, slow clients and clients that vanish."""

import io
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest

from farzoo.data.images import decode_with_hints
from farzoo.serving import batching
from farzoo.serving.batching import Batcher


@contextmanager
def running(predictor):
    with ThreadPoolExecutor(1) as thread, closing(Batcher(predictor)) as batcher:
        thread.submit(batcher.run)
        yield batcher


def wait_until(holds):
    for _ in range(6000):
        if holds():
            return
        time.sleep(0.01)
    pytest.fail("It never came about.")


def test_each_of_sixteen_clients_gets_its_own_answers(start, png):
    http = start().http

    def red_of(level):
        (row,) = http.post("/predict", files={"images": (f"{level}.png", png((level, 0, 0)))}).json()
        return row["image"], round(255 * row["scores"]["red"])

    with ThreadPoolExecutor(16) as clients:
        assert list(clients.map(red_of, range(160))) == [(f"{level}.png", level) for level in range(160)]


def test_overload_is_refused_before_the_body_is_sent_and_health_still_answers(start, png):
    server, image = start(max_requests=1), png("red")
    model = server.predictor.score
    model.free.clear()
    first = server.begin_post(len(image), image)
    assert model.busy.wait(60)

    assert server.status(server.begin_post(1000)) == 503
    refused = server.http.post("/predict", content=bytes(5_000_000))
    assert (refused.status_code, refused.headers["Retry-After"]) == (503, "1")
    assert server.http.get("/health").json() == {"status": "ok"}

    model.free.set()
    assert server.status(first) == 200
    assert server.http.post("/predict", content=image).status_code == 200


def test_a_stalled_upload_loses_its_place(start, png):
    server = start(max_requests=1, timeout=1)
    assert server.status(server.begin_post(1000, b"the start")) == 408
    assert server.status(server.begin_post(len(png("red")), png("red"))) == 200


def test_silent_connections_are_closed_but_not_one_that_waits_for_the_model(start, png):
    server = start(timeout=1)
    server.predictor.score.free.clear()
    waiting = server.begin_post(len(png("red")), png("red"))
    refused = server.begin_post(10**12)
    assert server.status(refused) == 413
    refused.sendall(b"more of the body")
    for silent in (refused, server.connect(), server.connect(b"POST /predict HT")):
        assert silent.recv(1) == b""
    server.predictor.score.free.set()
    assert server.status(waiting) == 200


@pytest.mark.parametrize("missing", [0, 10], ids=["while it waits", "in its upload"])
def test_a_client_that_hangs_up_frees_its_place(start, png, missing):
    server, image = start(max_requests=1, timeout=600), png("red")
    server.predictor.score.free.clear()
    client = server.begin_post(len(image) + missing, headers="Expect: 100-continue\r\n")
    assert b"100 Continue" in client.recv(100)
    client.sendall(image)
    assert server.http.post("/predict").status_code == 503
    client.close()
    wait_until(lambda: server.http.post("/predict").status_code == 422)


def test_a_client_that_never_reads_its_answers_is_cut_off(start):
    server = start(timeout=1)
    client = server.connect(b"GET /docs HTTP/1.1\r\nHost: localhost\r\n\r\n" * 1500)
    assert client.recv(12) == b"HTTP/1.1 200"
    wait_until(lambda: not server.inner.server_state.connections)
    assert server.inner.server_state.total_requests < 1500


def test_stopping_finishes_the_requests_in_progress(start, png):
    server = start()
    model = server.predictor.score
    model.free.clear()
    client = server.begin_post(len(png("red")), png("red"))
    assert model.busy.wait(60)
    server.inner.should_exit = True
    wait_until(lambda: not server.inner.servers[0].is_serving())
    model.free.set()
    assert server.status(client) == 200


def test_waiting_images_share_batches_and_are_decoded_only_a_little_ahead(predictor_of, png):
    predictor = predictor_of()
    model, files = predictor.score, [io.BytesIO(png("red")) for _ in range(40)]
    model.free.clear()
    with running(predictor) as batcher:
        answers = [batcher.submit("first", io.BytesIO(png("red")))]
        assert model.busy.wait(60)
        answers += [batcher.submit("later", file) for file in files]
        wait_until(batcher._ready.full)
        read = sum(file.tell() > 0 for file in files)
        for answer in answers[21:]:
            answer.cancel()
        model.free.set()
        assert [answer.result(60).labels for answer in answers[:21]] == [["red"]] * 21
    assert read <= 2 * predictor.batch_size + batching.WORKERS
    assert (model.batches[:3], sum(model.batches)) == ([1, 4, 4], 21)


def test_huge_images_are_decoded_one_at_a_time_while_small_ones_pass(predictor_of, png, monkeypatch):
    huge, begun, go_on = png("red", (40, 40)), [], threading.Event()

    def held(sources, spec):
        if sources == [huge]:
            begun.append(huge)
            go_on.wait(60)
        return decode_with_hints(sources, spec)

    for name, value in {"HUGE_PIXELS": 1000, "WORKERS": 3, "decode_with_hints": held}.items():
        monkeypatch.setattr(batching, name, value)
    with running(predictor_of()) as batcher:
        answers = [batcher.submit("", io.BytesIO(image)) for image in (huge, huge, png("blue"))]
        wait_until(lambda: begun and answers[2].done())
        at_once = len(begun)
        go_on.set()
        assert [answer.result(60).labels for answer in answers] == [["red"], ["red"], ["blue"]]
    assert at_once == 1

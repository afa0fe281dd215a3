"""Who gets an answer, and where the server agrees to listen."""

import errno
import socket
from unittest.mock import Mock

import pytest

import farzoo
from farzoo import FarzooError
from farzoo.serving.access import Access

TOKEN = "a-token-of-some-length"


@pytest.fixture
def bind(monkeypatch):
    """Stands in for binding, so that no test listens beyond loopback."""
    monkeypatch.delenv("FARZOO_TOKEN", raising=False)
    monkeypatch.setattr(socket, "create_server", Mock())
    return socket.create_server


def test_with_a_token_the_model_is_closed_and_the_rest_tells_nothing_of_it(start, predictor_of, png):
    server = start(predictor_of(labels=("secret-crack", "b", "c")), token=TOKEN)
    for wrong in (b"", b"Bearer ", b"Bearer \xe9", f"Bearer {TOKEN[:-1]}".encode(), TOKEN.encode()):
        headers = {"Authorization": wrong.strip()}
        assert server.http.get("/model", headers=headers).status_code == 401
        assert server.http.post("/predict", content=png("red"), headers=headers).status_code == 401
    assert server.status(server.begin_post(1000)) == 401
    for route in ("/", "/docs", "/openapi.json", "/health"):
        page = server.http.get(route).raise_for_status().text
        assert not any(secret in page for secret in (TOKEN, "secret-crack", "12345678"))
    right = {"Authorization": f"Bearer {TOKEN}", "Host": "line-pc.example"}
    assert server.http.post("/predict", content=png("red"), headers=right).status_code == 200


def test_without_a_token_other_sites_are_refused(start, png):
    server = start()

    def statuses(**headers):
        posted = server.http.post("/predict", content=png("red"), headers=headers)
        return {posted.status_code, server.http.get("/model", headers=headers).status_code}

    for host in ("localhost:8000", "LOCALHOST", "127.0.0.1:9", "[::1]:8000"):
        assert statuses(Host=host) == statuses(Host=host, Origin=f"http://{host}") == {200}
    for host in ("site.example", "127.0.0.1.site.example", "localhost.site.example:8000", "[", ""):
        assert statuses(Host=host) == statuses(Host=host, Origin=f"http://{host}") == {403}
    for origin in ("https://site.example", "null", "http://127.0.0.1:9"):
        assert statuses(Origin=origin) == {403}


@pytest.mark.parametrize("host", ["0.0.0.0", "0", "192.0.2.1"])
def test_beyond_loopback_a_token_is_required(bind, host, monkeypatch):
    monkeypatch.setenv("FARZOO_TOKEN", "")
    with pytest.raises(FarzooError, match="FARZOO_TOKEN"):
        farzoo.serve("no-model", host=host)
    bind.assert_not_called()


def test_a_short_token_is_warned_of(bind, caplog):
    assert Access("0.0.0.0", TOKEN).listen(8000) is bind.return_value
    assert not caplog.text
    Access("0.0.0.0", "short").listen(8000)
    assert "guessed" in caplog.text


def test_a_host_that_is_not_this_computer(bind, monkeypatch):
    bind.side_effect = OSError(errno.EADDRNOTAVAIL, "")
    with pytest.raises(FarzooError, match="not a name or address of this computer"):
        farzoo.serve("no-model", host="192.0.2.1", token=TOKEN)
    monkeypatch.setattr(socket, "getaddrinfo", Mock(side_effect=socket.gaierror))
    with pytest.raises(FarzooError, match="'typo' is not a name or address"):
        farzoo.serve("no-model", host="typo")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"host": "a..b"}, "not a name or address"),
        ({"port": 70_000}, "--port must lie between"),
        ({"token": ""}, "A token is ASCII"),
        ({"token": "two words"}, "A token is ASCII"),
        ({"max_requests": 0}, "--max-requests must be"),
        ({"timeout": float("nan")}, "--timeout must be"),
    ],
)
def test_bad_options(bind, options, message):
    with pytest.raises(FarzooError, match=message):
        farzoo.serve("no-model", **options)


def test_a_taken_port():
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(FarzooError, match="another --port"):
        farzoo.serve("no-model", port=other.getsockname()[1])

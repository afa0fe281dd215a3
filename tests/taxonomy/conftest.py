import socket
from pathlib import Path

import pytest

TURTLE_PREFIXES = """
@prefix : <http://example.org/plants#> .
@prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix skos: <http://www.w3.org/2004/02/skos/core#> .
@prefix oio: <http://www.geneontology.org/formats/oboInOwl#> .
"""


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    """Tables of candidates are written in the working folder."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    attempts = []

    def refuse(*address, **_):
        attempts.append(address)
        raise OSError("no network in these tests")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    yield
    assert attempts == []


@pytest.fixture
def write():
    def write(name, text, encoding="utf-8"):
        Path(name).write_bytes(text.encode(encoding))
        return Path(name)

    return write


@pytest.fixture
def turtle(write):
    return lambda statements: write("plants.ttl", TURTLE_PREFIXES + statements)

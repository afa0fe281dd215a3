from importlib.metadata import EntryPoint, entry_points
from types import SimpleNamespace

import pytest

from farzoo.parts import PartSpec, hookimpl
from farzoo.registry import catalog


def offering(name, takes="maps"):
    @hookimpl
    def farzoo_heads():
        return [PartSpec(name=name, summary="A head", target="nowhere:Head", takes=takes, gives="vector")]

    return type("Plugin", (), {"farzoo_heads": staticmethod(farzoo_heads)})


@pytest.fixture
def with_plugins(monkeypatch):
    def discover(**loaders):
        package = SimpleNamespace(name="third-party", version="1.0")
        points = [SimpleNamespace(name=name, dist=package, load=load) for name, load in loaders.items()]
        monkeypatch.setattr(catalog, "entry_points", lambda group: [*points, *entry_points(group=group)])
        return catalog.catalog.__wrapped__()

    return discover


def test_a_broken_plugin_is_named_and_stops_no_other(with_plugins, caplog):
    found = with_plugins(
        a_broken=EntryPoint("x", "not_installed", "farzoo").load, good=lambda: offering("new")
    )
    assert "'a_broken' failed to load" in caplog.text
    assert found.find("head", "new").plugin.package == "third-party"


def test_a_plugin_cannot_take_a_name(with_plugins, caplog):
    assert with_plugins(a=lambda: offering("pool")).find("head", "pool").plugin.name == "baselines"
    assert "Plugin 'a' offers the head 'pool'" in caplog.text


def test_a_part_that_cannot_fill_its_slot_is_refused(with_plugins, caplog):
    assert "odd" not in with_plugins(a=lambda: offering("odd", takes="images")).of_kind("head")
    assert "takes 'maps'" in caplog.text

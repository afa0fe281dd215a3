import pytest

from farzoo.workflows import report
from tiny import draw_classes, draw_defects


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """No test sees the user's cache or runs, or another test's."""
    monkeypatch.setenv("FARZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))


@pytest.fixture(scope="session", autouse=True)
def no_reports():
    """A report takes longer than a tiny run. Gives the real function, for the tests that want one."""
    with pytest.MonkeyPatch.context() as patch:
        real = report.attempt
        patch.setattr(report, "attempt", lambda draw: None)
        yield real


@pytest.fixture(scope="session")
def defects(tmp_path_factory):
    return draw_defects(tmp_path_factory.mktemp("defects"))


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    return draw_classes(tmp_path_factory.mktemp("classes"))

import errno
from contextlib import contextmanager
from pathlib import Path

import pytest

from farzoo.reports import drawing
from tiny import draw_classes, draw_defects


@pytest.fixture(autouse=True)
def own_folders(tmp_path_factory, monkeypatch):
    """No test sees the user's cache or runs, or another test's."""
    monkeypatch.setenv("FARZOO_CACHE", str(tmp_path_factory.mktemp("cache")))
    monkeypatch.chdir(tmp_path_factory.mktemp("work"))


@pytest.fixture(scope="session", autouse=True)
def no_reports():
    """A report takes far longer than a tiny run, so this process draws one only for a test that asks.

    Wherever one is drawn, in a subprocess too, a failure is an error. Gives the function that it replaces.
    """
    with pytest.MonkeyPatch.context() as patch:
        real = drawing.attempt
        patch.setenv("FARZOO_STRICT_REPORTS", "1")
        patch.setattr(drawing, "attempt", lambda draw: None)
        yield real


@pytest.fixture
def reports(no_reports, monkeypatch):
    """Reports are drawn, as they are for a user."""
    monkeypatch.setattr(drawing, "attempt", no_reports)


@pytest.fixture
def lock():
    """Within its block, files of these names behave as on Windows while another program has them open."""

    @contextmanager
    def locking(*names, readable=True):
        def guarded(method, place):
            def call(*args, **keywords):
                if Path(args[place]).name in names:
                    raise PermissionError(errno.EACCES, "Permission denied")
                return method(*args, **keywords)

            return call

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Path, "replace", guarded(Path.replace, 1))
            if not readable:
                patch.setattr(Path, "open", guarded(Path.open, 0))
            yield

    return locking


@pytest.fixture
def any_precision(monkeypatch):
    """Lets this CPU emulate bf16 and fp16."""
    monkeypatch.setattr("farzoo.model.runtime.native_precisions", lambda device: ("fp32", "bf16", "fp16"))


@pytest.fixture(scope="session")
def defects(tmp_path_factory):
    return draw_defects(tmp_path_factory.mktemp("defects"))


@pytest.fixture(scope="session")
def classes(tmp_path_factory):
    return draw_classes(tmp_path_factory.mktemp("classes"))

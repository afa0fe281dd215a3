import importlib
import sys
import textwrap

import pytest

from farzoo.registry.catalog import catalog


@pytest.fixture
def restart(monkeypatch):
    """Gives a function that forgets all plugins but farzoo's own, as a new process would."""

    def forget():
        for name in [name for name in sys.modules if name.startswith(("farzoo_acme", "third_party"))]:
            del sys.modules[name]
        importlib.invalidate_caches()
        catalog.cache_clear()

    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield forget
    forget()


@pytest.fixture
def install(tmp_path, monkeypatch, restart):
    """Gives a function that lays modules out as pip would, for this process and those that it starts."""
    sys.path.insert(0, str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))

    def write(plugin, hooks, package="third_party", **modules):
        metadata = tmp_path / f"{package}-1.0.dist-info"
        files = {
            metadata / "METADATA": f"Metadata-Version: 2.1\nName: {package}\nVersion: 1.0\n",
            metadata / "entry_points.txt": f"[farzoo]\n{plugin} = {package}\n",
            tmp_path / package / "__init__.py": hooks,
        } | {tmp_path / package / f"{name}.py": text for name, text in modules.items()}
        for path, text in files.items():
            path.parent.mkdir(exist_ok=True)
            path.write_text(textwrap.dedent(text))
        restart()

    return write

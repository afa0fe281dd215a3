import pytest


@pytest.fixture
def contents():
    """A function that gives every file under a folder, as its relative path and its bytes."""
    return lambda folder: {
        path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }

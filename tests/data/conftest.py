import pytest

from data.making import TRUTH, read, touch


@pytest.fixture
def read_csv(tmp_path):
    """Reads this text as labels.csv, beside the images a.jpg to d.jpg."""
    touch(tmp_path, *TRUTH)

    def run(text, saved_as="utf-8", **options):
        (tmp_path / "labels.csv").write_bytes(text.encode(saved_as))
        return read(tmp_path, **options)

    return run

"""A plugin brings a reader."""

from pathlib import Path

import pytest

import farzoo
from data.making import photo
from pages import blocks

(READER,) = (block.text for block in blocks("docs/plugins.md") if "farzoo_readers" in block.text)


def test_the_reader_in_the_docs_reads_its_format(install):
    Path("data/photos").mkdir(parents=True)
    for number in range(10):
        photo(number).save(f"data/photos/{number}.jpg")
    Path("data/photos/day.grades").write_text("".join(f"{n}.jpg {'AB'[n < 3]}\n" for n in range(10)))
    install("grades", READER)
    for data in ("data", "data/photos/day.grades"):
        assert farzoo.check(data).label_counts() == {"A": 7, "B": 3}
    assert farzoo.check_plugin("grades")["passed"]


@pytest.mark.parametrize("function", ["recognises", "read"])
def test_a_reader_that_lacks_a_function_fails_the_check(install, function):
    install("grades", READER.replace(f"def {function}(", "def other("))
    assert f"no function `{function}`" in str(farzoo.check_plugin("grades")["checked"])

"""Following the options that a message advises."""

import re

import pytest

from data.making import read
from farzoo.errors import FarzooError


def options_in(message):
    return [{key: value} for key, value in re.findall(r"--set data\.(\w+)=([\w-]+)", message)]


def advised(folder, cause):
    """Reading must stop with this cause. Gives the table that each advised option leads to."""
    with pytest.raises(FarzooError, match=cause) as caught:
        read(folder)
    return [read(folder, **option) for option in options_in(str(caught.value))]

"""Following the options that a message advises."""

import re

import pytest

from data.making import read
from farzoo.errors import FarzooError


def options_in(message):
    found = re.findall(r"--set data\.(\w+)=(?:'([^']*)'|([\w-]+))", message)
    return [{key: quoted or bare} for key, quoted, bare in found]


def advised(folder, cause):
    """Reading must stop with this cause. Gives the table that each advised option leads to."""
    with pytest.raises(FarzooError, match=cause) as caught:
        read(folder)
    return [read(folder, **option) for option in options_in(str(caught.value))]

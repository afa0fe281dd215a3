"""Only the command line may tune the process's allocator."""

import platform

import pytest

from tiny import run_python, shrunk

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")

# ctypes reports each C function that is looked up.
WATCH = """
import sys
used = set()
sys.addaudithook(lambda event, args: used.add(args[1]) if event == "ctypes.dlsym" else None)
"""
API = """
import farzoo
run = farzoo.train("fast", sys.argv[1], settings={settings!r}, device="cpu", report=False)
assert farzoo.load(run, device="cpu").predict(sys.argv[1])
print(sorted(used & {{"mallopt", "malloc_trim"}}))
"""
COMMAND = """
import threading, time
from farzoo.cli import app, heap, main

def command(prog_name):
    while "malloc_trim" not in used:
        time.sleep(0.01)
    sys.exit(2)

app.app, heap._SECONDS_BETWEEN_TRIMS = command, 0.01
try:
    main()
finally:
    print("mallopt" in used, threading.active_count())
"""


def test_the_python_api_leaves_the_allocator_alone(classes):
    result = run_python(WATCH + API.format(settings=shrunk("fast")), classes)
    assert result.stdout == "[]\n", result.stderr


def test_the_command_line_tunes_and_trims_and_joins_its_thread():
    result = run_python(WATCH + COMMAND, timeout=120)
    assert (result.stdout, result.returncode) == ("True 1\n", 2), result.stderr

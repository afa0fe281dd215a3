"""The command line. A command imports its workflow when it runs, so that `--help` is instant."""

import io
import sys


def main() -> None:
    from farzoo.cli.app import app
    from farzoo.cli.heap import tuned_heap

    # Windows would write a pipe in its legacy code page, which cannot hold every label.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
    with tuned_heap():
        app(prog_name="farzoo")

"""What all commands share: flags, the two output streams, progress bars and error handling."""

import inspect
import json
import logging
import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer
from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn
from rich.table import Table

from farzoo.errors import FarzooError, is_out_of_memory
from farzoo.progress import Advance, display, log

_SECONDS_BETWEEN_LINES = 60
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Spells out control characters, so that a file name cannot steer the terminal."""
    return _CONTROL_CHARACTERS.sub(lambda match: repr(match[0])[1:-1], text)


class _PlainConsole(Console):
    """Prints every string as it is, since labels and file names may look like markup."""

    def render_str(self, text: str, **kwargs: Any) -> Any:
        return super().render_str(printable(text), **kwargs)


out = _PlainConsole(markup=False, emoji=False, highlight=False)
err = _PlainConsole(markup=False, emoji=False, highlight=False, stderr=True)

Json = Annotated[bool, typer.Option("--json", help="Print one JSON value instead of text.")]
Data = Annotated[Path | None, typer.Option(help="A labels file, or a folder of labelled images.")]
Images = Annotated[Path | None, typer.Option(help="The folder of a table's images, if not beside it.")]
TaxonomyFile = Annotated[Path | None, typer.Option("--taxonomy", help="An ontology or a child,parent table.")]
MapFile = Annotated[Path | None, typer.Option("--map", help="A class,concept table for the taxonomy.")]
Group = Annotated[
    str | None, typer.Option(help="A column or file-name pattern that names each image's group.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:1 or mps.")]
Settings = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Change one setting. May be repeated.")
]
SplitFrom = Annotated[Path | None, typer.Option(help="Keep the split of this earlier run.")]
Model = Annotated[
    str, typer.Argument(help="A run folder, a model file, or a recipe's name for its latest run.")
]
_Debug = Annotated[bool, typer.Option("--debug", help="Show a traceback on an error.")]


def parse_settings(settings: list[str] | None, **data_flags: Any) -> dict[str, Any]:
    """The `--set` values by dotted key, with the data flags that were given under `data.`."""
    parsed: dict[str, Any] = {}
    for setting in settings or []:
        key, equals, value = setting.partition("=")
        if not equals or not key.strip():
            raise FarzooError(f"--set takes KEY=VALUE, such as image_size=160, but was given '{setting}'.")
        parsed[key.strip()] = value
    return parsed | {f"data.{flag}": value for flag, value in data_flags.items() if value is not None}


def print_json(value: Any) -> None:
    typer.echo(json.dumps(value, indent=2, allow_nan=False))


def figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.3f}"


def new_table(*columns: str, text_columns: int = 1, title: str | None = None) -> Table:
    """A table whose first `text_columns` hold text, and the rest numbers."""
    table = Table(box=box.SIMPLE_HEAD, title=title, title_justify="left", pad_edge=False, show_edge=False)
    for place, column in enumerate(columns):
        table.add_column(column, justify="left" if place < text_columns else "right", overflow="fold")
    return table


def print_whole(title: str, table: Table) -> None:
    """Prints a table at its full width: a figure that is folded or cut is worse than a long line."""
    table.width = out.measure(table, options=out.options.update_width(10_000)).maximum
    out.print(title, soft_wrap=True)
    out.print(table, crop=False)


@contextmanager
def _progress_bar(description: str, total: int) -> Iterator[Advance]:
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
    )
    # Rows that are printed while a bar runs must still reach stdout.
    with Progress(*columns, console=err, transient=True, redirect_stdout=False) as bars:
        task = bars.add_task(printable(description), total=total)
        yield lambda steps: bars.advance(task, steps)


@contextmanager
def _progress_lines(description: str, total: int) -> Iterator[Advance]:
    """For a log file, which cannot show a bar."""
    start = said = time.monotonic()
    done = 0

    def advance(steps: int) -> None:
        nonlocal done, said
        done += steps
        if done and (now := time.monotonic()) - said > _SECONDS_BETWEEN_LINES:
            said = now
            err.print(
                f"{description}: {done}/{total}, about {(now - start) * (total - done) / done:.0f} s left"
            )

    yield advance


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(
            record.getMessage(), style="yellow" if record.levelno >= logging.WARNING else "", soft_wrap=True
        )


def command(function: Callable[..., None]) -> Callable[..., None]:
    """Gives a command `--debug`, messages and progress on stderr, and exit code 2 for a user's mistake."""

    @wraps(function)
    def run(*args: Any, debug: bool = False, **kwargs: Any) -> None:
        messages, token = _Messages(), display.set(_progress_bar if err.is_terminal else _progress_lines)
        log.addHandler(messages)
        log.setLevel(logging.INFO)
        try:
            function(*args, **kwargs)
        except (FarzooError, OSError) as error:
            if debug or isinstance(error, BrokenPipeError):
                raise
            err.print(f"Error: {error}", style="red", soft_wrap=True)
            raise typer.Exit(2) from None
        except RuntimeError as error:
            if debug or not is_out_of_memory(error):
                raise
            err.print("Error: The GPU ran out of memory. Free it, or add --device cpu.", style="red")
            raise typer.Exit(2) from None
        finally:
            log.removeHandler(messages)
            display.reset(token)

    signature = inspect.signature(function)
    flag = inspect.Parameter("debug", inspect.Parameter.KEYWORD_ONLY, default=False, annotation=_Debug)
    run.__signature__ = signature.replace(parameters=[*signature.parameters.values(), flag])  # type: ignore[attr-defined]
    run.__annotations__ = {**function.__annotations__, "debug": _Debug}
    return run

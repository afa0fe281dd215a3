"""Gathers the commands."""

from importlib.metadata import version
from typing import Annotated

import typer

from farzoo.cli import plugin, taxonomy
from farzoo.cli.calibrate import calibrate
from farzoo.cli.check import check
from farzoo.cli.compare import compare
from farzoo.cli.describe import list_, show
from farzoo.cli.explain import explain
from farzoo.cli.export import export
from farzoo.cli.predict import PredictCommand, predict
from farzoo.cli.review import review
from farzoo.cli.serve import serve
from farzoo.cli.train import evaluate, fetch, train

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

app.command("list")(list_)
app.command()(show)
app.command()(check)
app.command()(fetch)
app.command()(train)
app.command("eval")(evaluate)
app.command(cls=PredictCommand)(predict)
app.command()(compare)
app.command()(calibrate)
app.command()(explain)
app.command()(review)
app.command()(export)
app.command()(serve)
app.add_typer(taxonomy.app, name="taxonomy")
app.add_typer(plugin.app, name="plugin")


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"farzoo {version('farzoo')}")
        raise typer.Exit


@app.callback()
def farzoo(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Train, evaluate and run image classifiers: multi-label defects, or classes in a taxonomy."""

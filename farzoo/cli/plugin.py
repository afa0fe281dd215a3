"""`farzoo plugin new` and `farzoo plugin check`."""

from typing import Annotated

import typer

import farzoo
from farzoo.cli.common import Json, command, err, out, print_json

app = typer.Typer(help="Start a plugin of your own, or check one.", no_args_is_help=True)


@app.command()
@command
def new(
    name: Annotated[str, typer.Argument(help="The name of the plugin and its folder, such as my-parts.")],
    as_json: Json = False,
) -> None:
    """Write an installable package with a working part of each kind, a recipe and tests."""
    folder = farzoo.new_plugin(name)
    if as_json:
        print_json({"plugin": name, "folder": str(folder)})
    steps = (f"pip install -e ./{name}", f"farzoo plugin check {name}", f"farzoo train {name}")
    err.print("\n  ".join([f"Wrote the folder {folder}. Next:", *steps]), soft_wrap=True)


@app.command()
@command
def check(
    name: Annotated[str, typer.Argument(help="An installed plugin, as `farzoo list plugins` names it.")],
    as_json: Json = False,
) -> None:
    """Hold a plugin's parts to their contracts. Exits with 1 if any has a fault."""
    result = farzoo.check_plugin(name)
    if as_json:
        print_json(result)
    else:
        for checked in result["checked"]:
            mark, style = ("FAIL", "red") if checked["faults"] else ("ok  ", "green")
            out.print(f"{mark}  {checked['kind']} {checked['name']}", style=style, soft_wrap=True)
            for fault in checked["faults"]:
                out.print(f"      {fault}", soft_wrap=True)
    if not result["passed"]:
        raise typer.Exit(1)

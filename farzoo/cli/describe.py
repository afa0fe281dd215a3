"""The commands `list` and `show`."""

import json
from typing import Annotated

import typer

import farzoo
from farzoo.cli.common import Json, command, new_table, out, print_json
from farzoo.registry.tables import as_settings


@command
def list_(
    what: Annotated[str | None, typer.Argument(help="recipes, parts or plugins. By default, all.")] = None,
    as_json: Json = False,
) -> None:
    """List the recipes, parts and plugins that are installed."""
    records = farzoo.available(what)
    if as_json:
        return print_json(records)
    table = new_table("Name", "Kind", "Plugin", "What it is", text_columns=4)
    for column in table.columns[:3]:
        column.no_wrap = True
    for record in records:
        table.add_row(record["name"], record["kind"], record["plugin"], record["summary"])
    out.print(table)


@command
def show(
    name: Annotated[str, typer.Argument(help="A recipe, a part or a model.")], as_json: Json = False
) -> None:
    """Show a recipe's settings as --set takes them, a part's options, or a model's record."""
    shown = farzoo.show(name)
    if as_json:
        return print_json(shown)
    options = shown.pop("options", None)
    for key, value in as_settings(shown):
        out.print(f"{key} = {value}", soft_wrap=True)
    if options:
        table = new_table("Option", "Default", "Meaning", text_columns=3)
        for option in options:
            choices = f" One of: {', '.join(map(str, option['choices']))}." if option["choices"] else ""
            default = "(required)" if option["required"] else json.dumps(option["default"])
            table.add_row(option["name"], default, option["description"] + choices)
        out.print("", table)

"""Writes the pages of this folder from the code. Run: python docs/reference/generate.py"""

import ast
import inspect
import json
import re
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import is_dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, get_args

import typer
from pydantic import BaseModel

import farzoo
from farzoo import parts, testing
from farzoo.cli.app import app
from farzoo.data.input_spec import InputSpec
from farzoo.data.options import DataOptions
from farzoo.inference.decision import Decision
from farzoo.inference.predictor import Prediction
from farzoo.inference.record import Record
from farzoo.registry import hooks
from farzoo.registry.catalog import HOOKS, Entry, catalog
from farzoo.registry.recipe import DecisionOptions, Recipe, Stage
from farzoo.registry.resolve import resolve_recipe
from farzoo.registry.specs import PartSpec, Spec

NOTE = "<!-- Generated from the code by `python docs/reference/generate.py`. Do not edit. -->"
WIDTH = 110
BOUNDS = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in (header, *rows)]
    lines = [f"| {' | '.join(row)} |" for row in cells]
    return "\n".join([lines[0], "|" + "---|" * len(header), *lines[1:]])


def own_entries(kind: str) -> list[Entry]:
    """Without those of any other plugin that happens to be installed."""
    return [entry for entry in catalog().of_kind(kind).values() if entry.plugin.package == "farzoo"]


def leaf_commands(command: Any, words: str = "farzoo") -> Iterator[tuple[str, Any]]:
    if not hasattr(command, "commands"):
        yield words, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from leaf_commands(inner, f"{words} {name}")


def parameter_row(parameter: Any) -> tuple[str, str, str]:
    if parameter.param_type_name == "argument":
        shown = parameter.name.upper() + "..." * (parameter.nargs != 1)
    else:
        value = "" if parameter.is_flag else f" {parameter.metavar or 'VALUE'}"
        shown = " / ".join([*parameter.opts, *parameter.secondary_opts]) + value
    default = parameter.default
    default = "" if default is None or default is False else "on" if default is True else f"`{default}`"
    return f"`{shown}`", "required" if parameter.required else default, parameter.help or ""


def commands_page() -> Iterator[str]:
    header = ("Argument or option", "Default", "Meaning")
    commands = dict(leaf_commands(typer.main.get_command(app)))
    rows = {words: list(map(parameter_row, command.params)) for words, command in commands.items()}
    yield "# Commands"
    yield "[Commands](../commands.md) explains their use. `farzoo --version` prints the version."
    for words, command in commands.items():
        yield from (f"## {words}", " ".join(command.help.split()), table(header, rows[words]))


def values(schema: dict[str, Any]) -> str:
    """What a JSON schema allows, in a few words."""
    if "anyOf" in schema:
        return " or ".join(values(one) for one in schema["anyOf"] if one.get("type") != "null")
    if "enum" in schema or "const" in schema:
        return ", ".join(f"`{choice}`" for choice in schema.get("enum") or [schema["const"]])
    if "prefixItems" in schema:
        return f"list of {len(schema['prefixItems'])}"
    if schema.get("type") == "array":
        return f"list of {values(schema.get('items', {}))}"
    words = {"object": "table", "string": "path" if schema.get("format") else "text"}
    kind = schema.get("type", "object")
    bounds = (f"{sign} {schema[key]:g}" for key, sign in BOUNDS.items() if key in schema)
    return ", ".join([words.get(kind, kind), *bounds])


def options_table(model: type[BaseModel], prefix: str = "", without: Sequence[str] = ()) -> str:
    def row(name: str, schema: dict[str, Any]) -> tuple[str, ...]:
        default = schema.get("default")
        shown = "" if default is None or isinstance(default, dict) else f"`{json.dumps(default)}`"
        shown = "required" if model.model_fields[name].is_required() else shown
        return f"`{prefix}{name}`", values(schema), shown, schema.get("description", "")

    fields = model.model_json_schema()["properties"].items()
    return table(
        ("Key", "Values", "Default", "Meaning"), (row(*one) for one in fields if one[0] not in without)
    )


def recipes_page() -> Iterator[str]:
    def row(entry: Entry) -> tuple[str, ...]:
        recipe = resolve_recipe(entry.name)
        chain = " → ".join(slot["part"] for slot in recipe.slots().values())
        return f"`{entry.name}`", recipe.summary, chain, ", ".join(recipe.stages)

    yield "# Recipes"
    yield "`farzoo show RECIPE` prints its settings, and [Recipes](../recipes.md) explains them."
    yield table(("Recipe", "What it is", "Parts", "Stages"), map(row, own_entries("recipe")))
    yield "## Keys of a recipe"
    yield (
        "A slot is a table with `part` and that part's [options](parts.md). Besides these keys, "
        "`extends` names the recipe to start from, and `training` holds the keys that all stages share."
    )
    yield options_table(Recipe, without=["name"])
    yield from ("## Keys of a stage", "Under `stages.NAME` or `training`.", options_table(Stage))
    yield from ("## Keys of the decision", options_table(DecisionOptions, "decision."))
    yield from ("## Keys of the data", "These are given with `--set`, and are no part of a recipe file.")
    yield options_table(DataOptions, "data.")


def parts_page() -> Iterator[str]:
    yield "# Parts"
    yield "Pick one with `--set SLOT.part=NAME`, and set an option with `--set SLOT.KEY=VALUE`."
    for kind in filter(own_entries, HOOKS):
        yield f"## {kind.capitalize()}"
        for entry in own_entries(kind):
            spec, use = entry.value, ""
            if isinstance(spec, PartSpec):
                use = f" Takes {spec.takes}, gives {spec.gives}. Serves {' and '.join(spec.tasks)}."
            yield from (f"### {entry.name}", f"{spec.summary}.{use} Plugin: `{entry.plugin.name}`.")
            if spec.options.model_fields:
                yield options_table(spec.options)


def syntax(code: Any) -> Any:
    return ast.parse(textwrap.dedent(inspect.getsource(code))).body[0]


def fields(owner: ast.ClassDef) -> Iterator[tuple[ast.AnnAssign, str]]:
    """A class's public attributes, each with the docstring that follows it."""
    for node, following in pairwise([*owner.body, None]):
        if isinstance(node, ast.AnnAssign) and not ast.unparse(node.target).startswith("_"):
            yield node, following.value.value if isinstance(following, ast.Expr) else ""


def signature(function: ast.FunctionDef, indent: str) -> Iterator[str]:
    """Wrapped between parameters only."""
    text = f"def {function.name}({ast.unparse(function.args)}) -> {ast.unparse(function.returns)}:"
    first, *others = re.split(r" (?=\*|\w+: )", text)
    line = indent + first
    for piece in others:
        if len(f"{line} {piece}") > WIDTH:
            yield line
            line = indent + " " * 7
        line += f" {piece}"
    yield line


def outline(node: Any, indent: str = "") -> Iterator[str]:
    """A function's or class's public surface and docstrings, without its code."""
    inner = indent + "    "
    if isinstance(node, ast.ClassDef):
        bases = f"({', '.join(map(ast.unparse, node.bases))})" if node.bases else ""
        yield f"class {node.name}{bases}:"
    else:
        yield from (f"{indent}@property" for mark in node.decorator_list if "property" in ast.unparse(mark))
        yield from signature(node, indent)
    if docstring := ast.get_docstring(node):
        yield textwrap.indent(f'"""{docstring}"""', inner)
    if isinstance(node, ast.ClassDef):
        for field, meaning in fields(node):
            yield inner + ast.unparse(field) + (f"  # {' '.join(meaning.split())}" if meaning else "")
        for method in node.body:
            if isinstance(method, ast.FunctionDef) and not re.match("_[^_]|__post_init__", method.name):
                yield from outline(method, inner)


def listing(codes: Iterable[Any]) -> str:
    # Fenced as text, since ruff would reformat Python, and these outlines do not run.
    return "\n".join(["```text", "\n\n".join("\n".join(outline(syntax(code))) for code in codes), "```"])


def public(module: Any) -> list[Any]:
    """The functions and classes that farzoo itself defines, among a module's `__all__`."""
    named = (getattr(module, name) for name in module.__all__)
    return [one for one in named if is_ours(one)]


def is_ours(code: Any) -> bool:
    return (inspect.isclass(code) or inspect.isfunction(code)) and code.__module__.startswith("farzoo.")


def hooks_page() -> Iterator[str]:
    yield "# Hooks and the contract"
    yield "A plugin marks each hook with `@hookimpl`. [Plugins](../plugins.md) has the tutorial."
    specs = [syntax(code) for _, code in vars(hooks).items() if hasattr(code, "farzoo_spec")]
    rows = ((f"`{one.name}`", f"`{ast.unparse(one.returns)}`", ast.get_docstring(one)) for one in specs)
    yield table(("Hook", "Returns", "Meaning"), rows)
    offered = public(parts)
    records = [Spec, *(one for one in offered if is_dataclass(one) and issubclass(one, Spec))]
    classes = [one for one in offered if inspect.isclass(one) and one not in records]
    yield from (
        "## Records",
        "All that follows, but the base `Spec`, is in `farzoo.parts`.",
        listing(records),
    )
    yield from ("## Classes", listing(classes))
    yield from ("## Functions", listing(filter(inspect.isfunction, offered)))


def api_page() -> Iterator[str]:
    functions = list(filter(inspect.isfunction, public(farzoo)))
    returned = (inspect.signature(function).return_annotation for function in functions)
    results = [one for kind in returned for one in (kind, *get_args(kind)) if is_ours(one)]
    yield "# Python API"
    yield "After `import farzoo`. `settings` takes the dotted [keys](recipes.md) of `--set`."
    yield listing(functions)
    yield from (
        "## What they return and raise",
        listing(dict.fromkeys([*results, Prediction, farzoo.FarzooError])),
    )
    yield from ("## farzoo.testing", listing(public(testing)))


def record_page() -> Iterator[str]:
    yield "# The model's record"
    yield "The JSON under the metadata key `farzoo` of a [model file](../model-file.md)."
    rows = (
        (f"`{prefix}{ast.unparse(field.target)}`", f"`{ast.unparse(field.annotation)}`", meaning)
        for prefix, model in {"": Record, "decoding.": InputSpec, "decision.": Decision}.items()
        for field, meaning in fields(syntax(model))
    )
    yield table(("Key", "Type", "Meaning"), rows)
    yield "`recipe` has the [keys of a recipe](recipes.md#keys-of-a-recipe), with every option filled in."


def pages() -> dict[str, str]:
    """Each file's name and text."""
    writers = {
        "commands.md": commands_page,
        "recipes.md": recipes_page,
        "parts.md": parts_page,
        "hooks.md": hooks_page,
        "api.md": api_page,
        "record.md": record_page,
    }
    return {name: "\n\n".join([NOTE, *write()]) + "\n" for name, write in writers.items()}


if __name__ == "__main__":
    for file_name, text in pages().items():
        Path(__file__).with_name(file_name).write_text(text, encoding="utf-8", newline="\n")

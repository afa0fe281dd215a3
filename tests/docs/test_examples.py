"""The commands and code in the docs stay true. Words in capitals stand for the reader's own."""

import ast
import inspect
import re
import shutil
import tomllib
from pathlib import Path
from pkgutil import resolve_name

import pytest
import typer
from typer.testing import CliRunner

import farzoo
from farzoo.cli.app import app
from farzoo.cli.common import parse_settings
from farzoo.data.options import DataOptions
from farzoo.registry.catalog import catalog
from farzoo.registry.recipe import DecisionOptions
from farzoo.registry.tables import nest
from farzoo.registry.validation import validate
from farzoo.runs.request import make_request
from pages import PAGES, ROOT, blocks, inline, shrink_recipes, tokens

TUTORIAL = "docs/plugins.md"  # its parts exist only in its own test, which runs every step
RUNNABLE = ["README.md", "docs/commands.md", "docs/review.md", "docs/far-net.md"]
ENDLESS_OR_ONLINE = {"serve", "fetch"}


def find_command(words):
    command = typer.main.get_command(app)
    while words and hasattr(command, "commands") and words[0] in command.commands:
        command, words = command.commands[words[0]], words[1:]
    return command, words


def is_placeholder(word):
    return re.match(r"[A-Z]+\b", word) and not word.startswith("V:")


def check_settings(recipes, settings):
    for recipe in recipes:
        make_request(recipe.replace("V:", f"{ROOT}/tests/benchmarks/variants.toml:"), None, settings, 0)
    for key, options in {"data": DataOptions, "decision": DecisionOptions}.items():
        validate(options, nest(settings).get(key, {}), key)


@pytest.mark.parametrize(
    "words",
    [
        pytest.param(words[1:], id=f"{page}: {' '.join(words[1:3])}")
        for page in PAGES
        if page != TUTORIAL
        for block in blocks(page)
        for words in block.commands("farzoo")
    ],
)
def test_a_command_line_parses_and_names_real_recipes_and_settings(words):
    command, rest = find_command(words)
    assert not hasattr(command, "commands"), "there is no such command"
    rest = [re.sub(r"^\[(?=-)|(?<=[A-Z])\]$", "", word) for word in rest]  # as in [--map FILE]
    given = command.make_context("farzoo", ["1" if word == "N" else word for word in rest]).params
    recipes = [name for name in (given.get("recipe"), *given.get("recipes", ())) if name]
    real = [name for name in recipes if not is_placeholder(name) and not name.endswith(".toml")]
    check_settings(real, parse_settings(given.get("settings")))
    model = str(given.get("model", "MODEL"))
    assert is_placeholder(model) or re.search(r"[./]", model) or model in catalog().of_kind("recipe")


@pytest.mark.parametrize("page", PAGES)
def test_commands_and_functions_in_the_text_exist(page):
    for text in (token.content for token in inline(page, "code_inline")):
        if function := re.match(r"farzoo(\.\w+)+(?=\()", text):
            assert callable(resolve_name(function[0]))
        if re.match(r"farzoo [a-z]", text):
            command, rest = find_command(text.split("|")[0].split()[1:])
            assert not (rest and hasattr(command, "commands")), text
            flags = {
                flag for parameter in command.params for flag in (*parameter.opts, *parameter.secondary_opts)
            }
            assert set(re.findall(r"(?<!\S)--[\w-]+", text)) <= flags | {"--help"}, text


@pytest.mark.parametrize("page", PAGES)
def test_python_and_recipes_name_what_exists(page):
    for block in blocks(page):
        if block.language == "toml" and page != TUTORIAL and "extends" in tomllib.loads(block.text):
            Path("example.toml").write_text(block.text)
            check_settings(["example.toml"], {})
        for node in ast.walk(ast.parse(block.text if block.language == "python" else "")):
            if isinstance(node, ast.ImportFrom) and node.module.partition(".")[0] == "farzoo":
                assert all(resolve_name(f"{node.module}:{name.name}") for name in node.names)
            if isinstance(node, ast.Call) and re.fullmatch(r"farzoo\.\w+", ast.unparse(node.func)):
                keywords = {keyword.arg: keyword.value for keyword in node.keywords}
                inspect.signature(getattr(farzoo, node.func.attr)).bind(*node.args, **keywords)


def anchors(page):
    found = tokens(page)
    titles = [found[place + 1].content for place, token in enumerate(found) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@pytest.mark.parametrize(
    "page", [*PAGES, *(f"docs/reference/{path.name}" for path in sorted(ROOT.glob("docs/reference/*.md")))]
)
def test_links_lead_somewhere(page):
    links = [token.attrs["href"] for token in inline(page, "link_open")]
    for link in [*links, *(token.attrs["src"] for token in inline(page, "image"))]:
        if "://" not in link:
            file, _, anchor = link.partition("#")
            target = (ROOT / page).parent / file if file else ROOT / page
            assert target.exists(), link
            assert not anchor or anchor in anchors(target), link


@pytest.mark.parametrize("page", RUNNABLE)
def test_a_pages_examples_run_in_order(page, defects, classes, monkeypatch):
    shrink_recipes(monkeypatch)
    for name in ("DATA", "PHOTOS", "photos", "parts"):
        shutil.copytree(defects, name, dirs_exist_ok=True)  # one folder where letter case does not count
    shutil.copytree(classes / "red", "new-photos")
    shutil.copy(defects / "000.png", "photo.jpg")
    ran = 0
    for block in blocks(page):
        if block.language == "python":
            exec(block.text, {})
            ran += 1
        for _, *words in block.commands("farzoo"):
            if words[0] not in ENDLESS_OR_ONLINE:
                result = CliRunner().invoke(app, words, catch_exceptions=False)
                assert result.exit_code == 0, f"farzoo {' '.join(words)}\n{result.output}"
                ran += 1
    assert ran


def test_the_taxonomy_example_gives_what_its_comments_say():
    found = list(blocks("docs/taxonomies.md"))
    Path("taxonomy.csv").write_text(next(block.text for block in found if block.language == "csv"))
    (code,) = (block.text for block in found if block.language == "python")
    exec(code, names := {})
    claims = re.findall(r"^(.+)  # (.+)$", code, re.MULTILINE)
    assert claims
    assert [eval(call, names) for call, _ in claims] == [ast.literal_eval(value) for _, value in claims]

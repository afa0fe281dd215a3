"""Reads the code in the docs, and runs it with tiny networks."""

import re
import shlex
from dataclasses import dataclass, replace
from pathlib import Path

from markdown_it import MarkdownIt

from farzoo.registry.catalog import catalog
from farzoo.registry.tables import extend, nest, recipe_table
from tiny import shrunk

ROOT = Path(__file__).parents[1]
PAGES = [path.relative_to(ROOT).as_posix() for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])]


@dataclass(frozen=True)
class Block:
    language: str
    text: str
    lead: str
    """The paragraph right before it, if any."""

    def commands(self, *programs):
        """The words of each line that runs one of these programs, up to any pipe or redirection."""
        for line in self.text.replace("\\\n", " ").splitlines():
            if found := re.match(rf"\s*(?:\$ )?(?:\w+=\S+ )*((?:{'|'.join(programs)}) .*)", line):
                if self.language == "console" and not line.startswith("$"):
                    continue  # a line of output
                if self.language in ("", "console", "bash", "sh"):
                    yield shlex.split(re.split(r" [|>&]+ ", found[1])[0], comments=True)


def tokens(page):
    return MarkdownIt().enable("table").parse((ROOT / page).read_text(encoding="utf-8"))


def blocks(page):
    lead = ""
    for token in tokens(page):
        if token.type == "inline":
            lead = token.content
        elif token.type in ("fence", "code_block"):
            yield Block(token.info, token.content, lead)
            lead = ""


def inline(page, kind):
    return [child for token in tokens(page) for child in token.children or () if child.type == kind]


def shrink_recipes(monkeypatch):
    """Makes each built-in recipe tiny, so that a command can run exactly as it is written."""
    entries = [entry for entry in catalog().of_kind("recipe").values() if entry.plugin.package == "farzoo"]
    tables = [extend(recipe_table(entry.name), nest(shrunk(entry.name))) for entry in entries]
    for entry, table in zip(entries, tables, strict=True):
        monkeypatch.setitem(catalog().entries, ("recipe", entry.name), replace(entry, value=table))

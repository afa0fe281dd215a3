"""`farzoo taxonomy show` and `farzoo taxonomy build`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import farzoo
from farzoo.cli.common import Images, Json, MapFile, Settings, command, err, out, parse_settings, print_json

if TYPE_CHECKING:
    from farzoo.data.taxonomy import Taxonomy

app = typer.Typer(help="Look at an ontology, or build one for your classes.", no_args_is_help=True)

SOURCE_HELP = "An OWL, SKOS or OBO file, a child,parent table, or nested folders."


@app.command()
@command
def show(file: Annotated[Path, typer.Argument(help=SOURCE_HELP)], as_json: Json = False) -> None:
    """Print a taxonomy as a tree."""
    whole = farzoo.show_taxonomy(file)
    _print_taxonomy(whole.taxonomy, whole.unlinked, as_json)


@app.command()
@command
def build(
    data: Annotated[Path, typer.Argument(help="A labels file, or a folder of labelled images.")],
    source: Annotated[Path, typer.Option("--from", help=SOURCE_HELP)],
    destination: Annotated[Path, typer.Option("--out", help="The .owl file to write.")],
    map_file: MapFile = None,
    images: Images = None,
    settings: Settings = None,
    as_json: Json = False,
) -> None:
    """Keep your classes and their ancestors from an ontology, and save them as OWL."""
    given = parse_settings(settings, images=images, map=map_file)
    _print_taxonomy(farzoo.build_taxonomy(data, source, out=destination, settings=given), (), as_json)
    err.print(f"Wrote {destination}. Give it to `farzoo train` with --taxonomy.", soft_wrap=True)


def _print_taxonomy(taxonomy: "Taxonomy", unlinked: Sequence[str], as_json: bool) -> None:
    if as_json:
        roots = [*taxonomy.roots, *unlinked]
        print_json({"edges": taxonomy.edges, "roots": roots, "nodes": [*taxonomy.nodes, *unlinked]})
    else:
        out.print("\n".join([*_tree_lines(taxonomy), *unlinked]), soft_wrap=True)


def _tree_lines(taxonomy: "Taxonomy") -> Iterator[str]:
    """Rich's own tree would drop the levels that are indented past the terminal's width."""
    fork, last_fork, rail = ("|-- ", "`-- ", "|   ") if out.options.ascii_only else ("├── ", "└── ", "│   ")
    drawn: set[str] = set()

    def branch(node: str, lead: str, indent: str) -> Iterator[str]:
        children = taxonomy.children(node)
        # Drawing a branch again under each of its parents would take exponential space.
        if children and node in drawn:
            yield f"{lead}{node} (see above)"
            return
        drawn.add(node)
        yield lead + node
        for child in children:
            last = child == children[-1]
            yield from branch(
                child, indent + (last_fork if last else fork), indent + ("    " if last else rail)
            )

    for root in taxonomy.roots:
        yield from branch(root, "", "")

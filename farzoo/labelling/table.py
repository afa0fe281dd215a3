"""The table that a person edits and `train` reads back, and what must lie beside it."""

from collections.abc import Iterator
from pathlib import Path

from farzoo.data.read import SYNTHETIC_MARKER
from farzoo.data.spreadsheet import write_csv
from farzoo.files import write_text
from farzoo.labelling.findings import Finding, Findings, Labelled


def write_table(findings: Findings, path: Path) -> dict[Path, int]:
    """Gives the row of each image, as a spreadsheet numbers it."""
    rows, record = list(_rows(findings)), findings.record
    present = ["present"] if any(finding.unknown for finding in findings.labelled) else []
    header = ["image", "labels", *present, "confirmed", "suggested", "review", "doubt", "split", "group"]
    header += ["error", *(f"p:{label}" for label in record.labels)]
    if record.taxonomy:
        write_csv(path.with_name("taxonomy.csv"), ("child", "parent"), record.taxonomy)
    if findings.synthetic:
        write_text(path.with_name(SYNTHETIC_MARKER), "Images in this table were drawn by code.\n")
    write_csv(path, header, ([row.get(column) for column in header] for row in rows))
    return {Path(str(row["image"])): number for number, row in reversed(list(enumerate(rows, start=2)))}


def _rows(findings: Findings) -> Iterator[dict[str, object]]:
    """What needs a person comes first."""
    suspects = findings.suspects
    for finding in (*suspects, *findings.proposals, *findings.labelled[len(suspects) :]):
        row = _row(finding)
        if not isinstance(finding, Labelled):
            yield row
            continue
        stated = {"image": finding.path, "confirmed": True, "split": finding.split, "group": finding.group}
        yield row | stated | {"doubt": f"{finding.doubt:.4f}"}
        if finding.unknown:  # a cell of names has no way to say "unknown"
            yield stated | {"labels": ";".join(finding.unknown), "present": "?"}
    for path, cause in findings.unreadable.items():
        yield {"image": path, "error": cause}


def _row(finding: Finding) -> dict[str, object]:
    return {
        "image": finding.path,
        "labels": ";".join(finding.labels),
        "present": 1,
        "confirmed": False,
        "suggested": ";".join(finding.suggested),
        "review": finding.reason,
        "group": finding.group,
    } | {f"p:{label}": f"{score:.6f}" for label, score in finding.scores.items()}

"""The page to look through."""

from collections import Counter
from pathlib import Path

from farzoo.labelling.findings import Finding, Findings
from farzoo.reports.page import thumbnail, write_page

_MOST_CARDS = 100
_MOST_SCORES = 4
_FEW_EXAMPLES = 5


def write_review_page(findings: Findings, rows: dict[Path, int], command: str, path: Path) -> None:
    """`rows` holds each image's row in the table, and `command` trains on that table."""
    record = findings.record
    examples = Counter(label for finding in findings.labelled for label in finding.labels)
    write_page(
        path,
        "review.html",
        title=record.recipe.name,
        synthetic=findings.synthetic,
        findings=findings,
        record=record,
        rows=rows,
        command=command,
        most=_MOST_CARDS,
        rare={label: count for label, count in examples.items() if count < _FEW_EXAMPLES},
        picture=lambda finding: thumbnail(finding.path, record.decoding),
        telling=_telling_scores,
    )


def _telling_scores(finding: Finding) -> list[tuple[str, float]]:
    """Those of the labels in question, and then the highest others that are worth a look."""
    named = {*finding.labels, *finding.suggested}
    ranked = sorted(finding.scores.items(), key=lambda pair: -pair[1])
    others = [label for label, score in ranked if label not in named and score >= 0.1]
    shown = named | set(others[: max(0, _MOST_SCORES - len(named))])
    return [(label, score) for label, score in ranked if label in shown]

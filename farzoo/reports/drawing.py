"""Draws the reports of `train`, `eval` and `compare`. A report that fails costs nothing but itself."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from farzoo.evaluation.comparison import Trial
from farzoo.evaluation.results import Results
from farzoo.inference.exported import Session
from farzoo.inference.output import Score
from farzoo.progress import log
from farzoo.runs.folder import PLOTS, REPORT


def report_run(
    folder: Path,
    results: Results,
    score: Score,
    problems: Sequence[str],
    history: Sequence[Mapping[str, Any]] = (),
) -> None:
    def draw() -> None:
        from farzoo.reports.run import write_run_report

        runner: Any = None if isinstance(score, Session) else score  # only a torch model can be looked into
        write_run_report(folder / REPORT, folder / PLOTS, results, runner, problems, history)

    attempt(draw)


def report_comparison(
    folder: Path, comparison: Mapping[str, Any], trials: Mapping[str, Sequence[Trial]]
) -> None:
    def draw() -> None:
        from farzoo.reports.comparison import write_comparison_report

        write_comparison_report(folder, comparison, trials)

    attempt(draw)


def attempt(draw: Callable[[], None]) -> None:
    """Turns a failure into a warning, unless FARZOO_STRICT_REPORTS is set, as it is in our tests.

    `draw` does its own importing, so that a broken matplotlib is caught here too.
    """
    try:
        draw()
    except Exception as error:
        if os.environ.get("FARZOO_STRICT_REPORTS"):
            raise
        log.warning(f"The report could not be drawn ({type(error).__name__}: {error}). All else is saved.")
        log.debug("The report's traceback:", exc_info=True)

"""Runs every check on one part, for each of its example options and each task that it serves."""

import io
import traceback
from collections.abc import Iterator, Mapping
from contextlib import redirect_stdout
from typing import Any

import torch

from farzoo.errors import FarzooError
from farzoo.parts.contract import Backbone, Classifier, Part
from farzoo.parts.views import Views
from farzoo.registry.catalog import Entry
from farzoo.registry.validation import resolve_slot
from farzoo.tasks import Task
from farzoo.testing import learning, outputs
from farzoo.testing.outputs import Fault
from farzoo.testing.trial import Trial

_BASES = {"backbone": Backbone, "classifier": Classifier, "views": Views}
_CHECKS = {
    "run on one image": outputs.batch_independence,
    "asked for its heat maps and label weights": outputs.explanations,
    "asked for an epoch's rows": outputs.epoch,
    "cut into members, front and rest": outputs.cuts,
    "built with no taxonomy and with counts of zero": learning.bare_context,
    "saved and loaded": learning.saving,
    "trained by gradient": learning.gradients,
    "run on another device": outputs.device,  # last, because it moves the part
}


def part_faults(entry: Entry) -> list[str]:
    subject = f"The {entry.kind} '{entry.name}'"
    base, target = _BASES.get(entry.kind, Part), entry.load()
    if not (isinstance(target, type) and issubclass(target, base)):
        return [f"{subject} is of the wrong class. Make its target a subclass of {base.__name__}."]
    try:
        slots = [_slot(entry, example) for example in entry.value.examples or [{}]]
    except FarzooError as error:
        return [f"{subject} needs valid options in its PartSpec, as in examples=[{{KEY: VALUE}}]. {error}"]

    trials = [Trial(entry, slot, Task(task)) for slot in slots for task in entry.value.tasks]
    failed: dict[str, list[Trial]] = {}
    with torch.random.fork_rng(devices=[]), redirect_stdout(io.StringIO()) as printed:
        for trial in trials:
            for fault in _trial_faults(trial):
                failed.setdefault(fault, []).append(trial)
    faults = [f"{subject}{_when(some, trials)} {fault}" for fault, some in failed.items()]
    if printed.getvalue():
        faults.append(f"{subject} prints to stdout, which is for results. Use farzoo.parts.log instead.")
    return faults


def _slot(entry: Entry, example: Mapping[str, Any]) -> dict[str, Any]:
    offline = {"pretrained": False} if "pretrained" in entry.value.options.model_fields else {}
    return resolve_slot(entry.kind, {"part": entry.name, **offline, **example}, entry.kind)


def _when(failed: list[Trial], trials: list[Trial]) -> str:
    """Names the task or the options, if the fault shows only with some."""
    if len(failed) == len(trials):
        return ""
    options = f" with {failed[0].slot}" if trials[0].slot != trials[-1].slot else ""
    return f", in a {failed[0].task} task{options},"


def _trial_faults(trial: Trial) -> Iterator[str]:
    torch.default_generator.manual_seed(0)
    step = f"built for the input shapes {trial.shapes}"
    try:
        part = trial.build(trial.context)
        step = f"trained on the input shapes {trial.shapes}"
        trial.train(part)
        step = f"run on the input shapes {trial.shapes}"
        outputs.declared_output(trial, part)
        outputs.repeatable(trial, part)
    except Exception as error:  # every other check would only repeat this fault
        yield _worded(error, step, trial.entry)
        return
    for step, check in _CHECKS.items():
        try:
            check(trial, part)
        except Exception as error:
            yield _worded(error, step, trial.entry)


def _worded(error: Exception, step: str, entry: Entry) -> str:
    if isinstance(error, Fault):
        return str(error)
    package = entry.load().__module__.partition(".")[0]
    places = [
        f" Mend {frame.f_code.co_filename}, line {line}."
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return f"fails when it is {step}: {type(error).__name__}: {str(error).rstrip('.')}.{''.join(places[-1:])}"

"""`calibrate`: a new model with other decision settings, without training again."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import torch

from farzoo.data.groups import find_matches, first_rows, hold_out
from farzoo.errors import FarzooError
from farzoo.inference.decision import normal_label
from farzoo.inference.exported import is_exported
from farzoo.model.storage import Evidence, Saved, make_record, read_model
from farzoo.progress import log
from farzoo.registry.recipe import DecisionOptions
from farzoo.registry.validation import validate
from farzoo.runs.labelled import read_for, run_over
from farzoo.runs.models import Found, find_original
from farzoo.runs.outputs import require_suffix
from farzoo.runs.request import only_tables
from farzoo.runs.seen import with_run_images
from farzoo.training.calibration import fit_calibration


def calibrate(
    model: str | Path,
    data: str | Path | None = None,
    *,
    out: str | Path,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
) -> dict[str, Any]:
    """Writes the new model, and gives its decision rule. `settings` takes `decision.` and `data.` keys.

    With no `data`, it uses the validation scores that the model holds.
    """
    decision_changes, data_changes = only_tables(settings or {}, "decision", "data")
    found, target = find_original(model, "calibrate"), Path(out)
    if target.exists():
        raise FarzooError(f"{target} exists, and a model is never overwritten. Choose another --out.")
    if is_exported(target):
        raise FarzooError(
            "`calibrate` writes a .safetensors file. To get ONNX, give that to `farzoo export`."
        )
    require_suffix(target, "a safetensors model", ".safetensors")
    saved = read_model(found.file)
    record = saved.record
    options = validate(
        DecisionOptions, {**record.recipe.decision.model_dump(), **decision_changes}, "decision"
    )
    evidence = _new_evidence(found, saved, data, data_changes, device) if data else saved.evidence
    # An inferred "no defect" label stands: training saw more images than are at hand now.
    stands = options.normal == record.recipe.decision.normal
    named = options.model_copy(update={"normal": record.normal_label or "none"}) if stands else options
    normal = normal_label(named, record.task, record.labels, evidence.targets.numpy())

    recipe = record.recipe.model_copy(update={"decision": options})
    # Each calibration on new images adds their digests, and validation images add none.
    is_fresh = len(evidence.held_out_digests) - len(saved.evidence.held_out_digests) >= len(evidence.scores)
    decision = fit_calibration(saved.model, recipe, normal, evidence, is_fresh=is_fresh)
    record = make_record(saved.model, recipe, record.decoding, decision, synthetic=record.synthetic)
    saved = Saved(saved.model, record, evidence)
    saved.write(target)
    log.info(f"Fitted on {len(evidence.scores)} held-out images, and saved as {target}.")
    return {
        "model": record.marked_id,
        "images": len(evidence.scores),
        "normal": record.normal_label,
        "thresholds": dict(zip(record.labels, decision.thresholds, strict=True)),
        "recall_bounds": decision.recall_bounds,
        "false_alarms": _false_alarms(saved),
    }


def _false_alarms(saved: Saved) -> dict[str, float | None]:
    """What a threshold costs: the share of held-out images without a label that are given it."""
    probabilities = saved.model.calibration.cpu()(saved.evidence.scores).numpy()
    given, absent = saved.record.decision.predicted(probabilities), saved.evidence.targets.numpy() == 0
    return {
        label: float(given[absent[:, place], place].mean()) if absent[:, place].any() else None
        for place, label in enumerate(saved.record.labels)
    }


def _new_evidence(
    found: Found, saved: Saved, data: str | Path, changes: Mapping[str, Any], device: str
) -> Evidence:
    """Scores of the images that are in no test split, and that the weights did not learn from."""
    if found.run and found.run.request.options.group:  # without it, photos of one object would count as many
        changes = {"group": found.run.request.options.group, **changes}
    table, run = read_for(found, data, changes)
    barred = np.isin(table.splits, ("train", "test") if run else ("test",))
    table = table.take(~(barred | ((table.groups != "") & np.isin(table.groups, table.groups[barred]))))
    if not len(table):
        raise FarzooError(
            f"{table.source} has no images to calibrate on. Test images are never used for that."
        )
    table, runner = table.with_labels(saved.record.labels, saved.record.task), saved.runner(device)

    spec, evidence = saved.record.decoding, saved.evidence
    output, scanned = run_over(table, spec, runner, runner.runtime.batch_size, keypoints=True)
    table, (fingerprints, _) = scanned.table, with_run_images(found, scanned)
    met = np.isin(fingerprints.digests, np.concatenate([evidence.trained_digests, evidence.test_digests]))
    held_out = hold_out(table, np.arange(len(table)), find_matches(fingerprints, spec), met)
    new = held_out.apart
    if not len(new):
        raise FarzooError(
            f"All of these {len(table)} images trained or test the model, so none can calibrate it."
        )
    if left_out := len(table) - len(new):
        log.info(
            f"{left_out} images are left out: they, or others of their group, trained or test the model."
        )
    return replace(
        evidence,
        held_out_digests=np.union1d(evidence.held_out_digests, fingerprints.digests[new]),
        scores=torch.from_numpy(output.logits[new]),
        targets=torch.from_numpy(table.targets[new]),
        groups=torch.from_numpy(first_rows(held_out.table.groups[~held_out.near])),
    )

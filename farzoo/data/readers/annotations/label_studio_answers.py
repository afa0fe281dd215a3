"""The labels and regions that each finished annotation of a Label Studio task gives."""

from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np

from farzoo.data.names import fold, listing
from farzoo.data.readers.annotations import shapes
from farzoo.data.readers.annotations.rle import brush_mask
from farzoo.data.readers.annotations.shapes import Annotation
from farzoo.data.readers.reading import Source
from farzoo.errors import FarzooError

Result = tuple[str, dict[str, Any]]
"""A control's name and its value."""

# JSON-MIN mixes answers with a task's data, and writes a single choice as bare text.
_USUAL_CONTROLS = ("choice", "choices", "label", "labels", "tag")


class Answers:
    """Looks at all tasks first, to learn which controls hold labels and which choices are nested."""

    def __init__(self, tasks: list[Any], source: Source) -> None:
        self._with_regions, wanted = source.options.regions, source.options.label_column
        results = [result for task in tasks for done in _annotations(task) for result in done]
        controls = {name for name, value in results if any(_paths(value))}
        texts = {name for name, value in results if "bare" in value}
        self.controls = sorted(controls | texts.intersection(_USUAL_CONTROLS))
        if wanted:
            self.controls = [name for name in controls | texts if fold(name) == fold(wanted)]
            if not self.controls:
                raise FarzooError(
                    f"{source.data} has no labels in a field '{wanted}'.\n"
                    f"Give data.label_column one of {listing(sorted(controls or texts))}."
                )
        self._nested = {name for name, value in results if any(len(path) > 1 for path in _paths(value))}
        paths = {path for result in results for path in self._chosen(*result)}
        self._leaves = Counter(path[-1] for path in paths)

    def of(self, task: dict[str, Any]) -> list[list[Annotation]]:
        answers = []
        for results in _annotations(task):
            answer = [
                _annotation(label, value) if self._with_regions else label
                for name, value in results
                for label in map(self._label, self._chosen(name, value))
            ]
            # A region that nobody has named does not show an image with no defect.
            if answer or not any(_is_drawn(value) and not any(_paths(value)) for _, value in results):
                answers.append(answer)
        return answers

    def _chosen(self, name: str, value: dict[str, Any]) -> list[tuple[str, ...]]:
        if name not in self.controls:
            return []
        bare = tuple(value.get("bare", ()))
        return [*_paths(value), *([bare] if bare and name in self._nested else zip(bare))]

    def _label(self, path: tuple[str, ...]) -> str:
        """A nested choice is named by its last part, unless another ends the same."""
        return path[-1] if self._leaves[path[-1]] == 1 else "/".join(path)


def _annotations(task: dict[str, Any]) -> list[list[Result]]:
    """A model's predictions are not among them."""
    if "data" not in task:
        is_done = task.get("annotation_id") and not task.get("was_cancelled")
        return [[one for field in task.items() for one in _min_results(*field)]] if is_done else []
    done = [annotation for annotation in task.get("annotations") or [] if not annotation.get("was_cancelled")]
    done = [annotation for annotation in done if annotation.get("ground_truth")] or done
    return [
        [(item.get("from_name", ""), item | (item.get("value") or {})) for item in annotation["result"]]
        for annotation in done
    ]


def _min_results(name: str, value: Any) -> Iterator[Result]:
    items = value if isinstance(value, list) else [value]
    if bare := [str(item) for item in items if not isinstance(item, dict | list | None) and item != ""]:
        yield name, {"bare": bare}
    yield from ((name, item) for item in items if isinstance(item, dict))
    if name in _USUAL_CONTROLS:
        yield from ((name, {"choices": [item]}) for item in items if isinstance(item, list))


def _paths(value: dict[str, Any]) -> Iterator[tuple[str, ...]]:
    """Each label, after its parents if it is nested."""
    for kind, items in value.items():
        if items and (kind in ("choices", "taxonomy") or kind.endswith("labels")):
            for item in items if isinstance(items, list) else [items]:
                yield tuple(map(str, item)) if isinstance(item, list) else (str(item),)


def _is_drawn(value: dict[str, Any]) -> bool:
    return not value.keys().isdisjoint(("x", "points", "rle"))


def _annotation(label: str, value: dict[str, Any]) -> Annotation:
    """Coordinates are percentages, but a shape is turned in pixels."""
    size = shapes.frame_of(value.get("original_width"), value.get("original_height"))
    frame = size or (100, 100)

    def pixels(*keys: str) -> Any:
        return np.array([value[key] for key in keys], float) * frame / 100

    degrees = float(value.get("rotation") or 0)
    if value.get("rle") and size:
        return shapes.bitmap(label, brush_mask(value["rle"], int(size[0]), int(size[1])), 0, 0, size)
    if value.get("points"):
        return shapes.polygon(label, [np.array(value["points"], float) * frame / 100], frame)
    if "radiusX" in value:
        return shapes.ellipse(label, pixels("x", "y"), pixels("radiusX", "radiusY"), frame, degrees)
    if value.keys() >= {"x", "y", "width", "height"}:
        corner = pixels("x", "y")
        return shapes.box(label, [*corner, *corner + pixels("width", "height")], frame, degrees, corner)
    return label

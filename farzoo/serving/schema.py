"""The schemas of requests and responses, for the OpenAPI description."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from farzoo.inference.record import Record
from farzoo.serving.limits import MAX_FILES, Limits
from farzoo.tasks import Task


class _Schema(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, extra="forbid")


class Step(_Schema):
    """One node on the way down a taxonomy."""

    node: str
    probability: float


class Prediction(_Schema):
    """The prediction for one image, as in `farzoo predict --json`."""

    image: str
    """The file's name, or else its place in the request, from 0."""
    labels: list[str]
    """The predicted labels."""
    scores: dict[str, float]
    """Each label's probability."""
    review: bool
    """True where a person should look: a close call, an unusual image, or an error."""
    error: str | None
    """Why the image has no prediction."""
    model: str
    """The model's id, which ends in `-synthetic` if it was trained on synthetic images."""
    path: list[Step] = []
    """Only with a taxonomy: each node from the root down to the label."""
    sure_of: str | None = None
    """Only with a taxonomy: for a label that is in doubt, the deepest node above it that is not."""
    hint: str | None = None
    """Only for an image that is in review for its size, nodata or darkness: the reason."""


class Refusal(_Schema):
    """Why a request was not served."""

    detail: str
    """The cause, in words."""


class Unreadable(Refusal):
    """The answer to a request in which some image has no prediction."""

    predictions: list[Prediction]
    """One for every image. Those that could be read have their labels."""


class Health(_Schema):
    """The server is running."""

    status: Literal["ok"] = "ok"


class ModelInfo(_Schema):
    """What is being served."""

    model: str
    """The id that each prediction carries."""
    recipe: str
    task: Task
    synthetic: bool
    """Trained on synthetic images, so that it says nothing about real ones."""
    labels: list[str]
    normal_label: str | None
    """The label that means "no defect"."""
    thresholds: dict[str, float]
    """The least probability at which each label is predicted."""
    taxonomy: list[tuple[str, str]] | None
    """Edges, as child and parent."""
    image_size: tuple[int, int]
    """The height and width to which the server resizes each image."""
    max_upload_mb: float
    """The largest request that is accepted."""
    max_files: int
    """The most images in one request."""


def model_info(record: Record, limits: Limits) -> ModelInfo:
    return ModelInfo(
        model=record.marked_id,
        recipe=record.recipe.name,
        task=record.task,
        synthetic=record.synthetic,
        labels=list(record.labels),
        normal_label=record.normal_label,
        thresholds=dict(zip(record.labels, record.decision.thresholds, strict=True)),
        taxonomy=list(record.taxonomy) if record.taxonomy else None,
        image_size=(record.decoding.height, record.decoding.width),
        max_upload_mb=limits.max_upload_mb,
        max_files=MAX_FILES,
    )


_FILE = {"type": "string", "format": "binary"}
_FILES = {"type": "array", "items": _FILE, "maxItems": MAX_FILES}
UPLOAD = {
    "required": True,
    "content": {
        "multipart/form-data": {
            "schema": {
                "description": "One or several image files, in fields of any name.",
                "type": "object",
                "properties": {"images": _FILES},
            }
        },
        "application/octet-stream": {
            "schema": {
                "description": "One image as the whole body. Any other content type does too.",
                **_FILE,
            }
        },
    },
}


def refusals(limits: Limits) -> dict[int | str, dict[str, Any]]:
    causes = {
        400: f"The form is malformed, or holds text, no file, or more than {MAX_FILES} files.",
        408: f"The upload took longer than {limits.timeout:g} s.",
        413: f"The upload is larger than {limits.max_upload_mb:g} MB.",
        422: "An image cannot be read, or has too many pixels.",
        500: "The model failed, for instance for lack of memory.",
        503: f"{limits.max_requests} requests are already in progress. Try again.",
    }
    return {
        status: {"description": cause, "model": Unreadable if status == 422 else Refusal}
        for status, cause in causes.items()
    }

"""`export`: a model as one ONNX file, in float or in int8."""

import base64
import hashlib
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from farzoo import checksum
from farzoo.data.fingerprints import Digests
from farzoo.data.formats import ImageError
from farzoo.data.images import decode_all
from farzoo.data.input_spec import InputSpec
from farzoo.data.walk import find_images
from farzoo.errors import FarzooError, require_extra
from farzoo.files import atomic_write
from farzoo.inference.exported import DIGESTS_KEY, SUFFIX, is_exported
from farzoo.inference.record import METADATA_KEY, Record
from farzoo.progress import log
from farzoo.runs.labelled import read_as_trained
from farzoo.runs.models import Found, find_original
from farzoo.runs.request import only_tables

if TYPE_CHECKING:
    import onnx

_CHECKED_IMAGES = 9


def export(
    model: str | Path,
    data: str | Path | None = None,
    *,
    out: str | Path,
    int8: bool = False,
    settings: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Writes the file if it passes its checks, and gives their figures. `settings` takes `data.` keys."""
    require_extra("onnx", "onnx", "onnxruntime", "onnxscript")
    (changes,) = only_tables(settings or {}, "data")
    found, target = find_original(model, "export"), Path(out)
    _require_free(target)
    record, digests, quantised = found.record(), found.learnt_digests(), None

    # torch takes seconds to import, so mistakes fail first.
    from farzoo.exporting.int8 import choose_images
    from farzoo.exporting.tracing import convert
    from farzoo.model.storage import read_model

    saved = read_model(found.file)
    chosen = choose_images(found, saved, data, changes) if int8 else None
    real = chosen.calibration if chosen else _real_images(found, record.decoding, data, changes)
    if real is None:
        log.warning("No images are at hand, so the export is checked on noise. Give some with --data PATH.")
    images = _noise(record.decoding) if real is None else real[:_CHECKED_IMAGES]
    log.info(f"Converting the model, and checking it on {len(images)} images.")
    graph, difference = convert(saved.model, images)
    if chosen:
        graph, quantised = chosen.quantise(graph, record)
        digests = np.union1d(digests, chosen.digests)
        mark = hashlib.sha256(graph.SerializeToString()).hexdigest()[:4]
        record = record.model_copy(update={"id": f"{record.id}-int8-{mark}"})
    _write(graph, record, digests, target)
    return {
        "file": str(target),
        "bytes": target.stat().st_size,
        "model": record.marked_id,
        "synthetic": record.synthetic,
        "check": {"images": len(images), "from_files": real is not None, "difference": difference},
        "validation": quantised,
    }


def _require_free(target: Path) -> None:
    if not is_exported(target):
        raise FarzooError(f"--out takes a file whose name ends in {SUFFIX}, but was given {target}.")
    if target.exists():
        raise FarzooError(f"{target} exists, and a model is never overwritten. Choose another --out.")


def _real_images(
    found: Found, spec: InputSpec, data: str | Path | None, changes: Mapping[str, Any]
) -> NDArray[np.uint8] | None:
    """Some of the given images, which need no labels, or else of the model's own if they are still there."""
    files = list(find_images([Path(data)])) if data and Path(data).is_dir() else []
    if not files:
        remembered = found.run and (found.run.request.data is None or found.run.request.data.exists())
        if not data and not remembered:
            return None
        files = list(read_as_trained(found, data, changes)[0].paths)
    shuffled = (files[row] for row in np.random.default_rng(0).permutation(len(files)))
    readable = (pixels for pixels in decode_all(shuffled, spec) if not isinstance(pixels, ImageError))
    if not (images := list(islice(readable, _CHECKED_IMAGES))):
        raise FarzooError(f"None of the {len(files)} images can be read. Give others with --data PATH.")
    return np.stack(images)


def _noise(spec: InputSpec) -> NDArray[np.uint8]:
    """From coarse to fine."""
    random, size = np.random.default_rng(0), (spec.width, spec.height)
    grains = (
        random.integers(256, size=(2**power, 2**power, spec.bands), dtype=np.uint8) for power in range(1, 6)
    )
    return np.stack([np.array(Image.fromarray(grain).resize(size)) for grain in grains])


def _write(graph: "onnx.ModelProto", record: Record, digests: Digests, target: Path) -> None:
    graph.metadata_props.add(key=METADATA_KEY, value=checksum.with_blank(record.as_saved()))
    graph.metadata_props.add(
        key=DIGESTS_KEY, value=base64.b64encode(digests.astype("<u8").tobytes()).decode()
    )
    _require_free(target)  # again, because the checks took a while
    with atomic_write(target) as draft:
        draft.write_bytes(graph.SerializeToString())
        checksum.seal(draft)

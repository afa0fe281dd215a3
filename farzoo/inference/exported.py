"""Runs an exported model on the CPU with ONNX Runtime, and without torch."""

import base64
import os
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from farzoo.data.fingerprints import Digests
from farzoo.errors import FarzooError, require_extra
from farzoo.inference.output import Output
from farzoo.inference.predictor import Predictor
from farzoo.inference.record import METADATA_KEY, as_digests, parse_record, verify_checksum

SUFFIX = ".onnx"
INPUT = "images"
OUTPUTS = Output._fields[:2]
DIGESTS_KEY = "farzoo.digests"
BATCH_SIZE = 4
"""A small batch stays in the CPU's cache."""
_ONLY_FATAL = 4


def is_exported(path: Path) -> bool:
    return path.suffix.lower() == SUFFIX


class Session:
    """An ONNX graph, from a file or from bytes, ready to run."""

    def __init__(self, graph: Path | bytes) -> None:
        require_extra("onnx", "onnxruntime")
        # Its official builds report to Microsoft, unless this is set before they start. See its Privacy.md.
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # for a program that imported it first
        options = onnxruntime.SessionOptions()
        options.log_severity_level = _ONLY_FATAL  # an error is also raised
        # Left to itself, it puts a thread on every core, even on those that this process was kept off.
        options.intra_op_num_threads = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else 0
        # Between batches, the cores are needed to decode images.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        self.runtime = onnxruntime.InferenceSession(
            graph, options, providers=["CPUExecutionProvider"], enable_fallback=False
        )

    def __call__(self, images: NDArray[np.uint8]) -> Output:
        return Output(*self.runtime.run(OUTPUTS, {INPUT: images}))


class Exported:
    """A file that `farzoo export` wrote."""

    def __init__(self, path: Path) -> None:
        self.path = path
        try:
            self.session = Session(path)
            self._metadata = self.session.runtime.get_modelmeta().custom_metadata_map
        except FarzooError:
            raise
        except Exception as error:  # ONNX Runtime's errors share no other base
            cause = str(error).rpartition("failed:")[2].strip()[:200]
            raise FarzooError(
                f"{path} is cut short, damaged, or not an ONNX model ({cause}). Copy or export it again."
            ) from error
        if METADATA_KEY not in self._metadata:
            raise FarzooError(f"{path} is an ONNX model, but not one that `farzoo export` wrote.")
        self.record = parse_record(self._metadata[METADATA_KEY], path)
        if not self._fits_its_record():
            raise FarzooError(f"The inputs or outputs of {path} do not fit its record. Export it again.")
        verify_checksum(self._metadata[METADATA_KEY], path)

    def _fits_its_record(self) -> bool:
        runtime, spec = self.session.runtime, self.record.decoding
        takes = [(one.name, one.type, one.shape[1:]) for one in runtime.get_inputs()]
        gives = [(one.name, one.shape[1:]) for one in runtime.get_outputs()]
        return takes == [(INPUT, "tensor(uint8)", [*spec.batch_shape(0)[1:]])] and gives == list(
            zip(OUTPUTS, ([len(self.record.labels)], []), strict=True)
        )

    def predictor(self, device: str) -> Predictor:
        if device.lower() not in ("auto", "cpu"):
            raise FarzooError(
                f"farzoo runs an ONNX file on the CPU. For the device '{device}', "
                "give the model that it was exported from."
            )
        return Predictor(self.record, self.session, BATCH_SIZE)

    def digests(self) -> Digests:
        """Of the images that the model learnt from."""
        key, row_bytes = (DIGESTS_KEY, 8) if self.record.format > 1 else ("farzoo.fingerprints", 588)
        try:
            packed = base64.b64decode(self._metadata[key], validate=True)
            return as_digests(np.frombuffer(packed, np.uint8).reshape(-1, row_bytes))
        except (KeyError, ValueError) as error:
            raise FarzooError(
                f"{self.path} does not say which images it learnt from, so it cannot be tested. "
                "Export it again."
            ) from error

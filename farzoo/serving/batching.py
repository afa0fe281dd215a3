"""Dynamic batching: the images of all requests are scored together, as in `predict`."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from math import prod
from queue import Empty, Queue
from threading import Lock
from typing import BinaryIO, NamedTuple

from farzoo.data.formats import ImageError, open_image
from farzoo.data.images import Decoded, decode_with_hints
from farzoo.data.threads import WORKERS
from farzoo.inference.predictor import Prediction, Predictor

# A small file can hold gigabytes of pixels, so images above this size are decoded one at a time.
HUGE_PIXELS = 25_000_000


class _Ready(NamedTuple):
    name: str
    decoded: Decoded
    future: Future[Prediction]


class Batcher:
    """Several threads decode. One runs the model on whatever is ready, and never waits to fill a batch."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._decoders = ThreadPoolExecutor(WORKERS, thread_name_prefix="farzoo-decode")
        self._huge = Lock()
        # Bounded, so that the decoders cannot run ahead of the model and fill the memory.
        self._ready: Queue[_Ready | None] = Queue(2 * predictor.batch_size)

    def run(self) -> None:
        """Runs the model on this thread, until another calls `close`."""
        while True:
            try:
                taken = [self._ready.get(timeout=0.2)]
            except Empty:  # on Windows, an endless wait would not notice Ctrl+C
                continue
            more = min(self._predictor.batch_size - 1, self._ready.qsize())
            taken += [self._ready.get() for _ in range(more)]
            if batch := [image for image in taken if image and image.future.set_running_or_notify_cancel()]:
                self._score(batch)
            if taken[-1] is None:
                return

    def close(self) -> None:
        self._decoders.shutdown(cancel_futures=True)
        self._ready.put(None)

    def submit(self, name: str, file: BinaryIO) -> Future[Prediction]:
        """Cancelling the future spares whatever work has not begun."""
        future: Future[Prediction] = Future()
        self._decoders.submit(self._prepare, name, file, future)
        return future

    def _prepare(self, name: str, file: BinaryIO, future: Future[Prediction]) -> None:
        if future.cancelled():
            return
        try:
            self._ready.put(_Ready(name, self._decode(file), future))
        except ImageError as error:
            if future.set_running_or_notify_cancel():
                future.set_result(Prediction(name, self._predictor.record.marked_id, error=str(error)))
        except Exception as error:
            if future.set_running_or_notify_cancel():
                future.set_exception(error)

    def _decode(self, file: BinaryIO) -> Decoded:
        file.seek(0)
        content = file.read()
        with open_image(content) as header:
            is_huge = prod(header.size) > HUGE_PIXELS
        with self._huge if is_huge else nullcontext():
            (decoded,) = decode_with_hints([content], self._predictor.record.decoding)
        if isinstance(decoded, ImageError):
            raise ImageError(str(decoded))  # a new one, since a cycle with this frame would hold the upload
        return decoded

    def _score(self, batch: list[_Ready]) -> None:
        try:
            predictions = self._predictor.judge((image.name, image.decoded) for image in batch)
            for image, prediction in zip(batch, predictions, strict=True):
                image.future.set_result(prediction)
        except Exception as error:  # such as a full GPU: these requests fail, and the server goes on
            for image in batch:
                if not image.future.done():
                    image.future.set_exception(error)

"""Scores the images of all requests together, so that the model works in batches as in `predict`."""

from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from math import prod
from queue import Empty, Queue
from threading import Lock
from typing import BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from farzoo.data.formats import ImageError, open_image
from farzoo.data.images import decode
from farzoo.data.threads import WORKERS
from farzoo.inference.predictor import Prediction, Predictor

# A small file can hold gigabytes of pixels, so images above this size are decoded one at a time.
HUGE_PIXELS = 25_000_000


class _Decoded(NamedTuple):
    name: str
    pixels: NDArray[np.uint8]
    answer: Future[Prediction]


class Batcher:
    """Several threads decode. One runs the model on whatever is ready, and never waits to fill a batch."""

    def __init__(self, predictor: Predictor) -> None:
        self._predictor = predictor
        self._decoders = ThreadPoolExecutor(WORKERS, thread_name_prefix="farzoo-decode")
        self._huge = Lock()
        # Bounded, so that the decoders cannot run ahead of the model and fill the memory.
        self._decoded: Queue[_Decoded | None] = Queue(2 * predictor.batch_size)

    def run(self) -> None:
        """Runs the model on this thread, until another calls `close`."""
        while True:
            try:
                taken = [self._decoded.get(timeout=0.2)]
            except Empty:  # on Windows, an endless wait would not notice Ctrl+C
                continue
            more = min(self._predictor.batch_size - 1, self._decoded.qsize())
            taken += [self._decoded.get() for _ in range(more)]
            if batch := [image for image in taken if image and image.answer.set_running_or_notify_cancel()]:
                self._score(batch)
            if taken[-1] is None:
                return

    def close(self) -> None:
        self._decoders.shutdown(cancel_futures=True)
        self._decoded.put(None)

    def submit(self, name: str, file: BinaryIO) -> Future[Prediction]:
        """Cancelling the future spares whatever work has not begun."""
        answer: Future[Prediction] = Future()
        self._decoders.submit(self._prepare, name, file, answer)
        return answer

    def _prepare(self, name: str, file: BinaryIO, answer: Future[Prediction]) -> None:
        if answer.cancelled():
            return
        try:
            self._decoded.put(_Decoded(name, self._pixels(file), answer))
        except ImageError as error:
            if answer.set_running_or_notify_cancel():
                answer.set_result(Prediction(name, self._predictor.record.marked_id, error=str(error)))
        except Exception as error:
            if answer.set_running_or_notify_cancel():
                answer.set_exception(error)

    def _pixels(self, file: BinaryIO) -> NDArray[np.uint8]:
        file.seek(0)
        content = file.read()
        with open_image(content) as header:
            is_huge = prod(header.size) > HUGE_PIXELS
        with self._huge if is_huge else nullcontext():
            return decode(content, self._predictor.record.decoding)

    def _score(self, batch: list[_Decoded]) -> None:
        try:
            scores = zip(*self._predictor.score(np.stack([image.pixels for image in batch])), strict=True)
            for image, (probabilities, novelty) in zip(batch, scores, strict=True):
                image.answer.set_result(self._predictor.prediction(image.name, probabilities, novelty))
        except Exception as error:  # such as a full GPU: these requests fail, and the server goes on
            for image in batch:
                if not image.answer.done():
                    image.answer.set_exception(error)

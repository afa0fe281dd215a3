"""The packed run-length encodings of masks in COCO and Label Studio."""

import numpy as np
from numpy.typing import NDArray

from farzoo.data.limits import MAX_PIXELS


def coco_runs(counts: str) -> list[int]:
    """Each number is signed, in characters of five bits, and from the fourth on is a change from two back."""
    runs: list[int] = []
    value = shift = 0
    for character in counts:
        code = ord(character) - ord("0")
        value |= (code & 0b11111) << shift
        shift += 5
        if not code & 0b100000:
            value -= (1 << shift) if code & 0b10000 else 0
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = shift = 0
    return runs


def brush_mask(packed: bytes, width: int, height: int) -> NDArray[np.bool_]:
    """Label Studio packs a whole RGBA image as a stream of bits. The mask is its alpha."""
    bits, at = "".join(f"{byte:08b}" for byte in packed), 0

    def take(count: int) -> int:
        nonlocal at
        at += count
        return int(bits[at - count : at], 2)

    total, value_bits = take(32), take(5) + 1
    length_bits = [take(4) + 1 for _ in range(4)]
    if total != 4 * width * height or width * height > MAX_PIXELS:
        raise ValueError("a mask does not fit its image")
    mask, done = np.zeros(width * height, bool), 0
    while done < total:
        repeats, length = take(1), take(length_bits[take(2)]) + 1
        for run in [length] if repeats else [1] * length:
            if take(value_bits) > 0:
                mask[done // 4 : (done + run) // 4] = True
            done += run
    return mask.reshape(height, width)

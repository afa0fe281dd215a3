import hashlib
import io
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from data.making import encoded, fruit_on_a_belt, photo, read
from farzoo.data import copies
from farzoo.data.images import Decoding
from farzoo.data.survey import survey

SHARED = Path(__file__).parents[3] / "shared" / "data"

CHANGES = {
    "re-saved": lambda image: image,
    "halved": lambda image: image.reduce(2),
    "enlarged": lambda image: image.resize((image.width * 3 // 2, image.height * 3 // 2)),
    "mirrored": lambda image: image.transpose(Image.Transpose.FLIP_LEFT_RIGHT),
    "upside down": lambda image: image.transpose(Image.Transpose.FLIP_TOP_BOTTOM),
    "turned": lambda image: image.transpose(Image.Transpose.ROTATE_90),
}


def fingerprints(images, quality=92):
    files = [encoded(image, quality=quality) for image in images]
    return np.stack(
        [copies.fingerprint(Image.open(io.BytesIO(file)), hashlib.sha256(file).digest()) for file in files]
    )


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize(
    "draw", [lambda seed: photo(seed, (128, 96)), fruit_on_a_belt], ids=["photo", "fruit"]
)
def test_copies_are_found_and_look_alikes_are_not(draw, change):
    originals = [draw(seed) for seed in range(40)]
    known = fingerprints(originals[:20])
    changed = fingerprints(map(CHANGES[change], originals), quality=75)
    assert copies.seen_before(changed, known).tolist() == [True] * 20 + [False] * 20
    assert copies.find_copies(np.concatenate([known, changed])).tolist() == [
        *range(20),
        *range(20),
        *range(40, 60),
    ]


def test_featureless_images_are_copies_only_as_equal_files():
    noise = np.random.default_rng(0).integers(0, 3, (30, 64, 64, 3), dtype=np.uint8)
    sea = fingerprints(Image.fromarray(tile + np.uint8(60)) for tile in noise)
    assert copies.find_copies(sea[[*range(30), 4]]).tolist() == [*range(30), 4]
    assert copies.seen_before(sea[:2], sea[1:]).tolist() == [False, True]


def test_copies_are_found_among_thousands_without_comparing_all_pairs(monkeypatch):
    originals = [photo(seed, (32, 32)) for seed in range(3000)]
    mirrored = map(CHANGES["mirrored"], originals[:100])
    prints = [
        copies.fingerprint(image, (n + 1).to_bytes(8)) for n, image in enumerate([*originals, *mirrored])
    ]
    compared, nearest_in_leaf = [], copies._nearest_in_leaf

    def counting(leaf, *rest):
        compared.append(len(leaf) ** 2)
        return nearest_in_leaf(leaf, *rest)

    monkeypatch.setattr(copies, "_nearest_in_leaf", counting)
    assert copies.find_copies(np.stack(prints)).tolist() == [*range(3000), *range(100)]
    assert sum(compared) < 1200 * len(prints)


@pytest.mark.skipif(not SHARED.is_dir(), reason="the real image sets are not beside this checkout")
@pytest.mark.parametrize("folder", ["eurosat/train", "bracol"])
def test_real_look_alikes_are_not_copies(folder):
    table = read(SHARED / folder)
    table = table.take(table.targets[:, -1] == 1)  # open sea, and leaves with rust
    first = copies.find_copies(survey(table, Decoding(height=32, width=32)).fingerprints)
    repeated = np.flatnonzero(first != np.arange(len(table)))
    assert len(table) >= 200
    assert all(table.groups[row] == table.groups[first[row]] != "" for row in repeated)

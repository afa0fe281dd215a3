"""Draws a synthetic line-scan set: grey strips of rolled metal, with defects about ten pixels wide.

    python tests/benchmarks/small_defects.py FOLDER [IMAGES]

The two kinds of scratch differ only in their direction, so a quarter turn would swap their labels.
"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

HEIGHT, WIDTH = 512, 2048
REACH = 16
# The spread across and along the strip, in pixels, and the sign of the contrast.
DEFECTS = {
    "pit": (3.0, 3.0, -1),
    "inclusion": (3.0, 3.0, 1),
    "scratch_along": (1.2, 6.0, 1),
    "scratch_across": (6.0, 1.2, 1),
}


def noise(random, shape, blur):
    field = gaussian_filter(random.standard_normal(shape, np.float32), blur)
    return field / field.std()


def strip(random):
    grain = 7 * noise(random, (HEIGHT, WIDTH), (0.6, 2.5))
    streaks = 5 * noise(random, (HEIGHT, 1), (2, 0))  # each sensor element has a gain of its own
    stains = Image.fromarray(noise(random, (HEIGHT // 16, WIDTH // 16), 1.2))
    stains = 10 * np.asarray(stains.resize((WIDTH, HEIGHT), Image.Resampling.BICUBIC))
    return random.uniform(95, 155) + grain + streaks + stains


def mark(random, pixels, across, along, sign):
    y, x = np.mgrid[-REACH:REACH, -REACH:REACH] / random.uniform(0.8, 1.25)
    turn = random.normal(0, 0.12)
    y, x = y * np.cos(turn) + x * np.sin(turn), x * np.cos(turn) - y * np.sin(turn)
    top, left = random.integers(HEIGHT - 2 * REACH), random.integers(WIDTH - 2 * REACH)
    spot = np.exp(-((y / across) ** 2 + (x / along) ** 2) / 2)
    pixels[top : top + 2 * REACH, left : left + 2 * REACH] += sign * random.uniform(45, 85) * spot


def draw(folder, images=300):
    folder.mkdir(parents=True)
    random, lines = np.random.default_rng(0), ["image,labels"]
    for index in range(images):
        pixels, labels = strip(random), [name for name in DEFECTS if random.random() < 0.3]
        for name in labels:
            mark(random, pixels, *DEFECTS[name])
        Image.fromarray(pixels.clip(0, 255).astype(np.uint8)).save(folder / f"{index:04}.png")
        lines.append(f"{index:04}.png,{';'.join(labels) or 'ok'}")
    (folder / "labels.csv").write_text("\n".join(lines))
    (folder / "SYNTHETIC").write_text("These images were drawn by code.\n")


if __name__ == "__main__":
    draw(Path(sys.argv[1]), *map(int, sys.argv[2:]))

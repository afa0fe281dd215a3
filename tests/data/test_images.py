import io
import itertools
import struct
import sys
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image, ImageOps

from data.making import encoded, photo, read, save_photos, tiff
from farzoo.data.choose_input import choose_input_spec
from farzoo.data.formats import ImageError, open_image
from farzoo.data.images import decode, decode_all, to_rgb
from farzoo.data.input_spec import InputSpec
from farzoo.data.scan import scan

SMALL = InputSpec(height=8, width=8)
SAME_SIZE = InputSpec(height=48, width=64)
ORIENTATION = 0x0112


def flat(colour, dtype):
    return np.full((8, 8, len(colour)), colour, dtype).squeeze()


def colour_of(source, spec=SMALL):
    return decode(source, spec)[4, 4].tolist()


def test_every_kind_of_source_gives_the_same_pixels(tmp_path):
    photo(0).save(tmp_path / "a.jpg")
    with Image.open(tmp_path / "a.jpg") as image:
        sources = [tmp_path / "a.jpg", (tmp_path / "a.jpg").read_bytes(), image, np.asarray(image)]
        first, *others = (decode(source, InputSpec(height=10, width=12)) for source in sources)
    assert (first.shape, first.dtype, first.flags.writeable) == ((10, 12, 3), np.uint8, True)
    assert all(np.array_equal(first, other) for other in others)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_rotation_is_applied_once(format, orientation):
    exif = Image.Exif()
    exif[ORIENTATION] = orientation
    content = encoded(photo(0), format, exif=exif)
    upright = decode(np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content)))), SAME_SIZE)
    assert np.array_equal(decode(content, SAME_SIZE), upright)
    assert np.array_equal(decode(Image.open(io.BytesIO(content)), SAME_SIZE), upright)


DEEP = flat((400, 700, 300), np.uint16)
DEEP_FILES = {
    "PNG": imagecodecs.png_encode(DEEP),
    "TIFF": tiff(DEEP, photometric="rgb"),
    "big-endian TIFF": tiff(DEEP, photometric="rgb", byteorder=">"),
    "LZW TIFF": tiff(DEEP, photometric="rgb", compression="lzw"),
    "planar TIFF": tiff(np.moveaxis(DEEP, 2, 0), photometric="rgb", planarconfig="separate"),
}


@pytest.mark.parametrize("kind", DEEP_FILES)
def test_deep_colour_is_read_at_full_depth(kind):
    assert colour_of(DEEP_FILES[kind], InputSpec(height=8, width=8, integer_range=(0, 1023))) == [
        100,
        174,
        75,
    ]


@pytest.mark.parametrize("save", [imagecodecs.png_encode, tiff, lambda grey: tiff(grey, byteorder=">")])
def test_deep_grey_is_divided_by_257_unless_training_says_otherwise(save):
    assert colour_of(save(flat([257 * 100], np.uint16))) == [100] * 3


@pytest.mark.parametrize(
    ("dtype", "top", "rule"),
    [
        (np.uint16, 4000, {"integer_range": (0, 4095)}),
        (np.uint16, 60000, {"integer_range": (0, 65535)}),
        (np.float32, 0.9, {"float_range": (0, 1)}),
        (np.float32, 250, {"float_range": (0, 255)}),
    ],
)
def test_one_scaling_rule_is_chosen_for_the_whole_set(tmp_path, dtype, top, rule):
    for name, value in (("bright.tif", top), ("dark.tif", top / 4)):
        (tmp_path / name).write_bytes(tiff(flat([value], dtype)))
    table = read(save_photos(tmp_path, [("bright.tif", "a"), ("dark.tif", "b")]))
    spec = choose_input_spec(table, (8, 8), max_enlargement=1)
    ((name, (_, white)),) = rule.items()
    seen = {
        "sample_types": [name.removesuffix("_range")],
        "dim_level": float(f"{float(dtype(top / 4)) / white:.2g}"),
    }
    assert InputSpec.model_validate_json(spec.model_dump_json()) == InputSpec(
        height=8, width=8, trained_sides=(8, 8), **rule, **seen
    )
    bright, dark = (colour_of(path, spec)[0] for path in table.paths)
    assert bright > 220
    assert dark == pytest.approx(bright / 4, abs=1)


@pytest.mark.parametrize(
    ("mode", "format", "expected"),
    [
        ("CMYK", "JPEG", (200, 40, 90)),
        ("CMYK", "TIFF", (200, 40, 90)),
        ("P", "PNG", (200, 40, 90)),
        ("L", "PNG", (94,) * 3),
    ],
)
def test_other_modes_are_converted_by_colour(mode, format, expected):
    image = Image.new("RGB", (8, 8), (200, 40, 90))
    converted = image.quantize() if mode == "P" else image.convert(mode)
    assert colour_of(encoded(converted, format)) == pytest.approx(expected, abs=3)


def test_transparency_lies_on_white():
    clear = Image.new("RGBA", (8, 8), (200, 0, 0, 0))
    sources = [
        encoded(clear, "PNG"),
        encoded(clear, "TIFF"),
        encoded(clear.convert("LA"), "PNG"),
        np.asarray(clear),
    ]
    sources += [
        encoded(Image.new("P", (8, 8)), "PNG", transparency=0),
        imagecodecs.png_encode(flat((9, 9, 9, 0), np.uint16)),
    ]
    assert [colour_of(source) for source in sources] == [[255] * 3] * 6


@pytest.mark.parametrize(
    ("name", "format"), [("a.JPG", "JPEG"), ("a.webp", "WEBP"), ("a.bmp", "BMP"), ("a.jpg", "PNG")]
)
def test_the_format_comes_from_the_content(tmp_path, name, format):
    (tmp_path / name).write_bytes(encoded(Image.new("RGB", (8, 8), (200, 40, 90)), format))
    assert colour_of(tmp_path / name) == pytest.approx([200, 40, 90], abs=3)


def png_header(width, height):
    chunks = [b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT"]
    body = b"".join(struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + body


BANDS = np.random.default_rng(0).integers(0, 256, (8, 8, 5), dtype=np.uint8)
UNREADABLE = {
    "half a JPEG": (encoded(photo(0))[:900], "cut short"),
    "half a PNG": (encoded(photo(0), "PNG")[:900], "cut short"),
    "half a TIFF": (DEEP_FILES["TIFF"][:400], "cut short"),
    "empty": (b"", "empty"),
    "text": (b"<html>Not found</html>", "not an image"),
    "HEIC": (b"\0\0\0\x18ftypheic\0\0\0\0mif1heic", "extra .heic."),
    "infrared": (tiff(BANDS[..., :4], photometric="rgb", extrasamples=[0]), "4 bands"),
    "infrared marked as alpha": (tiff(BANDS[..., :4], photometric="rgb", extrasamples=[2]), "4 bands"),
    "five bands": (tiff(BANDS, photometric="minisblack", planarconfig="contig"), "5 bands"),
    "bands as pages": (tiff(np.moveaxis(BANDS, 2, 0), photometric="minisblack"), "several pages"),
    "too many pixels": (png_header(13_000, 13_000), "limit of 150 megapixels"),
    "far too many pixels": (png_header(90_000, 90_000), "limit of 150 megapixels"),
    "floats of another range": (tiff(flat([4000], np.float32)), "outside the model's range"),
    "channels first": (np.zeros((3, 8, 8), np.uint8), "shape"),
}


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("kind", UNREADABLE)
def test_an_unreadable_image_gets_its_cause(kind, monkeypatch):
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    source, cause = UNREADABLE[kind]
    with pytest.raises(ImageError, match=cause):
        decode(source, SMALL)


def test_heic_with_its_extra():
    pillow_heif = pytest.importorskip("pillow_heif")
    file = io.BytesIO()
    pillow_heif.from_pillow(Image.new("RGB", (64, 64), (200, 40, 90))).save(file)
    assert colour_of(file.getvalue()) == pytest.approx([200, 40, 90], abs=5)


def test_a_defect_at_the_edge_of_a_wide_image_is_seen():
    pixels = np.zeros((120, 640, 3), np.uint8)
    pixels[:, -20:] = 255
    assert decode(pixels, InputSpec(height=32, width=32))[:, -1].min() > 200


def test_a_large_jpeg_is_decoded_at_reduced_size():
    with open_image(encoded(Image.new("RGB", (3200, 2400)))) as opened:
        assert to_rgb(opened, InputSpec(height=224, width=224)).size == (400, 300)


def test_decode_all_is_lazy_ordered_and_goes_on_after_an_error(tmp_path):
    endless = (tmp_path / "gone.jpg" if n == 1 else flat([n % 256], np.uint8) for n in itertools.count())
    first, missing, *rest = itertools.islice(decode_all(endless, SMALL), 100)
    assert [pixels[0, 0, 0] for pixels in (first, *rest)] == [0, *range(2, 100)]
    assert str(missing) == "the file is missing"


@pytest.mark.parametrize(
    ("size", "wanted", "expected"),
    [
        ((400, 400), 299, (299, 299)),
        ((400, 200), 224, (160, 320)),
        ((2000, 100), 128, (64, 256)),
        ((40, 40), 224, (80, 80)),
        ((40, 40), (100, 200), (100, 200)),
    ],
)
def test_the_input_size_follows_the_data(tmp_path, size, wanted, expected):
    table = read(save_photos(tmp_path, [("a.jpg", "x")], size=size))
    spec = choose_input_spec(table, wanted, max_enlargement=2)
    assert (spec.height, spec.width) == expected


def test_the_survey_hands_over_what_the_decoder_gives(tmp_path):
    table = read(save_photos(tmp_path, [("a.jpg", "x"), ("b.jpg", "x"), ("c.png", "y")]))
    (tmp_path / "b.jpg").unlink()
    kept = {}
    found = scan(table, SMALL, kept.__setitem__)
    assert found.unreadable == {1: "the file is missing"}
    assert list(kept) == [0, 2]
    assert np.array_equal(kept[2], decode(tmp_path / "c.png", SMALL))
    assert np.array_equal(found.fingerprints.thumbnails, scan(table, SAME_SIZE).fingerprints.thumbnails)
    photo(9).save(tmp_path / "a.jpg")
    assert (scan(table, SMALL).digests == found.digests).tolist() == [False, True, True]

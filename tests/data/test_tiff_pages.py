"""A thumbnail or a camera's preview is never read as the image."""

import io
import struct

import numpy as np
import pytest
import tifffile

from data.making import photo, touch
from farzoo.data.formats import ImageError
from farzoo.data.images import decode
from farzoo.data.input_spec import InputSpec
from farzoo.data.walk import find_images

FULL = np.asarray(photo(0))
PREVIEW = FULL[::4, ::4]
SENSOR = FULL[..., 0].astype(np.uint16) * 16
SAME_SIZE = InputSpec(height=48, width=64)
MAKE, DNG_VERSION = (271, "s", 0, "Camera"), (50706, "B", 4, (1, 4, 0, 0))


def pages(*pages):
    file = io.BytesIO()
    with tifffile.TiffWriter(file, byteorder="<") as writer:
        for samples, options in pages:
            writer.write(samples, metadata=None, **options)
    return file.getvalue()


def compressed_as(content, compression):
    entry = struct.Struct("<HHIH")
    return content.replace(entry.pack(259, 3, 1, 1), entry.pack(259, 3, 1, compression))


NESTING = {"subfiletype": 1, "subifds": 1}
RAW = {
    "DNG": pages((PREVIEW, {**NESTING, "extratags": [DNG_VERSION]}), (SENSOR, {})),
    "NEF or ARW": pages((PREVIEW, NESTING), (SENSOR, {"photometric": "cfa"})),
    "PEF": compressed_as(pages((SENSOR, {})), 65535),
    "sensor data in no page": pages((PREVIEW, {"subfiletype": 1, "extratags": [MAKE]})),
    "CR2": b"II*\0\x10\0\0\0CR\x02\0" + bytes(64),
    "CR3": b"\0\0\0\x18ftypcrx " + bytes(64),
    "ORF": b"IIRO\x08\0\0\0" + bytes(64),
    "RW2": b"IIU\0\x18\0\0\0" + bytes(64),
    "RAF": b"FUJIFILMCCD-RAW " + bytes(64),
}


@pytest.mark.parametrize("kind", RAW)
def test_camera_raw_is_refused_under_any_name(kind, tmp_path):
    (tmp_path / "a.tif").write_bytes(RAW[kind])
    with pytest.raises(ImageError, match="camera raw"):
        decode(tmp_path / "a.tif", SAME_SIZE)


def test_raw_files_in_a_folder_are_not_passed_over(tmp_path):
    names = ["a.ORF", "b.rw2", "c.pef", "d.raf", "e.srw"]
    touch(tmp_path, *names)
    assert [path.name for path in find_images([tmp_path])] == names


WHOLE = {
    "overviews": pages((FULL, {}), (FULL[::2, ::2], {"subfiletype": 1}), (PREVIEW, {"subfiletype": 1})),
    "nested overviews": pages((FULL, {"subifds": 1}), (PREVIEW, {"subfiletype": 1})),
    "a camera's, thumbnail first": pages((PREVIEW, {"subfiletype": 1, "extratags": [MAKE]}), (FULL, {})),
    "unmarked thumbnail first": pages((PREVIEW, {}), (FULL, {})),
    "nested under its thumbnail": pages((PREVIEW, NESTING), (FULL, {})),
    "inks after a thumbnail": pages(
        (PREVIEW, {}), (np.asarray(photo(0).convert("CMYK")), {"photometric": "separated"})
    ),
}


@pytest.mark.parametrize("kind", WHOLE)
def test_a_tiff_is_read_at_its_full_size(kind):
    assert np.array_equal(decode(WHOLE[kind], SAME_SIZE), FULL)


def test_two_images_of_different_sizes_are_refused():
    with pytest.raises(ImageError, match="several pages"):
        decode(pages((FULL, {}), (FULL[:40], {})), SAME_SIZE)

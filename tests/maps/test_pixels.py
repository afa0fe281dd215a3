"""A tile reaches the model as a file of that tile alone would."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import ExifTags, Image, ImageOps

from farzoo import FarzooError
from farzoo.data.images import decode

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")

BOUNDS = ("left", "top", "right", "bottom")


def noise(bands, dtype=np.uint8, top=255):
    return (np.random.default_rng(0).uniform(0.05, 1, (40, 56, bands)) * top).astype(dtype)


def with_alpha(samples):
    alpha = np.full((*samples.shape[:2], 1), np.iinfo(samples.dtype).max, samples.dtype)
    alpha[::5, ::3], alpha[1::9, ::4] = 0, 100
    return np.dstack([samples, alpha])


def with_holes(samples, value):
    samples[::4, ::3] = value
    return samples


PALETTE = {value: (value, 255 - value, value // 2, 255) for value in range(256)}
RGB = {"photometric": "RGB"}
KINDS = {
    "strips.tif": (noise(3), {"compress": "deflate"}),
    "blocks.tif": (noise(3), {"tiled": True, "blockxsize": 32, "blockysize": 32, "interleave": "band"}),
    "grey.tif": (noise(1), {}),
    "palette.tif": (noise(1), {"colours": PALETTE, "photometric": "palette"}),
    "12-bit.tif": (noise(3, np.uint16, 4095), RGB),
    "float.tif": (with_holes(noise(3, np.float32, 2), np.nan), RGB),
    "no-data.tif": (with_holes(noise(1, np.int16, 4095), -9999), {"nodata": -9999}),
    "alpha.tif": (with_alpha(noise(3)), {**RGB, "alpha": "yes"}),
    "deep-alpha.tif": (with_alpha(noise(3, np.uint16, 4095)), {**RGB, "alpha": "yes"}),
    "plain.png": (noise(3), {}),
    "deep.png": (noise(3, np.uint16, 4095), {}),
    "grey-alpha.png": (with_alpha(noise(1)), {}),
    "palette.png": (with_holes(noise(1), 0), {"colours": PALETTE | {0: (9, 9, 9, 0)}}),
    "clear-colour.png": (with_holes(noise(3), 0), {"nodata": 0}),
    "two-bit.png": (noise(1, top=3.9), {"nbits": 2}),
}


@pytest.mark.parametrize("name", KINDS)
def test_each_tile_has_the_pixels_of_a_file_of_its_own(name, colour_model, save, mapped):
    samples, profile = KINDS[name]
    model = colour_model(integer_range=(0, 4095), float_range=(0, 2))
    rows = mapped(model, save(name, samples, **profile))
    assert len(rows) == len(model.seen) == 12
    for row, seen in zip(rows, model.seen, strict=True):
        left, top, right, bottom = (int(row[side]) for side in BOUNDS)
        alone = Path(save(f"alone-{name}", samples[top:bottom, left:right], **profile))
        assert np.array_equal(seen, decode(alone, model.record.decoding))


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_turned_photo_is_mapped_upright(orientation, colour_model, mapped):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(noise(3)).save("photo.jpg", exif=exif, subsampling=0)
    upright, model = ImageOps.exif_transpose(Image.open("photo.jpg")), colour_model()
    rows = mapped(model, "photo.jpg")
    assert (int(rows[-1]["right"]), int(rows[-1]["bottom"])) == upright.size
    for row, seen in zip(rows, model.seen, strict=True):
        alone = decode(upright.crop([int(row[side]) for side in BOUNDS]), model.record.decoding)
        assert np.abs(seen - alone.astype(int)).max() <= 3  # GDAL has a JPEG library of its own


def test_a_tile_that_the_edge_cuts_goes_to_review(colour_model, save, mapped):
    rows = mapped(colour_model(), save("a.tif", np.full((16, 36, 3), (200, 0, 0), np.uint8)))
    assert [(row["labels"], row["right"], row["coverage"], row["review"]) for row in rows] == [
        ("red", "16", "1.0", "false"),
        ("red", "32", "1.0", "false"),
        ("red", "36", "0.25", "true"),
    ]


@pytest.mark.parametrize("marking", ["value", "nan", "alpha", "inner mask", "mask file", "aux.xml"])
def test_a_tile_without_data_gets_no_verdict(marking, colour_model, save, mapped):
    has_data = np.ones((16, 64), bool)
    has_data[:, :16] = has_data[:12, 16:32] = has_data[:4, 32:48] = False
    green = np.full((16, 64, 3), (0, 200, 0), np.uint8)  # two bands equal the no-data value
    if marking == "value":
        save("a.tif", green * has_data[..., None], nodata=0)
    elif marking == "nan":
        save("a.tif", np.where(has_data[..., None], green / 255, np.nan))
    elif marking == "alpha":
        save("a.tif", np.dstack([green, has_data * np.uint8(255)]))
    elif marking == "aux.xml":
        save("a.tif", green * has_data[..., None])
        bands = (f'<PAMRasterBand band="{n}"><NoDataValue>0</NoDataValue></PAMRasterBand>' for n in "123")
        Path("a.tif.aux.xml").write_text(f"<PAMDataset>{''.join(bands)}</PAMDataset>")
    else:
        inside = marking == "inner mask"
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=inside), rasterio.open(save("a.tif", green), "r+") as file:
            file.write_mask(has_data)
        assert Path("a.tif.msk").exists() != inside
    columns = ("labels", "no_data", "coverage", "review", "error")
    rows = mapped(colour_model(), "a.tif")
    assert [tuple(row[column] for column in columns) for row in rows] == [
        ("", "true", "0.0", "false", ""),
        ("", "true", "0.25", "true", ""),
        ("green", "false", "0.75", "true", ""),
        ("green", "false", "1.0", "false", ""),
    ]
    assert rows[0]["p:green"] == ""


def test_near_infrared_that_is_marked_as_alpha_is_a_band(colour_model, save, mapped):
    samples = np.zeros((16, 160, 4), np.uint8)  # mostly margin, as a strip along a river is
    samples[:, :16] = (10, 90, 30, 150)
    save("a.tif", samples, alpha="yes", nodata=0)
    model = colour_model()
    with pytest.raises(FarzooError, match=r"has 4 bands.*--bands"):
        mapped(model, "a.tif")
    for bands, colour in (((4, 1, 2), [150, 10, 90]), ((1, 2, 3), [10, 90, 30]), ((4, 4, 4), [150] * 3)):
        mapped(model, "a.tif", bands=bands)
        assert [seen[0, 0].tolist() for seen in model.seen] == [colour]
        model.seen.clear()


def test_values_outside_the_models_range_are_an_error(colour_model, save, mapped):
    rows = mapped(colour_model(), save("a.tif", noise(3, np.float32, 5000)))
    assert all("outside the model's range" in row["error"] and not row["labels"] for row in rows)


def test_a_damaged_tiff_keeps_its_good_tiles_and_half_a_jpeg_stops(colour_model, mapped):
    tifffile.imwrite("a.tif", noise(3), tile=(16, 16), compression="zlib")
    Image.fromarray(noise(3)).save("b.jpg")
    for file in (Path("a.tif"), Path("b.jpg")):
        file.write_bytes(file.read_bytes()[: file.stat().st_size * 3 // 4])
    rows = mapped(colour_model(), "a.tif")
    assert rows[0]["labels"]
    assert (rows[-1]["labels"], rows[-1]["review"]) == ("", "true")
    assert "cut short" in rows[-1]["error"]
    with pytest.raises(FarzooError, match="cut short"):
        mapped(colour_model(), "b.jpg")
    assert not list(Path().glob("*b-tiles*"))

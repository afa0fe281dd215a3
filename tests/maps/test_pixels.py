"""A tile reaches the model as a file of that tile alone would."""

from pathlib import Path

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import ExifTags, Image, ImageOps

from data.making import read, save_photos
from farzoo import FarzooError
from farzoo.data.choose_input import choose_input_spec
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
    "bright-no-data.tif": (with_holes(noise(3, np.uint16, 4095), 65535), {**RGB, "nodata": 65535}),
    "palette-no-data.tif": (
        with_holes(noise(1), 7),
        {"colours": PALETTE, "photometric": "palette", "nodata": 7},
    ),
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
    samples = noise(3, np.float32, 5000)
    with pytest.raises(FarzooError, match="outside the model's range"):
        mapped(colour_model(), save("a.tif", samples))
    samples[:16] /= 5000
    rows = mapped(colour_model(), save("a.tif", samples))
    assert all(row["labels"] for row in rows[:4])
    assert all("outside the model's range" in row["error"] and not row["labels"] for row in rows[4:])


EIGHT_BIT = {"sample_types": ["uint8"], "dim_level": 0.3}
TWELVE_BIT = {"sample_types": ["integer"], "dim_level": 0.3, "integer_range": (0, 4095)}


@pytest.mark.parametrize(
    ("trained", "samples", "cause"),
    [
        (EIGHT_BIT, noise(3, np.uint16, 3000), "trained on 8-bit"),
        (EIGHT_BIT, with_holes(noise(3, np.uint16, 3000), 65535), "trained on 8-bit"),
        (TWELVE_BIT, noise(3), "an 8-bit image"),
    ],
)
def test_a_scene_of_another_depth_is_refused_up_front(trained, samples, cause, colour_model, save, mapped):
    model = colour_model(**trained)
    with pytest.raises(FarzooError, match=cause):
        mapped(model, save("a.tif", samples, nodata=np.iinfo(samples.dtype).max))
    assert not model.seen
    assert [path.name for path in Path().iterdir()] == ["a.tif"]


def test_a_lake_in_a_full_range_scene_is_scored(colour_model, save, mapped):
    samples = noise(3, np.uint16, 65535)
    samples[:16, :16] = (300, 600, 2000)
    lake = mapped(colour_model(**EIGHT_BIT), save("a.tif", samples))[0]
    assert (lake["labels"], lake["review"]) == ("blue", "false")


@pytest.mark.parametrize("marking", ["value", "undeclared", "mask", "JPEG with a mask"])
def test_nodata_is_the_same_fill_in_a_tile_and_in_a_chip(marking, colour_model, save, mapped):
    has_data = np.ones((32, 32), bool)
    has_data[:, :8] = False
    green = np.full((32, 32, 3), (40, 200, 40), np.uint8)
    if "mask" in marking:
        profile = {"compress": "jpeg", "photometric": "ycbcr"} if "JPEG" in marking else {}
        save("a.tif", green, **profile)
        with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=True), rasterio.open("a.tif", "r+") as file:
            file.write_mask(has_data)
    elif marking == "value":
        save("a.tif", np.where(has_data[..., None], green, np.uint8(255)), nodata=255)
    else:
        save("a.tif", np.where(has_data[..., None], green, np.int16(-9999)))
    model = colour_model(integer_range=(0, 255))
    (row,), (chip,) = mapped(model, "a.tif", 32), model.predict("a.tif")
    assert (row["labels"], row["review"], row["coverage"]) == ("green", "true", "0.75")
    assert (chip.labels, chip.review, chip.hint) == (["green"], True, "partly nodata")
    assert np.array_equal(*model.seen)
    assert not model.seen[0][:, :4].any()


@pytest.mark.parametrize(
    ("metres", "tile", "review"), [(10, 16, False), (10, 64, True), (2.5, 64, False), (2.5, 16, True)]
)
def test_tiles_of_the_wrong_ground_size_go_to_review(metres, tile, review, colour_model, save, mapped):
    def place(side):
        return {"crs": "EPSG:32633", "transform": rasterio.Affine(side, 0, 400_000, 0, -side, 5_500_000)}

    red = np.full((64, 64, 3), (200, 0, 0), np.uint8)
    save("chip.tif", red[:16, :16], **place(10))
    spec = choose_input_spec(read(save_photos(Path(), [("chip.tif", "a")])), 16, max_enlargement=1)
    assert spec.ground_sides == (160, 160)
    model = colour_model(**spec.model_dump(exclude={"height", "width"}))
    rows = mapped(model, save("a.tif", red, **place(metres)), tile)
    assert {(row["labels"], row["review"] == "true") for row in rows} == {("red", review)}


@pytest.mark.parametrize(("tile", "review"), [(8, "true"), (32, "false"), (96, "true")])
def test_without_a_ground_size_the_size_in_pixels_counts(tile, review, colour_model, save, mapped):
    save("a.tif", np.full((96, 96, 3), (200, 0, 0), np.uint8))
    assert {row["review"] for row in mapped(colour_model(trained_sides=(32, 32)), "a.tif", tile)} == {review}


@pytest.mark.parametrize("nested", [False, True])
def test_a_thumbnail_is_not_mapped_for_the_image(nested, colour_model, mapped):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(noise(3)[::4, ::4], subfiletype=1, subifds=int(nested), metadata=None)
        file.write(noise(3), metadata=None)
    last = mapped(colour_model(), "a.tif")[-1]
    assert (last["right"], last["bottom"]) == ("56", "40")


def test_camera_raw_is_not_mapped(colour_model, mapped):
    with tifffile.TiffWriter("a.tif") as file:
        file.write(noise(3)[::4, ::4], subfiletype=1, subifds=1, metadata=None)
        file.write(noise(1, np.uint16)[..., 0], photometric="cfa", metadata=None)
    with pytest.raises(FarzooError, match="camera raw"):
        mapped(colour_model(), "a.tif")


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

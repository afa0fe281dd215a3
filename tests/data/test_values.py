"""Nodata is never a value, and values on another scale than the model's get no verdict."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import farzoo
from data.making import read, save_photos, tiff
from farzoo.data.choose_input import choose_input_spec
from farzoo.data.formats import ImageError, NoDataError
from farzoo.data.images import decode, decode_with_hints
from farzoo.data.input_spec import InputSpec
from tiny import shrunk


def chip(top, dtype, seed=0, bottom=None):
    low = top / 5 if bottom is None else bottom
    return np.random.default_rng(seed).uniform(low, top, (16, 16, 3)).astype(dtype)


def chips(top, dtype, count=24, bottom=None):
    return [chip(top, dtype, seed, bottom) for seed in range(count)]


def filled(samples, value, columns=4):
    samples = samples.copy()
    samples[:, :columns] = value
    return samples


def data_set(images, nodata=None, labels=None):
    for number, samples in enumerate(images):
        Path(f"{number}.tif").write_bytes(tiff(samples, nodata))
    rows = [(f"{n}.tif", labels[n] if labels else "ab"[n % 2]) for n in range(len(images))]
    return save_photos(Path(), rows)


def trained_on(*args, **keywords):
    return choose_input_spec(read(data_set(*args, **keywords)), (16, 16), max_enlargement=1)


def outcome(samples, spec):
    (decoded,) = decode_with_hints([tiff(samples)], spec)
    return "error" if isinstance(decoded, ImageError) else "review" if decoded.hint else "scored"


NODATA = [
    (np.float32, 250, -99999),
    (np.float32, 0.9, float("nan")),
    (np.float32, 0.9, -3.4e38),
    (np.float64, 0.9, -1.7976931348623157e308),
    (np.float32, 0.9, -1),
    (np.int16, 3000, -9999),
    (np.int16, 3000, -32768),
    (np.uint16, 3000, 65535),
    (np.uint16, 3000, 0),
    (np.uint8, 250, 255),
    (np.uint8, 250, 0),
]


@pytest.mark.parametrize(("dtype", "top", "nodata"), NODATA)
def test_declared_nodata_changes_no_range_and_is_one_fill(dtype, top, nodata):
    clean = chips(top, dtype)
    spec = trained_on([filled(one, nodata) for one in clean], nodata)
    left_out = {"dim_level"}
    assert spec.model_dump(exclude=left_out) == trained_on(clean).model_dump(exclude=left_out)
    expected = filled(decode(clean[0], spec), 0)
    assert np.array_equal(decode(tiff(filled(clean[0], nodata), nodata), spec), expected)
    with pytest.raises(NoDataError, match="75% of its pixels are nodata"):
        decode(tiff(filled(clean[0], nodata, 12), nodata), spec)


@pytest.mark.parametrize(("dtype", "nodata", "is_fill"), [(np.int16, -5, True), (np.uint8, 0, False)])
def test_nodata_in_one_band_counts_unless_it_can_be_a_shadow(dtype, nodata, is_fill):
    samples = chip(250, dtype)
    samples[0, 0, 2] = nodata
    pixels = decode(tiff(samples, nodata), InputSpec(height=16, width=16, integer_range=(0, 255)))
    assert pixels[0, 0].tolist() == ([0, 0, 0] if is_fill else samples[0, 0].tolist())


def test_a_masked_array_and_a_pillow_image_keep_their_nodata():
    samples, spec = filled(chip(250, np.uint8), 255), InputSpec(height=16, width=16)
    Path("a.tif").write_bytes(tiff(samples, 255))
    with Image.open("a.tif") as image:
        for source in (np.ma.masked_equal(samples, 255), image):
            assert np.array_equal(decode(source, spec), filled(samples, 0))


@pytest.mark.parametrize(("dtype", "fill"), [(np.int16, -9999), (np.int16, -20000), (np.uint16, 65535)])
def test_an_undeclared_fill_in_a_few_chips_flattens_no_others(dtype, fill):
    images = chips(3000, dtype)
    images[:3] = [filled(one, fill) for one in images[:3]]
    assert trained_on(images).integer_range == (0, 4095)


def test_check_lists_odd_and_empty_images_and_the_rest_keep_their_range():
    odd, empty = chip(60000, np.uint16), filled(chip(3000, np.uint16), 0, 12)
    report = farzoo.check(data_set([odd, empty, *chips(3000, np.uint16)], nodata=0))
    (problem,) = (problem for problem in report.problems if problem.blocks)
    assert "0.tif: most of its values lie outside" in problem.message
    assert "Mostly nodata, and left out: 1 image ('1.tif')." in report.table.notes
    assert (len(report.table), report.decoding.integer_range) == (24, (0, 4095))


def test_a_rare_bright_class_fits_and_leaves_the_others_visible():
    images = [*chips(15000, np.int16, 2), *chips(900, np.int16)]
    spec = trained_on(images, labels=["cloud"] * 2 + ["forest"] * 24)
    cloud, forest = decode(images[0], spec), decode(images[-1], spec)
    assert cloud.max() < 255
    assert 50 < forest.mean() < cloud.min()


@pytest.mark.parametrize(
    ("bottom", "top", "dtype"), [(29000, 30000, np.uint16), (280, 300, np.float32), (0, 0.002, np.float32)]
)
def test_a_narrow_band_of_values_is_stretched(bottom, top, dtype):
    images = chips(top, dtype, bottom=bottom)
    assert np.ptp(decode(images[0], trained_on(images))) > 100


EIGHT_BIT, REFLECTANCE = (255, np.uint8), (3000, np.uint16)


@pytest.mark.parametrize(
    ("trained", "given", "expected"),
    [
        (EIGHT_BIT, REFLECTANCE, "error"),
        (EIGHT_BIT, (10000, np.int16), "error"),
        (EIGHT_BIT, (255, np.uint16), "error"),
        (EIGHT_BIT, (0.2, np.float32), "error"),
        (EIGHT_BIT, (3000, np.float32), "error"),
        (EIGHT_BIT, (65535, np.uint16), "scored"),
        (EIGHT_BIT, (1, np.float32), "scored"),
        (EIGHT_BIT, (5, np.uint8), "scored"),
        ((12, np.uint8), (14 * 257, np.uint16), "scored"),
        (REFLECTANCE, EIGHT_BIT, "error"),
        (REFLECTANCE, (0.3, np.float32), "error"),
        (REFLECTANCE, (65535, np.uint16), "error"),
        (REFLECTANCE, (3000, np.float32), "scored"),
        (REFLECTANCE, (400, np.uint16), "scored"),
        (REFLECTANCE, (40, np.uint16), "review"),
        ((65535, np.uint16), EIGHT_BIT, "scored"),
        ((65535, np.uint16), REFLECTANCE, "review"),
        ((250, np.float32), EIGHT_BIT, "scored"),
        ((3000, np.float32), (0.3, np.float32), "error"),
        ((0.3, np.float32), REFLECTANCE, "error"),
    ],
)
def test_only_values_that_fit_the_model_get_a_verdict(trained, given, expected):
    assert outcome(chip(*given), trained_on(chips(*trained, count=4))) == expected


def test_a_widened_8_bit_image_is_the_same_however_dark():
    spec, dark = trained_on(chips(*EIGHT_BIT)), chip(9, np.uint8)
    for wide in (dark * np.uint16(257), dark / np.float32(255)):
        assert np.array_equal(decode(wide, spec), dark)


def test_a_cast_to_float_changes_no_pixel():
    spec, samples = trained_on(chips(*REFLECTANCE)), chip(*REFLECTANCE)
    assert np.array_equal(decode(samples.astype(np.float32), spec), decode(samples, spec))


def test_each_depth_of_a_mixed_set_has_its_own_scale():
    spec = trained_on([*chips(*EIGHT_BIT), *chips(4095, np.uint16)])
    assert np.abs(decode(chip(4095, np.uint16), spec) - chip(*EIGHT_BIT).astype(int)).max() <= 1
    assert outcome(chip(*EIGHT_BIT), spec) == "scored"


def test_a_model_that_does_not_know_its_training_depth_keeps_its_pixels_but_doubts():
    spec, samples = InputSpec(height=16, width=16), chip(*REFLECTANCE)
    assert np.array_equal(decode(samples, spec), np.rint(samples / 257))
    assert outcome(samples, spec) == "review"


def test_a_trained_8_bit_model_refuses_reflectances_in_predict_and_eval(classes, tmp_path):
    run = farzoo.train("fast", classes, out=tmp_path / "run", settings=shrunk("fast"), device="cpu").folder
    data = data_set(chips(*REFLECTANCE, count=2), labels=["red", "blue"])
    (prediction,) = farzoo.load(run).predict("0.tif")
    assert not prediction.labels
    assert "trained on 8-bit" in prediction.error
    with pytest.raises(farzoo.FarzooError, match="trained on 8-bit"):
        farzoo.evaluate(run, data=data / "labels.csv")

import naive
import numpy as np
import pytest
from helpers import assert_same, filled, small_images
from hypothesis import given
from PIL import Image

import texlib
from texlib.operators.square import MEASURES

FIGURE_1 = [[6, 5, 2], [7, 6, 1], [9, 3, 7]]
WORKED = {
    "LBP": 169, "C": 4.5, "DIFFX": 5, "DIFFY": 3, "L3E3": -18, "E3L3": 4, "L3S3": 0, "S3L3": 0,
    "SCOV": -4.5, "SAC": -2 / 3, "SRAC": -0.620833, "GMAG": 18.4391,
}  # fmt: skip
every_measure = pytest.mark.parametrize("name", MEASURES)


@pytest.mark.parametrize(("name", "value"), WORKED.items())
def test_worked_window(name, value):
    assert texlib.measure(FIGURE_1, name)[1, 1] == pytest.approx(value, rel=1e-6)


def test_worked_cross():
    cross = [[0, 9, 0], [9, 0, 9], [0, 9, 0]]
    assert [texlib.measure(cross, name)[1, 1] for name in ("SCOV", "SAC", "SRAC")] == [20.25, 1, 0.75]


@every_measure
@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "f8"])
def test_equals_naive_twin(name, dtype, rng):
    if dtype == "f8":
        levels = rng.integers(-999, 999, 5) / 64
    else:
        levels = np.array([np.iinfo(dtype).min, 0, 1, 7, np.iinfo(dtype).max], dtype)
    image = np.ma.MaskedArray(rng.choice(levels, (9, 70)), rng.random((9, 70)) < 0.02)
    np.testing.assert_allclose(filled(texlib.measure(image, name)), naive.measure(image, name), atol=1e-12)


@every_measure
def test_single_precision_pixels_are_measured_in_double(name, rng):
    image = rng.lognormal(0, 3, (9, 70)).astype(np.float32)
    assert_same(texlib.measure(image, name), texlib.measure(image.astype(float), name))


@every_measure
def test_large_image_equals_its_crops_and_a_stack_its_members(name, rng):
    image = np.ma.MaskedArray(rng.integers(0, 9, (1100, 1000), np.uint8), rng.random((1100, 1000)) < 0.01)
    assert_same(texlib.measure(image, name)[501:549, 1:-1], texlib.measure(image[500:550], name)[1:-1, 1:-1])
    stack = image[:40].reshape(5, 8, 1000)
    assert_same(texlib.measure(stack, name)[3], texlib.measure(stack[3], name))


@given(small_images())
def test_lbp_and_srac_survive_increasing_grey_maps(image):
    for name in ("LBP", "SRAC"):
        assert_same(texlib.measure(np.log1p(image.astype(float)) - 7, name), texlib.measure(image, name))


@given(small_images())
def test_centre_symmetric_measures_survive_quarter_turns(image):
    for name in ("SCOV", "SAC", "SRAC"):
        for grey in (image, image / 7):
            assert_same(texlib.measure(np.rot90(grey), name), np.rot90(texlib.measure(grey, name)))


@pytest.mark.parametrize("value", [True, np.uint8(0), np.int16(-3), np.float32(0.1), 0.1, 10**12])
def test_constant_image(value):
    image = np.full((4, 4), value)
    assert texlib.measure(image, "LBP").compressed().tolist() == [255] * 4
    for name in ("C", "SCOV", "SAC", "SRAC"):
        assert texlib.measure(image, name).compressed().tolist() == [0] * 4


@every_measure
def test_hidden_pixels_have_no_effect(name, rng):
    image, mask = rng.random((20, 20)), rng.random((20, 20)) < 0.05
    expected = texlib.measure(np.ma.MaskedArray(image, mask), name)
    for other in (
        np.ma.MaskedArray(image + 1e300 * mask, mask),
        np.where(mask, np.nan, image),
        np.where(mask, np.inf, image),
    ):
        result = texlib.measure(other, name)
        assert np.array_equal(result.mask, expected.mask) and np.array_equal(result.data, expected.data)


def test_one_nan_changes_only_its_neighbours(rng):
    image = rng.random((200, 200))
    expected = texlib.measure(image, "LBP")
    image[50, 60], expected[49:52, 59:62] = np.nan, np.ma.masked
    assert_same(texlib.measure(image, "LBP"), expected)


def test_differences_do_not_wrap():
    assert texlib.measure(np.array([[1, 2], [2, 1]], np.uint8), "DIFFX").compressed().tolist() == [1, 1]


@every_measure
def test_awkward_arrays_equal_plain_ones(name, rng):
    plain = rng.integers(0, 2, (8, 9)).astype(float)
    frozen = plain.copy()
    frozen.flags.writeable = False
    forms = [plain.astype(dtype) for dtype in (">u2", ">f8", "f2", bool, "i1", "u4", "i8", "u8")]
    for form in [*forms, frozen, np.asfortranarray(plain), plain.repeat(2, axis=1)[:, ::2]]:
        assert_same(texlib.measure(form, name), texlib.measure(plain, name))


def test_colour_is_one_image(rng):
    grey = rng.integers(0, 256, (8, 9), np.uint8)
    assert_same(texlib.measure(np.dstack([grey] * 3), "C"), texlib.measure(grey, "C"))
    paletted = Image.fromarray(255 - grey)
    paletted.putpalette(np.arange(255, -1, -1, dtype=np.uint8).repeat(3).tobytes())
    assert_same(texlib.measure(paletted, "LBP"), texlib.measure(grey, "LBP"))


def test_codes_are_bytes_and_tiny_images_are_masked():
    result = texlib.measure(np.ones((2, 9)), "LBP")
    assert result.dtype == np.uint8 and result.mask.all()


@pytest.mark.parametrize(
    ("image", "name", "error", "cause"),
    [
        (np.ones((5, 5)), "LPB", ValueError, "LPB"),
        (np.ones(5), "LBP", ValueError, r"\(5,\)"),
        (np.ones((0, 5)), "LBP", ValueError, r"\(0, 5\)"),
        (np.ones((5, 5), complex), "LBP", TypeError, "complex"),
        (np.full((5, 5), 2**60), "LBP", ValueError, "exactly"),
        ("absent.png", "LBP", OSError, "absent.png"),
    ],
)
def test_bad_input_names_the_cause(image, name, error, cause):
    with pytest.raises(error, match=cause):
        texlib.measure(image, name)

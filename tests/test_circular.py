import naive
import numpy as np
import pytest
from helpers import assert_same, small_images
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import local_binary_pattern

import texlib
from texlib import circular_lbp

CIRCLES = [(4, 1), (8, 1), (8, 2), (12, 1.5), (12, 2), (16, 2), (24, 3), (32, 2.5), (7, 0.6)]
NAMES = [
    "LBP(8,1)",
    "LBP(16,2,ri)",
    "LBP(24,3)",
    "CLBP_M_LOCAL(8,2)",
    "CLBP_M_LOCAL(12,1.5)",
    "CLBP_C_LOCAL(16,2)",
]


def code(bits):
    return sum(2**k for k, bit in enumerate(bits) if bit)


@pytest.mark.parametrize(("points", "radius"), CIRCLES)
def test_ties_equal_exact_arithmetic(points, radius, rng):
    image = rng.integers(0, 3, (16, 16)) * 21_845
    sign, magnitude, centre = texlib.completed_lbp(image, points, radius, None, "local")
    variance = texlib.local_variance(image, points, radius)
    assert_same(sign, circular_lbp(image, points, radius, None))
    for row, column in np.argwhere(~sign.mask).tolist():
        exact = naive.ring_differences(image, row, column, points, radius)
        mean = sum(map(abs, exact)) / points
        assert sign[row, column] == code(d >= 0 for d in exact)
        assert magnitude[row, column] == code(round(abs(d) - mean, 15) >= 0 for d in exact)
        assert centre[row, column] == (round(sum(exact), 15) <= 0)
        assert variance[row, column] == pytest.approx(np.var(np.array(exact, float)), abs=1e-6)


@pytest.mark.filterwarnings("ignore:Applying `local_binary_pattern`")
@pytest.mark.parametrize(("points", "radius"), CIRCLES[:-2])
@pytest.mark.parametrize(
    ("mapping", "method"), [(None, "default"), ("ri", "ror"), ("u2", "nri_uniform"), ("riu2", "uniform")]
)
def test_equals_scikit_image_away_from_ties(points, radius, mapping, method, textures, rng):
    image = textures["gravel"][:40, :50] + rng.random((40, 50))
    ours = circular_lbp(image, points, radius, mapping)
    # Its sample positions are rounded to five decimals, which can tip a near tie.
    assert (ours != local_binary_pattern(image, points, radius, method)).sum() <= 1 < ours.count()


def test_original_completed_lbp_uses_the_images_means(rng):
    image = rng.integers(0, 256, (9, 9))
    _, magnitude, centre = texlib.completed_lbp(image, 4, 1, None)
    inner = image[1:-1, 1:-1]
    gaps = np.abs(np.array([image[1:-1, 2:], image[:-2, 1:-1], image[1:-1, :-2], image[2:, 1:-1]]) - inner)
    np.testing.assert_array_equal(magnitude[1:-1, 1:-1], np.tensordot([1, 2, 4, 8], gaps >= gaps.mean(), 1))
    np.testing.assert_array_equal(centre[1:-1, 1:-1], inner >= image.mean())


def test_worked_tie_survives_offset_and_tiling():
    window = np.array([[10, 20, 10], [10, 10, 0], [10, 10, 10]])
    assert circular_lbp(window, mapping=None)[1, 1] == circular_lbp(window + 100, mapping=None)[1, 1] == 126
    assert (circular_lbp(np.tile(window, (200, 300)), mapping=None)[1::3, 1::3] == 126).all()


@pytest.mark.parametrize("name", NAMES)
@given(image=small_images(9, 14), offset=st.integers(-(2**40), 2**40))
def test_survives_offset_cropping_and_quarter_turns(name, image, offset):
    codes = texlib.measure(image, name)
    assert_same(texlib.measure(image.astype(float) + offset, name), codes)
    assert_same(texlib.measure(np.rot90(image), name), np.rot90(codes))
    assert_same(texlib.measure(image[1:, 2:], name)[3:, 3:], codes[4:, 5:])


def test_constant_images_types_and_borders():
    assert circular_lbp(np.zeros((5, 5)), 32, 1, None)[2, 2] == 4294967295
    assert texlib.local_variance(np.full((4, 4), 0.1)).compressed().tolist() == [0] * 4
    types = [
        circular_lbp(np.eye(5), *how).dtype
        for how in [(8, 1, None), (9, 1, "ri"), (16, 1, "u2"), (24, 1, "u2")]
    ]
    assert types == [np.uint8, np.uint16, np.uint8, np.uint16]


def test_mask_covers_the_pixels_that_are_needed():
    image = np.ones((9, 9))
    image[4, 4] = np.nan
    assert np.argwhere(circular_lbp(image, 4, 2).mask[2:-2, 2:-2]).tolist() == [
        [0, 2],
        [2, 0],
        [2, 2],
        [2, 4],
        [4, 2],
    ]


@pytest.mark.parametrize(("mapping", "bins"), [("u2", 59), ("riu2", 10), ("ri", 36), ("none", 256)])
def test_bins_do_not_depend_on_the_image(mapping, bins, rng):
    model = texlib.TextureHistogram(f"LBP(8,1,{mapping})").fit([np.zeros((4, 4))])
    assert model.transform([np.zeros((4, 4))]).sum() == 4
    image = rng.random((200, 200))
    expected = np.unique(texlib.measure(image, model.feature).compressed(), return_counts=True)[1]
    assert len(expected) == bins and model.transform([image])[0].tolist() == expected.tolist()


def test_scales_concatenate_and_functions_count_like_names(rng):
    images = rng.integers(0, 256, (3, 20, 20))

    def counts(feature):
        return texlib.TextureHistogram(feature).fit_transform(images)

    def own_codes(image):
        return circular_lbp(image)

    own_codes.levels = 10
    np.testing.assert_array_equal(
        counts("LBP(8,1)+LBP(16,2)"), np.hstack([counts("LBP(8,1)"), counts("LBP(16,2)")])
    )
    np.testing.assert_array_equal(counts((own_codes, texlib.local_variance)), counts("LBP(8,1)/VAR(8,1)"))
    with pytest.raises(ValueError, match="image's shape"):
        counts(np.diff)


@pytest.mark.parametrize(
    ("options", "cause"), [({"points": 33}, "points"), ({"radius": 0}, "radius"), ({"mapping": "x"}, "'x'")]
)
def test_bad_options_name_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        circular_lbp(np.eye(9), **options)


@pytest.mark.parametrize(("points", "radius"), [*CIRCLES, (8, 2**0.5), (7, 2.3), (32, 5)])
@pytest.mark.parametrize(("dtype", "levels"), [("u1", 4), ("u1", 256), ("u2", 65536)])
def test_whole_numbers_give_the_codes_of_their_float64_copy(points, radius, dtype, levels, rng):
    image = rng.integers(0, levels, (700, 700)).astype(dtype)
    assert_same(
        circular_lbp(image, points, radius, None), circular_lbp(image.astype(float), points, radius, None)
    )


def test_completed_lbp_uses_each_images_own_means_in_stacks_and_histograms(rng):
    stack = rng.integers(0, 80, (3, 400, 400)) * np.array([1, 2, 3])[:, None, None]
    stack = np.ma.MaskedArray(stack, rng.random(stack.shape) < 0.01)
    _, magnitude, centre = texlib.completed_lbp(stack[1])
    assert_same(texlib.completed_lbp(stack)[1][1], magnitude)
    counts = texlib.TextureHistogram("CLBP_M(8,1)/CLBP_C(8,1)").fit_transform(stack)[1]
    np.testing.assert_array_equal(counts, np.bincount((2 * magnitude + centre).compressed()))

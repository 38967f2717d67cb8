import naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.feature import graycomatrix, graycoprops

import texlib
from texlib import describe

every_method = pytest.mark.parametrize("method", ["gmrf", "glcm", "psd"])


@pytest.mark.parametrize("model", ["sar", "third-order"])
@pytest.mark.parametrize("step", [1, 5, 20])
def test_gmrf_equals_least_squares(model, step, textures, rng):
    image = np.where(rng.random((36, 40)) < 0.01, np.nan, textures["gravel"][:36, :40])
    expected = naive.windows(image, lambda window: naive.gmrf(window, model), (16, 19), step)
    np.testing.assert_allclose(
        describe(image, "gmrf", (16, 19), step, model=model), expected, rtol=1e-6, atol=1e-8
    )


@pytest.mark.parametrize(
    ("weights", "model", "features"),
    [
        ({(0, 1): 0.3, (1, 0): -0.15}, "sar", slice(0, 3)),
        ({(1, 1): 0.1, (1, -1): 0.35}, "sar", slice(3, 6)),
        (
            {(0, 1): 0.2, (1, 0): 0.1, (1, 1): -0.05, (1, -1): 0.05, (0, 2): -0.1, (2, 0): 0.08},
            "third-order",
            slice(7),
        ),
    ],
)
def test_fit_recovers_a_field_with_its_own_neighbours(weights, model, features):
    fitted = describe(texlib.datasets.gmrf(512, weights), "gmrf", 512, model=model)[0, 0]
    np.testing.assert_allclose(fitted[features], [*weights.values(), 1], atol=0.01)


def test_circular_weight_of_a_circular_field():
    # y = w z + e, where e has variance q² and is uncorrelated with the neighbours. As z holds a share of
    # y itself, least squares overshoots w by cov(e, z) / var(z).
    w = 0.1
    q = 1 - 0.6636 * w
    weights = {(0, 1): 1.4336, (1, 0): 1.4336, (1, 1): 0.4005, (1, -1): 0.4005}
    field = texlib.datasets.gmrf(512, {offset: w / q * weight for offset, weight in weights.items()})
    overshoot = 0.6636 * q / ((field.var() - 2 * q + q * q) / w**2)
    assert describe(field, "gmrf", 512)[0, 0, 6] - overshoot == pytest.approx(w, abs=0.002)


def test_stripes_share_their_weight_as_least_squares_does():
    stripes = np.tile([0.0, 9, 4, 7], (16, 4))
    np.testing.assert_allclose(describe(stripes, "gmrf", 16)[0, 0], naive.gmrf(stripes), atol=1e-3)


@pytest.mark.parametrize(
    ("offset", "expected"),
    [
        ((0, 1), [0.145833, 0.583333, 0.719533, 0.808333, 3.022055]),
        ((-1, 1), [0.148148, 0.444444, 0.735294, 0.777778, 2.947703]),
    ],
)
def test_haralicks_worked_example(offset, expected):
    image = [[0, 0, 1, 1], [0, 0, 1, 1], [0, 2, 2, 2], [2, 2, 3, 3]]
    np.testing.assert_allclose(
        describe(image, "glcm", 4, levels=4, range=(0, 4), offsets=[offset])[0, 0], expected, atol=1e-6
    )


@pytest.mark.parametrize(("levels", "step"), [(8, 1), (32, 3), (32, 7), (8, 15), (128, 15)])
def test_glcm_equals_scikit_image(levels, step, textures):
    def peer(window):
        matrix = graycomatrix(window, [1], np.arange(4) * np.pi / 4, levels, symmetric=True, normed=True)
        names = ["ASM", "contrast", "correlation", "homogeneity", "entropy"]
        return np.array([graycoprops(matrix, name).mean() for name in names]) / [1, 1, 1, 1, np.log(2)]

    image = textures["grass"][:26, :44]
    expected = naive.windows(image // (256 // levels), peer, (9, 12), step)
    np.testing.assert_allclose(describe(image, "glcm", (9, 12), step, levels=levels), expected, atol=1e-10)


@pytest.mark.parametrize(
    ("rows", "levels", "grey_range", "contrast"),
    [
        (np.ma.masked_equal([[5, 5, 0]] * 2, 0), 8, (0, 8), 0),
        ([[0, 2, 2]] * 2, 3, (0, 3), 2),
        ([[-1, 1], [1, -1]], 3, (-1, 2), 4),
        (np.array([[255, 256]] * 2, np.uint16), 512, (0, 512), 1),
        (np.array([[0, 65535]] * 2, np.uint16), 32, (0, 65535), 961),
        ([[0.1, 0.9]] * 2, 8, (0, 1), 49),
    ],
)
def test_glcm_contrast_of_awkward_values(rows, levels, grey_range, contrast):
    assert (
        describe(rows, "glcm", np.shape(rows), levels=levels, range=grey_range, offsets=[(0, 1)])[0, 0, 1]
        == contrast
    )


def test_glcm_of_a_chequerboard():
    asm, _, correlation, _, entropy = describe([[0, 1], [1, 0]], "glcm", 2, offsets=[(0, 1)])[0, 0]
    assert (asm, correlation, entropy) == (0.5, -1, 1)


def test_offsets_can_be_kept_apart(textures):
    apart = describe(textures["brick"][:64, :64], "glcm", average=False)
    np.testing.assert_allclose(
        apart.reshape(3, 3, 4, 5).mean(axis=2), describe(textures["brick"][:64, :64], "glcm")
    )
    assert texlib.feature_names("glcm", average=False)[6] == "contrast(-1,1)"


def test_psd_equals_naive_twin_and_averages_its_segments(textures):
    image = textures["brick"][:48, :48].astype(float)
    np.testing.assert_allclose(
        describe(image, "psd", 21, 9, segment=21), naive.windows(image, naive.psd, (21, 21), 9)
    )
    np.testing.assert_allclose(
        describe(image, "psd", 48)[0, 0], describe(image, "psd", 16, 8).mean(axis=(0, 1))
    )


def test_psd_finds_a_wave():
    rows, columns = np.indices((64, 64))
    power = describe(10 * np.sin(2 * np.pi * (columns - rows) / 8), "psd", 64)[0, 0]
    found = dict(zip(texlib.feature_names("psd"), power, strict=True))
    assert power[:4].sum() == pytest.approx(50, rel=0.01) and min(found["ring_4-8"], found["wedge_45"]) > 40


@pytest.mark.parametrize("value", [0, 0.1, 1e9 + 0.1])
def test_flat_windows(value):
    flat = np.full((32, 32), value)
    assert not describe(flat, "gmrf").any() and not describe(flat, "psd").any()
    assert describe(flat, "glcm")[0, 0].tolist() == [1, 0, 1, 1, 0]


@every_method
def test_missing_pixels_touch_only_their_windows(method, textures):
    image = textures["gravel"][:200, :200] / 7
    options = {"range": (0, 40)} if method == "glcm" else {}
    before = describe(image, method, **options)
    image[50, 50], image[160:, 160:] = np.nan, np.nan
    after = describe(image, method, **options)
    touched = np.zeros((11, 11), bool)
    touched[2:4, 2:4] = touched[9:, 9:] = True
    assert np.array_equal((after != before).any(axis=2), touched)
    assert np.isnan(after[10, 10]).all() and np.isfinite(after[2:4, 2:4]).all()
    hidden = np.ma.MaskedArray(np.nan_to_num(image, nan=1e9), np.isnan(image))
    np.testing.assert_array_equal(describe(hidden, method), describe(image, method))


@every_method
@given(top=st.integers(0, 40), left=st.integers(0, 530), offset=st.integers(-(10**9), 10**9))
def test_maps_survive_cropping_and_offset(method, top, left, offset):
    image = np.random.default_rng(1).integers(0, 256, (60, 560))
    options = [{"range": (low, low + 256)} if method == "glcm" else {} for low in (0, offset)]
    crop = describe(image[top : top + 20, left : left + 30] + offset, method, 9, 1, **options[1])
    np.testing.assert_array_equal(
        crop, describe(image, method, 9, 1, **options[0])[top : top + 12, left : left + 22]
    )


@pytest.mark.parametrize(
    ("method", "order"),
    [("gmrf", [1, 0, 2, 4, 3, 5, 6]), ("glcm", range(5)), ("psd", [0, 1, 2, 3, 6, 7, 4, 5])],
)
def test_quarter_turn_swaps_directions(method, order, textures):
    image = textures["brick"][:64, :96]
    turned = np.rot90(describe(image, method))[..., list(order)]
    np.testing.assert_allclose(describe(np.rot90(image), method), turned, rtol=1e-8)


@every_method
def test_stack_equals_its_members(method, rng):
    stack = rng.integers(0, 256, (3, 40, 50), np.uint8)
    np.testing.assert_array_equal(describe(stack, method)[2], describe(stack[2], method))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "gabor"}, "gabor"),
        ({"window": 99}, "smaller than"),
        ({"window": 3}, "at least"),
        ({"step": 0}, "step"),
        ({"levels": 8}, "no option 'levels'"),
        ({"method": "glcm", "levels": 65536}, "4096"),
        ({"method": "glcm", "range": (3, 3)}, "range"),
        ({"method": "glcm", "offsets": [(0, 0)]}, "offsets"),
    ],
)
def test_bad_options_name_the_cause(options, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        describe(np.ones((40, 40)), **options)


def test_a_line_is_described_by_the_directions_that_have_pairs(rng):
    line = np.ma.MaskedArray(rng.integers(0, 256, (9, 9), np.uint8), np.tile(np.arange(9)[:, None] != 4, 9))
    expected = describe(line.data[4:5], "glcm", (1, 9), offsets=[(0, 1)])
    np.testing.assert_allclose(describe(line, "glcm", 9, min_valid=0), expected)


@pytest.mark.parametrize("shape", [(47, 47), (64, 99), (33, 130)])
def test_the_transformer_uses_every_pixel_and_survives_a_half_turn(shape, textures):
    image, model = textures["brick"][: shape[0], : shape[1]], texlib.TextureDescriptor("glcm")
    np.testing.assert_allclose(*model.fit_transform([image, np.rot90(image, 2)]))
    specks = np.zeros((max(shape), *shape), np.uint8)
    specks[np.arange(max(shape)), np.arange(max(shape)) % shape[0], np.arange(max(shape)) % shape[1]] = 255
    assert (model.transform(list(specks))[:, 1] > 0).all()

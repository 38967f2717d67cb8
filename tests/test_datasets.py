import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.spatial.distance import cdist

from texlib import datasets


@pytest.mark.parametrize("dimension", [2.0, 2.4, 3.0])
def test_fractal_has_the_spectral_slope_of_its_dimension(dimension):
    field = datasets.fractal((200, 255), dimension)
    frequency = np.hypot(*np.meshgrid(np.fft.fftfreq(255), np.fft.fftfreq(200))).ravel()[1:]
    power = np.abs(np.fft.fft2(field)).ravel()[1:] ** 2
    assert np.polyfit(np.log(frequency), np.log(power), 1)[0] == pytest.approx(2 * dimension - 8, abs=0.05)


@pytest.mark.parametrize("dimension", [2.3, 2.5, 2.7])
def test_midpoint_fractal_has_the_increments_of_its_dimension(dimension):
    field, lags = datasets.fractal((512, 400), dimension, method="midpoint"), np.array([4, 8, 16, 32])
    squares = [np.mean((field[lag:] - field[:-lag]) ** 2) for lag in lags]
    assert np.polyfit(np.log(lags), np.log(squares), 1)[0] / 2 == pytest.approx(3 - dimension, abs=0.1)


def test_least_squares_recovers_gmrf_weights_and_unit_variance():
    weights = {(0, 1): 0.25, (1, 0): 0.1, (1, 1): -0.1, (1, -1): 0.03, (0, 2): 0.0}
    field = datasets.gmrf((400, 301), weights)
    sums = [np.roll(field, (r, c), (0, 1)) + np.roll(field, (-r, -c), (0, 1)) for r, c in weights]
    fitted, residual, *_ = np.linalg.lstsq(np.reshape(sums, (5, -1)).T, field.ravel())
    assert_allclose(fitted, list(weights.values()), atol=0.01)
    assert residual[0] / field.size == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize(
    ("function", "arguments", "reason"),
    [
        (datasets.gmrf, (32, {(0, 1): 0.25, (1, 0): 0.25}), "unstable"),
        (datasets.gmrf, (3, {(0, 1): -0.6}), "unstable"),
        (datasets.gmrf, (32, {(0, 1): np.nan}), "unstable"),
        (datasets.gmrf, (32, {(0, 1): 0.1, (0, -1): 0.1}), "opposite"),
        (datasets.gmrf, (32, {(0, 0): 0.1}), "zero"),
        (datasets.fractal, (32, 1.5), "dimension"),
        (datasets.fractal, (1, 2.5), "shape"),
        (datasets.to_uint8, ([0, np.nan],), "NaN"),
        (datasets.mosaic, ([np.eye(4)] * 9, 9), "n_regions"),
        (datasets.mosaic, ([np.eye(4)], 2), "n_regions"),
        (datasets.mosaic, ([np.ones((4, 4, 3))], 1), "2-D"),
    ],
)
def test_bad_parameters_are_refused(function, arguments, reason):
    with pytest.raises(ValueError, match=reason):
        function(*arguments)


def test_seed_decides_the_result():
    for make in (
        lambda seed: datasets.fractal(32, 2.5, seed),
        lambda seed: datasets.gmrf(32, {(0, 1): 0.2}, seed),
        lambda seed: datasets.mosaic([np.eye(4)] * 3, 3, 32, seed)[1],
    ):
        assert np.array_equal(make(1), make(1)) and not np.array_equal(make(1), make(2))


def test_to_uint8_neither_wraps_nor_divides_by_zero():
    assert datasets.to_uint8(np.int8([-128, 0, 127])).tolist() == [0, 128, 255]
    assert datasets.to_uint8([3, 3]).tolist() == [0, 0]


@pytest.mark.parametrize("n_regions", range(1, 9))
def test_mosaic_regions_are_large_connected_and_of_different_textures(n_regions):
    flats = [np.full((40, 200), 10 * level, np.uint8) for level in range(10)]
    image, truth = datasets.mosaic(flats, n_regions, size=96, seed=n_regions)
    assert (image.shape, image.dtype, len(np.unique(image))) == ((96, 96), np.uint8, n_regions)
    for region in (truth == index for index in range(n_regions)):
        assert region.mean() >= 0.5 / n_regions and ndimage.label(region)[1] == 1
        assert np.ptp(image[region]) == 0
    image, truth = datasets.mosaic(flats[:n_regions], n_regions, size=32)
    assert_array_equal(image, 10 * truth)


def test_builtin_textures_are_repeatable_and_each_half_is_most_like_its_other_half():
    textures = datasets.builtin_textures()
    stack = np.array(list(textures.values()))
    assert (stack.shape, stack.dtype) == ((24, 512, 512), np.uint8)
    assert_array_equal(stack, list(datasets.builtin_textures().values()))
    tiles = stack.reshape(24, 2, 16, 16, 32, 16).swapaxes(3, 4)
    spectra = np.log(np.abs(np.fft.rfft2(tiles)).mean(axis=(2, 3))).reshape(24, 2, -1)
    assert_array_equal(cdist(spectra[:, 0], spectra[:, 1]).argmin(axis=1), range(24))


def test_builtin_scenes_in_grey_are_the_luma_of_those_in_colour():
    grey, colour = datasets.builtin_scenes(), datasets.builtin_scenes(color=True)
    assert len(grey) == 12
    for name, image in grey.items():
        assert image.dtype == colour[name].dtype == np.uint8
        assert np.abs(colour[name] @ [0.299, 0.587, 0.114] - image).mean() < 0.5

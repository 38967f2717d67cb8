"""Every call takes every feature that makes sense for it, under any of the three words."""

import dask.array as da
import numpy as np
import pytest
import rasterio
import tifffile
from helpers import assert_same
from numpy.testing import assert_allclose

import texlib
from texlib import describe, feature_names

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
IMAGE = np.hstack([texlib.datasets.builtin_textures()[name][:64, :64] for name in ("grass", "corduroy")])


def high_bits(image):
    return image >> 6


high_bits.levels = 4
FEATURES = ["glcm", "LBP", "LBP(8,1)/C+SAC", "embedding", high_bits]


@pytest.mark.parametrize("feature", FEATURES)
def test_windows_regions_images_and_maps_agree(feature, tmp_path):
    windows = describe(IMAGE, feature, 64, 64)[0]
    assert windows.shape == (2, len(feature_names(feature))) and np.abs(windows[0] - windows[1]).max() > 0.01
    assert_allclose(describe(da.from_array(IMAGE, 40), feature, 64, 64).compute()[0], windows)
    halves = [IMAGE[:, :64], IMAGE[:, 64:]]
    assert_allclose(texlib.TextureDescriptor(feature, 64).fit_transform(halves), windows, atol=1e-5)
    table = texlib.describe_regions(IMAGE, 1 + np.indices(IMAGE.shape)[1] // 64, feature)
    assert_allclose(table, windows, atol=1e-5)
    tifffile.imwrite(tmp_path / "a.tif", IMAGE)
    with rasterio.open(texlib.map_texture(tmp_path / "a.tif", tmp_path / "b.tif", feature, 64, 64)) as file:
        assert list(file.descriptions) == feature_names(feature) == list(table)
        assert_allclose(file.read()[:, 0].T, windows, 1e-6, 1e-6)


def test_a_windows_histogram_is_that_of_its_own_pixels():
    shares = describe(IMAGE, high_bits, (8, 6), 3)
    assert_allclose(shares[2, 5], np.bincount(IMAGE[6:14, 15:21].ravel() >> 6, minlength=4) / 48)
    assert describe(IMAGE, "DIFFX", bins=200).shape[-1] == len(feature_names("DIFFX", bins=200)) == 200


def test_measure_takes_a_function_and_masks_it():
    holed = np.ma.masked_less(np.stack([IMAGE, IMAGE[::-1]]), 40)
    assert_same(texlib.measure(holed, high_bits), holed >> 6)
    with pytest.raises(ValueError, match="is for describe"):
        texlib.measure(IMAGE, "glcm")


@pytest.mark.parametrize("word", ["feature", "method", "name"])
def test_three_words_for_one_thing(word, tmp_path):
    assert_same(texlib.measure(IMAGE, **{word: "SAC"}), texlib.measure(IMAGE, "SAC"))
    assert_allclose(describe(IMAGE, **{word: "psd"}), describe(IMAGE, "psd"))
    assert list(texlib.describe_regions(IMAGE, IMAGE // 128, **{word: "psd"})) == feature_names(
        **{word: "psd"}
    )
    assert texlib.TextureIndex(tmp_path / "index", **{word: "gmrf"}).method == "gmrf"
    with pytest.raises(TypeError, match="feature"):
        describe(IMAGE, "psd", **{word: "glcm"})

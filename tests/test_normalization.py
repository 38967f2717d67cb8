import numpy as np
import pytest

import texlib
from texlib.experiments import set1
from texlib.experiments.sources import ImageSet


@pytest.mark.parametrize("offset", [0, 1e12])
def test_mean_and_deviation_on_every_call(offset, textures):
    image = textures["grass"] + offset
    result = texlib.normalize(image)
    assert (result.mean(), result.std()) == pytest.approx((256, 40))
    np.testing.assert_array_equal(result, texlib.normalize(image))


def test_paper_method_equals_the_formula(textures):
    image = textures["gravel"]
    expected = np.rint((image - image.mean()) / image.std() * 40 + 256)
    np.testing.assert_array_equal(texlib.normalize(image, "paper"), expected)


@pytest.mark.parametrize("method", ["dither", "paper", "linear"])
def test_constant_stays_constant(method):
    assert (texlib.normalize(np.full((9, 9), 0.1), method) == 256).all()


def test_dither_keeps_the_order_of_levels_and_ignores_their_unit(textures):
    image = textures["grass"][:128, :128]
    result = texlib.normalize(image)
    assert result[image == 100].max() < result[image == 101].min()
    for same in (image / 255, image.astype(np.uint16) * 257):
        np.testing.assert_allclose(texlib.normalize(same), result)


def test_missing_pixels_are_ignored_and_stack_members_independent(rng):
    image, mask = rng.integers(0, 50, (30, 30)), rng.random((30, 30)) < 0.2
    result = texlib.normalize(np.ma.MaskedArray(image + 9999 * mask, mask))
    assert np.array_equal(result.mask, mask) and result.std() == pytest.approx(40)
    np.testing.assert_array_equal(texlib.normalize(np.where(mask, np.nan, image)), result.filled(np.nan))
    np.testing.assert_array_equal(texlib.normalize([image * 9, image])[1], texlib.normalize(image))


@pytest.mark.parametrize("name", ["grass", "gravel"])
def test_default_does_not_leak_the_gain(name, textures):
    gains = set1.at_nine_gains(ImageSet("control", {name: textures[name][:256, :256]}), name)
    linear, paper, default = set1.errors(gains, ["DIFFX"], [32], 300, ["linear", "paper", "dither"]).error
    assert linear < 1 and paper < 50 and default >= 80

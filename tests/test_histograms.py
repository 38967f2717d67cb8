import pickle

import naive
import numpy as np
import pytest
from PIL import Image

import texlib
from texlib.histograms import cuts as fitting


@pytest.mark.parametrize("bins", [1, 2, 9, 32, 64, 65, 512])
@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "f8", "i8"])
def test_quantizer_equals_numpy(bins, dtype, rng):
    train, other = (rng.gamma(2, 12, 5000).astype(dtype) for _ in range(2))
    quantizer = texlib.Quantizer(bins).fit(train)
    cuts = np.unique(np.quantile(train, np.arange(1, bins) / bins, method="inverted_cdf"))
    np.testing.assert_array_equal(quantizer.cuts_, cuts)
    np.testing.assert_array_equal(quantizer.transform(other), np.searchsorted(cuts, other))


def test_ties_merge_bins_and_missing_values_are_ignored():
    quantizer = texlib.Quantizer(4).fit([0, 0, 0, 0, 0, 0, 1, 5, np.nan])
    assert quantizer.n_bins_ == 2
    assert quantizer.transform([0, 0.1, np.nan]).tolist() == [0, 1, None]


@pytest.mark.parametrize("cuts_from", [[-5.5, -1, 3.5, 400], [0, 1, 2, 3], [0.5, 254.5, 255, 256]])
def test_cuts_fitted_on_floats_apply_to_bytes(cuts_from):
    quantizer, values = texlib.Quantizer(4).fit(cuts_from), np.arange(256, dtype=np.uint8)
    np.testing.assert_array_equal(quantizer.transform(values), np.searchsorted(cuts_from[:3], values))


@pytest.mark.parametrize("feature", [*texlib.SINGLE_FEATURES, *texlib.FEATURE_PAIRS, "SAC/DIFFX"])
def test_counts_equal_numpy_on_naive_values(feature, rng):
    image = np.ma.MaskedArray(rng.integers(0, 30, (14, 15), np.uint8), rng.random((14, 15)) < 0.02)
    model = texlib.TextureHistogram(feature).fit([image])
    values = np.column_stack([naive.measure(image, name).ravel() for name in feature.split("/")])
    edges = [np.r_[-np.inf, cuts + 1e-9, np.inf] for cuts in model.cuts_[0]]
    expected = np.histogramdd(values[~np.isnan(values).any(axis=1)], edges)[0]
    np.testing.assert_array_equal(model.transform([image])[0], expected.ravel())


def test_paper_bin_counts(rng):
    images = rng.random((2, 40, 40))
    used = {
        name: texlib.TextureHistogram(name).fit(images).n_bins_
        for name in ("LBP", "SAC", "LBP/C", "GMAG/GDIR")
    }
    assert used == {"LBP": (256,), "SAC": (32,), "LBP/C": (256, 8), "GMAG/GDIR": (32, 32)}
    assert texlib.TextureHistogram("SAC/C", bins=(4, 5)).fit_transform(images).shape == (2, 20)


@pytest.mark.parametrize("feature", ["DIFF4", "SCOV"])
def test_strips_of_a_large_image_add_up(feature, rng):
    image = rng.integers(0, 256, (700, 500), np.uint8)
    values = texlib.measure(image, feature)
    expected = np.bincount(texlib.Quantizer().fit_transform(values).compressed())
    np.testing.assert_array_equal(texlib.TextureHistogram(feature).fit_transform([image])[0], expected)


def test_sampled_cuts_weigh_images_by_their_size(rng, monkeypatch, tmp_path):
    monkeypatch.setattr(fitting, "FIT_PIXELS", 20_000)
    for k, (side, top) in enumerate([(100, 8), (400, 256), (200, 64)]):
        Image.fromarray(rng.integers(0, top, (side, side), np.uint8)).save(tmp_path / f"{k}.png")
    totals = texlib.TextureHistogram("SCOV", bins=4).fit_transform(tmp_path).sum(axis=0)
    np.testing.assert_allclose(totals / totals.sum(), 0.25, atol=0.015)


def test_stacks_lists_paths_and_pickles_agree(rng, tmp_path):
    stack = rng.integers(0, 256, (3, 20, 20), np.uint8)
    Image.fromarray(stack[1]).save(tmp_path / "b.png")
    model = texlib.TextureHistogram().fit(stack)
    mixed = [stack[0].astype(float), tmp_path / "b.png", np.dstack([stack[2]] * 3)]
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).transform(mixed), model.transform(stack))
    assert model.transform(np.dstack([stack[2]] * 3)).shape == (1, 2048)
    assert model.transform([stack[0][:, :3], stack[1][:, :3], stack[2]]).sum(axis=1).tolist() == [18, 18, 324]


def test_masks_survive_a_list_of_equal_images(rng):
    images = [np.ma.MaskedArray(rng.random((9, 9)), np.eye(9) * k) for k in (0, 1)]
    assert texlib.TextureHistogram("LBP").fit_transform(images).sum(axis=1).tolist() == [49, 20]


@pytest.mark.parametrize(
    ("options", "images", "cause"),
    [
        ({"feature": "LBP/X"}, np.ones((1, 9, 9)), "'X'"),
        ({"bins": 0}, np.ones((1, 9, 9)), "bins"),
        ({"bins": (2, 2, 2)}, np.ones((1, 9, 9)), "each of the 2"),
        ({"feature": "LBP/LBP/LBP"}, np.ones((1, 9, 9)), "limit"),
        ({}, [], "no images"),
        ({}, np.ones((1, 2, 2)), "too small"),
    ],
)
def test_bad_input_names_the_cause(options, images, cause):
    with pytest.raises(ValueError, match=cause):
        texlib.TextureHistogram(**options).fit(images)

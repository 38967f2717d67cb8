import io
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import tiles
from numpy.testing import assert_array_equal
from PIL import Image
from sklearn.base import BaseEstimator, TransformerMixin

import texlib
from texlib import plots

NAMES = {"<b>x": "grass", "$a_b$": "weave", "=1+1": "bark", "próbka 試料": "coral"}
QUICK = ["LBP/C", "SAC", "glcm"]


@pytest.fixture
def folder(tmp_path, textures):
    for name, texture in NAMES.items():
        (tmp_path / name).mkdir()
        for k, tile in enumerate(tiles(textures[texture], 64)[:6]):
            Image.fromarray(tile[: 64 - k]).save(tmp_path / name / f"slide{k // 2}_{k}.png")
    return tmp_path


def noise(count, seed=0):
    return np.random.default_rng(seed).integers(0, 256, (count, 24, 24), np.uint8)


def test_ranks_a_folder_and_leaves_a_classifier(folder, textures):
    (folder / "=1+1" / "broken.png").write_bytes(b"no image")
    with pytest.warns(UserWarning, match="broken.png"):
        result = pickle.loads(pickle.dumps(texlib.compare_features(folder)))
    assert list(result) == ["feature", "error", "low", "high"] and result.error.is_monotonic_increasing
    assert {*texlib.SINGLE_FEATURES, *texlib.FEATURE_PAIRS, "gmrf", "glcm", "psd"} < set(result.feature)
    assert result.winner_error[0] == 0 < result.high[0] and np.trace(result.confusion) == 24
    assert result.classifier.predict([textures[t][300:, 300:] for t in NAMES.values()]).tolist() == list(
        NAMES
    )


def test_named_groups_stay_in_one_fold(folder):
    def slide(path):
        return Path(path).name.split("_")[0]

    samples = texlib.compare_features(folder, groups=slide, features=["LBP"], patch=32).predictions
    assert samples.groupby(samples.image.map(slide)).fold.nunique().tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="one group"):
        texlib.compare_features(folder, groups=lambda path: path.parent)


def test_patches_of_images_with_meaningless_labels_score_at_chance(textures):
    images, labels = [image[:128, :128] for image in textures.values()], [0, 1] * 12
    honest = texlib.compare_features(images, labels, features=QUICK, patch=32)
    assert honest.error.min() > 30 and honest.winner_error[0] > 30
    # Without their origin the same patches give the labels away, so the check above can fail.
    loose = np.concatenate([tiles(image, 32) for image in images])
    assert texlib.compare_features(loose, np.repeat(labels, 16), features=QUICK).error.min() < 10


def test_winners_error_is_free_of_selection_bias():
    features = texlib.SINGLE_FEATURES
    results = [
        texlib.compare_features(noise(30, seed), [0, 1] * 15, features=features, folds=3) for seed in range(8)
    ]
    assert np.mean([r.error[0] for r in results]) < 40 < 44 < np.mean([r.winner_error[0] for r in results])


def test_duplicates_cannot_straddle_folds():
    images = [*noise(40), *noise(40).astype(float)]
    with pytest.warns(UserWarning, match="40 images repeat"):
        assert texlib.compare_features(images, [0, 1] * 40, features=["LBP"]).error[0] > 25


def test_one_image_a_class_is_split_by_area(textures):
    with pytest.warns(UserWarning, match="by area"):
        result = texlib.compare_features(
            [textures[t][:256, :256] for t in NAMES.values()], list(NAMES), features=QUICK
        )
    assert result.error[0] < 5 and "by area" in repr(result)
    assert (result.predictions.groupby(["image", "top"]).fold.nunique() == 1).all()


class Cheat(TransformerMixin, BaseEstimator):
    """Gives the label of any image that it was fitted on, and noise for the rest."""

    def fit(self, X, y):
        self.seen_ = {image.tobytes(): label for image, label in zip(X, y, strict=True)}
        return self

    def transform(self, X):
        return np.array([[self.seen_.get(image.tobytes(), image[0, 0] % 2)] for image in X])


def test_nothing_is_fitted_on_test_samples():
    assert texlib.compare_features(noise(60), [0, 1] * 30, features={"memory": Cheat()}).error[0] > 30


def test_descriptor_fits_one_range_for_all_images(rng):
    images = [rng.integers(1000, top, (48, 48)) for top in (1100, 4000)]
    expected = [
        texlib.describe(image, "glcm", range=texlib.grey_range(images)).mean(axis=(0, 1)) for image in images
    ]
    np.testing.assert_allclose(texlib.TextureDescriptor("glcm").fit_transform(images), expected)


@pytest.mark.filterwarnings("ignore:Glyph")
def test_names_stay_text(folder, tmp_path):
    (folder / "<b>x" / "broken.png").touch()
    with pytest.warns(UserWarning):
        result = texlib.compare_features(folder, features={"<i>": "LBP"})
    assert "<b>" not in result._repr_html_() and "<i>" not in result._repr_html_()
    for table in result.confusion, result.predictions.head(99):
        assert (
            table._repr_html_().startswith('<div class="mathjax_ignore')
            and "&lt;b&gt;x" in table._repr_html_()
        )
    plot = plots.confusions({r"$\nonsense$": result.confusion}, result.confusion.index)
    assert plot.encoded().startswith(b"\x89PNG")  # as a formula, the title would raise
    labels = plot.panels[0].get_xticklabels()
    assert {label.get_text() for label in labels} == set(NAMES) and not any(
        t.get_parse_math() for t in labels
    )
    texlib.write_csv(result.confusion, tmp_path / "out.csv")
    saved = pd.read_csv(tmp_path / "out.csv", index_col=0)
    assert set(saved.index) == set(saved) == {*NAMES, "'=1+1"} - {"=1+1"}


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({}, "give labels"),
        ({"labels": [0, 1]}, "each of the 4"),
        ({"labels": [0] * 4}, "one class"),
        ({"features": ["LPB"]}, "LPB"),
    ],
)
def test_bad_input_names_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        texlib.compare_features(noise(4), **options)


def resaved(image, quality=75):
    Image.fromarray(image).save(file := io.BytesIO(), "JPEG", quality=quality)
    return np.asarray(Image.open(file))


COPIES = {
    "mirrored": np.fliplr,
    "turned": np.rot90,
    "resaved": resaved,
    "re-exposed": lambda image: (200 * (image / 255) ** 0.6).astype(np.uint8),
    "all, and enlarged": lambda image: resaved(
        np.asarray(Image.fromarray(image.T[::-1] // 2).resize((90, 90)))
    ),
}


@pytest.mark.parametrize("kind", COPIES)
def test_copies_stay_in_one_fold(kind, textures):
    crops = [image[top : top + 64, :64] for image in list(textures.values())[:20] for top in (0, 200)]
    with pytest.warns(UserWarning, match=r"80 images are .* copies"):
        result = texlib.compare_features([*crops, *map(COPIES[kind], crops)], [0, 1] * 40, features=["SRAC"])
    assert_array_equal(*result.predictions.fold.to_numpy().reshape(2, 40))
    assert result.error[0] > 35 and "copies" in repr(result)


def test_tiles_of_a_regular_texture_are_not_copies(textures):
    names = ["mesh", "herringbone", "corduroy", "weave", "brick"]
    result = texlib.compare_features(
        np.concatenate([tiles(textures[n], 64) for n in names]), np.repeat(names, 64), features=["LBP"]
    )
    assert result.notes == [] and result.predictions.group.is_unique


def test_the_error_weighs_classes_equally_and_chance_is_shown(textures):
    result = texlib.compare_features(tiles(textures["sand"], 48), [0] * 97 + [1] * 3, features=["LBP"])
    assert result.low[0] < result.chance == 50 < result.high[0] and "Chance is 50.0%" in repr(result)


def test_one_odd_class_or_image_does_not_change_the_others(textures, rng):
    names = ["brick", "grass", "gravel", "clouds", "spots"]
    images, labels = (
        [tile for name in names for tile in tiles(textures[name], 64)[:20]],
        list(np.repeat(names, 20)),
    )
    before = texlib.compare_features(images, labels, features=QUICK)
    speckled = np.ma.MaskedArray(textures["brick"][-64:, :64], rng.random((64, 64)) < 0.3)
    with pytest.warns(UserWarning) as notes:
        after = texlib.compare_features(
            [*images, speckled, textures["rain"][:99, :99]], [*labels, "brick", "rain"], features=QUICK
        )
    assert "image 100" in str(notes[0].message) and "'rain'" in str(notes[1].message)
    pd.testing.assert_frame_equal(after.predictions, before.predictions)
    pair = texlib.compare_features(
        [*images, *tiles(textures["rain"], 64)[:2]], [*labels, "rain", "rain"], features=["LBP"]
    )
    assert pair.predictions.fold.nunique() == 5


def test_a_sorted_or_copied_result_keeps_what_comes_with_it():
    result = texlib.compare_features(noise(12), [0, 1] * 6, features=QUICK)
    for other in result.sort_values("feature"), result.copy(), result.head(2), result[result.error >= 0]:
        assert (
            other.classifier is not None
            and other.confusion.equals(result.confusion)
            and "Chance" in repr(other)
        )
    assert repr(result.describe()) and repr(result.merge(result))

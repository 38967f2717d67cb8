import json

import joblib
import numpy as np
import pytest
import rasterio
from PIL import Image
from scipy import ndimage
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from texlib import TextureClassifier, compare_features, datasets, map_texture, segment
from texlib.classification import training
from texlib.experiments.sources import tiled

TEXTURES = datasets.builtin_textures()
NAMES = ["corduroy", "grass", "gravel", "sand"]


def tiles(rows, side=64):
    cut = tiled({name: TEXTURES[name][rows] for name in NAMES}, side)
    return list(cut.values()), np.array([name.split("/")[0] for name in cut])


TEST, TEST_LABELS = tiles(np.s_[384:])


@pytest.fixture(scope="module")
def model():
    return TextureClassifier().fit([TEXTURES[name][:256] for name in NAMES], NAMES)


def test_one_example_a_class_is_enough(model, tmp_path):
    assert model.score(TEST, TEST_LABELS) > 0.95
    np.testing.assert_allclose(model.predict_proba(TEST).sum(axis=1), 1, rtol=1e-5)
    joblib.dump(model, tmp_path / "model")
    np.testing.assert_array_equal(
        joblib.load(tmp_path / "model").predict_proba(TEST), model.predict_proba(TEST)
    )


def test_folders_give_the_labels(tmp_path):
    for k, (image, label) in enumerate(zip(TEST[::4], TEST_LABELS[::4], strict=True)):
        (tmp_path / label).mkdir(exist_ok=True)
        Image.fromarray(image).save(tmp_path / label / f"{k}.png")
    fitted = TextureClassifier().fit(tmp_path)
    assert fitted.classes_.tolist() == NAMES
    assert fitted.score(tmp_path) == 1


@pytest.mark.parametrize("clue", ["direction", "brightness", "colour"])
def test_the_labels_say_what_matters(clue):
    def image(label, seed):
        field = datasets.gmrf(48, {(1, 0) if label and clue == "direction" else (0, 1): 0.45}, seed)
        grey = 100 + 12 * (field - field.mean()) / field.std() + 40 * (label and clue == "brightness")
        tint = (1.3, 0.85, 1) if label else (0.7, 1.15, 1)
        return (grey[..., None] * tint if clue == "colour" else grey).astype(np.uint8)

    labels = [0, 1] * 9
    images = [image(label, seed) for seed, label in enumerate(labels)]
    assert cross_val_score(TextureClassifier(), images, labels, cv=2).mean() == 1


def test_turns_that_training_did_not_show():
    images, labels = tiles(np.s_[:64])
    fitted = TextureClassifier(rotation_invariant=True).fit(images, labels)
    assert fitted.score([np.rot90(image) for image in TEST], TEST_LABELS) > 0.95
    assert np.mean(fitted.predict_map(np.rot90(TEXTURES["corduroy"][256:])) == "corduroy") > 0.95


def test_probabilities_are_as_sure_as_they_are_right():
    labels = np.arange(500) % 2
    images = [datasets.gmrf(24, {(0, 1): 0.2 + 0.05 * label}, seed) for seed, label in enumerate(labels)]
    shares = TextureClassifier().fit(images[:200], labels[:200]).predict_proba(images[200:])
    right = np.mean(shares.argmax(axis=1) == labels[200:])
    assert right < 0.9
    assert shares.max(axis=1).mean() == pytest.approx(right, abs=0.08)


def test_images_beyond_the_landmarks_still_teach(monkeypatch):
    monkeypatch.setattr(training, "LANDMARKS", 24)
    images, labels = tiles(np.s_[:256])
    fitted = TextureClassifier().fit(images, labels)
    assert len(fitted.image_model_.views[0].regression.landmarks) == 24
    assert fitted.score(TEST, TEST_LABELS) > 0.95


def test_a_map_places_boundaries_to_the_pixel(model):
    truth = (np.indices((201, 333))[1] >= 141).astype(int)
    image = np.choose(truth, [TEXTURES[name][300:501, :333] for name in NAMES[:2]])
    # Cells alone would miss by 3. Codes reach 2 pixels, and so see both sides from that near.
    assert (model.predict_map(image) != np.array(NAMES)[truth]).sum(axis=1).mean() < 2.5
    holed = np.ma.array(image, mask=np.eye(*image.shape, dtype=bool))
    np.testing.assert_array_equal(model.predict_map(holed).mask, holed.mask)


def test_a_mapped_file_is_the_same_and_keeps_its_place_and_names(model, tmp_path):
    mosaic, _ = datasets.mosaic([TEXTURES[name] for name in NAMES], 4)
    image = np.pad(mosaic, [(0, 600), (0, 560)], "symmetric").clip(1)
    image[:50, :70] = 0
    place = {"crs": "EPSG:32633", "transform": rasterio.Affine(2, 0, 5e5, 0, -2, 5e6), "nodata": 0}
    with rasterio.open(
        tmp_path / "in.tif", "w", "GTiff", *image.shape[::-1], 1, dtype="uint8", **place
    ) as file:
        file.write(image, 1)
    with rasterio.open(map_texture(tmp_path / "in.tif", tmp_path / "out.tif", model)) as file:
        assert (file.crs, file.transform) == (place["crs"], place["transform"])
        assert json.loads(file.tags()["classes"]) == {str(k): name for k, name in enumerate(NAMES)}
        found = file.read(1, masked=True)
    expected = model.predict_map(np.ma.masked_equal(image, 0))
    np.testing.assert_array_equal(found.mask, image == 0)
    np.testing.assert_array_equal(model.classes_[found.compressed()], expected.compressed())
    assert "<Category>grass</Category>" in (tmp_path / "out.tif.aux.xml").read_text()


def test_a_scribbled_crack_stays_thin():
    rows = (120 + np.cumsum(np.random.default_rng(0).normal(0, 0.7, 256))).astype(int)
    path = np.arange(256)[:, None] == rows
    crack = ndimage.binary_dilation(path)
    marks = 2 * (path & (np.arange(256) < 90))
    marks[20:23, 20:200] = marks[230:233, 50:230] = 1
    found = segment((120 + TEXTURES["sand"][:256, :256] / 4) * np.where(crack, 0.5, 1), marks=marks) == 2
    assert found[path].mean() > 0.9
    assert found.mean() < 2 * crack.mean()


def test_marks_on_bands_of_which_only_one_differs():
    truth = (np.indices((128, 160))[1] >= 70).astype(int)
    bands = np.random.default_rng(0).normal(1000, 30, (6, 128, 160))
    bands[4] += 120 * truth
    marks = np.zeros_like(truth)
    marks[40:90, 20], marks[40:90, 130] = 3, 8
    fitted = TextureClassifier(channel_axis=0).fit(bands, marks)
    assert np.mean(fitted.predict_map(bands) == np.array([3, 8])[truth]) > 0.97
    with pytest.raises(ValueError, match="5 bands, but the other images are 6 bands"):
        fitted.predict_map(bands[:5])


@pytest.mark.parametrize("feature", ["classifier", "embedding", "LBP/C"])
def test_the_winner_of_a_comparison_is_as_good_as_reported(feature):
    images, labels = tiles(np.s_[:128])
    result = compare_features(images, labels, features=[feature], folds=2, progress=False)
    assert 100 * (1 - result.classifier.score(TEST, TEST_LABELS)) <= result.winner_error[2]


def test_bad_input_is_named(model):
    with pytest.raises(NotFittedError):
        clone(model).predict_map(TEST[0])
    with pytest.raises(ValueError, match="2 images, but 3 labels"):
        clone(model).fit(TEST[:2], [0, 1, 1])
    with pytest.raises(ValueError, match="two classes"):
        clone(model).fit(TEST[:2], [1, 1])
    with pytest.raises(ValueError, match="too few valid pixels"):
        model.predict([np.ma.masked_all((40, 40), np.uint8)])
    with pytest.raises(ValueError, match="fitting was on"):
        model.predict([TEST[0] / 255])

"""Grey scales are never mixed, and the default co-occurrence range is steady."""

import json

import dask.array as da
import numpy as np
import pytest
import rasterio
import tifffile
from helpers import tiles
from PIL import Image
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import texlib

SCALES = {
    "uint8": lambda x: x,
    "uint16": lambda x: x * np.uint16(257),
    "12 bits": lambda x: x * np.uint16(16),
    "0 to 1": lambda x: x / 255,
    "float to 255": lambda x: x.astype(np.float32),
    "int64 to 65535": lambda x: x.astype(int) * 257,
}
SAME = [{"uint8", "float to 255"}, {"uint16", "int64 to 65535"}]


@pytest.fixture(scope="module")
def samples(textures):
    names = ["brick", "grass", "gravel"]
    return np.concatenate([tiles(textures[name][:128, :256], 64) for name in names]), np.repeat(names, 8)


@pytest.mark.parametrize(
    "transformer", [texlib.TextureHistogram(), texlib.TextureDescriptor("glcm"), texlib.TextureDescriptor()]
)
@pytest.mark.parametrize("fitted", ["uint8", "uint16", "0 to 1", "float to 255"])
def test_a_fitted_estimator_refuses_another_scale(transformer, fitted, samples):
    images, labels = samples
    model = make_pipeline(transformer, KNeighborsClassifier(1)).fit(SCALES[fitted](images), labels)
    for name in SCALES.keys() - {"12 bits"}:
        if name == fitted or {name, fitted} in SAME:
            assert model.score(SCALES[name](images), labels) == 1
            model.predict(SCALES[name](images // 16 if fitted != "0 to 1" else images // 4))  # merely darker
        else:
            for image in images[::5]:
                with pytest.raises(ValueError, match=r"another grey scale.*normalize"):
                    model.predict([SCALES[name](image)])


@pytest.mark.parametrize("feature", ["LBP", "SRAC", "CLBP_S(8,1)/CLBP_M(8,1)"])
def test_a_feature_that_ignores_gain_takes_any_scale(feature, samples):
    counts = texlib.TextureHistogram(feature).fit_transform([samples[0][0], SCALES["uint16"](samples[0][0])])
    np.testing.assert_array_equal(*counts)


@pytest.mark.parametrize(
    ("usual", "odd"),
    [("uint8", "12 bits"), ("uint16", "uint8"), ("0 to 1", "uint8"), ("0 to 1", "int64 to 65535")],
)
def test_a_collection_has_one_scale(usual, odd, samples):
    images = [SCALES[odd if k == 5 else usual](image) for k, image in enumerate(samples[0])]
    for call in (
        texlib.grey_range,
        texlib.TextureHistogram().fit,
        texlib.TextureDescriptor().fit,
        lambda images: texlib.describe(images, "glcm"),
        lambda images: texlib.compare_features(images, samples[1]),
    ):
        with pytest.raises(ValueError, match="image 5 is on another grey scale"):
            call(images)


def test_the_papers_index_keeps_to_one_scale(samples, tmp_path):
    for name, scale in ("a", "uint8"), ("b", "uint16"):
        Image.fromarray(SCALES[scale](samples[0][0])).save(tmp_path / f"{name}.png")
    with pytest.warns(UserWarning, match=r"b\.png is on another grey scale"):
        assert texlib.TextureIndex(tmp_path / "index", "gmrf").add(tmp_path).added == 1
    with pytest.raises(ValueError, match="the query is on another grey scale"):
        texlib.TextureIndex(tmp_path / "index").search(tmp_path / "b.png")


@pytest.mark.parametrize(
    ("dtype", "value", "where"),
    [
        ("u2", 65535, np.s_[3, 3]),
        ("u2", 5000, np.s_[3, 3]),
        ("f4", -3.4e38, np.s_[3, 3]),
        ("i2", -9999, np.s_[:16, :60]),
    ],
)
def test_strays_do_not_change_other_windows(dtype, value, where, textures):
    clean = (textures["grass"][:128, :128] * np.uint16(16)).astype(dtype)
    spoilt = clean.copy()
    spoilt[where] = value
    np.testing.assert_allclose(
        *(texlib.describe(image, "glcm")[1:, :, 1] for image in (spoilt, clean)), rtol=0.04
    )


def test_the_rule_for_a_type_does_not_jump_with_its_values(textures):
    dark = textures["grass"][:128, :128].astype(np.uint16) // 4
    dark[0, 0], before = 253, texlib.grey_range(dark)
    dark[0, 0] = 256
    assert texlib.grey_range(dark) == before == texlib.grey_range(dark.astype(float)) and before[1] < 64
    assert (
        texlib.grey_range(dark.astype(np.uint8)) == texlib.grey_range(np.zeros((9, 9), np.uint8)) == (0, 256)
    )


def test_a_map_a_dask_array_and_an_array_use_one_recorded_range(rng, tmp_path):
    image = rng.gamma(2, 300, (700, 600)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", image)
    with rasterio.open(texlib.map_texture(tmp_path / "a.tif", tmp_path / "b.tif", step=50)) as saved:
        recorded = tuple(json.loads(saved.tags()["range"]))
    assert recorded == texlib.grey_range(image) == texlib.grey_range(da.from_array(image, 99))

"""What holds across the public calls."""

import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from helpers import assert_same, tiles
from PIL import Image
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import texlib

ROOT = Path(__file__).parents[1]


def test_every_documented_name_exists():
    table = (ROOT / "docs/interface.md").read_text("utf-8").split("\n\n")[2]
    assert set(re.findall(r"`(\w+)`", table)) == {*texlib.__all__, "__version__"}
    assert f"version: {texlib.__version__}" in (ROOT / "CITATION.cff").read_text("utf-8")


@pytest.mark.parametrize(
    ("call", "name"),
    [
        (texlib.measure, "lbp(8,1,u2)"),
        (texlib.normalize, "paper"),
        (texlib.describe, "glcm"),
        (lambda image, name: texlib.describe(image, model=name), "third-order"),
        (lambda image, name: texlib.circular_lbp(image, mapping=name), "none"),
        (lambda image, name: texlib.completed_lbp(image, thresholds=name)[1], "image"),
        (lambda image, name: texlib.grow_regions(image, seed_rule=name).labels, "nearest"),
        (lambda image, name: texlib.TextureDescriptor(name).fit_transform(image), "glcm"),
        (lambda _, name: texlib.datasets.fractal(8, 2.5, method=name), "midpoint"),
    ],
)
def test_names_may_be_in_any_case(call, name, textures):
    image = textures["grass"][:64, :64] * 3.5
    assert_same(call(image, name.upper()), call(image, name))


def test_an_index_takes_names_in_any_case(tmp_path):
    texlib.TextureIndex(tmp_path / "index", "GMRF", model="SAR")
    assert texlib.TextureIndex(tmp_path / "index", "gmrf", model="sar").method == "gmrf"


@pytest.mark.parametrize(
    ("transformer", "last"),
    [
        (texlib.TextureHistogram("LBP/C+LBP(4,1,ri)"), "LBP(4,1,ri)=15"),
        (texlib.TextureDescriptor("glcm", average=False), "entropy(-1,-1)"),
        (texlib.TextureEmbedding(), "embedding_95"),
    ],
)
def test_pandas_output_is_named_and_indexed_by_file(transformer, last, textures, tmp_path):
    paths = [str(tmp_path / f"{name}.png") for name in ("brick", "grass")]
    for path in paths:
        Image.fromarray(textures[Path(path).stem][:40, :40]).save(path)
    plain = transformer.fit_transform(paths)
    table = transformer.set_output(transform="pandas").fit_transform(tmp_path)
    assert table.index.tolist() == paths and table.columns[-1] == last and table.columns.is_unique
    np.testing.assert_array_equal(table, plain)
    assert transformer.transform(pd.Series(paths, ["a", "b"])).index.tolist() == ["a", "b"]


def test_quantizer_keeps_a_tables_names():
    table = pd.DataFrame({"a": [1, 2], "b": [3, 4]}, ["x", "y"])
    assert texlib.Quantizer(2).set_output(transform="pandas").fit_transform(table).to_dict() == {
        "a": {"x": 0, "y": 0},
        "b": {"x": 1, "y": 1},
    }


def test_grid_search_reaches_a_descriptors_options(textures):
    images = np.concatenate([tiles(textures[name][:96, :128], 32) for name in ("brushed", "rain")])
    grid = [{"texturedescriptor__levels": [2, 16]}, {"texturedescriptor__method": ["psd"]}]
    search = GridSearchCV(make_pipeline(texlib.TextureDescriptor("glcm"), KNeighborsClassifier()), grid, cv=2)
    assert search.fit(images, np.repeat([0, 1], 12)).best_score_ > 0.9
    np.testing.assert_allclose(
        texlib.TextureDescriptor("glcm", levels=4).fit_transform(images),
        texlib.describe(images, "glcm", levels=4)[:, 0, 0],
    )


@pytest.mark.filterwarnings("ignore:row .* is empty")
@parametrize_with_checks([texlib.KullbackClassifier(), texlib.GNeighborsClassifier()])
def test_classifiers_pass_scikit_learns_checks(estimator, check):
    check(estimator)


def test_an_image_with_no_valid_pixel_gets_no_class():
    model = make_pipeline(texlib.TextureHistogram("LBP"), texlib.KullbackClassifier()).fit(
        [np.eye(9)] * 2, [0, 1]
    )
    with pytest.raises(ValueError, match="image 1 has too few valid pixels"):
        model.predict([np.eye(9), np.full((9, 9), np.nan)])

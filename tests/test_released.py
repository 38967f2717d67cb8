"""Files that the release wrote still open, and answer as they did."""

import shutil
from pathlib import Path

import joblib
import numpy as np
import pytest
from released.write import HERE, WINNERS, holed, searches, tiles
from sklearn.base import clone

import texlib

ANSWERS = dict(np.load(HERE / "answers.npz"))


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", [*WINNERS, "kullback", "g"])
def test_saved_classifier(name, tmp_path):
    pytest.importorskip("sklearn", "1.9", "scikit-learn cannot run estimators that a later version saved")
    joblib.dump(joblib.load(HERE / "classifiers.joblib")[name], tmp_path / "saved again")
    model = joblib.load(tmp_path / "saved again")
    for kind, images in {"plain": tiles(200), "holed": holed(tiles(200))}.items():
        np.testing.assert_allclose(
            model[0].transform(images), ANSWERS[f"{name}, {kind}, vectors"], 1e-9, 1e-4
        )
        assert model.predict(images).tolist() == ANSWERS[f"{name}, {kind}, classes"].tolist()
    assert repr(clone(model)) == repr(model)


@pytest.mark.parametrize("method", ["embedding", "gmrf"])
def test_stored_index(method, tmp_path):
    hits = searches(texlib.TextureIndex(shutil.copy(HERE / f"{method}.index", tmp_path)))
    assert [Path(hit.path).name for hit in hits] == ANSWERS[f"{method} paths"].tolist()
    # The default method now draws closer outlines and learns more from feedback.
    same = np.s_[:, :] if method == "gmrf" else np.s_[:3, 0]
    np.testing.assert_allclose(
        np.array([hit[1:] for hit in hits])[same], ANSWERS[f"{method} hits"][same], atol=1e-4
    )

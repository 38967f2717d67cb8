"""Files that the release wrote still open, and answer as they did."""

import io
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import numpy as np
import pytest
from released import write_0_2, write_0_2_search
from released.write import HERE, WINNERS, holed, searches, tiles
from sklearn.base import clone

import texlib
from texlib._core import saving

ANSWERS, SECOND = (
    dict(np.load(HERE / name, allow_pickle=False)) for name in ("answers.npz", "v2_answers.npz")
)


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


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning")
@pytest.mark.parametrize("name", write_0_2.cases())
def test_model_of_the_second_release(name, tmp_path):
    if name in ("crack", "comparison"):  # which hold scikit-learn's own estimators
        pytest.importorskip("sklearn", "1.9", "scikit-learn cannot run estimators that a later version saved")
    joblib.dump(joblib.load(HERE / f"v2_{name}.joblib"), tmp_path / "saved again")
    answers = dict(write_0_2.answers(joblib.load(tmp_path / "saved again"), write_0_2.cases()[name][1]))
    assert {f"{name}, {call}" for call in answers} == {key for key in SECOND if key.startswith(f"{name}, ")}
    for call, answer in answers.items():
        if call.startswith("predict_map"):  # rounding may move a pixel that is all but tied
            assert np.mean(answer != SECOND[f"{name}, {call}"]) < 1e-3
        else:
            np.testing.assert_allclose(answer.astype(float), SECOND[f"{name}, {call}"], 1e-3, 1e-3)


@pytest.mark.parametrize("method", ["embedding", "gmrf"])
def test_index_of_the_second_release(method, tmp_path):
    hits = write_0_2.searches(texlib.TextureIndex(shutil.copy(HERE / f"v2_{method}.index", tmp_path)))
    assert [Path(hit.path).name for hit in hits] == SECOND[f"{method} paths"].tolist()
    np.testing.assert_allclose([hit[1:] for hit in hits], SECOND[f"{method} hits"], atol=1e-4)


def test_other_sizes_and_feedback_in_an_index_of_the_second_release(tmp_path):
    """Every term of the ranking shows in these distances."""
    index = texlib.TextureIndex(shutil.copy(HERE / "v2_many.index", tmp_path))
    np.testing.assert_allclose([*write_0_2_search.distances(index)], np.load(HERE / "v2_many.npy"), atol=1e-3)


class OnlyPublic(pickle.Unpickler):
    def find_class(self, module, name):
        assert module.split(".")[0] in ("numpy", "builtins", "copyreg") or (
            module == "texlib" and name in texlib.__all__
        )
        return super().find_class(module, name)


@pytest.mark.filterwarnings("ignore:.*too few to confirm")
@pytest.mark.parametrize("name", [name for name in write_0_2.cases() if name != "comparison"])
def test_a_saved_model_names_only_public_classes_and_a_newer_one_is_refused(name, monkeypatch):
    fit, images = write_0_2.cases()[name]
    again = OnlyPublic(io.BytesIO(pickle.dumps(model := fit()))).load()
    for (_, first), (_, second) in zip(
        *(write_0_2.answers(each, images) for each in (model, again)), strict=True
    ):
        np.testing.assert_array_equal(first, second)
    with monkeypatch.context() as patch:
        patch.setattr(saving, "FORMAT_VERSION", saving.FORMAT_VERSION + 1)
        newer = pickle.dumps(model)
    with pytest.raises(ValueError, match="newer texlib"):
        pickle.loads(newer)


def test_an_old_file_opens_in_a_new_process():
    pytest.importorskip("pandas", "3", "pandas cannot open the tables that a later version saved")
    code = "import joblib, sys; print(joblib.load(sys.argv[1]).feature[0], joblib.load(sys.argv[2]).classes_)"
    files = HERE / "v2_comparison.joblib", HERE / "v2_marks.joblib"
    assert subprocess.check_output([sys.executable, "-W", "ignore", "-c", code, *files]) == b"SCOV [3 8]\n"

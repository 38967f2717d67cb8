import pickle
import tracemalloc

import naive
import numpy as np
import pytest
from helpers import tiles
from scipy.stats import chi2_contingency
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import texlib


def scipy_g(a, b):
    table = np.array([a, b])[:, (a + b) > 0]
    return chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic


@pytest.mark.parametrize("scale", [1, 256, 10**8, 0.37])
def test_g_equals_scipy(scale, rng):
    a, b = rng.poisson(2, (530, 37)) * scale, rng.poisson(1, (140, 37)) * scale
    g = texlib.g_statistic(a, b)
    for i, j in [(0, 0), (529, 139), *rng.integers(0, (530, 140), (30, 2))]:
        assert g[i, j] == pytest.approx(scipy_g(a[i], b[j]), rel=1e-10)
    np.testing.assert_allclose(g, texlib.g_statistic(b, a).T, rtol=1e-12)


def test_kullback_equals_naive_twin(rng):
    samples, models = rng.poisson(1, (6, 40)), rng.poisson(1, (4, 40))
    expected = [[naive.kullback(sample, model) for model in models] for sample in samples]
    np.testing.assert_allclose(texlib.kullback(samples, models), expected, rtol=1e-12)


@pytest.mark.parametrize("divergence", [texlib.kullback, texlib.g_statistic])
@pytest.mark.parametrize(
    ("counts", "cause"),
    [([[1, -1]], "negative"), ([[1, np.nan]], "finite"), ([[0, 0]], "empty"), ([[1]], "bins")],
)
def test_bad_counts_name_the_cause(divergence, counts, cause):
    with pytest.raises(ValueError, match=cause):
        divergence(counts, [[1, 2]])


def test_sample_is_subtracted_from_its_own_model_only(rng):
    counts, labels = rng.poisson(0.6, (6, 30)), np.array(list("babbaa"))
    model = texlib.KullbackClassifier().fit(counts, labels)
    others = [[counts[(labels == name) & (np.arange(6) != i)].sum(axis=0) for name in "ab"] for i in range(6)]
    expected = [[naive.kullback(counts[i], pooled) for pooled in others[i]] for i in range(6)]
    np.testing.assert_allclose(model.distances(counts, part_of=labels), expected, rtol=1e-12)
    with pytest.raises(ValueError, match="model lacks"):
        model.predict(counts * 50, part_of=labels)


@pytest.mark.parametrize("fill", [False, True])
def test_neighbours_equal_scikit_learn(fill, rng):
    counts, labels = rng.poisson(2, (1100, 24)), rng.integers(0, 2, 1100)
    model = texlib.GNeighborsClassifier(fill_empty=fill).fit(counts, labels)
    used = np.maximum(counts, fill)
    g = texlib.g_statistic(used, used)
    peer = KNeighborsClassifier(9, metric="precomputed").fit(g, labels)
    np.testing.assert_array_equal(model.predict(None), peer.predict(None))
    np.testing.assert_allclose(model.predict_proba(counts[:50]), peer.predict_proba(g[:50]))


def test_tied_vote_goes_to_the_nearer_class():
    model = texlib.GNeighborsClassifier(2).fit([[9, 1], [1, 9]], ["a", "b"])
    assert model.predict([[4, 6], [6, 4]]).tolist() == ["b", "a"]
    with pytest.raises(ValueError, match="only 1 training"):
        model.kneighbors(None)


@pytest.mark.parametrize("classifier", [texlib.KullbackClassifier(), texlib.GNeighborsClassifier()])
def test_works_with_scikit_learn(classifier, textures):
    names = ["brick", "grass", "gravel"]
    train, test = (
        np.concatenate([tiles(textures[n][rows], 64) for n in names])
        for rows in (slice(256), slice(256, None))
    )
    labels = np.repeat(names, 32)
    pipeline = clone(make_pipeline(texlib.TextureHistogram(), classifier))
    search = GridSearchCV(pipeline, {"texturehistogram__feature": ["SAC", "LBP/C"]}, cv=2).fit(train, labels)
    assert pickle.loads(pickle.dumps(search)).score(test, labels) > 0.95


def test_leave_one_out_holds_no_all_pairs_matrix(rng):
    model = texlib.GNeighborsClassifier().fit(rng.poisson(9, (6000, 4)), np.arange(6000) % 2)
    model.predict([[1, 2, 3, 4]])
    tracemalloc.start()
    try:
        model.predict(None)
        assert tracemalloc.get_traced_memory()[1] < 6000 * 6000 * 8 / 4
    finally:
        tracemalloc.stop()


def test_shares_classify_as_counts_do(textures):
    assert texlib.kullback([0.5, 0.5, 0, 0], [0.5, 0.5, 0, 0]) == pytest.approx(0, abs=1e-12)
    images = np.concatenate([tiles(image[:256, :256], 64) for image in list(textures.values())[:10]])
    counts, labels = texlib.TextureHistogram().fit_transform(images), np.arange(160) // 16
    shares = counts / counts.sum(axis=1, keepdims=True)
    for model in texlib.KullbackClassifier(), texlib.GNeighborsClassifier():
        with_counts, with_shares = (
            model.fit(x[::2], labels[::2]).score(x[1::2], labels[1::2]) for x in (counts, shares)
        )
        assert with_shares >= with_counts - 0.02 > 0.9
    with pytest.raises(ValueError, match="needs counts"):
        texlib.GNeighborsClassifier(fill_empty=True).fit(shares, labels)


def test_classes_smaller_than_the_vote_can_win_it(textures):
    counts = [
        texlib.TextureHistogram("LBP").fit_transform(tiles(image, 64))
        for image in list(textures.values())[:10]
    ]
    sizes = [50] * 5 + [3, 3, 3, 2, 1]
    train = np.vstack([each[:size] for each, size in zip(counts, sizes, strict=True)])
    model = texlib.GNeighborsClassifier().fit(train, np.repeat(range(10), sizes))
    assert model.score(np.vstack([each[50:] for each in counts]), np.repeat(range(10), 14)) > 0.97


@pytest.mark.parametrize("largest", [40, 10**6])
def test_one_query_gets_exactly_what_it_gets_in_a_batch(largest, rng):
    known, queries = (
        rng.integers(largest, size=(n, 70), dtype="i4") * (rng.random((n, 70)) < 0.4) for n in (300, 40)
    )
    np.testing.assert_array_equal(
        texlib.g_statistic(queries[:3], known), texlib.g_statistic(queries, known)[:3]
    )

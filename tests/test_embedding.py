import pickle

import numpy as np
import pytest
from helpers import tiles
from PIL import Image
from scipy.ndimage import correlate1d, map_coordinates, rotate
from sklearn.base import clone

import texlib
from texlib._core.pictures import as_picture
from texlib.embedding import estimator, patterns
from texlib.embedding.counts import cell_counts, histograms
from texlib.experiments import accuracy, search


@pytest.fixture(scope="module")
def collection(textures):
    images = np.concatenate([tiles(image[:192, :192], 64) for image in textures.values()])
    return images, np.repeat(list(textures), 9), texlib.TextureEmbedding().fit(images)


def test_counts_equal_a_naive_twin_away_from_the_border(rng):
    def blur(image, step):
        weights = np.zeros(2 * step + 1)
        weights[[0, step, -1]] = 0.25, 0.5, 0.25
        return correlate1d(correlate1d(image, weights, 0), weights, 1)

    def ring(image, radius):
        rows, columns = np.indices(image.shape)
        places = [(rows - radius * np.sin(a), columns + radius * np.cos(a)) for a in np.arange(8) * np.pi / 4]
        return np.array([map_coordinates(image, place, order=1) for place in places]) - image

    def uniform(bits):
        length, starts = bits.sum(axis=0), bits & ~np.roll(bits, 1, axis=0)
        arc = np.select([length == 0, length == 8], [0, 1], 2 + 8 * (length - 1) + starts.argmax(axis=0))
        return np.where(starts.sum(axis=0) > 1, 58, arc)

    levels = [rng.random((120, 120)).cumsum(axis=0) % 3]
    for step in (1, 2, 4, 8):
        levels.append(blur(levels[-1], step))
    unit = blur(blur(blur(blur(np.abs(ring(levels[1], 2)).mean(axis=0), 2), 4), 8), 16)
    expected = []
    for name, radius in histograms(False):
        plane = levels[radius.bit_length() - 1]
        gaps = ring(plane, radius)
        contrast, level = np.abs(gaps).mean(axis=0) / unit, (plane - levels[4]) / unit
        bits, level = gaps >= -1e-3 * unit, np.digitize(level, [-2, -1, -0.3, 0.3, 1, 2])
        codes = {
            "signs": np.where(contrast > 0.4, uniform(bits) + 59 * (contrast > 1.1), 118),
            "shapes": np.where(contrast > 0.4, 7 * np.where(uniform(bits) < 58, bits.sum(0), 9) + level, 70),
            "levels": 7 * np.digitize(contrast, [0.25, 0.45, 0.7, 1, 1.5, 2.2]) + level,
        }[name]
        expected.append(np.bincount(codes[40:80, 40:80].ravel(), minlength=patterns.BINS[name]))
    counts = cell_counts(as_picture(levels[0]), *[np.arange(0, 121, 40)] * 2, False)[1, 1]
    assert np.abs(counts - np.concatenate(expected)).sum() <= 4  # float32 may tip a value over a cut


def test_tiles_of_a_large_image_leave_no_seam(rng):
    image, cells = rng.integers(0, 256, (640, 640), np.uint8), np.arange(0, 641, 64)
    whole = cell_counts(as_picture(image), cells, cells, False)
    crop = cell_counts(as_picture(image[384:, 384:]), cells[:5], cells[:5], False)
    assert np.abs(whole[7:, 7:] - crop[1:, 1:]).sum() <= 10


def test_finds_siblings_better_than_the_papers_features(collection):
    images, labels, model = collection
    ours = accuracy.sibling_share(lambda _: model.transform(images), labels).mean()
    lbp = accuracy.sibling_share(
        lambda _: np.sqrt(texlib.TextureHistogram("LBP").fit_transform(images)), labels
    ).mean()
    assert ours > max(lbp, 97)


def test_gain_offset_depth_and_hidden_pixels_have_no_effect(collection, textures):
    model, image = pickle.loads(pickle.dumps(collection[2])), textures["brick"][:90, :90]
    vectors = model.transform([image, image / 255, image.astype(np.uint16) * 257, 0.3 * image + 1e6])
    assert np.linalg.norm(vectors - vectors[0], axis=1).max() < 0.01
    framed = np.ma.MaskedArray(np.pad(image, 20, constant_values=9), np.pad(image * 0, 20, constant_values=1))
    np.testing.assert_allclose(model.transform([framed]), vectors[:1], atol=1e-5)


def test_rotation_invariance_is_an_option(collection, textures):
    images, labels, plain = collection
    invariant = clone(plain).set_params(rotation_invariant=True).fit(images)
    np.testing.assert_allclose(
        invariant.transform(np.rot90(images[:9], 1, (1, 2))), invariant.transform(images[:9]), atol=0.01
    )
    names = ["brushed", "rain", "bark", "ripples", "corduroy", "dunes"]
    turned = [rotate(textures[name], 35, reshape=False, output=float)[200:328, 200:328] for name in names]
    plain_gap, gap = (
        np.linalg.norm(model.transform(turned) - model.transform([textures[n] for n in names]), axis=1).mean()
        for model in (plain, invariant)
    )
    assert gap < 0.7 * plain_gap
    found = labels[(invariant.transform(turned) @ invariant.transform(images).T).argmax(axis=1)]
    assert found[2:].tolist() == names[2:]  # the first two are both streaks, and differ mainly in direction


def tinted(textures):
    """Two tints of equal brightness, on tiles of one texture."""
    tints = np.array([[1, 0.6, 0.6], [0.6, 0.7, 1.13]] * 8)
    return (0.8 * tiles(textures["grass"], 128)[..., None] * tints[:, None, None]).astype(np.uint8)


def test_colour_is_used_only_when_asked_for(textures):
    def share(color):
        vectors = texlib.TextureEmbedding(color=color).fit_transform(tinted(textures))
        return accuracy.sibling_share(lambda _: vectors, np.arange(16) % 2).mean()

    assert share(True) == 100 and share(False) < 70


def test_index_searches_in_colour(textures):
    with search.indexed(dict(enumerate(tinted(textures))), color=True) as index:
        assert {search.place(hit) % 2 for hit in index.search(tinted(textures)[3], top=8)} == {1}


@pytest.mark.parametrize("count", [1, 2])
def test_a_fit_on_one_or_two_images_still_separates_others(count, collection):
    images, labels, _ = collection
    vectors = texlib.TextureEmbedding().fit(images[: 9 * count : 9]).transform(images)
    np.testing.assert_allclose(np.linalg.norm(vectors, axis=1), 1, rtol=1e-5)
    assert vectors.shape[1] == 96 and accuracy.sibling_share(lambda _: vectors, labels).mean() > 85


def test_flat_images_work_and_empty_ones_are_named():
    assert np.isfinite(texlib.TextureEmbedding().fit_transform(np.zeros((12, 16, 16)))).all()
    with pytest.raises(ValueError, match=r"image 1: .* too few valid"):
        texlib.TextureEmbedding().fit([np.eye(20), np.full((20, 20), np.nan)])


def test_large_collections_are_sampled_for_the_fit(collection, monkeypatch):
    monkeypatch.setattr(estimator, "FIT_SAMPLES", 50)
    images, labels, _ = collection
    vectors = texlib.TextureEmbedding().fit_transform(images)
    assert len(vectors) == len(images) and accuracy.sibling_share(lambda _: vectors, labels).mean() > 95


def test_index_grown_from_one_image_equals_one_built_at_once(collection, tmp_path):
    images, paths = collection[0][:150], [tmp_path / f"{k:03}.png" for k in range(150)]
    for image, path in zip(images, paths, strict=True):
        Image.fromarray(image).save(path)
    grown, at_once = texlib.TextureIndex(tmp_path / "grown"), texlib.TextureIndex(tmp_path / "at once")
    for stop in (1, 10, 130):
        grown.add(paths[:stop])
        grown.search(images[0])
    at_once.add(paths[:130])
    for index in grown, at_once:
        index.add(paths)  # too few new images for a refit
    assert list(grown.search(images[140])) == list(at_once.search(images[140]))


def test_any_part_is_found_in_its_place_at_any_bit_depth():
    photos = {
        name: texlib.datasets.builtin_scenes()[name] for name in ("astronaut", "camera", "coffee", "chelsea")
    }
    with search.indexed(photos) as index:
        for query in search.disturbed_queries(photos):
            hit = index.search(257.0 * search.crop(list(photos.values())[query.source], query.box))[0]
            assert search.place(hit) == query.source
            assert hit.top < query.box[0] + 64 and query.box[0] < hit.top + hit.height
            assert hit.left < query.box[1] + 64 and query.box[1] < hit.left + hit.width


@pytest.mark.parametrize("fault", ["15% missing", "no-data value", "hot pixel"])
def test_scattered_gaps_and_strays_cost_little(fault, collection, textures, rng):
    images, labels, model = collection
    clean = np.concatenate([tiles(image[256:448, 256:448], 64) for image in textures.values()])
    spoilt = clean.astype(np.uint16 if fault == "hot pixel" else np.float32)
    if fault == "15% missing":
        spoilt[rng.random(spoilt.shape) < 0.15] = np.nan
    else:
        spoilt[:, 0, 0] = 65535 if fault == "hot pixel" else -3.4e38
    known = model.transform(images)
    before, after = (
        np.mean(labels[(model.transform(x) @ known.T).argmax(axis=1)] == labels) for x in (clean, spoilt)
    )
    assert after > before - 0.02

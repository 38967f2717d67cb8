import naive
import numpy as np
import pytest
from scipy.ndimage import label

import texlib
from texlib.segmentation.growing import grow


@pytest.fixture(scope="module")
def halves(textures):
    return np.hstack([textures["coral"][:192, :160], textures["maze"][:192, :160]])


def test_regions_keep_to_their_side_and_report_their_statistics(halves):
    regions, texels = texlib.grow_regions(halves), texlib.describe(halves)
    left, right = set(regions.labels[:, :9].flat) - {-1}, set(regions.labels[:, 10:].flat) - {-1}
    assert left and right and not left & right
    for k, (mean, variance) in enumerate(zip(regions.means, regions.variances, strict=True)):
        members = regions.labels == k
        np.testing.assert_allclose(mean, texels[members].mean(axis=0))
        np.testing.assert_allclose(variance, texels[members].var(axis=0), atol=1e-12)


@pytest.mark.parametrize("rule", ["prose", "interior", "nearest", "literal"])
def test_seeds_equal_naive_twin(rule, halves):
    texels, threshold = texlib.describe(halves), {"literal": 1.0, "nearest": 0.05}.get(rule, 0.2)
    expected = np.zeros(texels.shape[:2], bool)
    for here in np.ndindex(expected.shape):
        around = [other for other in np.ndindex(expected.shape) if abs(np.subtract(other, here)).max() == 1]
        distances = [naive.texel_distance(texels[here], texels[other]) for other in around]
        expected[here] = {
            "prose": max(distances) <= threshold,
            "interior": max(distances) <= threshold and len(around) == 8,
            "nearest": min(distances) <= threshold,
            "literal": max(distances) <= min(distances) * (1 + threshold),
        }[rule]
    assert expected.any() and np.array_equal(grow(texels, threshold, rule).seeds, expected)


def test_diffusion_between_neighbours_follows_a_slow_drift():
    texels = np.ones((3, 9, 7)) * 1.1 ** np.arange(9)[:, None]
    assert len(grow(texels).means) > 1 and (grow(texels, diffusion="neighbour").labels == 0).all()


def test_a_region_is_what_connects_to_its_seed_within_the_threshold():
    texels = np.ones((3, 9, 7)) * np.array([1, 1, 1, 1.1, 1.2, 1.3, 5, 1, 1])[:, None]
    near = np.array([[naive.texel_distance(texels[1, 1], t) <= 0.2 for t in row] for row in texels])
    assert np.array_equal(grow(texels).labels == 0, label(near)[0] == 1)
    assert (grow(texels).labels[:, 6] == -1).all() and (grow(texels, leftovers=True).labels >= 0).all()


def test_flat_image_is_one_region_and_missing_texels_join_none():
    image = np.zeros((160, 160))
    image[:48, :48] = np.nan
    labels = texlib.grow_regions(image).labels
    assert (labels[:2, :2] == -1).all() and (labels[3:] == 0).all()

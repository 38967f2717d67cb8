"""Awkward shapes and settings give a result or a clear error. CI repeats all tests with bounds checks on."""

from contextlib import suppress
from functools import partial

import numpy as np
import pytest

import texlib

SHAPES = [(1, 1), (1, 70), (70, 1), (2, 2), (5, 130), (130, 5), (17, 33), (33, 17), (70, 35), (2, 9, 40)]
CALLS = [
    *(partial(texlib.measure, name=name) for name in (*texlib.SINGLE_FEATURES, "C", "GMAG", "GDIR")),
    *(
        partial(texlib.completed_lbp, points=points, radius=radius)
        for points, radius in [(1, 0.5), (32, 7.5)]
    ),
    partial(texlib.local_variance, points=3, radius=2),
    *(
        partial(texlib.describe, method=method, window=window, step=step)
        for method in ("glcm", "gmrf", "psd")
        for window, step in [(5, 1), ((5, 17), (9, 2)), ((17, 5), 40)]
    ),
    partial(texlib.describe, method="glcm", window=5, offsets=[(4, -4), (-4, 0)], levels=300),
    texlib.normalize,
    texlib.segment,
    partial(texlib.grow_regions, window=5, step=7, diffusion="neighbour"),
    texlib.TextureHistogram("LBP/C+DIFF4").fit_transform,
    texlib.TextureHistogram(("LBP", np.sqrt)).fit_transform,
    texlib.TextureDescriptor("glcm").fit_transform,
    lambda image: texlib.TextureEmbedding(color=True).fit_transform(image),
]


@pytest.mark.parametrize("shape", SHAPES)
def test_every_call_on_awkward_shapes(shape, rng):
    image, results = rng.integers(0, 256, shape, np.uint8), 0
    for call in CALLS:
        with suppress(ValueError):  # a kernel out of bounds raises IndexError
            call(np.ma.MaskedArray(image, rng.random(shape) < 0.01))
            results += 1
    assert results > len(CALLS) / 2


@pytest.mark.parametrize(
    "box",
    [
        (0, 0, 0, 21, 5),
        (0, 0, 26, 5, 5),
        (0, -1, 0, 5, 5),
        (1, 0, 0, 5, 5),
        (0, 2**62, 0, 2**62, 1),
        (0, 0, 0, 5),
    ],
)
def test_a_box_outside_its_image_is_refused(box):
    image = np.zeros((20, 30))
    with pytest.raises(ValueError, match="box"):
        texlib.TextureHistogram("LBP").fit(image).transform_boxes(image, [box])


def test_settings_changed_after_fitting_are_checked():
    with pytest.raises(ValueError, match="n_neighbors"):
        texlib.GNeighborsClassifier(1).fit([[1, 2], [2, 1]], [0, 1]).set_params(n_neighbors=0).predict(None)


def test_codes_beyond_a_functions_levels_stay_in_its_histogram():
    def codes(image):
        return 50 * image - 100

    codes.levels = 4
    assert texlib.TextureHistogram(codes).fit_transform(np.arange(36).reshape(6, 6)).tolist() == [
        [3, 0, 0, 33]
    ]

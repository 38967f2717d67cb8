"""Measuring each image once gives what fitting in each fold gives."""

import numpy as np
import pytest

from texlib.comparison.folds import make_splits
from texlib.comparison.measuring import vectors_by_fold
from texlib.features.pipeline import vector_pipeline


@pytest.mark.parametrize("side", [24, 200])  # fewer pixels than bins, and more
@pytest.mark.parametrize(
    "feature", ["LBP", "DIFF4", "L3E3/E3L3", "GMAG/GDIR", "LBP/C+SAC", "glcm", "embedding"]
)
def test_each_fold_has_the_vectors_of_a_fit_on_its_training_part(feature, side, textures):
    images = [
        each[k : k + side, k : k + side] for each in list(textures.values())[:3] for k in (0, 99, 200, 300)
    ]
    images[1] = np.ma.array(images[1], mask=np.eye(side))
    truth = np.arange(12) // 4
    splits = make_splits(truth, np.arange(12), 4, 0)
    for (train, _), vectors in zip(splits, vectors_by_fold(feature, images, truth, splits), strict=True):
        expected = vector_pipeline(feature, len(train)).fit([images[k] for k in train]).transform(images)
        np.testing.assert_allclose(vectors, expected, atol=1e-5)


def test_a_feature_too_wide_for_the_images_is_refused(rng):
    images, truth = list(rng.random((4, 24, 24))), np.arange(4) // 2
    with pytest.raises(ValueError, match="too few valid pixels"):
        next(vectors_by_fold("LBP(8,20)", images, truth, make_splits(truth, np.arange(4), 2, 0)))

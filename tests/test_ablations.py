"""Each mechanism of the jobs, on a task that goes worse when it is switched off."""

from functools import cache, partial

import numpy as np
import pytest
from scipy import ndimage
from sklearn.metrics import roc_auc_score

import texlib
from texlib import datasets
from texlib.defects.settings import Settings
from texlib.experiments import mosaics, sources
from texlib.experiments.inspection import planted
from texlib.segmentation.constants import EVIDENCE_WEIGHTS

pytestmark = pytest.mark.filterwarnings("ignore:.*too few to confirm")
TEXTURES = datasets.builtin_textures()


def tiles(rows, side, change=lambda image: image):
    cut = sources.tiled({name: change(image)[rows, :192] for name, image in TEXTURES.items()}, side)
    return list(cut.values()), sources.classes(cut)


def small_tiles():
    return 100 * texlib.TextureClassifier().fit(*tiles(np.s_[:24], 24)).score(*tiles(np.s_[200:248], 24))


def shrunken_tiles():
    model = texlib.TextureClassifier().fit(*tiles(np.s_[:64], 64))
    return 100 * model.score(*tiles(np.s_[200:264], 64, lambda image: ndimage.zoom(image, 0.65, order=1)))


def faint_brightness():
    labels = np.arange(200) % 2
    images = [100 + 6 * datasets.gmrf(24, {(0, 1): 0.3}, seed) + 1.5 * k for seed, k in enumerate(labels)]
    return 100 * texlib.TextureClassifier().fit(images[:20], labels[:20]).score(images[20:], labels[20:])


def small_mosaics():
    pairs = [datasets.mosaic(TEXTURES, 2 + k % 4, 256, seed=k) for k in range(12)]
    return np.mean([mosaics.score(texlib.segment(image), truth)["accuracy"] for image, truth in pairs])


def mosaic_maps():
    some = dict(list(TEXTURES.items())[::3])
    model = texlib.TextureClassifier().fit([image[:200, :200] for image in some.values()], range(8))
    truth = datasets.mosaic(some, 8, 256)[1]
    return 100 * np.mean(model.predict_map(np.choose(truth, [x[256:, 256:] for x in some.values()])) == truth)


def patches_on_turned_cloth():
    surface = 120 + TEXTURES["herringbone"] // 3
    detector = texlib.DefectDetector().fit(list(sources.tiled({"": surface[:256]}, 128).values()))
    clean = list(
        sources.tiled({"": ndimage.rotate(surface, 2, reshape=False, mode="reflect")[256:]}, 80).values()
    )
    flawed = [0.75 * image + 0.25 * planted(image, "patch", k)[0] for k, image in enumerate(clean)]
    return 100 * roc_auc_score([1] * len(clean) + [0] * len(flawed), detector.score_samples(clean + flawed))


def slanted_textures():
    """Each grows coarser down the image."""
    down, across = np.indices((384, 384)) - 192.0
    places = np.array([down, across]) / (1 + down / 500) + 256
    slanted = [ndimage.map_coordinates(image, places, order=1, mode="reflect") for image in TEXTURES.values()]
    return 100 * np.mean([texlib.segment(image).max() == 1 for image in slanted[::3]])


def faint_scratches():
    def surface(seed):
        return np.random.default_rng(seed).normal(128, 8, (96, 96))

    detector, scratch = texlib.DefectDetector().fit([*map(surface, range(30))]), 9 * np.eye(96)
    images = [surface(100 + k) - scratch * (k % 2) for k in range(40)]
    return 100 * roc_auc_score(np.arange(40) % 2, -detector.score_samples(images))


def correlated_channels():
    """Red follows green, or opposes it, under a tint that differs from image to image."""
    rng, labels = np.random.default_rng(0), np.arange(80) % 2
    green, blue = ndimage.gaussian_filter(rng.normal(0, 30, (2, 80, 32, 32)), (0, 0, 1, 1))
    changes = np.stack([green + (green + blue) * (labels - 0.5)[:, None, None] / 2, green, green], axis=-1)
    images = list((128 + changes) * rng.uniform(0.8, 1.2, (80, 1, 1, 3)))
    return 100 * texlib.TextureClassifier().fit(images[:20], labels[:20]).score(images[20:], labels[20:])


def tiny_mosaics():
    pairs = [datasets.mosaic(TEXTURES, 2 + k % 2, 128, seed=k) for k in range(24)]
    return np.mean([mosaics.score(texlib.segment(image), truth)["accuracy"] for image, truth in pairs])


def detector_with(**settings):
    return "defects.surface.Settings", partial(Settings, **settings)


# By mechanism: what switches it off, and the task.
ABLATIONS = {
    "halving": ("classification.images.RESIZING", 0, shrunken_tiles),
    "block scales": (
        "classification.images._block_scales",
        lambda *_: np.ones(1, np.float32),
        faint_brightness,
    ),
    "weight of means": ("classification.images.MEANS_WEIGHT", 1, faint_brightness),
    "kernel": ("classification.images.GAMMA", 0.02, small_tiles),
    "cross-channel": (
        "classification.images._ALL_PARTS",
        ("patterns", "mean brightness", "mean chroma"),
        correlated_channels,
    ),
    "prior on cells": ("segmentation.windows.label_cells", lambda scores, *_: scores.argmax(0), mosaic_maps),
    "boundaries": ("segmentation.windows.sharpened", lambda _, labels, *rest: labels[rest[2]], mosaic_maps),
    "weights of planes": (
        "segmentation.boundaries.EVIDENCE_WEIGHTS",
        dict.fromkeys(EVIDENCE_WEIGHTS, 1),
        mosaic_maps,
    ),
    "drift": ("segmentation.regions.only_drifts", lambda *_: False, slanted_textures),
    "slivers": ("segmentation.regions._LEAST_CORE", -1, small_mosaics),
    "rising Potts weight": ("segmentation.regions._POTTS_WEIGHTS", (16, 16), small_mosaics),
    "plain patterns": ("segmentation.evidence._PLAIN_GAP", 1e3, tiny_mosaics),
    "own spectrum": (*detector_with(own_spectrum=0), patches_on_turned_cloth),
    "typical responses": (*detector_with(prior_cells=1e-6), patches_on_turned_cloth),
    "short lines": (*detector_with(short_line=(1,)), faint_scratches),
    "long lines": (*detector_with(long_line=(1,)), faint_scratches),
}


@cache
def with_everything(task):
    return task()


@pytest.mark.parametrize("mechanism", ABLATIONS)
def test_it_earns_its_place(mechanism, monkeypatch):
    name, off, task = ABLATIONS[mechanism]
    score = with_everything(task)
    monkeypatch.setattr(f"texlib.{name}", off)
    assert task() < score

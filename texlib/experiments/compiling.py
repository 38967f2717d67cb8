"""Compile what the usual jobs need ahead of time: python -m texlib.experiments.compiling"""

import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from .. import datasets
from ..classification.classifier import TextureClassifier
from ..classifiers import GNeighborsClassifier, KullbackClassifier
from ..comparison.ranking import compare_features
from ..defects.detector import DefectDetector
from ..histograms import TextureHistogram
from ..retrieval.index import METHODS, TextureIndex
from ..segmentation.segment import segment
from .sources import classes, tiled
from .workspace import save_all


def _tiles() -> dict[str, np.ndarray]:
    textures = datasets.builtin_textures()
    return dict(tiled({name: textures[name][:256, :256] for name in ("grass", "gravel", "brick")}, 128))


def _classify() -> None:
    images, labels = list(_tiles().values()), classes(_tiles())
    compare_features(images, labels, folds=2, progress=False)
    counts = TextureHistogram().fit_transform(images)
    for model in GNeighborsClassifier(), KullbackClassifier():
        model.fit(counts, labels).predict(np.tile(counts, (2, 1)))
        model.predict(counts[:1])


def _look() -> None:
    images = list(_tiles().values())
    DefectDetector().fit(images[:4]).predict(images[:1])
    pair = np.hstack([images[0], images[-1]])
    TextureClassifier().fit(images, classes(_tiles())).predict_map(pair)
    segment(np.dstack([pair, pair, pair // 2]))
    TextureClassifier().fit(pair, 1 + (pair > 128)).predict_map(pair)
    with tempfile.TemporaryDirectory() as folder:
        save_all({str(k): image for k, image in enumerate(images)}, Path(folder))
        for method in METHODS:
            index = TextureIndex(Path(folder, method), method)
            index.add(folder, progress=False)
            hits = index.search(images[0])
            hits.refine(hits[0])


if __name__ == "__main__":
    with ProcessPoolExecutor(2, initializer=warnings.simplefilter, initargs=("ignore",)) as pool:
        for job in [pool.submit(_classify), pool.submit(_look)]:
            job.result()

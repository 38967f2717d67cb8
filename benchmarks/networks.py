"""Measure pretrained networks beside texlib, on the same images and splits: python benchmarks/networks.py

It needs the data sets and ``pip install torch transformers``, and downloads ResNet-50 and DINOv2-S from the
Hugging Face hub. It writes texlib/experiments/networks.csv, which the notebooks read, and docs/networks.md.
"""

import warnings
from collections import defaultdict
from functools import partial
from pathlib import Path

import avx2  # noqa: F401
import numpy as np
import pandas as pd
import torch
from pretrained import coreset, dino, patchcore, patches, resnet, whitened
from report import machine, markdown
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import best

import texlib
from texlib.datasets.downloads import _folder
from texlib.experiments import accuracy, inspection, sources

ROOT = Path(__file__).parents[1]
RIDGES = np.logspace(-1, 5, 13)  # the networks choose among these on their training images


def seen(images):
    """Each network's vectors, by the image's name."""
    return {
        name: {key: net(image) for key, image in images.items()} for name, net in (("R", resnet), ("D", dino))
    }


def stacked(features, images):
    return (np.array([vectors[key] for key in images]) for vectors in features.values())


def milliseconds(ours, image):
    calls = {"texlib": lambda image: ours([image]), "ResNet-50": resnet, "DINOv2-S": dino}
    return {name: 1000 * best(partial(call, image), 1) for name, call in calls.items()}


def retrieval():
    parts = {part: sources.tiled(each, 128) for part, each in accuracy.halves(sources.brodatz()).items()}
    features, tiles = seen(parts["whole"]), list(parts["whole"].values())
    times = milliseconds(texlib.TextureEmbedding().fit(tiles[:99]).transform, tiles[0])
    for part, images in parts.items():
        by_resnet, by_dino = stacked(features, images)
        for method, vectors in {
            "texlib": texlib.TextureEmbedding().fit_transform(list(images.values())),
            "ResNet-50": by_resnet[:, 0],
            "ResNet-50, whitened": whitened(by_resnet),
            "DINOv2-S": by_dino,
        }.items():
            score = accuracy.sibling_share(lambda _, v=vectors: v, sources.classes(images)).mean()
            yield "Brodatz", part, method, score, times[method.split(",")[0]]


def classification():
    parts = accuracy.halves(sources.kth_tips())
    features, example = (
        seen(parts["whole"]),
        next(i for i in parts["whole"].values() if i.shape == (200, 200)),
    )
    times = milliseconds(texlib.TextureEmbedding().fit([example]).transform, example)
    for part, images in parts.items():
        arrays, labels = list(images.values()), sources.classes(images)
        by_resnet, by_dino = stacked(features, images)
        networks = {"ResNet-50": by_resnet[:, 0], "DINOv2-S": by_dino}
        methods = {name: partial(lambda vectors, _: vectors, vectors) for name, vectors in networks.items()}
        for method, vectors in (
            {"texlib": accuracy.embedding(accuracy.count_quadrants(arrays))} | methods
        ).items():
            yield "KTH-TIPS", part, method, accuracy.split_trials(vectors, labels).right.mean(), times[method]
        if part != "whole":
            splits = few_examples(labels, 5, 5)
            for row in classifiers(arrays, labels, networks, splits, example):
                yield "KTH-TIPS, five examples", part, *row


def few_examples(labels, count, splits):
    """The places of ``count`` images of each class, drawn anew for each split."""
    rng, classes = np.random.default_rng(0), [np.flatnonzero(labels == k) for k in np.unique(labels)]
    return [np.concatenate([rng.permutation(own)[:count] for own in classes]) for _ in range(splits)]


def classifiers(arrays, labels, networks, trainings, example):
    """Each method, its mean score on the images outside each training set, and its time."""
    right = {name: [] for name in ["texlib", *networks]}
    for train in trainings:
        test = np.setdiff1d(np.arange(len(labels)), train)
        model = texlib.TextureClassifier().fit([arrays[k] for k in train], labels[train])
        right["texlib"].append(model.score([arrays[k] for k in test], labels[test]))
        for name, vectors in networks.items():
            ridge = make_pipeline(StandardScaler(), RidgeClassifierCV(RIDGES)).fit(
                vectors[train], labels[train]
            )
            right[name].append(ridge.score(vectors[test], labels[test]))
    times = milliseconds(model.predict, example)
    return [(method, 100 * np.mean(scores), times[method]) for method, scores in right.items()]


def other_images():
    """Sets that texlib does not fetch, each if it is there. Without a count, a set has its own split."""
    for name, count in {"steel": 5, "outex-colour": 3, "colon": None}.items():
        if paths := sorted(path for path in _folder(name).rglob("*") if path.is_file()):
            arrays = [texlib.read_image(path, color=True) for path in paths]
            labels = np.array([path.parent.name for path in paths])
            by_resnet, by_dino = stacked(seen(dict(enumerate(arrays))), range(len(arrays)))
            own = np.flatnonzero([path.parents[1].name == "train" for path in paths])
            splits = few_examples(labels, count, 10) if count else [own]
            networks = {"ResNet-50": by_resnet[:, 0], "DINOv2-S": by_dino}
            for row in classifiers(arrays, labels, networks, splits, arrays[0]):
                yield "Other images", name, *row


def surfaces():
    """The name of each, its good images to fit on, the images to test, and which of those are defective."""
    for name, fabric in inspection.by_fabric(inspection.fabrics()).items():
        yield "AITEX", name, fabric.train, *fabric.tests()
    paths = sorted(path for path in _folder("magnetic-tile").glob("*/*") if path.parent.name != "masks")
    good, bad = (
        [texlib.read_image(path) for path in paths if (path.parent.name == "good") == is_good]
        for is_good in (True, False)
    )
    if good:
        is_defective = [False] * len(good[150:]) + [True] * len(bad)
        yield "Magnetic tiles", "magnetic-tile", good[:150], good[150:] + bad, is_defective


def defects():
    for task, name, train, tests, is_defective in surfaces():
        detector, bank = texlib.DefectDetector().fit(train), coreset(torch.cat([*map(patches, train)]))
        for method, score in {
            "texlib": lambda image, detector=detector: -detector.score_samples([image])[0],
            "PatchCore": partial(patchcore, bank=bank),
        }.items():
            area = 100 * roc_auc_score(is_defective, [*map(score, tests)])
            yield task, name, method, area, 1000 * best(partial(score, tests[0]), 0.5)


def section(rows):
    table = rows.pivot_table("score", "method", "part", sort=False).map("{:.1f}".format)
    times = rows.groupby("method").milliseconds.median()
    ratios = (times / times["texlib"]).map("{:.0f}×".format)
    return markdown(
        table.assign(**{"ms an image": times.round(1), "time, against texlib": ratios}).reset_index()
    )


if __name__ == "__main__":
    for images in sources.brodatz(), sources.kth_tips(), inspection.fabrics():
        assert images.comparable, f"the data sets are needed: {images}"
    with torch.inference_mode(), warnings.catch_warnings(action="ignore", category=UserWarning):
        rows = [*retrieval(), *classification(), *other_images(), *defects()]
    results = pd.DataFrame(rows, columns=["task", "part", "method", "score", "milliseconds"])
    texlib.write_csv(results, ROOT / "texlib" / "experiments" / "networks.csv", digits=3)
    page = (ROOT / "benchmarks" / "networks.md").read_text("utf-8")
    tables = {task: section(rows) for task, rows in results.groupby("task")}
    text = page.format(
        tables=defaultdict(lambda: "These images were not there.", tables),
        machine=machine("torch", "transformers"),
    )
    (ROOT / "docs" / "networks.md").write_text(text, "utf-8")

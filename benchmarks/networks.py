"""Measure pretrained networks beside texlib, on the same images and splits: python benchmarks/networks.py

It needs the data sets and ``pip install torch transformers``, and downloads ResNet-50 and DINOv2-S from the
Hugging Face hub. It writes texlib/experiments/networks.csv, which the notebooks read, and docs/networks.md.
"""

import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from report import machine, markdown
from sklearn.linear_model import RidgeClassifier
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from timing import best
from torch.nn import functional
from transformers import AutoModel

import texlib
from texlib.embedding.whitening import discriminant_axes, scatter, unit
from texlib.experiments import accuracy, inspection, sources

ROOT = Path(__file__).parents[1]
RESNET, DINO = (
    AutoModel.from_pretrained(name).eval() for name in ("microsoft/resnet-50", "facebook/dinov2-small")
)
MEAN, DEVIATION = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]  # ImageNet's
CORESET, FEW, FEW_SPLITS = 3000, 5, 5


def tensor(image):
    return (torch.tensor(np.asarray(image, np.float32) / 255)[None, None] - MEAN) / DEVIATION


def resnet(image):
    """For the whole image and then its quadrants: the root of each stage's mean, at unit length, joined."""
    stages = RESNET(tensor(image), output_hidden_states=True).hidden_states[1:]
    pooled = [
        torch.cat([functional.adaptive_avg_pool2d(s, n)[0].flatten(1) for n in (1, 2)], 1) for s in stages
    ]
    return unit(torch.cat([functional.normalize(each.sqrt(), dim=0) for each in pooled]).T.numpy())


def dino(image):
    """The class token and the mean token, with the image at about its own size."""
    size = [round(side / 14) * 14 for side in image.shape]
    tokens = DINO(functional.interpolate(tensor(image), size, mode="bicubic")).last_hidden_state[0]
    return unit(torch.cat([tokens[0], tokens[1:].mean(dim=0)]).numpy())


def whitened(vectors):
    """The embedding's own trick, given to the network: discount what differs between quadrants."""
    centred, noise = (
        vectors[:, 0] - vectors[:, 0].mean(axis=0),
        vectors[:, 1:] - vectors[:, 1:].mean(1, keepdims=True),
    )
    basis = np.linalg.svd(centred, full_matrices=False)[2][:768].T
    within = scatter(noise.reshape(-1, len(basis)) @ basis)
    within += 0.2 * np.trace(within) / len(within) * np.eye(len(within))
    return unit(centred @ basis @ discriminant_axes(centred @ basis, within, 96))


def patches(image):
    """PatchCore's (Roth and others, 2022): stages two and three, averaged over 3×3, as 1,024 numbers."""
    second = RESNET.encoder.stages[1](RESNET.encoder.stages[0](RESNET.embedder(tensor(image))))
    stages = [functional.avg_pool2d(stage, 3, 1, 1) for stage in (second, RESNET.encoder.stages[2](second))]
    joined = torch.cat(
        [functional.interpolate(stage, second.shape[2:], mode="bilinear") for stage in stages], 1
    )
    return functional.adaptive_avg_pool1d(joined[0].flatten(1).T, 1024)


def coreset(points):
    """Take the farthest point again and again, judged in a random projection."""
    small = points @ torch.randn(points.shape[1], 128, generator=torch.Generator().manual_seed(0))
    lengths, chosen, gaps = small.square().sum(dim=1), [0], torch.full((len(points),), torch.inf)
    for _ in range(CORESET - 1):
        gaps = torch.minimum(gaps, lengths - 2 * small.mv(small[chosen[-1]]) + lengths[chosen[-1]])
        chosen.append(int(gaps.argmax()))
    return points[chosen]


def patchcore(image, bank):
    return float(torch.cdist(patches(image), bank).amin(dim=1).max())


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
            yield from few_examples(part, arrays, labels, networks, times, example)


def few_examples(part, arrays, labels, networks, times, example):
    rng, right = np.random.default_rng(0), {name: [] for name in ["texlib", *networks]}
    for _ in range(FEW_SPLITS):
        train = np.concatenate(
            [rng.permutation(np.flatnonzero(labels == k))[:FEW] for k in np.unique(labels)]
        )
        test = np.setdiff1d(np.arange(len(labels)), train)
        model = texlib.TextureClassifier().fit([arrays[k] for k in train], labels[train])
        right["texlib"].append(model.score([arrays[k] for k in test], labels[test]))
        for name, vectors in networks.items():
            ridge = make_pipeline(StandardScaler(), RidgeClassifier()).fit(vectors[train], labels[train])
            right[name].append(ridge.score(vectors[test], labels[test]))
    times = times | {"texlib": 1000 * best(partial(model.predict, [example]), 1)}
    for method, scores in right.items():
        yield "KTH-TIPS, five examples", part, method, 100 * np.mean(scores), times[method]


def defects():
    for name, fabric in inspection.by_fabric(inspection.fabrics()).items():
        tests, is_defective = fabric.tests()
        detector, bank = (
            texlib.DefectDetector().fit(fabric.train),
            coreset(torch.cat([*map(patches, fabric.train)])),
        )
        for method, score in {
            "texlib": lambda image, detector=detector: -detector.score_samples([image])[0],
            "PatchCore": partial(patchcore, bank=bank),
        }.items():
            area = 100 * roc_auc_score(is_defective, [*map(score, tests)])
            yield "AITEX", name, method, area, 1000 * best(partial(score, tests[0]), 0.5)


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
        rows = [*retrieval(), *classification(), *defects()]
    results = pd.DataFrame(rows, columns=["task", "part", "method", "score", "milliseconds"])
    texlib.write_csv(results, ROOT / "texlib" / "experiments" / "networks.csv", digits=3)
    page = (ROOT / "benchmarks" / "networks.md").read_text("utf-8")
    tables = [section(rows) for _, rows in results.groupby("task", sort=False)]
    text = page.format(*tables, machine=machine("torch", "transformers"))
    (ROOT / "docs" / "networks.md").write_text(text, "utf-8")

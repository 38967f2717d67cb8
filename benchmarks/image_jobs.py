"""The scoreboard's jobs on whole images. Each yields a `Result` for every set and method."""

from functools import cache, partial

import baselines
import numpy as np
from results import Result, files, read, resampled
from sklearn.linear_model import RidgeClassifierCV
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import texlib
from texlib.experiments import accuracy, inspection, search, sources

RIDGES = np.logspace(-1, 5, 13)  # the baselines choose among these on their training images
_vectors = {}


@cache
def real(load):
    """A set that texlib fetches, or nothing if built-in images stand in for it."""
    images = load()
    return None if images.missing else images


def describers(run):
    """From an image to a vector, by the name of each baseline."""
    networks = run.networks and {
        "ResNet-50": lambda image: run.networks.resnet(image)[0],
        "DINOv2-S": run.networks.dino,
    }
    return {"LBP": baselines.lbp, **(networks or {})} if run.baselines else {}


def vectors(describe, name, images):
    """Each image is described once, whichever jobs see it."""
    for image in images:
        if (key := (name, hash(image.tobytes()))) not in _vectors:
            _vectors[key] = describe(image)
        yield _vectors[key]


def parts(run, images):
    halves = accuracy.halves(images) if images else {}
    return {part: each for part, each in halves.items() if not run.quick or part == "held out"}


def retrieval(run):
    for part, plates in parts(run, real(sources.brodatz)).items():
        tiles = sources.tiled(plates, 128)
        images, labels, model = list(tiles.values()), sources.classes(tiles), texlib.TextureEmbedding()
        found = {"texlib": (model.fit_transform(images), partial(model.transform, images[:1]))}
        for name, describe in describers(run).items():
            found[name] = np.array([*vectors(describe, name, images)]), partial(describe, images[0])
        if run.networks and run.baselines:
            quadrants = np.array([*vectors(run.networks.resnet, "quadrants", images)])
            found["ResNet-50, whitened"] = run.networks.whitened(quadrants), found["ResNet-50"][1]
        for name, (rows, call) in found.items():
            by_tile = accuracy.sibling_share(lambda _, rows=rows: rows, labels)
            yield Result(
                "Retrieval", f"Brodatz, {part}", name, by_tile.reshape(len(plates), -1).mean(axis=1), call
            )


def nearest_neighbour(run):
    for part, named in parts(run, real(sources.kth_tips)).items():
        images, labels = list(named.values()), sources.classes(named)
        example = next(image for image in images if image.shape == (200, 200))
        embedding = accuracy.embedding(accuracy.count_quadrants(images))
        found = {
            "texlib": (embedding, partial(texlib.TextureEmbedding().fit([example]).transform, [example]))
        }
        for name, describe in describers(run).items():
            rows = np.array([*vectors(describe, name, images)])
            found[name] = (lambda _, rows=rows: rows), partial(describe, example)
        for name, (fitted, call) in found.items():
            trials = (
                accuracy.split_trials(fitted, labels, 5 if run.quick else 20).groupby("split").right.mean()
            )
            yield Result("Nearest neighbour", f"KTH-TIPS, {part}", name, trials.to_numpy(), call)


def few_examples(labels, count, splits):
    """The places of ``count`` images of each class, drawn anew for each split."""
    rng, classes = np.random.default_rng(0), [np.flatnonzero(labels == k) for k in np.unique(labels)]
    return [np.concatenate([rng.permutation(own)[:count] for own in classes]) for _ in range(splits)]


def labelled_sets(run):
    """The name of each, its images and labels, and the places to train on in each split."""
    if materials := real(sources.kth_tips):
        for part, named in parts(run, materials).items():
            images, labels = list(named.values()), sources.classes(named)
            if part != "whole":
                yield f"KTH-TIPS, {part}", images, labels, few_examples(labels, 5, 5)
            else:
                middle = [any(f"scale_{k}_" in name for k in (4, 5, 6)) for name in named]
                yield "KTH-TIPS, other scales", images, labels, [np.flatnonzero(middle)]
    for name, rule in {"steel": 5, "outex-colour": 3, "colon": "train", "outex-lighting": "inca"}.items():
        if paths := files(name):
            labels = np.array([path.parent.name for path in paths])
            if isinstance(rule, str):
                splits = [np.flatnonzero([path.parents[1].name == rule for path in paths])]
            else:
                splits = few_examples(labels, rule, 3 if run.quick else 10)
            yield name, [*map(read, paths)], labels, splits


def classification(run):
    for data, images, labels, trainings in labelled_sets(run):
        right, confidence = {name: [] for name in ["texlib", *describers(run)]}, []
        for train in trainings:
            test = np.setdiff1d(np.arange(len(labels)), train)
            model = texlib.TextureClassifier().fit([images[k] for k in train], labels[train])
            shares = model.predict_proba([images[k] for k in test])
            right["texlib"].append(100 * (model.classes_[shares.argmax(axis=1)] == labels[test]))
            confidence.append(100 * shares.max(axis=1))
            for name, describe in describers(run).items():
                rows = np.array([*vectors(describe, name, images)])
                ridge = make_pipeline(StandardScaler(), RidgeClassifierCV(RIDGES)).fit(
                    rows[train], labels[train]
                )
                right[name].append(100 * (ridge.predict(rows[test]) == labels[test]))
        # Several splits are the trials. With one, its test images are.
        trials = (lambda rows: np.mean(rows, axis=1)) if len(trainings) > 1 else (lambda rows: rows[0])
        for name, call in (
            {"texlib": lambda image, model=model: model.predict([image])} | describers(run)
        ).items():
            yield Result("Classification", data, name, trials(right[name]), partial(call, images[0]))
        yield Result("Confidence", data, "texlib", trials(confidence))


def comparison(run):
    if (materials := real(sources.kth_tips)) and not run.quick:
        seen, unseen, _ = accuracy.halves(materials).values()
        images, labels = list(seen.values()), sources.classes(seen)
        for name, features in {
            "texlib": None,
            **({"LBP": ["LBP(8,1)+LBP(16,2)+LBP(24,3)"]} if run.baselines else {}),
        }.items():
            winner = texlib.compare_features(images, labels, features=features, progress=False).classifier
            right = 100 * (winner.predict(list(unseen.values())) == sources.classes(unseen))
            yield Result("Comparison", "KTH-TIPS, held out", name, right, partial(winner.predict, images[:1]))


def surfaces():
    """The name of each, its good images to fit on, the images to test, and which of those are defective."""
    for name, fabric in inspection.by_fabric(real(inspection.fabrics) or {}).items():
        yield f"AITEX, {name}", fabric.train, *fabric.tests()
    tiles = [path for path in files("magnetic-tile") if path.parent.name != "masks"]
    good, bad = (
        [path for path in tiles if (path.parent.name == "good") == is_good] for is_good in (True, False)
    )
    for name, paths in {
        "magnetic-tile": (good[:150], good[150:], bad),
        "solar-cells": [files("solar-cells", role) for role in ("train", "good", "defective")],
    }.items():
        if all(paths):
            train, clean, flawed = ([*map(texlib.read_image, each)] for each in paths)
            yield name, train, clean + flawed, [False] * len(clean) + [True] * len(flawed)


def defects(run):
    for data, train, tests, is_defective in surfaces():
        detector = texlib.DefectDetector().fit(train)
        methods = {"texlib": lambda image, detector=detector: -detector.score_samples([image])[0]}
        if run.baselines:
            methods["LBP"] = baselines.nearest_good(train)
        if run.baselines and run.networks:
            methods["PatchCore"] = run.networks.patchcore(train)
        for name, score in methods.items():
            areas = 100 * resampled(roc_auc_score, is_defective, [*map(score, tests)])
            yield Result("Defects", data, name, areas, partial(score, tests[0]), is_resampled=True)


def searching(run):
    if scenes := real(sources.scenes):
        kinds = {
            "disturbed crops": search.disturbed_queries(scenes),
            "resized crops": search.resized_queries(scenes),
        }
        for name, method in {
            "texlib": "embedding",
            **({"GMRF regions": "gmrf"} if run.baselines else {}),
        }.items():
            with search.indexed(scenes, method=method) as index:
                for kind, queries in kinds.items():
                    right = [
                        search.place(index.search(query.pixels).paths[0]) == query.source for query in queries
                    ]
                    by_scene = 100 * np.reshape(right, (len(scenes), -1)).mean(axis=1)
                    yield Result("Search", kind, name, by_scene, partial(index.search, queries[0].pixels))
                overlaps = search.outline_overlaps(index, scenes).overlap.to_numpy()
                yield Result("Search", "outlines", name, 100 * (overlaps >= 0.5))


def feedback(run):
    plates, materials = real(sources.brodatz), real(sources.kth_tips)
    for data, images in {
        "Brodatz": plates and sources.tiled(parts(run, plates)["held out"], 128),
        "KTH-TIPS": materials,
    }.items():
        if images:
            with search.indexed(images) as index:
                trials = search.residual_feedback(index, images, range(0, len(images), 9 if run.quick else 3))
            sums = trials.groupby("class")[["without", "with", "left"]].sum()
            for name, column in {
                "texlib": "with",
                **({"no feedback": "without"} if run.baselines else {}),
            }.items():
                yield Result("Feedback", data, name, (100 - 100 * sums[column] / sums.left).to_numpy())


JOBS = [retrieval, nearest_neighbour, classification, comparison, defects, searching, feedback]

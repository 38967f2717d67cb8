"""Standard tests of a descriptor, and the embedding with parts taken away."""

import io
from collections.abc import Callable
from functools import partial
from importlib.resources import files

import numpy as np
import pandas as pd

from .._core.compute import one_blas_thread, threaded
from ..embedding.counts import edges, histograms, quadrant_counts, roots
from ..embedding.patterns import RADII
from ..embedding.projection import FIT_SAMPLES, fit_projection
from ..features.pipeline import vector_pipeline
from ..learning.neighbours import nearest
from ..learning.whitening import unit
from ..retrieval.windows import WindowMethod
from .search import Query
from .sources import ImageSet, NamedImages, classes

BASELINES = {
    "GMRF (retrieval paper)": "gmrf",
    "co-occurrence (retrieval paper)": "glcm",
    "LBP (1996 paper)": "LBP",
    "LBP/C (1996 paper)": "LBP/C",
    "completed LBP": "CLBP_S(8,1)/CLBP_M(8,1)/CLBP_C(8,1)+CLBP_S(16,2)/CLBP_M(16,2)/CLBP_C(16,2)",
}
TASKS = {  # the job and the data of each on the scoreboard
    "Brodatz": ("Retrieval", "Brodatz"),
    "KTH-TIPS": ("Nearest neighbour", "KTH-TIPS"),
    "KTH-TIPS, five examples": ("Classification", "KTH-TIPS"),
    "Other images": ("Classification", ("steel", "outex", "colon")),
    "AITEX": ("Defects", "AITEX"),
    "Magnetic tiles": ("Defects", "magnetic-tile"),
}
Vectors = Callable[[np.ndarray | slice], np.ndarray]  # from the images to fit on, to the vectors of all


def halves(images: ImageSet) -> dict[str, ImageSet]:
    """Every second image was used to choose the embedding's settings."""
    return {
        "development": images.part(slice(0, None, 2)),
        "held out": images.part(slice(1, None, 2)),
        "whole": images,
    }


def networks(task: str) -> pd.DataFrame:
    """The scoreboard's figures for one of `TASKS`, by method and by part of the data."""
    board = pd.read_csv(io.StringIO((files(__package__) / "scoreboard.csv").read_text("utf-8")))
    job, data = TASKS[task]
    rows = board[(board.job == job) & board.data.str.startswith(data)]
    return rows.assign(part=rows.data.str.split(", ").str[-1]).pivot_table(
        "score", "method", "part", sort=False
    )


def with_references(table: pd.DataFrame, task: str, comparable: bool) -> pd.DataFrame:
    """Add the networks to a table of methods by part, if it follows their protocol on their images."""
    theirs = [networks(task).drop(["texlib", "LBP"])] if comparable else []
    return pd.concat([table, *theirs]).rename_axis("method")


def methods(images: NamedImages) -> dict[str, Vectors]:
    """The baselines, which are fitted once on all the images, and the embedding."""
    arrays = list(images.values())
    fixed = {
        name: vector_pipeline(feature, len(arrays)).fit_transform(arrays)
        for name, feature in BASELINES.items()
    }
    baselines = {name: partial(lambda vectors, _: vectors, vectors) for name, vectors in fixed.items()}
    return baselines | {"TextureEmbedding": embedding(count_quadrants(arrays))}


def count_quadrants(arrays: list[np.ndarray]) -> np.ndarray:
    return np.array(threaded(partial(quadrant_counts, color=False), arrays))


def embedding(counts: np.ndarray, without: str | int | None = None) -> Vectors:
    """`TextureEmbedding` from quadrant counts, so that refitting is quick, perhaps without one of `PARTS`."""
    wholes, quadrants = (roots(each, False, False) for each in (counts.sum(axis=1), counts))
    kept = np.repeat([without not in block for block in histograms(False)], np.diff(edges(False)))
    wholes, quadrants = wholes[..., kept], quadrants[..., kept]
    if without == "roots":
        wholes, quadrants = wholes**2, quadrants**2

    def vectors(train: np.ndarray | slice) -> np.ndarray:
        if without == "whitening":
            return unit(wholes - wholes[train].mean(axis=0))
        options = {"neighbours": 0} if without == "neighbours" else {}
        return unit(fit_projection(wholes[train], quadrants[train], **options)(wholes))

    return vectors


PARTS: dict[str, str | int | None] = {
    "nothing": None,
    "sign patterns": "signs",
    "shape and level": "shapes",
    "contrast and level": "levels",
    **{f"radius {radius}": radius for radius in RADII},
    "square roots": "roots",
    "whitening by neighbours": "neighbours",
    "all whitening": "whitening",
}


def sibling_share(vectors: Vectors, labels: np.ndarray) -> np.ndarray:
    """For each tile, the per cent of its n siblings that are among its n nearest."""
    _, neighbours = nearest(None, vectors(slice(None)), int(np.sum(labels == labels[0])) - 1)
    return 100 * np.mean(labels[neighbours] == labels[:, None], axis=1)


def split_trials(vectors: Vectors, labels: np.ndarray, n_splits: int = 20) -> pd.DataFrame:
    """Nearest-neighbour classification, training on a random half (rounded down) of each class."""
    rng, trials = np.random.default_rng(0), []
    members = [np.flatnonzero(labels == name) for name in np.unique(labels)]
    for split in range(n_splits):
        train = np.concatenate([rng.permutation(each)[: len(each) // 2] for each in members])
        test, fitted = np.setdiff1d(np.arange(len(labels)), train), vectors(train)
        neighbour = train[nearest(fitted[test], fitted[train])[1][:, 0]]
        right = 100.0 * (labels[neighbour] == labels[test])
        trials.append(pd.DataFrame({"split": split, "image": test, "nearest": neighbour, "right": right}))
    return pd.concat(trials)


def ablation(images: NamedImages, score: Callable[[Vectors, np.ndarray], float]) -> pd.Series:
    """The score with each part left out."""
    counts, labels = count_quadrants(list(images.values())), classes(images)
    with one_blas_thread():
        scores = threaded(lambda part: score(embedding(counts, part), labels), list(PARTS.values()))
    return pd.Series(scores, list(PARTS))


def scene_ablation(scenes: NamedImages, queries: list[Query]) -> pd.Series:
    """Per cent of queries whose nearest window lies in their source, with each part left out."""
    method = WindowMethod()
    windows = [method.sample(method.extract(scene), scene.shape, 10**6, 0) for scene in scenes.values()]
    owners = np.repeat(np.arange(len(windows)), [len(each) for each in windows])
    counts = np.concatenate(
        [*windows, count_quadrants([query.pixels for query in queries])], dtype=np.float32
    )
    rates = {}
    for name, part in PARTS.items():
        vectors = embedding(counts, part)(slice(0, len(owners), 1 + len(owners) // FIT_SAMPLES))
        best = nearest(vectors[len(owners) :], vectors[: len(owners)])[1][:, 0]
        rates[name] = 100 * np.mean(owners[best] == [query.source for query in queries])
    return pd.Series(rates)

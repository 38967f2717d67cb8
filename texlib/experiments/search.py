"""Scene retrieval and relevance feedback, through the public index."""

import io
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from PIL import Image

from .._core.images import as_stack
from .._core.types import Box
from ..comparison.uncertainty import rate_interval
from ..histograms import TextureHistogram
from ..histograms.divergences import g_statistic
from ..operators import measure
from ..retrieval.hits import Hit, Hits
from ..retrieval.index import TextureIndex
from .mosaics import texel_labels
from .sources import NamedImages, classes, crop
from .workspace import save_all

SIDE = 64
PRINTED = 77.5  # per cent of sources in the top three, among 40 scenes

_PAPER = {"method": "gmrf", "leftovers": False}
# What the paper leaves open, each as options of `TextureIndex`.
READINGS = {
    "seed is near all its neighbours": _PAPER,
    "the same, but no seed on the border": _PAPER | {"seed_rule": "interior"},
    "seed is near its nearest neighbour": _PAPER | {"seed_rule": "nearest"},
    "equation 4, literally": _PAPER | {"seed_rule": "literal"},
    "diffusion from neighbour to neighbour": _PAPER | {"diffusion": "neighbour"},
    "threshold on the sum, not the mean": _PAPER | {"threshold": 0.2 / 7},
    "third-order GMRF": _PAPER | {"model": "third-order"},
}


class Query(NamedTuple):
    source: int  # the photograph's place in its set
    box: Box
    pixels: np.ndarray


@contextmanager
def indexed(images: NamedImages, **options: Any) -> Iterator[TextureIndex]:
    """A temporary index, whose files are named by `place`."""
    with tempfile.TemporaryDirectory() as folder:
        save_all({f"{k:06}": image for k, image in enumerate(images.values())}, Path(folder))
        with TextureIndex(Path(folder, "index"), **options) as index:
            index.add(folder, progress=False)
            yield index


def place(hit: Hit | str) -> int:
    return int((hit if isinstance(hit, str) else hit.path)[-10:-4])


def random_boxes(image: np.ndarray, count: int, rng: np.random.Generator, side: int = SIDE) -> list[Box]:
    corners = rng.integers(np.subtract(image.shape[:2], side - 1), size=(count, 2)).tolist()
    return [(top, left, side, side) for top, left in corners]


def uniform_queries(scenes: NamedImages, per_scene: int = 5) -> list[Query]:
    """Boxes such as a person might draw: of 30 random ones, the most evenly textured that is not flat."""
    rng, queries = np.random.default_rng(0), []
    for source, image in enumerate(scenes.values()):
        roughness = measure(image, "DIFF2").filled(0).mean(axis=-1)
        for _ in range(per_scene):
            boxes = random_boxes(image, 30, rng)
            cells = np.array(
                [crop(roughness, box).reshape(4, 16, 4, 16).mean(axis=(1, 3)).ravel() for box in boxes]
            )
            means = cells.mean(axis=1)
            box = boxes[np.lexsort((cells.std(axis=1) / (means + 1e-9), means < 2))[0]]
            queries.append(Query(source, box, crop(image, box)))
    return queries


def inside_regions(scenes: NamedImages, queries: list[Query]) -> list[Query]:
    """The queries whose box lies mostly on texels that belong to grown regions."""
    covered = [texel_labels(image) >= 0 for image in scenes.values()]
    return [query for query in queries if crop(covered[query.source], query.box).mean() > 0.5]


def disturbed_queries(
    scenes: NamedImages, per_scene: int = 5, gain: float = 0.8, offset: float = 10
) -> list[Query]:
    """Random crops of deviation 12 or more: times 0.8 plus 10, noise of deviation 2, JPEG quality 85."""
    rng, queries = np.random.default_rng(0), []
    for source, image in enumerate(scenes.values()):
        for _ in range(per_scene):
            boxes = random_boxes(image, 100, rng)
            box = next((box for box in boxes if as_stack(crop(image, box)).pixels.std() >= 12), boxes[0])
            noisy = gain * crop(image, box) + offset + rng.normal(0, 2, crop(image, box).shape)
            queries.append(
                Query(source, box, _as_jpeg(Image.fromarray(noisy.round().clip(0, 255).astype(np.uint8))))
            )
    return queries


def resized_queries(scenes: NamedImages, per_scene: int = 5, octaves: float = 1) -> list[Query]:
    """Random 160×160 crops, resized by 2^u for u uniform in ±``octaves``, at JPEG quality 85."""
    rng, queries = np.random.default_rng(0), []
    for source, image in enumerate(scenes.values()):
        for box in random_boxes(image, per_scene, rng, 160):
            side = round(160 * 2 ** rng.uniform(-octaves, octaves))
            resized = Image.fromarray(crop(image, box)).resize((side, side), Image.Resampling.BICUBIC)
            queries.append(Query(source, box, _as_jpeg(resized)))
    return queries


def outline_overlaps(index: TextureIndex, scenes: NamedImages, per_scene: int = 5) -> pd.DataFrame:
    """Intersection over union of random boxes, of 32 to 256 pixels a side, with their sources' outlines.

    The search is given only the box's pixels. Given the file, it would return the box itself.
    """
    rng, rows = np.random.default_rng(0), []
    for source, image in enumerate(scenes.values()):
        for shape in rng.integers(32, np.minimum(image.shape[:2], 256), (per_scene, 2), endpoint=True):
            corner = rng.integers(image.shape[:2] - shape + 1)
            hits = index.search(crop(image, (*corner, *shape)), top=len(scenes))
            start, size = np.reshape(hits[list(map(place, hits.paths)).index(source)].box, (2, 2))
            shared = np.prod(
                np.maximum(np.minimum(corner + shape, start + size) - np.maximum(corner, start), 0)
            )
            rows.append({"side": shape.min(), "overlap": shared / (shape.prod() + size.prod() - shared)})
    return pd.DataFrame(rows)


def _as_jpeg(picture: Image.Image) -> np.ndarray:
    picture.save(file := io.BytesIO(), "JPEG", quality=85)
    return np.asarray(Image.open(file))


def undisturbed(scenes: NamedImages, queries: list[Query]) -> list[Query]:
    """The same boxes, with their pixels as they are in the photograph."""
    images = list(scenes.values())
    return [query._replace(pixels=crop(images[query.source], query.box)) for query in queries]


def _rate(found: ArrayLike, queries: list[Query]) -> dict[str, float]:
    """Queries from one photograph count as one cluster."""
    rate, low, high = rate_interval(found, [query.source for query in queries]) if queries else [np.nan] * 3
    return {"hit rate": rate, "low": low, "high": high}


def hit_rates(
    scenes: NamedImages, queries: list[Query], systems: Mapping[str, dict], top: int = 3
) -> pd.DataFrame:
    """Per cent of queries whose source is in the ``top``, for each set of `TextureIndex` options."""
    rows = []
    for name, options in systems.items():
        with indexed(scenes, **options) as index:
            found = [query.source in map(place, index.search(query.pixels, top=top)) for query in queries]
        rows.append({"system": name} | _rate(found, queries))
    return pd.DataFrame(rows)


def scene_feedback(
    scenes: NamedImages, queries: list[Query], rounds: int = 4, **options: Any
) -> pd.DataFrame:
    """Per cent of queries whose source has reached the top three, by round, for two simulated users.

    The honest user sees three results and marks the one whose outlined area looks most like the query,
    judged by LBP/C. The other sees ten, and marks the source itself if it is among them.
    """
    images = list(scenes.values())
    look = TextureHistogram("LBP/C").fit([query.pixels for query in queries])

    def most_alike(hits: Hits, query: Query) -> Hit:
        counts = look.transform([query.pixels, *(crop(images[place(hit)], hit.box) for hit in hits[:3])])
        shares = counts / counts.sum(axis=1, keepdims=True)
        return hits[g_statistic(shares[0], shares[1:]).argmin()]

    def the_answer(hits: Hits, query: Query) -> Hit:
        return next((hit for hit in hits if place(hit) == query.source), None) or most_alike(hits, query)

    rows = []
    with indexed(scenes, **options) as index:
        for user, choose in {
            "marks the most alike of 3": most_alike,
            "marks the source among 10": the_answer,
        }.items():
            found = np.zeros((len(queries), rounds + 1), bool)
            for k, query in enumerate(queries):
                hits = index.search(query.pixels)
                for round_ in range(rounds + 1):
                    if query.source in map(place, hits[:3]):
                        found[k, round_:] = True
                        break
                    hits = hits.refine(choose(hits, query))
            rows += [{"user": user, "round": r} | _rate(column, queries) for r, column in enumerate(found.T)]
    return pd.DataFrame(rows)


def residual_feedback(
    index: TextureIndex, images: NamedImages, sources: Iterable[int], rounds: int = 1, irrelevant: bool = True
) -> pd.DataFrame:
    """Misses with and without feedback, on the images that have not been judged.

    Each round, the user marks the ten best unjudged results by their class. With n images of the query's
    class left, a miss is one that is not among the first n unjudged results. A row is one query and round.
    """
    labels, arrays, rows = classes(images), list(images.values()), []
    for source in sources:
        first = hits = index.search(arrays[source], top=len(arrays))
        wanted, judged = labels == labels[source], np.arange(len(arrays)) == source
        for round_ in range(1, rounds + 1):
            shown = [hit for hit in hits.paths if not judged[place(hit)]][:10]
            judged[[place(hit) for hit in shown]] = True
            good, bad = ([hit for hit in shown if wanted[place(hit)] == side] for side in (True, False))
            hits = hits.refine(good, bad if irrelevant else [])
            left, row = np.sum(wanted & ~judged), {"class": labels[source], "round": round_}
            for name, ranking in ("without", first), ("with", hits):
                order = np.array([place(hit) for hit in ranking.paths])
                row[name] = left - wanted[order[~judged[order]][:left]].sum()
            rows.append(row | {"left": left})
    return pd.DataFrame(rows)


def fewer_misses(trials: pd.DataFrame) -> pd.Series:
    """Sum up `residual_feedback`, with a 95% interval from resampling the classes."""
    sums = trials.groupby("class")[["without", "with", "left"]].sum().to_numpy(float)
    without, with_, left = sums.sum(axis=0)
    drawn = sums[np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))].sum(axis=1)
    gains = 100 * (drawn[:, 0] - drawn[:, 1]) / np.maximum(drawn[:, 0], 1)
    missed = {
        "missed without (%)": 100 * without / max(left, 1),
        "missed with (%)": 100 * with_ / max(left, 1),
    }
    low, high = np.percentile(gains, [2.5, 97.5])
    return pd.Series(
        missed | {"fewer misses (%)": 100 * (without - with_) / max(without, 1), "low": low, "high": high}
    )

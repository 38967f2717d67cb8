"""Whole jobs: start-up, large collections, large images, and growth with size."""

import resource
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from timing import best, once, patches, photograph

import texlib
from texlib.experiments import set1, set2, workspace


def peak():
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"


def tables():
    features = texlib.SINGLE_FEATURES + texlib.FEATURE_PAIRS
    seconds = once(lambda: (set1.errors(set1.images(), features), set2.errors(set2.images(), features)))
    yield "Tables 1 to 4, with both corrections", seconds, peak()


def single_images():
    tiles = photograph(2048).reshape(16, 128, 16, 128).swapaxes(1, 2).reshape(-1, 128, 128)
    model = texlib.TextureEmbedding().fit(tiles)
    yield "Embed one 128² tile", best(partial(model.transform, tiles[:1])), ""
    yield "Embed a 128² tile, in a batch of 256", best(partial(model.transform, tiles)) / len(tiles), ""
    yield "Fit the embedding on 256 tiles", best(partial(model.fit, tiles)), ""
    for method in ("glcm", "gmrf", "psd"):
        seconds = best(partial(texlib.describe, tiles[:22], method))
        yield f"Describe 22 children of 128² by {method}", seconds, ""


def growth():
    small, large = photograph(1296), photograph(4096)
    calls = {
        "LBP/C histogram": texlib.TextureHistogram().fit(small).transform,
        "describe glcm": partial(texlib.describe, method="glcm"),
        "TextureEmbedding": texlib.TextureEmbedding().fit(small).transform,
        "grow_regions": texlib.grow_regions,
    }
    for name, call in calls.items():
        first, second = (best(partial(call, image)) for image in (small, large))
        yield f"{name}, 4096²", second, f"{second / first:.1f}× the time of a tenth of the pixels"
    for method in ("glcm", "gmrf", "psd"):
        first, second = (
            best(partial(texlib.describe, small[:512, :512], method, side, 1)) for side in (16, 64)
        )
        yield f"{method} map of 512², window 64", second, f"{second / first:.1f}× the time of window 16"


def leave_one_out():
    counts = texlib.TextureHistogram("LBP").fit_transform(patches(30_000))
    model = texlib.GNeighborsClassifier().fit(counts, np.arange(len(counts)) % 9)
    yield "Leave-one-out 9-NN, 30,000 samples of 256 bins", once(partial(model.predict, None)), peak()


def large_map():
    import tifffile

    tile = photograph(1024) * np.uint16(257)
    tiles = (tile[:256, :256] if k % 3 else tile[600:856, 600:856] for k in range(79 * 79))
    with tempfile.TemporaryDirectory(dir=workspace.output("")) as folder:
        source, options = (
            Path(folder, "source.tif"),
            {"tile": (256, 256), "extratags": [(42113, "s", 0, "0")]},
        )
        tifffile.imwrite(source, tiles, shape=(20_000, 20_000), dtype=np.uint16, **options)
        seconds = once(partial(texlib.map_texture, source, Path(folder, "map.tif"), window=7, progress=False))
    yield "Map a 20,000² 16-bit TIFF at every pixel (glcm, window 7)", seconds, peak()


def index():
    import faiss

    photos = [
        photo for photo in texlib.datasets.builtin_scenes(color=True).values() if min(photo.shape[:2]) >= 400
    ]
    rng = np.random.default_rng(0)
    with tempfile.TemporaryDirectory(dir=workspace.output("")) as folder:
        paths = [Path(folder, f"{k}.jpg") for k in range(10_000)]
        for k, path in enumerate(paths):
            photo = photos[k % len(photos)]
            top, left = rng.integers(np.subtract(photo.shape[:2], (319, 479)))
            Image.fromarray(photo[top : top + 320, left : left + 480]).save(path, quality=85)
        query = photos[0][100:164, 100:164]
        for method, count in [
            (method, count) for method in ("gmrf", "embedding") for count in (1000, 10_000)
        ]:
            file, megapixels = Path(folder, f"{method}{count}"), count * 320 * 480 / 1e6
            name = f"{count:,} photographs of 480×320, {method}"
            seconds = once(partial(texlib.TextureIndex(file, method).add, paths[:count], progress=False))
            yield (
                f"Add {name}",
                seconds,
                f"{file.stat().st_size / 1e6 / megapixels:.2f} MB a megapixel on disk",
            )
            seconds = best(lambda file=file: texlib.TextureIndex(file).search(query))
            search = partial(texlib.TextureIndex(file).search, query)
            table = search()._table
            held = (table.rows.nbytes + table.boxes.nbytes) / 1e6 / megapixels
            yield "… open and search once", seconds, f"{held:.2f} MB a megapixel in memory"
            yield "… search again", best(search), f"{len(table.rows):,} vectors"
        flat = faiss.IndexFlatL2(table.rows.shape[1])
        flat.add(table.rows.astype(np.float32))
        seconds = best(partial(flat.search, table.rows[:1].astype(np.float32), 10))
        yield "… faiss flat index, the same vectors", seconds, f"{seconds / best(search):.1f}× our time"
        yield "… refine", best(partial(search().refine, paths[:3], paths[3:6])), ""


JOBS = [tables, single_images, growth, leave_one_out, large_map, index]

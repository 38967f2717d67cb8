"""Whole jobs: models, large collections and large images."""

import resource
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import peers
from PIL import Image
from skimage.segmentation import expand_labels
from timing import best, once, patches, photograph

import texlib
from texlib.experiments import set1, set2, workspace


def peak():
    return f"peak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB"


def tables():
    features = texlib.SINGLE_FEATURES + texlib.FEATURE_PAIRS
    seconds = once(lambda: (set1.errors(set1.images(), features), set2.errors(set2.images(), features)))
    yield "Tables 1 to 4, with both corrections", seconds, peak()


def models():
    textures = dict(list(texlib.datasets.builtin_textures().items())[:5])
    model = texlib.TextureClassifier().fit(list(textures.values()), list(textures))
    mosaics = [texlib.datasets.mosaic(textures, 5, seed=seed)[0] for seed in range(3)]
    large = np.pad(mosaics[0], 1792, "symmetric")
    seconds = best(partial(model.predict_map, large))
    yield "Map five classes, 4096²", seconds, f"{large.size / seconds / 1e6:.1f} megapixels a second"
    yield "Segment a 512² mosaic", np.mean([best(partial(texlib.segment, each)) for each in mosaics]), ""
    yield "Segment a 4096² mosaic", once(partial(texlib.segment, large)), ""
    seeds = np.zeros((1024, 1024), np.int32)
    seeds.flat[np.random.default_rng(0).choice(seeds.size, 1500, replace=False)] = range(1, 1501)
    cells = photograph(1024), expand_labels(seeds, 11)
    seconds = best(partial(texlib.describe_regions, *cells), 1)
    yield (
        "Describe 1,500 cells",
        seconds,
        f"{best(partial(peers.region_table, *cells)) / seconds:.0f}× scikit-image",
    )


def comparison():
    textures, rng = list(texlib.datasets.builtin_textures().values())[:10], np.random.default_rng(0)
    images = [
        textures[k % 10][y : y + 200, x : x + 200] for k, (y, x) in enumerate(rng.integers(0, 312, (600, 2)))
    ]
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        compare = partial(texlib.compare_features, progress=False)
        compare(images[:50], np.arange(50) % 10)  # compiles
        seconds = once(partial(compare, images, np.arange(600) % 10))
    yield "`compare_features`, 600 images of 200²", seconds, peak()


def neighbours():
    counts = texlib.TextureHistogram("LBP/C").fit_transform(patches(10_000))
    model = texlib.GNeighborsClassifier().fit(counts, np.arange(len(counts)) % 9)
    each = best(partial(model.predict, counts[:512])) / 512
    alone = best(partial(model.predict, counts[:1]))
    yield "One G query among 10,000 of 2,048 bins", alone, f"{1000 * each:.1f} ms each in a batch"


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
        query = photos[0][100:196, 100:196]
        for method, count in ("gmrf", 1000), ("embedding", 10_000):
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
            yield (
                "… search again, with outlines",
                best(lambda search=search: list(search())),
                f"{len(table.rows):,} vectors",
            )
        flat = faiss.IndexFlatL2(table.rows.shape[1])
        flat.add(table.rows.astype(np.float32))
        seconds = best(partial(flat.search, table.rows[:1].astype(np.float32), 10))
        yield (
            "… faiss flat index, the same vectors",
            seconds,
            f"{seconds / best(search):.1f}× our time, for one size of five",
        )
        yield "… refine", best(partial(search().refine, paths[:3], paths[3:6])), ""


JOBS = [tables, models, comparison, neighbours, large_map, index]

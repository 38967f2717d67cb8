"""The headline ratios, each from a pair of timings taken one after the other."""

import importlib.util
import tempfile
from functools import partial
from pathlib import Path

import faiss
import numpy as np
import peers
from PIL import Image
from scipy.spatial.distance import cdist
from scipy.special import rel_entr
from skimage.feature import local_binary_pattern
from timing import best, patches, photograph

import texlib


def row(task, ours, peer_name, peer, scale=1):
    """``scale`` is how many times larger our input is than the peer's."""
    return {
        "task": task,
        "seconds": best(ours),
        "peer": peer_name,
        "peer seconds": scale * best(peer),
    }


def operators():
    image = photograph(2048)
    lbp = partial(local_binary_pattern, image)
    assert np.array_equal(texlib.measure(image, "LBP")[1:-1, 1:-1], peers.square_lbp(image))
    yield row(
        "3×3 LBP, 2048²", partial(texlib.measure, image, "LBP"), "NumPy", partial(peers.square_lbp, image)
    )
    for points, radius in (8, 1), (16, 2), (24, 3):
        ours, peer = (
            partial(texlib.circular_lbp, image, points, radius),
            partial(lbp, points, radius, "uniform"),
        )
        yield row(f"circular riu2 ({points}, {radius}), 2048²", ours, "scikit-image", peer)
    for name in ("L3E3", "S3L3"):
        yield row(
            f"Laws {name}, 2048²",
            partial(texlib.measure, image, name),
            "OpenCV",
            partial(peers.laws, image, name),
        )
    model, stack = texlib.TextureHistogram("LBP/C").fit(image), patches(10_000)
    yield row(
        "LBP/C histogram, 2048²",
        partial(model.transform, image),
        "NumPy",
        partial(peers.lbp_histogram, image),
    )
    loop = partial(lambda: [peers.lbp_histogram(patch) for patch in stack[::10]])
    yield row("LBP/C histograms, 10,000 patches", partial(model.transform, stack), "NumPy", loop, 10)


def descriptors():
    image = photograph(1024)
    for method, name, peer in (
        ("glcm", "scikit-image", peers.skimage_glcm),
        ("gmrf", "NumPy", peers.least_squares),
    ):
        loop = partial(peers.each_window, peer, image, 16)
        yield row(f"{method} of 32×32 windows, 1024²", partial(texlib.describe, image, method), name, loop)
    if importlib.util.find_spec("xrspatial") is None:  # it needs Python 3.12
        return
    from xarray import DataArray
    from xrspatial.glcm import glcm_texture

    crop, names = image[384:640, 384:640], ["energy", "contrast", "correlation", "homogeneity", "entropy"]
    for window in (7, 31):
        peer = partial(glcm_texture, DataArray(crop.astype(float), dims=["y", "x"]), names, window, 32)
        ours = partial(texlib.describe, np.pad(crop, window // 2, "reflect"), "glcm", window, 1)
        yield row(f"glcm map, window {window}, 256²", ours, "xarray-spatial", peer)


def divergences():
    for feature in ("LBP", "LBP/C"):
        counts = texlib.TextureHistogram(feature).fit_transform(patches(1024))
        shares, task = counts / counts.sum(axis=1, keepdims=True), f"1,024² pairs, {counts.shape[1]:,} bins"
        ours, positive = partial(texlib.g_statistic, counts, counts), shares.astype(np.float32) + 1e-9
        yield row(f"G, {task}", ours, "SciPy", partial(cdist, shares[::32], shares, "jensenshannon"), 32)
        peer = partial(faiss.pairwise_distances, positive[::8].copy(), positive, faiss.METRIC_JensenShannon)
        yield row(f"G, {task}", ours, "faiss", peer, 8)
        peer = partial(lambda s, m: rel_entr(s[:, None], m).sum(axis=2), shares[::64], shares + 1e-9)
        yield row(f"Kullback, {task}", partial(texlib.kullback, counts, counts), "SciPy", peer, 64)


def files():
    scene = np.tile(texlib.datasets.builtin_scenes(color=True)["coffee"], (8, 7, 1))
    for count, (height, width) in (200, (400, 600)), (8, (3000, 4000)):
        with tempfile.TemporaryDirectory() as folder:
            paths = [Path(folder, f"{k}.jpg") for k in range(count)]
            for k, path in enumerate(paths):
                Image.fromarray(scene[k : k + height, :width]).save(path, quality=90)

            def add(folder=folder):
                texlib.TextureIndex(tempfile.mktemp(dir=folder), "gmrf").add(folder, progress=False)

            decode = partial(lambda paths: [np.asarray(Image.open(path)).shape for path in paths], paths)
            yield row(f"add {count} JPEGs of {width}×{height} (gmrf)", add, "Pillow, decoding", decode)


def rows():
    for group in operators, descriptors, divergences, files:
        yield from group()

"""Every public call on images, at four sizes, in three types, with and without a mask."""

from functools import partial

import cv2
import numpy as np
import peers
from skimage.feature import local_binary_pattern
from timing import best, patches, photograph

import texlib


def cases(train):
    """Name: (our call, peers by name). A peer takes one image and the step between 32×32 windows."""
    histogram, embedding = texlib.TextureHistogram("LBP/C").fit(train), texlib.TextureEmbedding().fit(train)
    quantizer = texlib.Quantizer().fit(train)

    def measure(name, peer_name, peer, *arguments):
        ours = partial(texlib.measure, name=name)
        return {f"measure {name}": (ours, {peer_name: lambda image, _: peer(image, *arguments)})}

    def describe(method, **loops):
        return {f"describe {method}": (partial(texlib.describe, method=method), loops)}

    def beside(name, ours, peer_name, peer):
        return {name: (ours, {peer_name: lambda image, _: peer(image)})}

    found = measure("LBP", "NumPy", peers.square_lbp) | measure("C", "NumPy", peers.contrast)
    for name, part in {"DIFFX": slice(1), "DIFFY": slice(1, 2), "DIFF2": slice(2), "DIFF4": slice(4)}.items():
        found |= measure(name, "OpenCV", peers.differences, part)
    for name in ("L3E3", "E3L3", "L3S3", "S3L3"):
        found |= measure(name, "OpenCV", peers.laws, name)
    found |= measure("SCOV", "NumPy", peers.covariance) | measure("SAC", "NumPy", peers.covariance, True)
    found |= measure("SRAC", "NumPy", peers.rank_correlation)
    found |= measure("GMAG", "OpenCV", peers.gradient, cv2.magnitude)
    found |= measure("GDIR", "OpenCV", peers.gradient, cv2.phase)
    for points, radius in (8, 1), (16, 2), (24, 3):
        ours = partial(texlib.circular_lbp, points=points, radius=radius)
        peer = partial(local_binary_pattern, P=points, R=radius, method="uniform")
        found |= beside(f"circular_lbp ({points}, {radius})", ours, "scikit-image", peer)
    variance = partial(local_binary_pattern, P=8, R=1, method="var")
    return (
        found
        | beside("local_variance", texlib.local_variance, "scikit-image", variance)
        | {"completed_lbp": (texlib.completed_lbp, {})}
        | beside("normalize", texlib.normalize, "NumPy", peers.normalize)
        | beside(
            "Quantizer.transform", quantizer.transform, "NumPy", partial(np.searchsorted, quantizer.cuts_)
        )
        | beside("TextureHistogram LBP/C", histogram.transform, "NumPy", peers.lbp_histogram)
        | beside(
            "TextureHistogram LBP/C, with fit",
            texlib.TextureHistogram().fit_transform,
            "NumPy",
            peers.lbp_histogram,
        )
        | describe("gmrf", NumPy=partial(peers.each_window, peers.least_squares))
        | describe(
            "glcm",
            **{"scikit-image": partial(peers.each_window, peers.skimage_glcm)},
            mahotas=partial(peers.each_window, peers.mahotas_glcm),
        )
        | describe("psd", SciPy=peers.welch)
        | {"TextureEmbedding.transform": (embedding.transform, {}), "grow_regions": (texlib.grow_regions, {})}
    )


def forms(image):
    mask = np.zeros(image.shape, bool)
    mask[..., : image.shape[-2] // 4, : image.shape[-1] // 4] = True
    for name, values in {
        "uint8": image,
        "uint16": image * np.uint16(257),
        "float32": image / np.float32(255),
    }.items():
        yield name, values
        yield f"{name}, masked", np.ma.MaskedArray(values, mask)


def peer_seconds(peer, image):
    # Patches go to a peer as one tall image, which spares it a Python loop.
    step, tall = (32, image.reshape(-1, 32)) if image.ndim == 3 else (16, image)
    for pixels in 1 << 18, 1 << 21, tall.size:  # a slow peer is timed on a part, and scaled
        width = min(tall.shape[1], int(pixels**0.5))
        part = np.ascontiguousarray(tall[: pixels // width, :width])
        seconds = best(partial(peer, part, step), 0.05)
        if seconds > 0.05 or part.size == tall.size:
            return seconds * tall.size / part.size


def rows():
    inputs = {
        "32² patch": patches(1)[0],
        "10,000 patches": patches(10_000),
        "512²": photograph(512),
        "4096²": photograph(4096),
    }
    calls = {form: cases(train) for form, train in forms(patches(500))}
    for size, image in inputs.items():
        for form, values in forms(image):
            usable = {
                name: case for name, case in calls[form].items() if image.ndim == 2 or name != "grow_regions"
            }
            for name, (ours, others) in usable.items():
                row = {
                    "call": name,
                    "input": size,
                    "form": form,
                    "seconds": best(partial(ours, values), 0.02),
                }
                if form == "uint8":
                    times = {peer: peer_seconds(function, image) for peer, function in others.items()}
                    row["copy"] = best(image.copy, 0.02)
                    if times:
                        row["peer"] = min(times, key=times.get)
                        row["peer seconds"] = times[row["peer"]]
                yield row

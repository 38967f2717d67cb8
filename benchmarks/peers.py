"""What users would write without texlib. Each takes one uint8 image."""

import cv2
import mahotas
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.fft import rfft2
from skimage.feature import graycomatrix, graycoprops
from skimage.measure import regionprops

VECTORS = {"L3": [1, 2, 1], "E3": [-1, 0, 1], "S3": [-1, 2, -1]}


def nine(image):
    height, width = image.shape
    return [image[r : height - 2 + r, c : width - 2 + c] for r in range(3) for c in range(3)]


def contrast(image):
    pixels = nine(image.astype(np.int16))
    centre = pixels.pop(4)
    count = sum((p >= centre).astype(np.int8) for p in pixels)
    bright = sum(p * (p >= centre) for p in pixels)
    return np.where(
        count % 8, bright / np.maximum(count, 1) - (sum(pixels) - bright) / np.maximum(8 - count, 1), 0
    )


def covariance(image, scaled=False):
    pixels = nine(image.astype(np.float32))
    del pixels[4]
    mean = sum(pixels) / 8
    centred = [p - mean for p in pixels]
    result = sum(centred[k] * centred[7 - k] for k in range(4)) / 4
    return result / np.maximum(sum(c * c for c in centred) / 8, 1e-9) if scaled else result


def rank_correlation(image):
    pixels = nine(image)
    ranks = [
        sum((p > q).view(np.int8) - (p < q).view(np.int8) for q in pixels).astype(np.int16) for p in pixels
    ]
    return sum(ranks[k] * ranks[8 - k] for k in range(9)) / 240


def differences(image, count):
    pairs = [(image[:, 1:], image[:, :-1]), (image[1:], image[:-1])]
    pairs += [(image[1:, 1:], image[:-1, :-1]), (image[1:, :-1], image[:-1, 1:])]
    return [cv2.absdiff(*pair) for pair in pairs[count]]


def laws(image, name):
    return cv2.filter2D(image, cv2.CV_16S, np.outer(VECTORS[name[:2]], VECTORS[name[2:]]).astype(np.float32))


def gradient(image, combine):
    return combine(cv2.Sobel(image, cv2.CV_32F, 1, 0), cv2.Sobel(image, cv2.CV_32F, 0, 1))


def lbp_histogram(image):
    cuts = [4, 8, 12, 18, 26, 38, 56]  # any seven cost the same
    joint = square_lbp(image).astype(np.intp) * 8 + np.searchsorted(cuts, contrast(image))
    return np.bincount(joint.ravel(), minlength=2048)


def normalize(image):
    dithered = image + np.random.default_rng(0).random(image.shape)
    return (dithered - dithered.mean()) * (40 / dithered.std()) + 256


def windows(image, step):
    return sliding_window_view(image, (32, 32))[::step, ::step]


def each_window(function, image, step):
    return [function(window) for row in windows(image, step) for window in row]


def least_squares(window):
    nw, n, ne, w, y, e, sw, s, se = (part.ravel() for part in nine(window - window.mean()))
    pairs = np.column_stack([w + e, n + s, nw + se, ne + sw])
    z = pairs @ [1.4336, 1.4336, 0.4005, 0.4005] + 0.6636 * y
    return np.linalg.lstsq(pairs[:, :2], y)[:2], np.linalg.lstsq(pairs[:, 2:], y)[:2], y @ z / (z @ z + 1e-30)


def skimage_glcm(window):
    matrix = graycomatrix(window >> 3, [1], np.arange(4) * np.pi / 4, 32, symmetric=True, normed=True)
    return [
        graycoprops(matrix, name) for name in ("ASM", "contrast", "correlation", "homogeneity", "entropy")
    ]


def mahotas_glcm(window):
    return mahotas.features.haralick(window >> 3)


def welch(image, step):
    segments = sliding_window_view(windows(image, step), (16, 16), (2, 3))[:, :, ::8, ::8]
    spectra = rfft2(
        (segments - segments.mean(axis=(4, 5), keepdims=True)) * np.outer(*[np.hanning(16)] * 2), workers=-1
    )
    return (spectra.real**2 + spectra.imag**2).mean(axis=(2, 3)).reshape(-1, 144) @ np.ones((144, 8))


def square_lbp(image):
    height, width = image.shape
    centre, codes = image[1:-1, 1:-1], np.zeros((height - 2, width - 2), np.uint8)
    for bit, (row, column) in enumerate(place for place in np.ndindex(3, 3) if place != (1, 1)):
        codes |= (image[row : row + height - 2, column : column + width - 2] >= centre).view(
            np.uint8
        ) * np.uint8(1 << bit)
    return codes


def region_table(image, labels):
    for region in regionprops(labels, image // 8 + 1):
        pairs = graycomatrix(region.image_intensity, [1], np.arange(4) * np.pi / 4, 33, symmetric=True)
        for name in "ASM", "contrast", "correlation", "homogeneity", "entropy":
            graycoprops(pairs[1:, 1:], name).mean()

"""What a user would otherwise pick from scikit-image and scikit-learn."""

import numpy as np
from skimage.color import rgb2gray
from skimage.feature import graycomatrix, graycoprops, local_binary_pattern, multiscale_basic_features
from skimage.measure import regionprops
from skimage.util import img_as_ubyte
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

_FOREST_SAMPLE = 5000  # marked pixels of an image


def lbp(image):
    """Root shares of uniform patterns at three radii, and the mean and deviation of each channel."""
    grey = image if image.ndim == 2 else img_as_ubyte(rgb2gray(image))
    codes = [
        (local_binary_pattern(grey, 8 * r, r, "uniform").astype(int).ravel(), 8 * r + 2) for r in (1, 2, 3)
    ]
    channels = np.broadcast_to(np.atleast_3d(image), (*grey.shape, 3)) / 255
    shares = [np.sqrt(np.bincount(each, minlength=bins) / grey.size) for each, bins in codes]
    return np.concatenate([*shares, channels.mean(axis=(0, 1)), channels.std(axis=(0, 1))])


def pixel_features(image, **which):
    values = np.ma.filled(image.astype(np.float32), 0)
    return multiscale_basic_features(
        values, sigma_min=1, sigma_max=16, channel_axis=-1 if image.ndim == 3 else None, **which
    )


def forest(images, marks):
    """As in ilastik and Weka: fifty trees on multiscale features. Returns a function that maps an image."""
    rng, rows, labels = np.random.default_rng(0), [], []
    for image, own in zip(images, marks, strict=True):
        chosen = tuple(rng.permutation(np.argwhere(own > 0))[:_FOREST_SAMPLE].T)
        rows.append(pixel_features(image)[chosen])
        labels.append(own[chosen])
    trees = RandomForestClassifier(50, n_jobs=-1, random_state=0).fit(
        np.concatenate(rows), np.concatenate(labels)
    )
    return lambda image: trees.predict(pixel_features(image).reshape(-1, rows[0].shape[1])).reshape(
        image.shape[:2]
    )


def k_means(image, count):
    """Of the same features, standardised."""
    rows = pixel_features(image).reshape(image.shape[0] * image.shape[1], -1)
    model = make_pipeline(StandardScaler(), KMeans(count, random_state=0)).fit(rows[::37])
    return model.predict(rows).reshape(image.shape[:2])


def nearest_good(images):
    """A function that gives an image's distance from the nearest of these, by `lbp`."""
    scaler = StandardScaler().fit(vectors := [*map(lbp, images)])
    search = NearestNeighbors(n_neighbors=1).fit(scaler.transform(vectors))
    return lambda image: search.kneighbors(scaler.transform([lbp(image)]))[0].item()


def region_table(image, labels):
    """Four co-occurrence features of each region of an 8-bit image, at 32 levels."""
    rows = []
    for region in regionprops(labels, image // 8 + 1):
        pairs = graycomatrix(region.image_intensity, [1], np.arange(4) * np.pi / 4, 33, symmetric=True)[
            1:, 1:
        ]
        rows.append(
            [graycoprops(pairs, name).mean() for name in ("ASM", "contrast", "correlation", "homogeneity")]
        )
    return np.array(rows)

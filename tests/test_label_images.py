"""Labels and marks as paint programs and other tools save them."""

import numpy as np
import pandas as pd
import pytest
import rasterio
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image, ImageDraw
from scipy import ndimage
from skimage.segmentation import watershed

import texlib
from texlib import TextureClassifier, datasets, describe_regions, plots, segment
from texlib._core.label_images import read_labels

pytestmark = pytest.mark.filterwarnings("ignore::rasterio.errors.NotGeoreferencedWarning")
TEXTURES = datasets.builtin_textures()
IMAGE = np.hstack([TEXTURES[name][:128, :80] for name in ("corduroy", "sand")])
RED, GREEN, BLUE, BLACK, WHITE = (230, 20, 20), (10, 200, 60), (0, 0, 255), (0, 0, 0), (255, 255, 255)


def stroke(*points):
    """How much of each pixel a brush of nine pixels covers."""
    ImageDraw.Draw(large := Image.new("L", (640, 512))).line(np.multiply(points, 4).ravel().tolist(), 255, 36)
    return np.asarray(large.reduce(4)) / 255


SOFT = np.array([stroke((20, 20), (50, 60), (30, 110)), stroke((140, 15), (110, 70), (135, 105))])
HARD, BLURRED = SOFT >= 0.5, ndimage.gaussian_filter(SOFT, (0, 1.2, 1.2))
MARKS = HARD[0] + 2 * HARD[1]


def painted(cover, paints, ground):
    colours = np.tensordot(cover, np.subtract(paints, ground), (0, 0)) + ground
    return Image.fromarray(np.rint(colours).astype(np.uint8))


def on_clear(cover, paints, opacity=255):
    return Image.fromarray(
        np.dstack([painted(cover > 0, paints, 0), np.rint(opacity * cover.sum(0)).astype("u1")])
    )


def with_palette(numbers, colours, **info):
    image = Image.fromarray(np.array(numbers, np.uint8)[MARKS])
    palette = np.zeros((256, 3), np.uint8)
    palette[numbers] = colours
    image.putpalette(palette.tobytes())
    image.info |= info
    return image


def read(labels):
    return read_labels(labels, IMAGE, IMAGE.shape, "labels")


EXACT = {
    "on white.png": (painted(HARD, [RED, GREEN], WHITE), [1, 2]),
    "on black.bmp": (painted(HARD, [RED, GREEN], BLACK), [1, 2]),
    "on blue.tif": (painted(HARD, [RED, GREEN], BLUE), [1, 2]),
    "black on white.png": (painted(HARD, [BLACK, RED], WHITE), [1, 2]),
    "soft on clear.png": (on_clear(SOFT, [RED, GREEN]), [1, 2]),
    "half opaque on clear.png": (on_clear(HARD, [RED, GREEN], 90), [1, 2]),
    "black and white on clear.png": (on_clear(HARD, [WHITE, BLACK]), [255, 256]),
    "greys on white.png": (painted(HARD, [90, 0], 255), [90, 256]),
    "greys on black.png": (painted(HARD, [128, 255], 0), [128, 255]),
    "palette on clear.png": (with_palette([255, 1, 2], [BLACK, RED, GREEN], transparency=255), [1, 2]),
    "palette on white.png": (with_palette([225, 15, 40], [WHITE, RED, GREEN]), [15, 40]),
    "palette on white.tif": (with_palette([225, 15, 40], [WHITE, RED, GREEN]), [15, 40]),
    "palette from a paint.png": (with_palette([2, 0, 1], [BLUE, RED, GREEN]), [1, 2]),
    "palette from black.png": (with_palette([0, 3, 7], [BLACK, RED, GREEN]), [3, 7]),
}
NEARLY = {
    "soft greys.png": painted(SOFT, [128, 255], 0),
    "soft colours.png": painted(SOFT, [RED, GREEN], WHITE),
    "blurred colours.png": painted(BLURRED, [RED, GREEN], WHITE),
    "blurred on clear.png": on_clear(BLURRED, [RED, GREEN]),
    "soft palette.gif": painted(SOFT, [RED, GREEN], WHITE),
    "greys.jpg": painted(HARD, [128, 255], 0),
}


@pytest.mark.parametrize("name", EXACT)
def test_two_strokes_are_two_classes(name, tmp_path):
    picture, names = EXACT[name]
    picture.save(tmp_path / name)
    for form in tmp_path / name, Image.open(tmp_path / name):
        assert read(form).names.tolist() == names
        assert_array_equal(read(form).places, MARKS)


@pytest.mark.parametrize("name", NEARLY)
def test_soft_edges_and_ringing_are_no_classes(name, tmp_path):
    NEARLY[name].save(tmp_path / name, quality=95)
    places = read(tmp_path / name).places
    places = places if places[HARD[0]].mean() < 1.5 else -places % 3  # a GIF orders its own palette
    assert places.max() == 2 and np.sum(places != MARKS) < 0.04 * HARD.sum()


@pytest.mark.parametrize("quality", [30, 60, 75, 90, 100])
@pytest.mark.parametrize("paints", [([1, 2], 0), ([100, 110], 0), ([128, 255], 0), ([RED, GREEN], WHITE)])
def test_any_jpeg_is_right_or_refused_even_when_saved_again(paints, quality, tmp_path):
    painted(HARD, *paints).save(path := tmp_path / "a.jpg", quality=quality)
    Image.open(path).save(again := tmp_path / "a.png")
    for each in (
        [path] if paints[0] == [1, 2] else [path, again]
    ):  # without the format, those look like labels
        try:
            places = read(each).places
        except ValueError as error:
            assert "JPEG" in str(error)
        else:
            assert places.max() == 2 and np.sum(places != MARKS) < 0.1 * HARD.sum()


def test_a_photograph_and_a_doubtful_ground_are_refused(tmp_path):
    for picture, cause in (
        (Image.fromarray(IMAGE), "soft edges"),
        (painted(HARD, [50, 120], 200), "mostly 200"),
    ):
        picture.save(tmp_path / "a.png")
        with pytest.raises(ValueError, match=cause):
            read(tmp_path / "a.png")


@pytest.mark.parametrize("kind", ["cells", "islands", "outlines", "pencil", "mask", "full of colours"])
def test_true_labels_come_back_whole(kind, rng, tmp_path):
    seeds = np.zeros(IMAGE.shape, int)
    seeds.flat[rng.choice(IMAGE.size, 250, replace=False)] = np.arange(1, 251)
    labels = {
        "cells": watershed(IMAGE, seeds),  # some are single pixels
        "islands": MARKS + 1,
        "outlines": 2 * HARD[0] + (ndimage.binary_dilation(HARD[0]) & ~HARD[0]),
        "pencil": np.tile([0, 0, 1, 0, 2, 0, 3, 0, 4, 0], (128, 16)),
        "mask": 255 * ~HARD[0],
        "full of colours": 1 + np.indices(IMAGE.shape)[1] // 60,
    }[kind]
    saved = np.array([BLACK, RED, GREEN, BLUE])[labels] if kind == "full of colours" else labels
    Image.fromarray(saved.astype(np.uint8)).save(tmp_path / "a.png")
    assert_array_equal(read(tmp_path / "a.png").numbers(), labels)


def test_arrays_and_boolean_files(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", HARD[0])
    assert_array_equal(read(tmp_path / "a.tif").places, HARD[0])
    rgb = np.asarray(EXACT["on white.png"][0])
    for form in np.where(MARKS > 0, MARKS, np.nan), rgb, rgb / 255:
        assert_array_equal(read(form).numbers(), MARKS)
    with pytest.raises(ValueError, match=r"below 2\*\*63"):
        read(HARD[0] * np.uint64(2**63 + 5))


def test_colours_reach_the_map_and_its_legend(tmp_path):
    Image.fromarray(IMAGE).save(image := tmp_path / "image.png")
    EXACT["soft on clear.png"][0].save(marks := tmp_path / "marks.png")
    model = TextureClassifier().fit(image, marks)
    found, saved = model.predict_map(image), texlib.map_texture(image, tmp_path / "map.tif", model)
    assert_array_equal(found, TextureClassifier().fit(IMAGE, MARKS).predict_map(IMAGE))
    assert_array_equal(texlib.read_image(saved), found)
    with rasterio.open(saved) as file:
        assert [file.colormap(1)[k][:3] for k in (1, 2)] == [RED, GREEN]
    patches = plots.class_map(IMAGE, found, model.classes_, model.colors_).legends[0].get_patches()
    np.testing.assert_allclose([patch.get_facecolor()[:3] for patch in patches], np.divide([RED, GREEN], 255))


def test_marks_for_several_images_agree_by_colour(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in "images", "marks":
        (tmp_path / folder).mkdir()
    for name, paints in {"a": [BLUE, WHITE], "b": [WHITE, RED]}.items():
        Image.fromarray(IMAGE).save(f"images/{name}.tif")
        painted(HARD, paints, WHITE).save(f"marks/{name}.png")
    for given in ([IMAGE, IMAGE], ["marks/a.png", "marks/b.png"]), ("images", "marks"):
        model = TextureClassifier().fit(*given)
        assert model.colors_.tolist() == [list(RED), list(BLUE)]
        assert model.predict_map(IMAGE)[64, [5, -5]].tolist() == [2, 1]
    with pytest.raises(ValueError, match="2 images, but marks for 1"):
        TextureClassifier().fit([IMAGE, IMAGE], ["marks/a.png"])
    paths = ["images/a.tif", "images/b.tif"]
    assert TextureClassifier().fit(paths, paths).classes_.tolist() == paths


def test_our_own_results_are_labels_and_marks(tmp_path):
    regions = segment(IMAGE)
    assert describe_regions(IMAGE, regions).index.tolist() == [1, 2]
    assert_array_equal(segment(IMAGE, marks=regions), regions)
    Image.fromarray(IMAGE).save(image := tmp_path / "image.png")
    for classes in ["cord", "sand"], [0, 1]:
        model = TextureClassifier().fit([IMAGE[:, :80], IMAGE[:, 80:]], classes)
        table = describe_regions(
            image, texlib.map_texture(image, tmp_path / "map.tif", model, overwrite=True)
        )
        assert table.index.tolist() == classes
        if classes[0]:
            pd.testing.assert_frame_equal(describe_regions(IMAGE, model.predict_map(IMAGE)), table)

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage

from texlib import datasets, segment
from texlib.experiments.mosaics import score, scribbles

TEXTURES = datasets.builtin_textures()
FOUR = [TEXTURES[name] for name in ("sand", "corduroy", "spots", "weave")]
IMAGE, TRUTH = datasets.mosaic(FOUR, 4, size=256, seed=1)


def accuracy(labels, truth):
    return score(np.ma.filled(labels, -1), truth)["accuracy"]


def filled(truth):
    return np.choose(truth, [texture[: truth.shape[0], : truth.shape[1]] for texture in FOUR])


@pytest.mark.parametrize("count", [4, None])
def test_a_mosaic_comes_back_in_whole_pieces_largest_first(count):
    labels = segment(IMAGE, count)
    assert type(labels) is np.ndarray
    assert accuracy(labels, TRUTH) > 97
    assert [ndimage.label(labels == k)[1] for k in range(labels.max() + 1)] == [0, 1, 1, 1, 1]
    assert (np.diff(np.bincount(labels.ravel())[1:]) <= 0).all()


def test_a_boundary_is_finer_than_the_cells_in_an_odd_oblong():
    truth = (np.indices((151, 333))[1] >= 140).astype(int)
    assert (segment(filled(truth)) != 2 - truth).sum(axis=1).mean() < 2


@pytest.mark.parametrize("count", [2, None])
def test_like_areas_share_a_label_without_touching(count):
    truth = (np.indices((300, 400)) // 100).sum(axis=0) % 2
    assert accuracy(segment(filled(truth), count), truth) > 95


@pytest.mark.parametrize("side", [32, 64, 256])
@pytest.mark.parametrize("name", ["grass", "gravel", "sand", "weave", "fractal"])
def test_a_uniform_texture_is_one_region(name, side):
    assert (segment(TEXTURES[name][:side, :side]) == 1).all()


@pytest.mark.parametrize("count", [1, 2, 7, 32])
def test_the_number_given_is_the_number_returned(count):
    for image in IMAGE, TEXTURES["sand"][:96, :96]:
        assert np.unique(segment(image, count)).tolist() == list(range(1, count + 1))


def test_depth_gain_offset_colour_and_files_change_nothing(tmp_path):
    Image.fromarray(IMAGE).save(tmp_path / "mosaic.png")
    forms = [
        IMAGE.astype(np.uint16) * 257,
        IMAGE.astype(np.float32) / 255,
        IMAGE * 1e-30,
        IMAGE.astype(np.int64) - 10**12,
        np.asfortranarray(IMAGE),
        np.dstack([IMAGE] * 3),
        tmp_path / "mosaic.png",
    ]
    expected = segment(IMAGE)
    with ThreadPoolExecutor(3) as pool:
        for labels in pool.map(segment, forms):
            np.testing.assert_array_equal(labels, expected)


def test_pixels_under_the_mask_have_no_effect():
    mask = np.hypot(*(np.indices(IMAGE.shape) - 100)) < 40
    mask |= np.random.default_rng(0).random(IMAGE.shape) < 0.05
    labels = segment(np.ma.array(IMAGE, mask=mask))
    np.testing.assert_array_equal(labels.mask, mask)
    np.testing.assert_array_equal(labels.data == 0, mask)
    assert accuracy(labels, TRUTH) > 97 * (1 - mask.mean())
    for other in np.where(mask, np.nan, IMAGE), np.ma.array(np.where(mask, 1e9, IMAGE), mask=mask):
        np.testing.assert_array_equal(segment(other).data, labels.data)


def test_a_masked_frame_is_a_crop():
    framed = np.pad(IMAGE.astype(float), (13, 6), constant_values=np.nan)
    np.testing.assert_array_equal(segment(framed)[13:-6, 13:-6], segment(IMAGE))
    assert segment(np.full((9, 9), np.nan)).mask.all()


def test_colour_and_bands_tell_regions_of_one_grey_texture_apart():
    truth, sand = (np.indices((256, 256))[1] >= 101).astype(int), 60 + TEXTURES["sand"][:256, :256, None] / 2
    colour = (sand * np.array([(1.3, 0.85, 1), (0.7, 1.15, 1)])[truth]).astype(np.uint8)
    assert accuracy(segment(colour), truth) > 97
    assert accuracy(segment(sand[..., 0] + 70 * truth), truth) > 97
    bands = (
        sand + np.random.default_rng(0).normal(0, 5, (256, 256, 5)) + truth[..., None] * [0, 40, 0, -40, 0]
    )
    assert accuracy(segment(bands, channel_axis=-1), truth) > 97


@pytest.mark.xfail(strict=True, reason="the windows that straddle the step are taken for a third texture")
def test_a_step_far_stronger_than_the_texture_leaves_no_strip():
    truth = (np.indices((256, 256))[1] >= 101).astype(int)
    assert accuracy(segment(60 + TEXTURES["sand"][:256, :256] / 2 + 120 * truth), truth) > 97


@pytest.mark.parametrize("depth", [4, 40])
@pytest.mark.parametrize("quality", [None, 75])
def test_a_shaded_blank_is_one_region(depth, quality):
    down, across = np.indices((384, 384)) / 384 - 0.4
    blank = (220 - depth * (across / 2 + down**2 + across**2)).astype(np.uint8)
    if quality:
        Image.fromarray(blank).save(file := io.BytesIO(), "JPEG", quality=quality)
        blank = np.asarray(Image.open(file))
    assert (segment(blank) == 1).all()


# At 128², these regions would be about as wide as the 48 pixels below which `segment` promises nothing.
@pytest.mark.parametrize("side", [256, 700, 1500])
def test_the_size_of_the_image_changes_no_region(side):
    truth = TRUTH[np.ix_(*[np.arange(side) * len(TRUTH) // side] * 2)]
    weights = [{(0, 1): 0.45}, {(1, 0): 0.45}, {(1, 1): 0.45}, {(0, 1): 0.24, (1, 0): 0.24}]
    labels = segment(np.choose(truth, [datasets.gmrf(side, each, k) for k, each in enumerate(weights)]))
    assert labels.max() == 4
    assert accuracy(labels, truth) > 96


def test_region_criteria_of_a_worked_example():
    truth, labels = (
        np.repeat([[0, 1, 2, 3]], [10, 20, 30, 40], 1),
        np.repeat([[0, 1, 2, 3]], [30, 30, 20, 20], 1),
    )
    found = score(labels, truth)
    assert [found[name] for name in ("accuracy", "correct", "over", "under")] == [70, 30, 40, 30]


def test_marks_name_the_regions():
    names = np.array([0, 40, 7, 1000, 2])
    marks = names[scribbles(TRUTH)]
    assert np.mean(segment(IMAGE, marks=marks) == names[TRUTH + 1]) > 0.97


def test_one_mark_can_join_two_textures():
    names = np.array([0, 1, 1, 2, 3])
    assert np.mean(segment(IMAGE, marks=names[scribbles(TRUTH)]) == names[TRUTH + 1]) > 0.95


@pytest.mark.parametrize("image", [IMAGE, np.zeros((40, 40)), IMAGE[:5, :5]])
def test_marks_hold_even_side_by_side_in_one_texture(image):
    marks = np.zeros(image.shape, np.uint8)
    marks[2, :3], marks[-1, -1] = (5, 9, 5), 200
    labels = segment(image, marks=marks)
    np.testing.assert_array_equal(labels[marks > 0], marks[marks > 0])
    assert np.unique(labels).tolist() == [5, 9, 200]


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 2), (7, 13), (17, 19), (3, 400)])
def test_tiny_and_constant_images(shape):
    noise = np.random.default_rng(0).random(shape)
    for labels in segment(noise), segment(np.ones(shape)), segment(np.ones(shape), 3):
        np.testing.assert_array_equal(labels, np.ones(shape, np.int32), strict=True)
    assert set(segment(noise, 3).ravel()) in ({1}, {1, 2}, {1, 2, 3})


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"n_segments": 0}, ValueError, "between 1 and 32"),
        ({"n_segments": 2.5}, TypeError, "whole number"),
        ({"marks": TRUTH[1:]}, ValueError, "shape"),
        ({"marks": TRUTH / 2}, TypeError, "whole numbers"),
        ({"marks": TRUTH * 0}, ValueError, "1 to 32 labels"),
        ({"marks": IMAGE}, ValueError, "1 to 32 labels"),
        ({"marks": TRUTH.astype(int) - 1}, ValueError, "unmarked"),
        ({"marks": TRUTH, "n_segments": 2}, ValueError, "3 different labels"),
        ({"image": np.zeros((2, 9, 9))}, ValueError, "one grey or colour image"),
        ({"image": np.broadcast_to(0.0, (10**5, 10**5))}, ValueError, "at most 268,435,456 pixels"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        segment(**{"image": IMAGE} | arguments)

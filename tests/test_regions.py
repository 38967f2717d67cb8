import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy import ndimage

from texlib import TextureHistogram, datasets, describe, describe_regions, feature_names

IMAGE, TRUTH = datasets.mosaic(datasets.builtin_textures(), 5, size=128, seed=2)
LABELS = np.array([0, 7, 2**40, 3, 900])[TRUTH]
FEATURES = ["glcm", "haralick", "gmrf", "psd", "LBP/C", "LBP(8,1)+CLBP_M(8,2)"]


def alone(label):
    (box,) = ndimage.find_objects((label == LABELS).astype(int))
    return np.ma.array(IMAGE, mask=label != LABELS)[box]


@pytest.mark.parametrize("method", FEATURES[:4])
def test_a_row_describes_the_region_with_all_else_masked(method):
    table = describe_regions(IMAGE, LABELS, method)
    assert (table.index.tolist(), list(table)) == ([3, 7, 900, 2**40], feature_names(method))
    for label, row in table.iterrows():
        expected = describe(alone(label), method, alone(label).shape, min_valid=0)[0, 0]
        np.testing.assert_allclose(row, expected, rtol=1e-7, atol=1e-10)


def test_a_histogram_is_the_shares_of_the_region_alone():
    table = describe_regions(IMAGE, LABELS, "LBP/C")
    crops = [alone(label) for label in table.index]
    counts = TextureHistogram("LBP/C").fit_transform(crops)
    np.testing.assert_allclose(table, counts / counts.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("feature", FEATURES)
def test_the_background_has_no_effect_and_a_speck_stops_nothing(feature):
    labels = LABELS.copy()
    labels[tuple(np.argwhere(LABELS == 0)[0])] = 5
    table = describe_regions(IMAGE, labels, feature)
    assert table.loc[5].isna().all()
    assert table.drop(5).notna().all(axis=None)
    assert table.equals(describe_regions(np.where(labels == 0, 255 - IMAGE, IMAGE), labels, feature))
    assert describe_regions(IMAGE, 0 * labels, feature).empty


def test_against_mahotas():
    texture = pytest.importorskip("mahotas.features.texture")
    table = describe_regions(IMAGE, LABELS, "haralick")
    order = [
        "asm",
        "contrast",
        "correlation",
        "variance",
        "idm",
        "sum_average",
        "sum_variance",
        "sum_entropy",
    ]
    order += ["entropy", "difference_variance", "difference_entropy", "imc1", "imc2"]
    for label, row in table[order].iterrows():
        levels = (alone(label) // 8 + 1).filled(0)  # it leaves out zeros, so its levels start at 1
        expected = texture.haralick(levels, ignore_zeros=True, return_mean=True, use_x_minus_y_variance=True)
        expected[order.index("sum_average")] -= 2
        np.testing.assert_allclose(row, expected, rtol=1e-8)


def test_the_ibsi_digital_phantom():
    """Zwanenburg and others, Radiology 295(2), 2020: features of each slice and direction, averaged."""
    slices = ["14411 14611 41641 44641", "14411 11611 01311 44611", "14400 11111 11011 11611"]
    slices.append("14400 11111 11111 11611")
    image = np.array([[int(level) for level in row] for text in slices for row in text.split()])
    labels = (1 + np.arange(16)[:, None] // 4) * (image > 0)
    found = describe_regions(image, labels, "haralick", levels=6, range=(1, 7)).mean()
    published = {"asm": 0.368, "contrast": 5.28, "correlation": -0.0121, "idm": 0.619, "entropy": 2.05}
    assert {name: float(f"{found[name]:.3g}") for name in published} == published


def test_one_range_serves_all_rows():
    image = np.hstack([IMAGE, IMAGE / 4])
    table = describe_regions(image, np.hstack([0 * TRUTH + 1, 0 * TRUTH + 2]))
    assert table.contrast[1] > 4 * table.contrast[2]


def test_bands_are_named_and_a_palette_gives_its_numbers(tmp_path):
    bands = np.stack([IMAGE, IMAGE.T]).astype(np.uint16) * 9
    metadata = {"axes": "CYX", "Channel": {"Name": ["DAPI", "GFP"]}}
    tifffile.imwrite(tmp_path / "cells.ome.tif", bands, metadata=metadata)
    palette = Image.fromarray(TRUTH.astype(np.uint8))
    palette.putpalette([0, 0, 0, 255, 0, 0, 0, 255, 0, 0, 0, 255, 9, 9, 200])
    palette.save(tmp_path / "labels.png")
    table = describe_regions(tmp_path / "cells.ome.tif", tmp_path / "labels.png")
    assert table.index[:3].tolist() == [(1, "DAPI"), (1, "GFP"), (2, "DAPI")]
    np.testing.assert_array_equal(table.xs("GFP", level="band"), describe_regions(bands[1], TRUTH))
    np.testing.assert_array_equal(table, describe_regions(bands, TRUTH, channel_axis=0))


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"labels": TRUTH[1:]}, ValueError, "shape"),
        ({"labels": TRUTH / 2}, TypeError, "whole numbers"),
        ({"feature": "LBP", "levels": 8}, TypeError, "no option 'levels'"),
        ({"bins": 8}, TypeError, "no option 'bins'"),
    ],
)
def test_bad_arguments_are_named(arguments, error, message):
    with pytest.raises(error, match=message):
        describe_regions(**{"image": IMAGE, "labels": TRUTH} | arguments)

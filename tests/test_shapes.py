"""Stacks, colour and bands."""

import dask.array as da
import numpy as np
import pytest
import tifffile
from helpers import assert_same, tiles

import texlib

CALLS = [
    lambda x, **axis: texlib.measure(x, "DIFF2", **axis),
    lambda x, **axis: texlib.measure(x, "CLBP_M(8,1)", **axis),
    lambda x, **axis: texlib.completed_lbp(x, **axis)[2],
    lambda x, **axis: texlib.describe(x, "glcm", 4, 2, **axis),
    texlib.circular_lbp,
    texlib.local_variance,
    texlib.normalize,
]
TRANSFORMERS = [texlib.TextureHistogram, texlib.TextureDescriptor, texlib.TextureEmbedding]


@pytest.mark.parametrize("call", [*CALLS, *(each().fit_transform for each in TRANSFORMERS)])
def test_one_band_is_the_grey_image_and_ambiguous_shapes_are_refused(call, textures):
    image = textures["grass"][:40, :50]
    assert_same(call(image[..., None]), call(image))
    for shape in (250, 250, 8), (100, 4, 4), (61, 34, 10), (45, 45, 200), (30, 40, 2):
        with pytest.raises(ValueError, match="channel_axis"):
            call(np.zeros(shape, np.uint8))


@pytest.mark.parametrize("call", CALLS)
@pytest.mark.parametrize(("bands", "axis"), [(8, -1), (3, 2), (2, 0)])
def test_each_band_is_taken_by_itself(call, bands, axis, rng):
    planes = rng.integers(0, 99, (bands, 20, 20)) * np.arange(1, bands + 1)[:, None, None]
    image, expected = np.moveaxis(planes, 0, axis), np.ma.stack([call(plane) for plane in planes], axis % 3)
    assert_same(call(image, channel_axis=axis), expected)
    assert_same(
        np.asanyarray(
            getattr(lazy := call(da.from_array(image, 9), channel_axis=axis), "compute", lambda: lazy)()
        ),
        expected,
    )


def test_the_caller_can_say_that_it_is_a_stack(rng):
    patches = rng.integers(0, 256, (100, 4, 4), np.uint8)
    for result in texlib.measure(patches, "LBP", channel_axis=None), texlib.measure(list(patches), "LBP"):
        assert_same(result[7], texlib.measure(patches[7], "LBP"))
    assert (
        texlib.TextureHistogram("LBP", channel_axis=None).fit_transform(patches).sum(axis=1).tolist()
        == [4] * 100
    )


@pytest.mark.parametrize("transformer", TRANSFORMERS)
def test_transformers_name_the_bands(transformer, textures, tmp_path):
    bands = np.stack([tiles(textures[name][:64, :96], 32) for name in ("grass", "brick")], axis=-1)
    model = transformer(channel_axis=-1).fit(bands)
    rows, second = model.transform(bands), transformer().fit_transform(bands[..., 1])
    np.testing.assert_allclose(rows[:, -second.shape[1] :], second, atol=1e-5)
    assert model.get_feature_names_out()[-1].startswith("band1_")
    tifffile.imwrite(
        tmp_path / "a.tif", bands[0], photometric="minisblack", planarconfig="contig", extrasamples=[0]
    )
    np.testing.assert_allclose(model.transform(tmp_path), rows[:1], atol=1e-5)

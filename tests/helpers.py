import numpy as np
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays


def filled(result):
    """A masked result as floats, with NaN under the mask."""
    return np.ma.filled(result.astype(float), np.nan)


def assert_same(first, second):
    np.testing.assert_array_equal(filled(first), filled(second))


def small_images(low=3, high=12):
    """Few grey levels, so that ties are everywhere."""
    shapes = st.tuples(st.integers(low, high), st.integers(low, high))
    return arrays(np.uint8, shapes, elements=st.sampled_from([0, 1, 2, 3, 4, 100]), fill=st.nothing())


def tiles(image, side):
    rows, columns = image.shape[0] // side, image.shape[1] // side
    blocks = image[: rows * side, : columns * side].reshape(rows, side, columns, side)
    return blocks.swapaxes(1, 2).reshape(-1, side, side)

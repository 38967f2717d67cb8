"""Turn colour into grey."""

import numpy as np
from numpy.typing import ArrayLike

_LUMA = (299, 587, 114)  # ITU-R BT.601, in thousandths
_BLOCK = 1 << 15  # pixels converted at a time, so that the intermediates stay in cache


def to_grey(rgb: ArrayLike) -> np.ndarray:
    """Convert colour to luma, 0.299 R + 0.587 G + 0.114 B.

    Parameters
    ----------
    rgb : array of shape (..., 3) or (..., 4)
        Of any real type, plain or masked. A fourth channel is alpha.

    Returns
    -------
    ndarray of shape (...)
        Of the same type; integers are rounded, halves upwards. Masked where alpha is 0 or a
        channel is masked. Equal channels give exactly their value.

    Examples
    --------
    >>> to_grey(np.array([[255, 0, 0], [7, 7, 7]], dtype=np.uint8))
    array([76,  7], dtype=uint8)
    """
    rgb = np.asanyarray(rgb)
    if rgb.dtype.kind not in "buif":
        raise TypeError(f"colour values must be real numbers, got {rgb.dtype}")
    if rgb.shape[-1:] not in ((3,), (4,)):
        raise ValueError(f"colour needs a last axis of 3 or 4, got shape {rgb.shape}")
    values = np.asarray(rgb)
    pixels = values.reshape(-1, rgb.shape[-1])
    grey = np.empty(len(pixels), rgb.dtype.newbyteorder("="))
    for start in range(0, len(pixels), _BLOCK):
        grey[start : start + _BLOCK] = _luma(pixels[start : start + _BLOCK, :3].T)
    mask = np.asarray(np.ma.getmaskarray(rgb).any(axis=-1)) if np.ma.isMaskedArray(rgb) else None
    if rgb.shape[-1] == 4:
        mask = also_masked(mask, values[..., 3] == 0)
    grey = grey.reshape(rgb.shape[:-1])
    return grey if mask is None else np.ma.MaskedArray(grey, mask)


def _luma(channels: np.ndarray) -> np.ndarray:
    if channels.dtype.kind == "f":
        red, green, blue = channels.astype(np.promote_types(channels.dtype, np.float64), order="C")
        with np.errstate(invalid="ignore"):  # opposite infinities
            luma = (_LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue) / 1000
        return np.where((red == green) & (green == blue), green, luma)
    whole = 0
    if channels.dtype.itemsize > 2:  # weigh the thousands apart, so that nothing overflows
        thousands, channels = np.divmod(channels, 1000)
        whole = _LUMA[0] * thousands[0] + _LUMA[1] * thousands[1] + _LUMA[2] * thousands[2]
    red, green, blue = channels.astype(np.int32, order="C")
    rest = (_LUMA[0] * red + _LUMA[1] * green + _LUMA[2] * blue + 500) // 1000
    return whole + rest.astype(channels.dtype)


def also_masked(mask: np.ndarray | None, missing: np.ndarray) -> np.ndarray | None:
    if not missing.any():
        return mask
    return missing if mask is None else mask | missing

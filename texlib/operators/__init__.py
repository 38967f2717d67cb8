"""Operators give a value for each pixel."""

import re
from collections.abc import Callable
from typing import cast

import numpy as np

from .._core.arguments import feature_synonyms
from .._core.compute import spans
from .._core.images import ChannelAxis, Stack, as_stack, is_lazy
from .._core.types import Image
from .base import Operator, apply
from .circular import PARTS, circle_operator, on_circle
from .square import MEASURES


def lookup(name: str) -> tuple[Operator, ...]:
    """The operators behind a measure's name."""
    settings = _circle_settings(name)
    return MEASURES[name.strip().upper()] if settings is None else circle_operator(*settings)


def _circle_settings(name: str) -> tuple[str, int, float, str] | None:
    """The arguments of `circle_operator`, or None for a 3×3 measure."""
    if not isinstance(name, str):
        raise TypeError(f"a measure is named by a string such as 'LBP', not {name!r}")
    if (key := name.strip().upper()) in MEASURES:
        return None
    match = re.fullmatch(r"(\w+)\((\d+),(\d*\.?\d+)(?:,(\w+))?\)", key.replace(" ", ""))
    if match is None or match[1] not in PARTS:
        choices = ", ".join([*MEASURES, *(f"{part}(points,radius)" for part in PARTS)])
        raise ValueError(
            f"unknown measure {name!r}; choose from {choices}. "
            "A descriptor such as 'glcm' has no value for one pixel, and is for describe"
        )
    return match[1], int(match[2]), float(match[3]), match[4] or "riu2"


def own_measure(function: Callable[[np.ndarray], np.ndarray], image: Stack) -> np.ma.MaskedArray:
    """A user's function of one image, masked where it gives NaN or the image is missing."""
    pixels, missing = image.pixels[0].copy(), ~image.valid()
    given = pixels if image.missing is None else np.ma.MaskedArray(pixels, missing.copy())
    result = np.ma.masked_invalid(np.ma.asarray(function(given), np.float64))
    if result.shape[:2] != pixels.shape or result.ndim > 3:
        raise ValueError(f"{function!r} must return the image's shape {pixels.shape}, not {result.shape}")
    return np.ma.MaskedArray(
        result, np.ma.getmaskarray(result) | missing.reshape(*pixels.shape, *[1] * (result.ndim - 2))
    )


@feature_synonyms
def measure(
    image: Image, feature: str | Callable[[np.ndarray], np.ndarray], *, channel_axis: ChannelAxis = "auto"
) -> np.ma.MaskedArray:
    """Compute a texture measure at every pixel.

    Parameters
    ----------
    image : array of shape (height, width), colour image, stack or path
        A dask array gives a dask array. Any real type will do. Masked, NaN and infinite pixels are
        missing; zero is a grey value.
    feature : str or function
        ``LBP``, ``C``, ``DIFFX``, ``DIFFY``, ``DIFF2``, ``DIFF4``, ``L3E3``, ``E3L3``, ``L3S3``, ``S3L3``,
        ``SCOV``, ``SAC``, ``SRAC``, ``GMAG`` or ``GDIR`` (Ojala, Pietikäinen and Harwood, 1996). On a circle:
        ``LBP(8,1)``, ``LBP(8,1,u2)``, ``VAR(8,1)``, ``CLBP_S(8,1)``, ``CLBP_M(8,1)``, ``CLBP_C(8,1)`` and the
        mean absolute difference ``MAGNITUDE(8,1)``, with any points and radius; see `circular_lbp`.
        ``CLBP_M_LOCAL`` and ``CLBP_C_LOCAL`` are the local forms of `completed_lbp`.
        Your own function takes one grey image, and returns an array of its shape.
    channel_axis : int, None or "auto"
        The axis of an image's bands. Each band is taken by itself, and the result keeps that axis. None says
        that three axes are a stack. By default the shape decides, and one that is ambiguous is refused.

    Returns
    -------
    masked array of the grey image's shape
        Masked where a needed pixel is missing or outside the image. ``DIFF2`` and ``DIFF4`` add a last
        axis: right, down, down-right, down-left. ``LBP`` is a code, ``SCOV`` is in grey levels squared,
        ``SAC`` and ``SRAC`` lie in [-1, 1], ``GDIR`` is in radians, and the rest are in grey levels.

    Notes
    -----
    On the 3×3 window round a pixel c, with its eight neighbours g, of mean μ, in four opposite pairs (g, g'):

    - LBP = Σ 2ᵏ [g_k ≥ c], in reading order. C = mean of the g ≥ c, less the mean of the others.
    - DIFFX = |c - right|, DIFFY = |c - below|.
    - L3E3 and the like correlate with the outer product of L3 = (1, 2, 1), E3 = (-1, 0, 1), S3 = (-1, 2, -1).
    - GMAG = hypot(L3E3, E3L3), GDIR = atan2(E3L3, L3E3).
    - SCOV = ¼ Σ (g - μ)(g' - μ), SAC = SCOV / var(g).
    - SRAC = 1 - (Σ (r - r')² + T) / 60, for ranks r among the nine, and T = Σ (t³ - t) / 12 over ties.

    References
    ----------
    T. Ojala, M. Pietikäinen and D. Harwood, "A comparative study of texture measures with classification
    based on feature distributions", Pattern Recognition 29(1), 1996. It takes the masks from K. I. Laws
    (1980), and SCOV, SAC and SRAC from D. Harwood and others (1995); our formulas for those three are
    reconstructed.

    Examples
    --------
    >>> window = [[6, 5, 2], [7, 6, 1], [9, 3, 7]]
    >>> print(measure(window, "LBP")[1, 1], measure(window, "C")[1, 1])
    169 4.5
    """
    if callable(feature):
        if is_lazy(image):
            raise TypeError("your function needs whole images; apply it to a dask array with map_overlap")
        stack = as_stack(image, channel_axis=channel_axis)
        results = [own_measure(feature, stack.part(k)) for k in spans(len(stack.pixels), 1)]
        return cast(np.ma.MaskedArray, stack.unstack(np.ma.stack(results)))
    if (settings := _circle_settings(feature)) is None:
        return apply(lookup, (feature,), image, channel_axis)
    return on_circle(image, channel_axis, *settings)

"""Operators give a value for each pixel."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ..images import Image, as_array, as_stack, is_lazy
from .base import Operator, run
from .circular import PARTS, ring
from .square import MEASURES


def lookup(name: str) -> tuple[Operator, ...]:
    """The operators behind a measure's name."""
    if not isinstance(name, str):
        raise TypeError(f"a measure is named by a string such as 'LBP', not {name!r}")
    if (key := name.strip().upper()) in MEASURES:
        return MEASURES[key]
    match = re.fullmatch(r"(\w+)\((\d+),(\d*\.?\d+)(?:,(\w+))?\)", key.replace(" ", ""))
    if match is None or match[1] not in PARTS:
        choices = ", ".join([*MEASURES, *(f"{part}(points,radius)" for part in PARTS)])
        raise ValueError(f"unknown measure {name!r}; choose from {choices}")
    mapping = (match[4] or "riu2").lower()
    return ring(match[1], int(match[2]), float(match[3]), None if mapping == "none" else mapping)


def _apply(build: Callable, settings: tuple, image: Image) -> np.ma.MaskedArray:
    """Run the operators that ``build(*settings)`` gives. Only those two travel to other processes."""
    operators = build(*settings)
    if is_lazy(image):
        from ..tiling import by_pixel

        return by_pixel(partial(_apply, build, settings), image, max(max(each.margins) for each in operators))
    stack = as_stack(image)
    values, mask = (
        stack.unstack(planes[0] if len(planes) == 1 else planes.transpose(1, 2, 3, 0))
        for planes in run(operators, stack)
    )
    return np.ma.MaskedArray(values, mask)


def measure(image: Image, name: str) -> np.ma.MaskedArray:
    """Compute a texture measure at every pixel.

    Parameters
    ----------
    image : array of shape (height, width), colour image, stack or path
        A dask array gives a dask array. Any real type will do. Masked, NaN and infinite pixels are
        missing; zero is a grey value.
    name : str
        ``LBP``, ``C``, ``DIFFX``, ``DIFFY``, ``DIFF2``, ``DIFF4``, ``L3E3``, ``E3L3``, ``L3S3``, ``S3L3``,
        ``SCOV``, ``SAC``, ``SRAC``, ``GMAG`` or ``GDIR`` (Ojala, Pietikäinen and Harwood, 1996). On a circle:
        ``LBP(8,1)``, ``LBP(8,1,u2)``, ``VAR(8,1)``, ``CLBP_S(8,1)``, ``CLBP_M(8,1)``, ``CLBP_C(8,1)`` and the
        mean absolute difference ``MAGNITUDE(8,1)``, with any points and radius; see `circular_lbp`.

    Returns
    -------
    masked array of the grey image's shape
        Masked where a needed pixel is missing or outside the image. ``DIFF2`` and ``DIFF4`` add a last
        axis: right, down, down-right, down-left. ``LBP`` is a code, ``SCOV`` is in grey levels squared,
        ``SAC`` and ``SRAC`` lie in [-1, 1], ``GDIR`` is in radians, and the rest are in grey levels.

    Examples
    --------
    >>> window = [[6, 5, 2], [7, 6, 1], [9, 3, 7]]
    >>> print(measure(window, "LBP")[1, 1], measure(window, "C")[1, 1])
    169 4.5
    """
    return _apply(lookup, (name,), image)


def circular_lbp(
    image: Image, points: int = 8, radius: float = 1, mapping: str | None = "riu2"
) -> np.ma.MaskedArray:
    """The local binary pattern of bilinear samples on a circle (Ojala, Pietikäinen and Mäenpää, 2002).

    A sample at least as bright as the centre sets its bit. Bit 0 is east, and the bits run anticlockwise.
    Ties are exact for integer-valued images, so brightness offset, cropping and tiling change nothing.

    Parameters
    ----------
    image : as in `measure`
    points : int, up to 32
    radius : float, in pixels
    mapping : {"riu2", "u2", "ri", None}
        ``riu2``: the number of set bits if they form one arc, else ``points + 1``. ``u2``: a code for each
        arc, and one for the rest. ``ri``: the smallest rotation of the code. None: the code itself.
        The numbers are those of scikit-image's ``uniform``, ``nri_uniform``, ``ror`` and ``default``.

    Returns
    -------
    masked array of the grey image's shape, in the smallest unsigned type that holds the codes

    Examples
    --------
    >>> print(circular_lbp([[10, 20, 10], [10, 10, 0], [10, 10, 10]], mapping=None)[1, 1])
    126
    """
    return _apply(ring, ("LBP", points, radius, mapping), image)


def local_variance(image: Image, points: int = 8, radius: float = 1) -> np.ma.MaskedArray:
    """The variance of the samples of `circular_lbp`, in grey levels squared, in the grey image's shape.

    Examples
    --------
    >>> print(local_variance([[0, 2, 0], [4, 9, 4], [0, 2, 0]], points=4)[1, 1])
    1.0
    """
    return _apply(ring, ("VAR", points, radius), image)


def completed_lbp(
    image: Image, points: int = 8, radius: float = 1, mapping: str | None = "riu2", thresholds: Any = None
) -> tuple[np.ma.MaskedArray, ...]:
    """The sign, magnitude and centre codes of completed LBP (Guo, Zhang and Zhang, 2010).

    Parameters
    ----------
    image, points, radius, mapping : as in `circular_lbp`
    thresholds : None, "image" or (magnitude, grey level)
        By default a magnitude is compared with the mean magnitude of its own circle, and the centre with the
        circle's mean, so cropping and tiling change nothing. ``"image"`` is the original definition: the
        means over the whole input, which is then held in memory.

    Returns
    -------
    sign, magnitude, centre : masked arrays of the grey image's shape

    Examples
    --------
    >>> [int(codes[1, 1]) for codes in completed_lbp([[0, 6, 0], [1, 5, 9], [0, 5, 0]], 4, mapping=None)]
    [11, 5, 0]
    """
    if isinstance(thresholds, str) and thresholds == "image":
        image = as_array(image)
        whole = as_stack(image).floats()
        magnitude = _apply(ring, ("MAGNITUDE", points, radius), image).mean()
        thresholds = (
            float(np.ma.filled(magnitude, 0)),
            float(np.ma.filled(np.ma.masked_invalid(whole).mean(), 0)),
        )
    elif thresholds is not None and np.shape(thresholds) != (2,):
        raise ValueError(f"thresholds must be None, 'image' or (magnitude, grey level), not {thresholds!r}")
    levels = (None, None, None) if thresholds is None else (None, *thresholds)
    parts = zip(("CLBP_S", "CLBP_M", "CLBP_C"), levels, strict=True)
    return tuple(_apply(ring, (name, points, radius, mapping, level), image) for name, level in parts)

"""Operators give a value for each pixel."""

import numpy as np

from ..images import Image, as_stack
from .base import Operator, run
from .square import MEASURES


def lookup(name: str) -> tuple[Operator, ...]:
    """The operators behind a measure's name."""
    if not isinstance(name, str):
        raise TypeError(f"a measure is named by a string such as 'LBP', not {name!r}")
    if (key := name.strip().upper()) in MEASURES:
        return MEASURES[key]
    raise ValueError(f"unknown measure {name!r}; choose from {', '.join(MEASURES)}")


def apply(operators: tuple[Operator, ...], image: Image) -> np.ma.MaskedArray:
    """Run operators on an image. Several add a last axis."""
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
        Any real type. Masked, NaN and infinite pixels are missing; zero is a grey value.
    name : str
        ``LBP``, ``C``, ``DIFFX``, ``DIFFY``, ``DIFF2``, ``DIFF4``, ``L3E3``, ``E3L3``, ``L3S3``, ``S3L3``,
        ``SCOV``, ``SAC``, ``SRAC``, ``GMAG`` or ``GDIR`` (Ojala, Pietikäinen and Harwood, 1996).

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
    return apply(lookup(name), image)

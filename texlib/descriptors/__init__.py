"""Descriptors give a vector for each window."""

from collections.abc import Callable

from .base import Descriptor
from .glcm import glcm
from .gmrf import gmrf
from .haralick import haralick
from .psd import psd

METHODS: dict[str, Callable[..., Descriptor]] = {"gmrf": gmrf, "glcm": glcm, "psd": psd, "haralick": haralick}

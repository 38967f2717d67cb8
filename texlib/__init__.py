"""Texture analysis: measure, classify, segment and search images."""

import lazy_loader

from ._legacy.names import register as _register_old_modules

__version__ = "0.2.0"

# Names load on first use, from the list in __init__.pyi, so importing texlib costs almost nothing.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_register_old_modules()

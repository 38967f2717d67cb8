"""The modules that files saved by texlib 0.1 and 0.2 name, and that are gone."""

import sys
from types import ModuleType, SimpleNamespace


class Fields(tuple):
    """Stands for any named tuple, until `models.upgraded` reads it."""

    def __new__(cls, *fields: object) -> "Fields":
        return super().__new__(cls, fields)


class View(SimpleNamespace):
    """Stands for a dataclass."""


_INTERNAL: dict[str, dict[str, type]] = {
    "_core.scale": {"GreyScale": Fields},
    "classification.views": {"View": View},
    "defects.calibration": {"Calibration": Fields, "Tails": Fields},
    "embedding.bands": {"Bands": Fields},
    "embedding.measurements": {"Layout": Fields},
    "embedding.whitening": {"Projection": Fields},
    "segmentation.fine": {"FineClassifier": Fields},
    "segmentation.pixels": {"Discriminant": Fields, "PixelClassifier": Fields},
}
_PUBLIC = {"classification.result": "Comparison", "vectors": "TextureDescriptor"}


class _Moved(ModuleType):
    def __getattr__(self, name: str) -> object:
        if name != _PUBLIC.get(self.__name__.removeprefix("texlib.")):
            raise AttributeError(name)
        return getattr(sys.modules["texlib"], name)


def register() -> None:
    for name in _INTERNAL | _PUBLIC:
        module = sys.modules[f"texlib.{name}"] = _Moved(f"texlib.{name}")
        vars(module).update(_INTERNAL.get(name, {}))

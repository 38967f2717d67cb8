"""What `joblib.dump` writes of an estimator: its public name, a format version, and plain data."""

import types
import typing
from typing import Any

from sklearn.base import BaseEstimator

from .._legacy.models import upgraded

FORMAT_VERSION = 3  # texlib 0.1 and 0.2 wrote none, and count as 1 and 2


class Saved(BaseEstimator):
    """Fitted attributes are arrays, or named tuples of them, which the class annotates.

    The named tuples are saved as dicts, so no file names a module that may move.
    """

    _annotations: typing.ClassVar[dict[str, Any]] = {}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if cls.__module__.startswith("texlib.") and not cls.__name__.startswith("_"):
            cls._annotations = typing.get_type_hints(cls)
            cls.__module__ = "texlib"

    def __getstate__(self) -> dict[str, Any]:
        state = {name: _plain(value) if name.endswith("_") else value for name, value in vars(self).items()}
        return state | {"format_version": FORMAT_VERSION}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "format_version" not in state:
            state = upgraded(type(self).__name__, type(self)().get_params(), state)
        if (version := state["format_version"]) > FORMAT_VERSION:
            raise ValueError(
                f"this {type(self).__name__} was saved by a newer texlib, in format version {version}. "
                f"This one reads up to version {FORMAT_VERSION}, so upgrade it"
            )
        for name, value in state.items():
            if name != "format_version":
                setattr(self, name, _restored(value, self._annotations.get(name)))


def _plain(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {name: _plain(each) for name, each in value._asdict().items()}
    return [_plain(each) for each in value] if isinstance(value, list) else value


def _restored(value: Any, annotation: Any) -> Any:
    """The inverse of `_plain`, for a named tuple, a list of them, or either or None."""
    if isinstance(annotation, types.UnionType):
        annotation = typing.get_args(annotation)[0]
    if isinstance(value, list) and typing.get_origin(annotation) is list:
        return [_restored(each, typing.get_args(annotation)[0]) for each in value]
    if isinstance(value, dict) and hasattr(annotation, "_fields"):
        fields = annotation.__annotations__
        return annotation(**{name: _restored(each, fields[name]) for name, each in value.items()})
    return value

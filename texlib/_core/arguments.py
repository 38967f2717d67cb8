"""Check the arguments that are not images."""

import functools
import operator
import os
from collections.abc import Callable, Collection
from pathlib import Path
from typing import TYPE_CHECKING, SupportsIndex, TypeVar, cast

import numpy as np

from .types import Pair, Size, StrPath

if TYPE_CHECKING:
    from typing_extensions import TypeIs

Function = TypeVar("Function", bound=Callable)


def feature_synonyms(function: Function) -> Function:
    """Let ``name=`` and ``method=`` stand for ``feature=``, so that any of the words works in every call."""

    @functools.wraps(function)
    def call(*arguments: object, **keywords: object) -> object:
        for synonym in keywords.keys() & {"name", "method"}:
            if "feature" in keywords:
                raise TypeError(f"{synonym} is another word for feature; give only one")
            keywords["feature"] = keywords.pop(synonym)
        return function(*arguments, **keywords)

    return cast(Function, call)


def is_path(value: object) -> "TypeIs[StrPath]":
    return isinstance(value, str | os.PathLike)


def full_path(path: StrPath) -> Path:
    """With ``~`` expanded. Links are not followed, so a file keeps the name that it was given."""
    return Path(os.path.abspath(os.path.expanduser(path)))


def whole_number(name: str, value: SupportsIndex, low: int = 1, high: float = np.inf) -> int:
    """Check a count-like argument."""
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be a whole number, not {value!r}") from None
    if not low <= number <= high:
        allowed = f"at least {low}" if high == np.inf else f"between {low} and {high}"
        raise ValueError(f"{name} must be {allowed}, not {number}")
    return number


def pair(name: str, value: Size, low: int = 1) -> Pair:
    """Check a size given as one number or as (height, width)."""
    sides = np.ravel(value).tolist()
    if len(sides) not in (1, 2):
        raise ValueError(f"{name} must be a number or (height, width), not {value!r}")
    return whole_number(name, sides[0], low), whole_number(name, sides[-1], low)


def choice(name: str, value: object, choices: Collection[str]) -> str:
    """One of some lower-case names, which the user may spell in any case."""
    if not (isinstance(value, str) and (key := value.strip().lower()) in choices):
        raise ValueError(f"unknown {name} {value!r}; choose from {', '.join(choices)}")
    return key

"""From a feature and its options to a `Descriptor`, whatever kind of feature it is."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, TypedDict

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .._core.images import Collection, Stack, as_stack
from .._core.types import Pair
from ..descriptors import METHODS
from ..descriptors.base import Descriptor
from ..embedding.counts import quadrant_counts, roots
from ..embedding.estimator import TextureEmbedding
from ..embedding.projection import DIMENSIONS
from ..histograms import count_into
from ..histograms.cuts import fit_cuts
from ..histograms.features import Bins, Feature, bin_counts, bin_names, histogram_size, parse
from ..learning.whitening import Projection, unit

_EMBEDDING_WINDOW = (16, 16)  # the smallest in which most radii fit


class Options(TypedDict, total=False):
    """What the features take; `describe` explains each. None leaves the default."""

    levels: int | None
    range: Sequence[float] | None
    offsets: Sequence[Pair] | None
    average: bool | None
    model: str | None
    segment: int | None
    bins: Bins


def kind_of(feature: object) -> str:
    """One of `METHODS`, "embedding", or else "histogram"."""
    name = feature.strip().lower() if isinstance(feature, str) else ""
    return name if name in (*METHODS, "embedding") else "histogram"


@cache
def option_names(kind: str) -> list[str]:
    return (
        list(inspect.signature(METHODS[kind]).parameters)
        if kind in METHODS
        else ["bins"] * (kind == "histogram")
    )


def checked(feature: Feature, options: Mapping[str, Any]) -> dict[str, Any]:
    """The options that were given a value. Those of another feature are refused."""
    given, kind = {name: value for name, value in options.items() if value is not None}, kind_of(feature)
    if kind == "histogram":
        try:
            parse(feature)
        except ValueError as error:
            raise ValueError(f"{error}, which takes {', '.join(METHODS)} and embedding") from None
    if unknown := given.keys() - option_names(kind):
        takes = ", ".join(option_names(kind)) or "none"
        raise TypeError(f"{feature!r} has no option {unknown.pop()!r}; it takes {takes}")
    return given


def has_levels(feature: Feature) -> bool:
    """Whether it works on grey levels, which cover a ``range``."""
    return "range" in option_names(kind_of(feature))


def learnt(
    feature: Feature, options: Mapping[str, Any], examples: Callable[[], Collection]
) -> dict[str, Any]:
    """With a histogram's ``cuts`` or the embedding's ``projection``, fitted on some images."""
    if kind_of(feature) == "embedding":
        return {"projection": tuple(TextureEmbedding().fit(examples()).projection_)}
    if kind_of(feature) == "histogram":
        return {**options, "cuts": fit_cuts(examples(), parse(feature), options.get("bins"))[0]}
    return dict(options)


def descriptor_for(feature: Feature, options: Mapping[str, Any], all_bins: bool = True) -> Descriptor:
    """Without what is `learnt`, it has only its names. ``all_bins`` keeps those that ties have emptied."""
    kind = kind_of(feature)
    if kind in METHODS:
        return METHODS[kind](**options)
    if kind == "embedding":
        names = [f"embedding_{k}" for k in range(DIMENSIONS)]
        return _of_each_window(
            names, lambda stack: _embedded(stack, Projection(*options["projection"])), _EMBEDDING_WINDOW
        )
    histograms = parse(feature)
    cuts = options.get("cuts") or [[np.empty(0)] * len(axes) for axes in histograms]
    if all_bins:
        cuts = [
            [
                np.append(each, np.full(count - 1 - len(each), np.inf))
                for each, count in zip(own, bin_counts(axes, options.get("bins")), strict=True)
            ]
            for axes, own in zip(histograms, cuts, strict=True)
        ]
    ends = np.cumsum([*map(histogram_size, cuts)])

    def shares(stack: Stack) -> np.ndarray:
        count_into(counts := np.zeros((len(stack.pixels), ends[-1]), np.int32), stack, histograms, cuts)
        with np.errstate(invalid="ignore"):  # too small a window has no counts
            return np.hstack(
                [part / part.sum(axis=1, keepdims=True) for part in np.split(counts, ends[:-1], axis=1)]
            )

    return _of_each_window(bin_names(histograms, cuts), shares, (1, 1))


def _of_each_window(names: list[str], rows_of: Callable[[Stack], np.ndarray], smallest: Pair) -> Descriptor:
    def compute(tile: Stack, window: Pair, step: Pair, out: np.ndarray) -> None:
        def windows(planes: np.ndarray) -> np.ndarray:
            return sliding_window_view(planes, window, (1, 2))[:, :: step[0], :: step[1]].reshape(-1, *window)

        images = np.ma.array(windows(tile.pixels), mask=tile.missing is not None and windows(tile.missing))
        out[:] = rows_of(as_stack(images, channel_axis=None)).reshape(out.shape)

    return Descriptor(tuple(names), compute, smallest, keeps_type=True)


def _embedded(stack: Stack, projection: Projection) -> np.ndarray:
    rows = np.full((len(stack.pixels), DIMENSIONS), np.nan)
    for k, image in enumerate(stack.masked()):
        with suppress(ValueError):  # too little of it is valid
            rows[k] = unit(projection(roots(quadrant_counts(image, False).sum(axis=0), False, False)))
    return rows

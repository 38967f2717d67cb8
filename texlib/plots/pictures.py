"""Pictures of images and of what was found in them."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.patches import Rectangle
from numpy.typing import ArrayLike
from skimage.segmentation import find_boundaries

from .._core.arguments import is_path
from .._core.images import as_array, as_stack, is_colour, is_lazy
from .._core.pictures import load
from .._core.types import Box, Image
from .figure import COLOURS, Plot, styled, wrapped

_TINTS = np.array([colour for colour in COLOURS if np.ptp(colour) > 0.1])  # grey is kept for "no label"
_PLAINLY_RARE = 12  # in a defect map, where good surface rarely passes 5
_LETTERS = 13  # of a title, to an inch


@styled()
def gallery(
    images: Mapping[str, Image],
    columns: int = 5,
    size: float = 1.9,
    colour_map: str = "gray",
    scale: bool = False,
) -> Plot:
    """Titled images, ``size`` inches wide. ``scale`` adds colour bars, from the 1st to the 99th percentile.

    Examples
    --------
    >>> gallery({"ramp": np.eye(8)}).panels[0].get_title()
    'ramp'
    """
    arrays = [as_array(image, color=True) for image in images.values()]
    aspect = np.median([array.shape[0] / array.shape[1] for array in arrays]).clip(0.4, 1.2)
    width = int(_LETTERS * (size + 0.5 * scale))
    titles = ["\n".join(wrapped(line, width) for line in str(title).split("\n")) for title in images]
    lines = max(title.count("\n") + 1 for title in titles)
    plot = Plot(len(arrays), columns, (size + 0.5 * scale, size * aspect + 0.05 + 0.17 * lines), photo=True)
    for panel, title, array in zip(plot.panels, titles, arrays, strict=True):
        shown = panel.imshow(**_shades(array, scale), cmap=colour_map)
        panel.set_title(title, fontsize=8.5)
        panel.set_axis_off()
        if scale:
            plot.colorbar(shown, shrink=0.8).ax.tick_params(labelsize=7)
    return plot


@styled()
def numbers(windows: Mapping[str, np.ndarray]) -> Plot:
    """Small windows with their values written in. NaN leaves a cell blank.

    Examples
    --------
    >>> [text.get_text() for text in numbers({"pair": np.array([[6, 5]])}).panels[0].texts]
    ['6', '5']
    """
    plot = Plot(len(windows), size=(1.8, 1.95))
    look = {"cmap": "Blues", "cbar": False, "square": True, "linewidths": 1, "linecolor": "0.7", "vmin": 0}
    for panel, (title, window) in zip(plot.panels, windows.items(), strict=True):
        sns.heatmap(window, ax=panel, annot=True, fmt="g", annot_kws={"size": 12}, **look)
        panel.set(title=title, xticks=[], yticks=[])
    return plot


def overlay(image: Image, labels: np.ndarray, colors: ArrayLike | None = None) -> np.ndarray:
    """An RGB picture of the image, tinted and outlined by a label for each pixel. Negative labels stay grey.

    ``colors`` gives RGB from 0 to 255 for each label from 0.

    Examples
    --------
    >>> overlay(np.eye(4), np.zeros((4, 4), int)).shape
    (4, 4, 3)
    """
    labels = np.ma.filled(np.ma.asarray(labels, int), -1)
    tinted = _tinted(image, labels, colors)
    tinted[find_boundaries(labels)] = 1
    return tinted


def _tinted(image: Image, labels: np.ndarray, colors: ArrayLike | None) -> np.ndarray:
    grey, tints = as_stack(image, one=True).floats(0), _tints(colors)
    grey = np.nan_to_num((grey - np.nanmin(grey)) / (np.nanmax(grey) - np.nanmin(grey) or 1))[..., None]
    return np.where(labels[..., None] < 0, grey, 0.5 * grey + 0.5 * tints[labels % len(tints)])


@styled()
def class_map(
    image: Image, found: np.ndarray, classes: Sequence[object], colors: ArrayLike | None = None
) -> Plot:
    """An image beside a copy tinted by a map of ``classes``, which a legend names.

    For the colours that a classifier's marks were painted in, pass its ``colors_``.

    Examples
    --------
    >>> len(class_map(np.eye(2), np.array([["a", "b"], ["a", "a"]]), ["a", "b"]).legends)
    1
    """
    places = pd.Index(classes).get_indexer(np.asarray(found).ravel()).reshape(found.shape)
    tinted = _tinted(image, np.where(np.ma.getmaskarray(found), -1, places), colors)  # outlines hide cracks
    plot = gallery({"image": image, "classes": tinted}, size=3.4)
    tints = _tints(colors)
    patches = [
        Rectangle((0, 0), 1, 1, fc=tints[k % len(tints)], ec="0.3", lw=0.5) for k in range(len(classes))
    ]
    plot.legend(patches, list(map(str, classes)), loc="outside lower center", ncols=min(len(classes), 6))
    return plot


@styled()
def defects(images: Mapping[str, Image], maps: Sequence[np.ndarray], boxes: Sequence[pd.DataFrame]) -> Plot:
    """Images with their worst defect outlined, above their maps. Good surface is dark in those.

    Examples
    --------
    >>> len(defects({"a": np.eye(8)}, [np.eye(8)], [pd.DataFrame([(1, 1, 4, 4)])]).panels)
    2
    """
    shown = {name: preview(image) for name, image in images.items()}
    plot = gallery(shown | {" " * (k + 1): preview(each) for k, each in enumerate(maps)}, len(shown), 1.6)
    for panel, each in zip(plot.panels[len(shown) :], maps, strict=True):
        panel.images[0].set(cmap="magma", clim=(0, max(_PLAINLY_RARE, np.nanmax(each))))
    worst = [
        tuple(table.iloc[0, :4] * len(small) / len(whole)) if len(table) else None
        for table, small, whole in zip(boxes, shown.values(), maps, strict=True)
    ]
    return outline(plot, worst + [None] * len(shown))


def preview(image: Image, longest: int = 768) -> np.ndarray:
    """Every few pixels of an array, lazy or not, or of a file. A file of several bands gives its first.

    Examples
    --------
    >>> preview(np.zeros((2000, 500))).shape
    (667, 167)
    """
    if is_path(image):
        picture = load(image)
        planes = np.moveaxis(picture.masked(), 0, -1)
        image = planes if picture.kind == "colour" else planes[..., 0]
    array = image if is_lazy(image) else np.asanyarray(image)
    every = -(-max(array.shape) // longest)
    return as_array(array[::every, ::every])


def outline(plot: Plot, boxes: Iterable[Box | None]) -> Plot:
    """Draw a (top, left, height, width) box, or None, on each panel of a `gallery`.

    Examples
    --------
    >>> len(outline(gallery({"a": np.eye(8)}), [(1, 1, 4, 4)]).panels[0].patches)
    2
    """
    for panel, box in zip(plot.panels, boxes, strict=True):
        if box is None:
            continue
        for colour, line in ("black", 3), (COLOURS[8], 1.6):
            corner = box[1] - 0.5, box[0] - 0.5
            panel.add_patch(
                Rectangle(corner, box[3], box[2], fill=False, edgecolor=colour, linewidth=line, clip_on=False)
            )
    return plot


def mistakes(predictions: pd.DataFrame, images: Sequence[Image] | np.ndarray = (), count: int = 8) -> Plot:
    """The most doubtful samples in a `Comparison`'s predictions. Pass ``images`` unless they were files.

    Examples
    --------
    >>> row = dict(image=0, label="a", predicted="b", doubt=0.7, top=0, left=0, height=8, width=8)
    >>> mistakes(pd.DataFrame([row]), [np.eye(8)]).panels[0].get_title().splitlines()
    ['1. 0', 'a', 'taken for b']
    """
    crops = {}
    for rank, row in enumerate(predictions.nlargest(count, "doubt").itertuples(), 1):
        image = as_array(row.image if is_path(row.image) else images[row.image], color=True)
        verdict = "right" if row.label == row.predicted else f"taken for {row.predicted}"
        title = f"{rank}. {wrapped(Path(str(row.image)).name, 22, 1)}\n{row.label}\n{verdict}"
        crops[title] = image[row.top : row.top + row.height, row.left : row.left + row.width]
    return gallery(crops, columns=4, size=2.1)


def _tints(colors: ArrayLike | None) -> np.ndarray:
    return _TINTS if colors is None else np.asarray(colors)[:, :3] / 255


def _shades(array: np.ndarray, robust: bool) -> dict[str, Any]:
    values = np.ma.masked_invalid(array.astype(float))
    known = values.compressed() if values.count() else [0]
    low, high = np.percentile(known, (1, 99) if robust else (0, 100))
    if is_colour(array):
        return {"X": ((values[..., :3] - low) / (high - low or 1)).clip(0, 1).filled(1)}
    return {"X": values, "vmin": low, "vmax": high}

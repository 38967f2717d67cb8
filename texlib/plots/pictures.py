"""Pictures of images and of what was found in them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import seaborn as sns

from ..images import Image, as_array, is_colour
from .figure import Plot, styled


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
    lines = max(str(title).count("\n") + 1 for title in images)
    plot = Plot(len(arrays), columns, (size + 0.5 * scale, size * aspect + 0.05 + 0.17 * lines), photo=True)
    for panel, title, array in zip(plot.panels, images, arrays, strict=True):
        shown = panel.imshow(**_shades(array, scale), cmap=colour_map)
        panel.set_title(str(title), fontsize=8.5)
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


def _shades(array: np.ndarray, robust: bool) -> dict[str, Any]:
    values = np.ma.masked_invalid(array.astype(float))
    known = values.compressed() if values.count() else [0]
    low, high = np.percentile(known, (1, 99) if robust else (0, 100))
    if is_colour(array):
        return {"X": ((values[..., :3] - low) / (high - low or 1)).clip(0, 1).filled(1)}
    return {"X": values, "vmin": low, "vmax": high}

"""The shared style, and a figure that shows itself in a notebook and saves its numbers."""

import io
import os
import textwrap
from pathlib import Path
from typing import Any, Self

import matplotlib as mpl
import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from PIL import Image

from .._core.files.folders import IMAGE_SUFFIXES
from .._core.files.tables import write_csv
from .._core.files.writing import whole_file
from .._core.types import StrPath

COLOURS = [sns.color_palette("colorblind")[k] for k in (0, 1, 2, 3, 4, 9, 5, 7, 8, 6)]
MARKERS = "osD^vP<>X*"
_CJK_FONTS = ("Noto Sans CJK JP", "Hiragino Sans", "Microsoft YaHei", "WenQuanYi Zen Hei")
_STYLE: Any = {
    **sns.axes_style("ticks"),
    "font.family": ["DejaVu Sans", *sorted(set(_CJK_FONTS) & set(get_font_names()))],
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "0.92",
    "legend.frameon": False,
    "text.parse_math": False,  # a class named $a_b$ is text
}


def styled() -> Any:
    """Apply the style inside a function, without touching the user's settings."""
    return mpl.rc_context(_STYLE)


def wrapped(name: object, width: int, lines: int = 2) -> str:
    """A name in a few short lines. A longer one loses its middle, since names often differ at the end."""
    text, room = " ".join(str(name).split()), width * lines
    while len(parts := textwrap.wrap(text, width)) > lines:
        room -= 2
        text = f"{text[: room // 2]}…{text[-(room // 2) :]}"
    return "\n".join(parts)


def figures_folder() -> Path:
    """The folder ``TEXLIB_FIGURES`` (default ``build/figures``), made if need be."""
    folder = Path(os.environ.get("TEXLIB_FIGURES", "build/figures")).expanduser()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


class Plot(Figure):
    """A matplotlib figure with ``panels`` (its axes) and ``table`` (the numbers it shows).

    Examples
    --------
    >>> len(Plot(3, columns=2).panels)
    3
    """

    def __init__(
        self,
        count: int = 1,
        columns: int | None = None,
        size: tuple[float, float] = (3.2, 3),
        table: pd.DataFrame | None = None,
        photo: bool = False,
        **sharing: Any,
    ) -> None:
        columns = min(columns or count, count)
        rows = -(-count // columns)
        super().__init__((size[0] * columns, size[1] * rows), dpi=100, layout="constrained")
        self.table, self.format = table, "jpeg" if photo else "png"
        grid = self.subplots(rows, columns, squeeze=False, **sharing).ravel()
        self.panels = list(grid[:count])
        for spare in grid[count:]:
            spare.remove()

    def encoded(self) -> bytes:
        """The figure as PNG, or JPEG if it shows photographs."""
        canvas, buffer = FigureCanvasAgg(self), io.BytesIO()
        with styled():
            canvas.draw()
        picture = Image.fromarray(np.asarray(canvas.buffer_rgba())[..., :3])
        if self.format == "png":  # a chart needs few colours, and a palette makes it a third the size
            picture = picture.quantize(method=Image.Quantize.MAXCOVERAGE, dither=Image.Dither.NONE)
        picture.save(buffer, self.format, optimize=True, quality=82)
        return buffer.getvalue()

    def _repr_mimebundle_(self, **_: object) -> dict[str, bytes | str]:
        return {f"image/{self.format}": self.encoded(), "text/plain": "<figure>"}

    def save(self, name: StrPath, images: object = None) -> Self:
        """Write the figure to a file such as ``"a.pdf"``, in the format of its extension.

        Given a name without one, the figure and its table go in the folder ``TEXLIB_FIGURES`` (default
        ``build/figures``). If ``images`` is a set of built-in stand-ins, the figure says so.
        """
        if getattr(images, "missing", ""):
            self.suptitle("Built-in images stand in for missing data", color=COLOURS[3])
        if (suffix := Path(name).suffix.lower()) in IMAGE_SUFFIXES or suffix[
            1:
        ] in self.canvas.get_supported_filetypes():
            with whole_file(name) as partial, styled():
                self.savefig(partial)
            return self
        folder = figures_folder()
        with whole_file(folder / f"{name}.{self.format.replace('jpeg', 'jpg')}") as partial:
            partial.write_bytes(self.encoded())
        if self.table is not None:
            write_csv(self.table, folder / f"{name}.csv", digits=4)
        return self

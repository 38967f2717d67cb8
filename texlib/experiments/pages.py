"""Tables for reading: each has a caption that gives its units."""

from html import escape

import pandas as pd

from .._core.files.tables import write_csv
from ..plots.figure import figures_folder

EMPTY = "This table does not apply to the images and parameters of this run."


class Table:
    """A table as a notebook shows it, with ``digits`` decimals and blanks for missing values."""

    def __init__(self, frame: pd.DataFrame, caption: str, digits: int = 1) -> None:
        self.frame, self.caption, self.digits = frame, caption, digits

    def save(self, name: str) -> "Table":
        """Write it beside the figures, as CSV."""
        write_csv(self.frame, figures_folder() / f"{name}.csv", digits=4)
        return self

    def _shown(self) -> pd.DataFrame:
        def text(value: object) -> str:
            return (
                ""
                if pd.isna(value)
                else f"{value:.{self.digits}f}"
                if isinstance(value, float)
                else str(value)
            )

        return self.frame.map(text)

    def __repr__(self) -> str:
        return f"{self.caption}\n{self._shown().to_string()}" if len(self.frame) else EMPTY

    def _repr_html_(self) -> str:
        if not len(self.frame):
            return f"<em>{EMPTY}</em>"
        start, rest = self._shown().to_html(border=0).split(">", 1)
        caption = f'<caption style="caption-side:top;text-align:left">{escape(self.caption)}</caption>'
        # The classes stop MathJax from typesetting a name such as $a_b$.
        return f'<div class="mathjax_ignore tex2jax_ignore">{start}>{caption}{rest}</div>'

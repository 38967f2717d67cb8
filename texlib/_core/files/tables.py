"""Tables in which users' names stay text, in notebooks and in spreadsheets."""

import os
import re

import numpy as np
import pandas as pd

from .writing import whole_file


class TextTable(pd.DataFrame):
    """A DataFrame that stops a notebook from typesetting a name such as ``$a_b$`` as a formula."""

    @property
    def _constructor(self) -> type:
        return TextTable

    def _repr_html_(self) -> str:
        return f'<div class="mathjax_ignore tex2jax_ignore">{super()._repr_html_()}</div>'


def write_csv(table: pd.DataFrame, path: str | os.PathLike, digits: int | None = None) -> None:
    """Write a table as UTF-8 CSV, with its index unless that only counts the rows.

    Text that a spreadsheet would run as a formula, such as a class named ``=1+1``, gets a leading
    apostrophe. Non-ASCII text adds the byte order mark that Excel needs. ``digits`` rounds numbers.
    A region table's grey range is added as ``range_low`` and ``range_high``. An earlier file is replaced only
    by a complete one.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> path = pathlib.Path(tempfile.mkdtemp(), "errors.csv")
    >>> write_csv(pd.DataFrame({"class": ["=1+1"], "error": [-0.5]}), path)
    >>> path.read_text().split()
    ['class,error', "'=1+1,-0.5"]
    """
    text = csv_text(table, digits)
    try:
        content = text.encode()
    except UnicodeEncodeError as error:
        name = text[max(error.start - 30, 0) : error.end + 10]
        raise ValueError(
            f"{path} was not written: the name in {name!a} is not UTF-8, so rename that file"
        ) from None
    with whole_file(path) as partial:
        partial.write_bytes(content)


def csv_text(table: pd.DataFrame, digits: int | None = None) -> str:
    """What `write_csv` writes."""
    counts_rows = table.index.names == [None] and table.index.dtype.kind == "i"
    flat = table.reset_index(drop=counts_rows)
    flat = (flat if digits is None else flat.round(digits)).assign(**_range_columns(flat, table.attrs))
    # A cell is quoted only for the line ending in use, so both are, and then rows lose their carriage return.
    text = flat.map(_as_text).rename(columns=_as_text).to_csv(index=False, lineterminator="\r\n")
    text = re.sub('("[^"]*")|\r', lambda match: match[1] or "", text)
    return text if text.isascii() else f"\ufeff{text}"


def _range_columns(table: pd.DataFrame, attrs: dict) -> dict[str, object]:
    """The grey range that `describe_regions` records: one for the table, or one for each band."""
    ranges, ends = attrs.get("range", {}), {"range_low": 0, "range_high": 1}
    if not isinstance(ranges, dict):
        return {name: ranges[end] for name, end in ends.items()} if np.shape(ranges) == (2,) else {}
    if ranges and "band" in table:
        return {name: [ranges[band][end] for band in table["band"]] for name, end in ends.items()}
    return {f"{band}_{name}": own[end] for band, own in ranges.items() for name, end in ends.items()}


def _as_text(cell: object) -> object:
    is_text = isinstance(cell, str | os.PathLike)
    return f"'{cell}" if is_text and str(cell).lstrip(" \n").startswith(tuple("=+-@\t\r")) else cell

"""Tables in which users' names stay text, in notebooks and in spreadsheets."""

import os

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
    An earlier file is replaced only by a complete one.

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
    flat = (flat if digits is None else flat.round(digits)).map(_as_text).rename(columns=_as_text)
    text = flat.to_csv(index=False, lineterminator="\n")
    return text if text.isascii() else f"\ufeff{text}"


def _as_text(cell: object) -> object:
    is_text = isinstance(cell, str | os.PathLike)
    return f"'{cell}" if is_text and str(cell).lstrip(" ").startswith(tuple("=+-@\t\r")) else cell

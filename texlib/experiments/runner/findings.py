"""Conclusions are written for the published run, so any other run leaves them out."""

import re
from collections.abc import Collection
from html import escape

import nbformat
from nbformat import NotebookNode

MARK = "> *In the published run:*"  # starts every Markdown cell that states a result


def is_finding(cell: NotebookNode) -> bool:
    return bool(cell.cell_type == "markdown" and cell.source.startswith(MARK))


def headlines(notebook: NotebookNode) -> list[str]:
    """The bold sentences of its conclusions."""
    text = " ".join(cell.source for cell in notebook.cells if is_finding(cell))
    return re.findall(r"\*\*(.+?)\*\*", text.replace("\n>", ""))


def qualify(notebook: NotebookNode, name: str, altered: Collection[str], notices: Collection[str]) -> None:
    """Drop the conclusions that rest on an altered notebook: this one, or one that they link to."""

    def holds(cell: NotebookNode) -> bool:
        return not any(each in altered for each in [name, *re.findall(r"\(([^()]+\.ipynb)\)", cell.source)])

    kept = [cell for cell in notebook.cells if not is_finding(cell) or holds(cell)]
    lines = list(notices)
    if len(kept) < len(notebook.cells):
        lines.append("This run's parameters or data are not the published ones, so conclusions are left out.")
    notebook.cells = [nbformat.v4.new_markdown_cell(notice_box(lines)), *kept] if lines else kept


def notice_box(lines: Collection[str]) -> str:
    return f'<div class="alert alert-warning">{"<br>".join(map(escape, lines))}</div>' if lines else ""

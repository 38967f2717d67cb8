"""Turn an executed notebook into its committed copy, and into HTML that needs no network."""

import re
from copy import deepcopy
from html import escape
from pathlib import Path
from typing import Any
from urllib.parse import quote

import nbformat
from jinja2 import pass_context
from latex2mathml.converter import convert
from nbconvert import HTMLExporter
from nbconvert.filters.markdown_mistune import IPythonRenderer, MarkdownWithMath
from nbformat import NotebookNode

from texlib.runner.notebooks import tagged

TEMPLATE = """{% extends "lab/index.html.j2" %}
{% block html_head_js %}{% endblock %}
{% block html_head_js_mathjax %}{% endblock %}
{% block html_head_js_mermaidjs %}{% endblock %}
{% block html_head_css %}<style>main { max-width: 70rem; margin: auto }</style>{% endblock %}"""

INDEX = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>texlib notebooks</title>
<body style="font: 1rem/1.6 sans-serif; max-width: 50rem; margin: 2rem auto">
<h1>texlib notebooks</h1><ul>{}</ul></body></html>
"""


def title(notebook: NotebookNode) -> str:
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return next(iter(re.findall(r"^# +(.+)", prose, re.MULTILINE)), "")


def add_notices(notebook: NotebookNode, notices: list[str]) -> None:
    for notice in reversed(notices):
        text = escape(notice).replace("\n", "<br>")
        box = f'<div class="alert alert-warning">{text}</div>'
        notebook.cells.insert(0, nbformat.v4.new_markdown_cell(box, metadata={"tags": ["data-notice"]}))


def steady(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Keep what is the same on every run: no stderr, widgets, addresses or arbitrary breaks in stdout."""
    kept: list[NotebookNode] = []
    for output in outputs:
        data = output.get("data", {})
        was_widget = data.pop("application/vnd.jupyter.widget-view+json", None)
        if output.get("name") == "stderr" or (was_widget and set(data) <= {"text/plain"}):
            continue
        if "text/plain" in data:
            data["text/plain"] = re.sub(r" at 0x[0-9a-fA-F]+>", ">", data["text/plain"])
        if kept and kept[-1].output_type == output.output_type == "stream":
            kept[-1].text += output.text
        else:
            kept.append(output)
    return kept


def tidy(executed: NotebookNode) -> NotebookNode:
    """Return a copy with no trace of the machine or the moment."""
    notebook = deepcopy(executed)
    for key in "papermill", "widgets":
        notebook.metadata.pop(key, None)
    notebook.metadata.kernelspec = {"display_name": "Python 3", "language": "python", "name": "python3"}
    notebook.metadata.language_info = {"name": "python", "pygments_lexer": "ipython3"}
    for number, cell in enumerate(notebook.cells, 1):
        cell.id = f"cell-{number}"
        dropped = ["papermill", "execution", "ExecuteTime"] + ([] if cell.metadata.get("tags") else ["tags"])
        cell.metadata = {key: value for key, value in cell.metadata.items() if key not in dropped}
        if cell.cell_type == "code":
            cell.outputs = steady(cell.outputs)
    return notebook


def published(executed: NotebookNode) -> NotebookNode:
    """Return the copy to commit, which omits the pictures of images we may not redistribute."""
    notebook = tidy(executed)
    notebook.cells = [cell for cell in notebook.cells if not tagged(cell, "injected-parameters")]
    for cell in notebook.cells:
        if cell.cell_type == "code" and tagged(cell, "private"):
            cell.outputs = []
    return notebook


class OfflineRenderer(IPythonRenderer):
    """Markdown with formulas as MathML, and links that work from build/html."""

    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        return convert(body, display="block")

    def link(self, text: str, url: str, title: str | None = None) -> str:
        url = re.sub(r"^([^:#]+)\.ipynb(?=#|$)", r"\1.html", url)
        return super().link(text, re.sub(r"^\.\./(?!figures/)", "../../", url), title)


class OfflineExporter(HTMLExporter):
    @pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        renderer = OfflineRenderer(escape=False, attachments=context.get("cell", {}).get("attachments", {}))
        return MarkdownWithMath(renderer=renderer).render(source)


def page(executed: NotebookNode) -> str:
    notebook = tidy(executed)
    notebook.metadata.title = title(notebook) or "Notebook"
    exporter = OfflineExporter(raw_template=TEMPLATE)
    exporter.log.setLevel("ERROR")  # or it warns of every plot without alternative text
    return exporter.from_notebook_node(notebook)[0]


def index(folder: Path) -> str:
    """List the executed notebooks of a folder, each with the parameters and notices of its last run."""
    items = []
    for path in sorted(folder.glob("*.ipynb")):
        notebook = nbformat.read(path, as_version=4)
        values = notebook.metadata.get("papermill", {}).get("parameters", {})
        settings = escape(", ".join(f"{name} = {value!r}" for name, value in values.items()))
        notices = "".join(cell.source for cell in notebook.cells if tagged(cell, "data-notice"))
        link = f'<a href="{quote(path.stem)}.html">{escape(title(notebook) or path.stem)}</a>'
        items.append(f"<li>{link} <small>{settings}{notices}</small></li>")
    return INDEX.format("\n".join(items))

"""The pages of build/html: notebooks, the docs and an index. They need no network."""

import os
import re
from collections import defaultdict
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

from ..._core.files.writing import whole_file
from .export import tidy
from .findings import headlines, notice_box

STYLE = """<style>
main, nav { max-width: 70rem; margin: auto }
nav { font: 0.9rem sans-serif; padding: 0.8rem 1rem }
nav a { color: #0b5cad }
.jp-RenderedHTMLCommon caption { caption-side: top; text-align: left; padding: 0.4em 0; min-width: 24em }
.jp-RenderedMarkdown table { margin-left: 0; table-layout: auto }
.jp-RenderedMarkdown td, .jp-RenderedMarkdown th { text-align: left }
</style>"""
TEMPLATE = """{% extends "lab/index.html.j2" %}
{% block html_head_js %}{% endblock %}
{% block html_head_js_mathjax %}{% endblock %}
{% block html_head_js_mermaidjs %}{% endblock %}
{% block html_head_css %}STYLE{% endblock %}
{% block body_loop %}NAV{{ super() }}NAV{% endblock %}"""
TEMPLATE = TEMPLATE.replace("STYLE", STYLE).replace("NAV", '<nav><a href="index.html">← All pages</a></nav>')

INDEX = """<!DOCTYPE html>
<html lang="en"><meta charset="utf-8"><title>texlib notebooks</title>
<style>
body {{ font: 1rem/1.5 sans-serif; max-width: 52rem; margin: 2rem auto; padding: 0 1rem }}
li {{ margin: 0.5rem 0 }} li p {{ margin: 0 }} small {{ color: #555 }}
.alert {{ background: #ffe0b2; padding: 0.8rem; overflow-wrap: anywhere }}
</style>
<body><h1>texlib notebooks</h1>
{}
</body></html>
"""


class OfflineRenderer(IPythonRenderer):
    """Markdown with formulas as MathML, and links that work from build/html."""

    def __init__(self, folder: str, **options: Any) -> None:
        super().__init__(escape=False, **options)
        self.folder = folder  # of the page's source, within the checkout

    def inline_math(self, body: str) -> str:
        return convert(body)

    def block_math(self, body: str) -> str:
        return convert(body, display="block")

    def link(self, text: str, url: str, title: str | None = None) -> str:
        path, hash_sign, anchor = url.partition("#")
        if path and ":" not in path:
            url = address(os.path.normpath(os.path.join(self.folder, path))) + hash_sign + anchor
        return super().link(text, url, title)


class OfflineExporter(HTMLExporter):
    def __init__(self, root: Path) -> None:
        super().__init__(raw_template=TEMPLATE)
        self.root, self.folder = root, ""
        self.log.setLevel("ERROR")  # or it warns of every plot without alternative text

    @pass_context
    def markdown2html(self, context: Any, source: str) -> str:
        attachments, path = context.get("cell", {}).get("attachments", {}), str(self.root / self.folder)
        renderer = OfflineRenderer(self.folder, attachments=attachments, embed_images=True, path=path)
        return MarkdownWithMath(renderer=renderer).render(source)

    def write(self, notebook: NotebookNode, source: str) -> None:
        """Render what stands at ``source`` in the checkout."""
        self.folder, notebook = os.path.dirname(source), tidy(notebook)
        notebook.metadata.title = title(notebook) or "Notebook"
        page = self.root / "build" / "html" / address(source)
        with whole_file(page) as partial:
            partial.write_text(self.from_notebook_node(notebook)[0], encoding="utf-8")


def address(source: str) -> str:
    """Where a file of the checkout is, seen from build/html."""
    path = Path(source)
    if path.suffix == ".ipynb":
        return f"{path.stem}.html"
    if path.suffix == ".md" and path.parent.as_posix() in (".", "docs"):
        return "-".join(path.with_suffix(".html").parts)
    return f"../../{path.as_posix()}"


def title(notebook: NotebookNode) -> str:
    prose = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")
    return next(iter(re.findall(r"^# +(.+)", prose, re.MULTILINE)), "")


def write(root: Path, ran: list[str]) -> Path:
    """Render the notebooks that just ran, the docs and the index, and return the index.

    A notebook that has never run here is rendered from its committed copy, so that every link works.
    """
    (root / "build" / "html").mkdir(exist_ok=True)
    exporter, notebooks, documents = OfflineExporter(root), {}, {}
    paths = {
        path.name: path for folder in (root, root / "build") for path in folder.glob("notebooks/*.ipynb")
    }
    for name, path in sorted(paths.items()):
        notebooks[name] = nbformat.read(path, as_version=4)
        if name in ran or not (root / "build" / "html" / address(name)).exists():
            exporter.write(notebooks[name], f"notebooks/{name}")
    for path in [*sorted(root.glob("*.md"), reverse=True), *sorted(root.glob("docs/*.md"))]:
        source, text = path.relative_to(root).as_posix(), path.read_text(encoding="utf-8")
        documents[source] = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(text)])
        exporter.write(documents[source], source)
    index = root / "build" / "html" / "index.html"
    with whole_file(index) as partial:
        partial.write_text(_index(notebooks, documents), encoding="utf-8")
    return index


def _index(notebooks: dict[str, NotebookNode], documents: dict[str, NotebookNode]) -> str:
    """The notebooks by part, each with its findings or else how its last run differed."""
    parts = defaultdict(list)
    notices: dict[str, str] = {}
    for name, notebook in notebooks.items():
        settings, run = notebook.metadata.get("texlib", {}), notebook.metadata.get("texlib_run")
        if run is None:
            remarks = ["not run here: this is the published copy"]
        else:
            notices |= run["notices"]
            remarks = [*run["parameters"], *(f"other images for {each}" for each in run["notices"])]
        number = f' value="{int(name[:2])}"' if name[:2].isdigit() else ""
        parts[settings.get("part", "Other notebooks")].append(
            f"<li{number}>{_link(name, notebook)} <small>{escape(', '.join(remarks))}</small>"
            + "".join(
                f"<p>{escape(sentence.replace('`', '').rstrip(':'))}</p>" for sentence in headlines(notebook)
            )
            + "</li>"
        )
    sections = [f"<h2>{escape(part)}</h2>\n<ol>{''.join(items)}</ol>" for part, items in parts.items()]
    manual = " · ".join(_link(source, page) for source, page in documents.items())
    return INDEX.format(
        "\n".join([notice_box(notices.values()), *sections, f"<h2>Manual</h2><p>{manual}</p>"])
    )


def _link(source: str, page: NotebookNode) -> str:
    return f'<a href="{quote(address(source))}">{escape(title(page) or Path(source).stem)}</a>'

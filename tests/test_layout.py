"""The package's layers, as docs/extending.md draws them."""

import ast
import re
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "texlib"


def layers():
    """From the top down, in the order of the table."""
    table = re.search(r"(?s)\| Folders \|.*?\n\n", (ROOT / "docs/extending.md").read_text("utf-8"))[0]
    rows = [re.findall(r"`(\w+)(?:/|\.py)`", line.split("|")[1]) for line in table.strip().splitlines()[2:]]
    return rows


def imports(path):
    package = ".".join(path.relative_to(ROOT).parts[:-1])
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def test_the_map_lists_every_entry_and_there_are_few():
    entries = {path.name for path in PACKAGE.iterdir() if not path.name.startswith(("__", "."))}
    assert len(entries) <= 19
    assert {Path(name).stem for name in entries - {"py.typed"}} == {name for row in layers() for name in row}


def test_imports_point_down():
    depth = {name: k for k, row in enumerate(layers()) for name in row} | {"__init__": -1}
    edges = {
        (path.relative_to(PACKAGE).with_suffix("").parts[0], [*name.split("."), "texlib"][1])
        for path in PACKAGE.rglob("*.py")
        for name in imports(path)
        if name.split(".")[0] == "texlib"
    }
    within_a_row = {("classifiers", "histograms")}
    upward = {(a, b) for a, b in edges if a != b and depth.get(b, -1) <= depth[a]}
    assert len(edges) > 20 and upward == within_a_row


def test_help_and_star_import_work_without_dask():
    code = "import sys; sys.modules['dask'] = None; from texlib import *; import texlib; help(texlib)"
    assert "map_texture" in subprocess.check_output([sys.executable, "-c", code], text=True)

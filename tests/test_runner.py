import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import nbformat
import pytest
from loopback import gif
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from texlib.experiments.runner import findings, notebooks
from texlib.experiments.runner.__main__ import main

PARAMETERS = 'size = 4\nlabel: str = "a"  # such as label="b"\nbins = [2]\nrate = 0.5'
SAVE = 'import os\n\nopen(os.environ["TEXLIB_FIGURES"] + "/plot.csv", "w").write(str(size))'
NOISY = """import sys

import ipywidgets

ipywidgets.interact(lambda x=1: print(x))
print("one", flush=True)
print("warning", file=sys.stderr, flush=True)
print("two", flush=True)
view = {"application/vnd.jupyter.widget-view+json": {"model_id": str(os.getpid())}, "text/plain": "0%"}
display(view, raw=True)
display(view | {"text/html": "<b>still</b>"}, raw=True)
object()"""


@pytest.fixture
def root(tmp_path, monkeypatch):
    root = tmp_path / "a {checkout}"
    (root / "notebooks").mkdir(parents=True)
    (root / "figures").mkdir()
    (root / "figures" / "stale.png").write_text("old")
    (root / "figures" / "README.md").write_text("kept")
    monkeypatch.chdir(tmp_path)
    with mock.patch.dict(os.environ, IPYTHONDIR=str(tmp_path / "ipython")):
        yield root


def code(source, *tags):
    return new_code_cell(source, metadata={"tags": list(tags)} if tags else {})


def write(root, name, *cells, prose="# Title", **settings):
    cells = [new_markdown_cell(prose), code(PARAMETERS, "parameters"), *cells]
    path = root / "notebooks" / f"{name}.ipynb"
    nbformat.write(new_notebook(cells=cells, metadata={"texlib": settings}), path)
    return path


def run(root, *args):
    main([*args, "--root", str(root)])


def committed(root):
    return {path: path.read_bytes() for path in [*root.glob("notebooks/*"), *root.glob("figures/*")]}


def page(root, name):
    return (root / f"build/html/{name}.html").read_text(encoding="utf-8")


def test_full_run_publishes_the_same_clean_copy_twice(root):
    prose = "# A < B\n\n$x_1^2$, [next](02_b.ipynb#Top), [docs](../docs/a.md)\n\n$$\\frac{a}{b}$$"
    path = write(root, "01_a", code(SAVE), code(NOISY), code("print(6 * 7070)", "private"), prose=prose)
    (root / "docs").mkdir()
    (root / "docs/a.md").write_text("# Guide\n\n[back](../notebooks/01_a.ipynb), [code](../texlib/x.py)")
    run(root)
    first = committed(root)
    run(root)
    assert committed(root) == first
    assert {file.name for file in first} == {"01_a.ipynb", "plot.csv", "README.md"}

    cells = nbformat.read(path, 4).cells
    stdout, still, result = cells[3].outputs
    assert stdout.text == "one\ntwo\n"
    assert set(still.data) == {"text/html", "text/plain"}
    assert result.data == {"text/plain": "<object>"}
    assert cells[4].outputs == []
    assert not re.search(r'papermill|texlib_run|widget-state|"execution"|"version"', path.read_text())
    subprocess.run([sys.executable, "-m", "ruff", "format", "--check", "--line-length=110", path], check=True)

    html = page(root, "01_a")
    for text in "42420", "<b>still</b>", "<msubsup>", "<mfrac>", '"02_b.html#Top"', '"docs-a.html"':
        assert text in html
    assert not re.search(r"<script|<link|@import|url\(.?http", html)
    assert '"index.html"' in html and '"index.html"' in page(root, "docs-a")
    assert '"01_a.html"' in page(root, "docs-a") and '"../../texlib/x.py"' in page(root, "docs-a")
    assert ">A &lt; B</a>" in page(root, "index") and ">Guide</a>" in page(root, "index")


def test_parameters_and_surroundings_reach_the_kernel(root, tmp_path):
    decoy = tmp_path / "jupyter/kernels/python3"
    decoy.mkdir(parents=True)
    (decoy / "kernel.json").write_text('{"argv": ["false"], "display_name": "Other", "language": "python"}')
    os.environ.update(JUPYTER_PATH=str(tmp_path / "jupyter"), TEXLIB_DATA="sets")
    report = "print([size, label, bins, rate, sys.prefix, os.getcwd(), os.environ['TEXLIB_DATA']])"
    write(root, "01_a", code(SAVE), code(f"import sys\n{report}"), small={"size": 1, "rate": 9})
    before = committed(root)
    run(root, "--small", "-p", "label", "007", "_a", "-p", "bins", "[4, LBP]", "-p", "rate", "1e-3")
    printed = nbformat.read(root / "build/notebooks/01_a.ipynb", 4).cells[-1].outputs[0].text
    expected = [1, "007", [4, "LBP"], 0.001, sys.prefix, str(Path.cwd()), str(Path.cwd() / "sets")]
    assert printed == f"{expected}\n"
    assert (root / "build/figures/plot.csv").read_text() == "1"
    assert committed(root) == before


@pytest.mark.parametrize(
    ("source", "error"),
    [("1 / 0", "ZeroDivisionError"), ("raise SystemExit(0)", "SystemExit"), ("os._exit(1)", "DeadKernel")],
)
def test_failure_names_the_cell_and_changes_nothing(root, source, error):
    write(root, "01_a", code(SAVE), code(source), code("size"))
    before = committed(root)
    with pytest.raises(SystemExit, match=re.escape(f"01_a.ipynb failed in cell 4 ({source}): {error}")):
        run(root)
    assert committed(root) == before


def finding(text):
    return new_markdown_cell(f"{findings.MARK} **{text}**")


def test_a_run_through_a_bad_network_fetches_what_it_needs_and_publishes(root, site):
    site.faults.update({"D1.gif": ["stall"], "D10.gif": ["busy"]})
    write(root, "01_a", code(SAVE), finding("It works."), datasets=["toy:1", "toy/D10"], part="First <part>")
    run(root)
    assert site.requests == ["D1.gif", "D1.gif", "D10.gif", "D10.gif"]
    assert (root / "figures/plot.csv").exists() and "It works." in page(root, "01_a")
    assert re.search(r'(?s)First &lt;part&gt;</h2>.*<li value="1">.*It works', page(root, "index"))


@pytest.mark.parametrize(("content", "notice"), [(b"", "stand in"), (gif(77), "may differ")])
def test_a_lost_or_changed_file_is_named_once_and_not_published(root, site, capsys, content, notice):
    site.files["D2.gif"] = content
    write(root, "01_a", code(SAVE), finding("On D2."), datasets=["toy"])
    write(root, "02_b", finding("On D2."), datasets=["toy/D2"])
    write(root, "03_c", finding("On D1."), finding("[On D2.](01_a.ipynb)"), datasets=["toy/D1"])
    before = committed(root)
    run(root)
    for text in capsys.readouterr().out, *(page(root, name) for name in ("index", "01_a", "02_b")):
        assert text.count(notice) == 1 and "D2.gif" in text and "On D2." not in text
    assert "On D1." in page(root, "03_c") and "On D2." not in page(root, "03_c")
    assert committed(root) == before


@pytest.mark.parametrize("args", [["--small"], ["-p", "size", "5"]])
def test_conclusions_are_left_out_of_other_runs(root, args):
    write(root, "01_a", finding("Four is best."))
    write(root, "02_b", finding("Never run."))
    run(root, "01", *args)
    assert "Four is best" not in page(root, "01_a") + page(root, "index")
    assert "conclusions are left out" in page(root, "01_a")
    assert "published copy" in page(root, "index") and "Never run." in page(root, "02_b")


def test_a_folder_of_ones_own_needs_no_download(root, site):
    write(root, "01_a", code('folder = ""', "parameters"), datasets=["toy"])
    run(root, "-p", "folder", "mine")
    assert not site.requests and "stand in" not in page(root, "01_a")


def test_publishing_one_notebook_leaves_the_rest(root):
    path = write(root, "01_a", code(SAVE))
    write(root, "02_b")
    before = committed(root)
    run(root, str(path), "--publish")
    changed = {file.name for file, content in committed(root).items() - before.items()}
    assert changed == {"01_a.ipynb", "plot.csv"}
    assert (root / "figures/stale.png").exists()


def test_an_edit_during_the_run_survives(root):
    path = root / "notebooks/01_a.ipynb"
    write(root, "01_a", code(f"import pathlib\npathlib.Path({str(path)!r}).write_text('edited')"))
    with pytest.raises(SystemExit, match="changed during the run"):
        run(root)
    assert path.read_text() == "edited"


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["-p", "sise", "3"], "(?s)unknown parameter 'sise'.*size, label, bins, rate"),
        (["--small"], "unknown parameter 'typo'"),
        (["-p", "bins", "[1,"], "as YAML"),
        (["table"], "matches 2 notebooks"),
        (["absent"], "matches 0 notebooks; choose from 01_table, 02_table"),
        (["01", "--publish", "-p", "size", "3"], "without -p"),
        (["02", "--publish"], "needs the real data"),
    ],
)
def test_bad_requests_are_refused_before_anything_runs(root, site, args, message):
    site.files.clear()
    write(root, "01_table")
    write(root, "02_table", datasets=["toy"], small={"typo": 1})
    with pytest.raises(SystemExit, match=message):
        run(root, *args)
    assert not (root / "build").exists()


def test_a_whole_stem_wins_over_a_part(root):
    path = write(root, "table")
    write(root, "table2")
    assert notebooks.select(["table", "table.ipynb"], path.parent) == [path]

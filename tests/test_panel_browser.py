"""The panel in real JupyterLab, driven by headless Chromium. Screenshots go to pytest's temporary folder."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from functools import partial

import nbformat
import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect, sync_playwright

import texlib

BROWSERS = "chromium", "chromium-browser", "google-chrome", "google-chrome-stable", "chrome"
BROWSER = next(filter(None, map(shutil.which, BROWSERS)), None)
NAMES = ["<b>x", "$a_b$", "=1+1", "próbka 試料", "a/same", "b/same"]
CELL = """import texlib
panel = texlib.SearchPanel(texlib.TextureIndex("photos.texidx"), top=6)
display(panel, panel.hits)"""
PATIENCE = 60_000  # milliseconds

pytestmark = pytest.mark.skipif(BROWSER is None, reason="no Chromium or Chrome on PATH")


@pytest.fixture
def index(tmp_path, textures):
    for name, image in zip(NAMES, textures.values(), strict=False):
        path = tmp_path / "photos" / f"{name}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image[:384]).save(path)
    index = texlib.TextureIndex(tmp_path / "photos.texidx", method="gmrf")
    index.add(tmp_path / "photos", progress=False)
    return index


@pytest.fixture
def lab(tmp_path):
    """The address of a notebook in a private JupyterLab."""
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(CELL)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    nbformat.write(notebook, tmp_path / "search.ipynb")
    folders = "JUPYTER_CONFIG_DIR JUPYTER_DATA_DIR JUPYTER_RUNTIME_DIR IPYTHONDIR"
    private = {name: str(tmp_path / name) for name in folders.split()}
    settings = tmp_path / "JUPYTER_CONFIG_DIR/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    token = secrets.token_hex()
    options = (
        "--no-browser --allow-root --ip=127.0.0.1 --port=0 --expose-app-in-browser --LabApp.news_url=None"
        " --LabApp.extension_manager=readonly --LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"
        " --LanguageServerManager.autodetect=False"
    )
    with open(tmp_path / "lab.log", "w") as log:
        server = subprocess.Popen(
            [sys.executable, "-m", "jupyterlab", *options.split()],
            cwd=tmp_path,
            env=os.environ | private | {"JUPYTER_TOKEN": token},
            stdout=log,
            stderr=log,
        )
    try:
        deadline = time.monotonic() + PATIENCE / 1000
        while "Control-C" not in (said := (tmp_path / "lab.log").read_text()):
            assert server.poll() is None and time.monotonic() < deadline, said
            time.sleep(0.1)
        port = json.loads(next(tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")).read_text())["port"]
        yield f"http://127.0.0.1:{port}/doc/tree/search.ipynb?token={token}"
    finally:
        server.terminate()
        server.wait()


@pytest.fixture
def page(index, lab):
    """The notebook, with its cell run."""
    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=BROWSER, args=["--disable-gpu", "--disable-quic"]
        )
        page = browser.new_page(viewport={"width": 1500, "height": 1100})
        page.set_default_timeout(PATIENCE)
        page.goto(lab)
        page.wait_for_function(
            "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel?.status === 'idle'"
        )
        page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
        yield page
        browser.close()


def name(hit):
    return hit.path.partition(f"photos{os.sep}")[2].replace(os.sep, "/")


def expect_ranking(panel, hits):
    expect(panel.locator(".distance")).to_have_text([f"distance {hit.distance:.3f}" for hit in hits])
    expect(panel.locator(".name")).to_have_text([f"{rank}. {name(hit)}" for rank, hit in enumerate(hits, 1)])


def test_a_whole_search_by_keyboard_then_a_reload_and_a_restart(page, index, tmp_path):
    panel, keys = page.locator(".texlib-panel"), page.keyboard

    def tab_to(target, key="Tab"):
        for _ in range(60):
            if target.evaluate("element => element === document.activeElement"):
                return
            keys.press(key)
        pytest.fail(f"{key} never reached {target}")

    def button(text):
        return panel.get_by_role("button", name=text)

    expect_ranking(panel, index.search(index.paths[0], top=6))
    tab_to(panel.get_by_label("Filter by name"), "Shift+Tab")
    keys.type("PROBKA")
    expect(panel.locator("option")).to_have_count(2)
    keys.press("Tab")
    keys.press("ArrowDown")
    query = tmp_path / "photos" / "próbka 試料.png"
    expect_ranking(panel, index.search(query, top=6))

    tab_to(panel.locator("[name=top]"))
    for value in (box := (10, 20, 96, 128)):
        keys.type(str(value))
        keys.press("Enter" if value == box[-1] else "Tab")
    expect_ranking(panel, first := index.search(query, box, top=6))

    for label in f"irrelevant: {name(first[1])}", f"relevant: {name(first[5])}":
        tab_to(panel.get_by_label(label, exact=True))
        keys.press("Space")
    tab_to(panel.locator("[name=count]"), "Shift+Tab")
    keys.type("4")
    keys.press("Enter")
    expect_ranking(panel, first[:4])
    keys.press("Tab")
    keys.press("Enter")  # Refine, with a tick that is out of sight
    expect_ranking(panel, refined := first.refine(first[5], first[1], top=4))
    expect(button("Remove the mark")).to_have_count(2)

    tab_to(button(f"Remove the mark on {name(first[5])}"))
    keys.press("Space")
    expect_ranking(panel, first.refine(irrelevant=first[1], top=4))
    tab_to(button("Undo"), "Shift+Tab")
    keys.press("Enter")
    expect_ranking(panel, refined)
    keys.press("Tab")
    with page.expect_download() as download:
        keys.press("Enter")
    assert pd.read_csv(download.value.path()).path.tolist() == refined.paths

    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    page.reload()
    expect_ranking(panel, refined)
    expect(button("Remove the mark")).to_have_count(2)
    expect(panel.get_by_role("status")).to_have_text("Round 1")

    page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    button("Undo").click()
    expect(panel.get_by_role("alert")).to_contain_text("run this cell again")
    expect(panel.locator("ol")).to_have_css("opacity", "1")


def test_drag_tick_refine_and_upload(page, index, tmp_path, textures):
    panel = page.locator(".texlib-panel")
    message, expect_hits = panel.get_by_role("alert"), partial(expect_ranking, panel)

    def drag(*corners):
        """Between two (row, column) shares of the query's size."""
        frame = panel.get_by_alt_text("Query image").bounding_box()
        for (down, across), press in zip(corners, (page.mouse.down, page.mouse.up), strict=True):
            page.mouse.move(frame["x"] + across * frame["width"], frame["y"] + down * frame["height"])
            press()

    # The widget wins over the still, and names stay text in it and in the plain results below.
    expect_hits(index.search(index.paths[0], top=6))
    row = page.locator(".jp-RenderedHTML .mathjax_ignore")
    for text in NAMES[:4]:
        expect(row).to_contain_text(f"{text}.png")
    expect(page.locator(".jp-RenderedImage")).to_have_count(0)

    panel.get_by_label("Filter by name").fill("<b>")
    expect(panel.locator("option")).to_have_count(2)
    panel.get_by_label("Indexed image").select_option(label="<b>x.png")
    query = tmp_path / "photos" / "<b>x.png"
    expect_hits(whole := index.search(query, top=6))
    drag((0.5, 0.5), (0.52, 0.52))
    expect(message).to_contain_text("smaller than")
    drag((0.75, 0.5), (0.25, -0.02))  # backwards, and past the edge
    expect(message).to_be_empty()
    box = [int(panel.locator(f"[name={side}]").input_value()) for side in ("top", "left", "height", "width")]
    assert np.allclose(box, (96, 0, 192, 256), atol=2)
    expect_hits(hits := index.search(query, box, top=6))

    for good, bad in (hits[-1], hits[0]), (hits[-2], hits[1]):
        yes, no = (panel.get_by_label(f"{k}: {name(good)}", exact=True) for k in ("relevant", "irrelevant"))
        no.check()
        yes.check()
        expect(no).not_to_be_checked()
        panel.get_by_label(f"irrelevant: {name(bad)}").check()
        panel.get_by_role("button", name="Refine").dblclick()
        expect_hits(hits := hits.refine(good, bad))
        expect(yes).to_be_checked()
    drag((0.5, 0.5), (0.5, 0.5))  # a click
    page.screenshot(path=tmp_path / "light.png")
    expect(panel.get_by_role("status")).to_have_text("Round 2")
    expect(message).to_be_empty()
    panel.get_by_role("button", name="Whole image").click()
    expect_hits(whole)

    page.set_viewport_size({"width": 1100, "height": 500})
    panel.get_by_role("button", name="Refine").evaluate("button => button.scrollIntoView()")
    panel.locator("ol").evaluate("list => list.scrollTo(0, list.scrollHeight)")
    assert panel.locator("ol").evaluate("list => list.scrollTop") > 0
    expect(panel.get_by_role("button", name="Refine")).to_be_in_viewport()
    page.set_viewport_size({"width": 1500, "height": 1100})

    panel.locator("[name=count]").fill("3")
    panel.locator("[name=count]").press("Enter")
    panel.get_by_label(f"Use as query: {name(whole[1])}").click()
    expect_hits(index.search(whole[1].path, top=3))

    (tmp_path / "damaged.jpg").write_text("not an image")
    panel.locator("[type=file]").set_input_files(tmp_path / "damaged.jpg")
    expect(message).to_contain_text("cannot read damaged.jpg")
    tifffile.imwrite(tmp_path / "stack.tif", np.zeros((5, 64, 64), np.uint8))
    panel.locator("[type=file]").set_input_files(tmp_path / "stack.tif")
    expect(message).to_contain_text("page")
    padding = (65000, "B", 21_000_000, bytes(21_000_000))  # the pixels come after it, in a later message
    tifffile.imwrite(tmp_path / "deep.tif", textures["gravel"], extratags=[padding])
    panel.locator("[type=file]").set_input_files(tmp_path / "deep.tif")
    expect(panel.locator(".caption")).to_contain_text("deep.tif, 512×512")
    expect_hits(index.search(textures["gravel"], top=3))

    page.evaluate("jupyterapp.commands.execute('apputils:change-theme', {theme: 'JupyterLab Dark'})")
    expect(panel).to_have_css("color", "rgba(255, 255, 255, 0.87)")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    page.screenshot(path=tmp_path / "dark.png")
    expect(page.locator(".jp-OutputArea").locator("mjx-container, b")).to_have_count(0)

import doctest
import inspect
import re
import warnings
from pathlib import Path

import pytest

import texlib

ROOT = Path(__file__).parents[1]


def test_readme_example_prints_what_it_says(capsys):
    example = re.search(r"```python\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    exec(example, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"^print\(.*  # (.*)$", example, re.MULTILINE)


@pytest.mark.parametrize("module", [texlib, texlib.datasets, texlib.plots])
def test_every_public_call_has_an_example(module):
    calls = {name: value for name in module.__all__ if callable(value := getattr(module, name))}
    calls = {
        name: value
        for name, value in calls.items()
        if name not in ("Added", "Box", "Feature", "Hit", "Image", "Regions")
    }
    bare = {name for name, value in calls.items() if ">>>" not in (inspect.getdoc(value) or "")}
    assert calls and bare <= {"DatasetUnavailable"}


@pytest.mark.parametrize(
    "name", [name for name in texlib.__all__ if getattr(getattr(texlib, name), "__module__", "") == "texlib"]
)
def test_the_examples_of_estimators_which_pytest_passes_over_as_imported(name):
    estimator, runner = getattr(texlib, name), doctest.DocTestRunner()
    for example in doctest.DocTestFinder().find(
        estimator,
        module=False,
        globs=estimator.__init__.__globals__ if "__init__" in vars(estimator) else estimator.fit.__globals__,
    ):
        with warnings.catch_warnings(action="ignore"):
            runner.run(example)
    assert runner.tries and not runner.failures


def test_links_lead_to_files():
    pages = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("notebooks/*.ipynb")]
    links = [
        (page, link)
        for page in pages
        for link in re.findall(r"\]\(([\w./-]+\.\w+)\)", page.read_text("utf-8"))
    ]
    assert links and [(page.name, link) for page, link in links if not (page.parent / link).exists()] == []

"""Choose notebooks, check their parameters and execute them."""

import ast
import json
import logging
import re
from pathlib import Path
from typing import Any

import papermill
import yaml  # type: ignore[import-untyped]
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbformat import NotebookNode


class CellFailed(RuntimeError):
    """A notebook stopped before its end."""


class OwnKernel(AsyncKernelManager):
    """With no folders to search for kernels, Jupyter starts the running interpreter."""

    def __init__(self, **options: Any) -> None:
        super().__init__(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]), **options)


def tagged(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def select(names: list[str], folder: Path) -> list[Path]:
    """Return the notebook that each path, stem or part of a stem means; all of them for no names."""
    known = sorted(folder.glob("*.ipynb"))
    if not (names or known):
        raise ValueError(f"no notebooks in {folder}")
    chosen: dict[str, Path] = {}
    for name in names:
        matches = [p for p in known if name in (p.stem, p.name)] or [p for p in known if name in p.stem]
        if name.endswith(".ipynb") and Path(name).is_file():
            matches = [Path(name).resolve()]
        if len(matches) != 1:
            choices = ", ".join(path.stem for path in matches or known)
            raise ValueError(f"{name!r} matches {len(matches)} notebooks; choose from {choices}")
        if chosen.setdefault(matches[0].stem, matches[0]) != matches[0]:
            raise ValueError(f"two notebooks are called {matches[0].name}; run them separately")
    return list(chosen.values()) or known


def declared(notebook: NotebookNode, name: str) -> dict[str, bool]:
    """Map each name that the parameters cell assigns to whether its default is a string."""
    source = "\n".join(cell.source for cell in notebook.cells if tagged(cell, "parameters"))
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise ValueError(f"the parameters cell of {name} is not plain Python: {error}") from None
    return {
        target.id: isinstance(node.value, ast.Constant) and isinstance(node.value.value, str)
        for node in statements
        if isinstance(node, ast.Assign | ast.AnnAssign)
        for side in (node.targets if isinstance(node, ast.Assign) else [node.target])
        for target in ast.walk(side)
        if isinstance(target, ast.Name)
    }


def parse_value(text: str) -> Any:
    for load in json.loads, yaml.safe_load:  # JSON first, because PyYAML takes 1e-3 for a string
        try:
            return load(text)
        except (ValueError, yaml.YAMLError):
            continue
    raise ValueError(f"cannot read the value {text!r} as YAML")


def parameters(sources: dict[Path, NotebookNode], given: dict[str, str], small: bool) -> dict[Path, dict]:
    """Give each notebook the values it declares. Unknown names are refused: papermill only warns."""
    known = {path: declared(notebook, path.name) for path, notebook in sources.items()}
    values = {}
    for path, is_text in known.items():
        quick = sources[path].metadata.get("texlib", {}).get("small", {}) if small else {}
        unknown = [name for name in given if not any(name in names for names in known.values())]
        if unknown := unknown + [name for name in quick if name not in is_text]:
            lines = [f"  {p.stem}: {', '.join(names) or 'none'}" for p, names in known.items()]
            raise ValueError("\n".join([f"unknown parameter {unknown[0]!r}. The known ones are", *lines]))
        own = {name: text for name, text in given.items() if name in is_text}
        values[path] = quick | {k: text if is_text[k] else parse_value(text) for k, text in own.items()}
    return values


def execute(notebook: NotebookNode, name: str, values: dict, label: str) -> NotebookNode:
    """Return an executed copy, or raise CellFailed naming the cell as the source numbers it."""
    started: list[NotebookNode] = []
    errors: list[dict] = []
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # failures are reported below
    try:
        executed = papermill.execute_notebook(
            notebook,
            None,
            values,
            kernel_name="python3",
            language="python",
            kernel_manager_class=OwnKernel,
            extra_arguments=["--log-level=ERROR"],
            progress_bar={"desc": label},
            on_cell_start=lambda cell, **_: started.append(cell),
            on_cell_error=lambda execute_reply, **_: errors.append(execute_reply["content"]),
        )
        if not any(cell.metadata.papermill.exception for cell in executed.cells):  # as after sys.exit(0)
            return executed
    except papermill.PapermillExecutionError:
        pass
    except RuntimeError as error:  # the kernel died, or never started
        errors.append({"ename": type(error).__name__, "evalue": error, "traceback": []})
    number = sum(not tagged(cell, "injected-parameters") for cell in started)
    first_line = started[-1].source.partition("\n")[0] if started else "starting the kernel"
    trace = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(errors[-1]["traceback"]))
    summary = f"{name} failed in cell {number} ({first_line}): {errors[-1]['ename']}: {errors[-1]['evalue']}"
    raise CellFailed(f"{summary}\n{trace}".strip())

"""Turn an executed notebook into its committed copy."""

import re
from copy import deepcopy

from nbformat import NotebookNode

from .notebooks import tagged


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
    for key in "papermill", "texlib_run", "widgets":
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

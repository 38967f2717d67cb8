"""Charts of tidy tables."""

from collections.abc import Hashable, Iterable, Mapping

import numpy as np
import pandas as pd
import seaborn as sns
from numpy.typing import ArrayLike

from .figure import COLOURS, MARKERS, Plot, styled, wrapped

_SHORT = 16  # letters in a label that needs no extra room
_LETTER = 0.06  # inches that a letter of a small label takes


def _groups(table: pd.DataFrame, column: str | None) -> dict[Hashable, pd.DataFrame]:
    return {"": table} if column is None else dict(iter(table.groupby(column, sort=False)))


def _legend(plot: Plot, hue: str | None) -> None:
    if hue is not None:
        entries = {
            label: handle
            for panel in plot.panels
            for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
        }
        columns = min(len(entries), max(2, int(plot.get_figwidth() / 2)))
        plot.legend(entries.values(), entries.keys(), loc="outside lower center", ncols=columns)


@styled()
def intervals(
    table: pd.DataFrame,
    row: str = "feature",
    value: str = "error",
    label: str = "error (%), with 95% interval",
    hue: str | None = None,
    panel: str | None = None,
) -> Plot:
    """A dot for each ``value``, with a bar from ``low`` to ``high`` if the table has those columns.

    Examples
    --------
    >>> table = pd.DataFrame({"feature": ["LBP"], "error": [2.0], "low": [1.0], "high": [4.0]})
    >>> intervals(table).panels[0].get_yticklabels()[0].get_text()
    'LBP'
    """
    names, panels, hues = list(table[row].unique()), _groups(table, panel), list(_groups(table, hue))
    labels = [wrapped(name, 48) for name in names]
    two_lines = any("\n" in text for text in labels)
    height = 1.3 + len(names) * max(0.13 + 0.07 * len(hues), 0.34 * two_lines)
    plot = Plot(
        len(panels),
        size=((7.5 if len(panels) == 1 else 9.5) / len(panels), height),
        table=table,
        sharex=True,
        sharey=True,
    )
    for axes, (title, part) in zip(plot.panels, panels.items(), strict=True):
        for name, dots in _groups(part, hue).items():
            k = hues.index(name)
            y = dots[row].map(names.index).astype(float) + (k - (len(hues) - 1) / 2) * 0.7 / len(hues)
            if "low" in dots:
                axes.hlines(y, dots.low, dots.high, color=COLOURS[k], linewidth=1.3)
            axes.plot(dots[value], y, MARKERS[k], color=COLOURS[k], markersize=4.5, label=str(name))
        if hue is None and "printed" in part:
            axes.plot(
                part.printed, part[row].map(names.index), "D", color=COLOURS[2], label="printed in the paper"
            )
            axes.lines[0].set_label("ours")
        for stripe in range(0, len(names), 2):
            axes.axhspan(stripe - 0.5, stripe + 0.5, color="0.955", zorder=0)
        axes.set_yticks(range(len(names)), labels)
        axes.set(
            title=str(title),
            ylim=(len(names) - 0.5, -0.5),
            xlabel=label if len(panels) < 3 else label.split(",")[0],
        )
    _legend(plot, hue or ("printed" if "printed" in table else None))
    return plot


def scores(table: pd.DataFrame, label: str) -> Plot:
    """A dot for each cell of a table with a row for each method and a column for each set of images.

    Examples
    --------
    >>> scores(pd.DataFrame({"whole": {"LBP": 92.5}}), "accuracy (%)").table.values.tolist()
    [['LBP', 'whole', 92.5]]
    """
    cells = table.rename_axis(index="method", columns="images").stack().dropna().reset_index(name="score")
    return intervals(cells, "method", "score", label, hue="images")


@styled()
def curves(
    table: pd.DataFrame,
    x: str,
    y: str,
    hue: str | None = None,
    panel: str | None = None,
    columns: int = 4,
    log: bool = False,
) -> Plot:
    """Lines of ``y`` against ``x``, shaded from ``low`` to ``high`` if given. Column names label the axes.

    Examples
    --------
    >>> curves(pd.DataFrame({"bins": [2, 4], "error": [9, 5]}), "bins", "error").panels[0].get_xlabel()
    'bins'
    """
    panels, hues = _groups(table, panel), list(_groups(table, hue))
    size = (6.5, 3.6) if len(panels) == 1 else (2.4, 2.1) if len(panels) > 3 else (9.5 / len(panels), 3.4)
    plot = Plot(len(panels), columns, size, table, sharey=True)
    for place, (axes, (title, part)) in enumerate(zip(plot.panels, panels.items(), strict=True)):
        for name, line in _groups(part, hue).items():
            k = hues.index(name)
            axes.plot(line[x], line[y], marker=MARKERS[k], color=COLOURS[k], markersize=3.5, label=str(name))
            if "low" in line:
                axes.fill_between(line[x], line.low, line.high, color=COLOURS[k], alpha=0.15, linewidth=0)
        if log:
            axes.set_xscale("log", base=2)
        ticks = np.unique(part[x])
        ticks = ticks[:: -(-len(ticks) // int(2.4 * size[0]))]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.set(title=str(title), xlabel=x, ylabel="" if place % columns else y)
        axes.grid()
    _legend(plot, hue)
    return plot


@styled()
def heatmaps(
    tables: Mapping[str, pd.DataFrame], label: str, columns: int = 3, size: float = 3.1, digits: int = 0
) -> Plot:
    """Annotated grids on one colour scale. The names of each table's index and columns label the axes.

    Examples
    --------
    >>> heatmaps({"grid": pd.DataFrame(np.eye(2))}, "error (%)").table.shape
    (4, 4)
    """
    cells = [
        (title, *place, value) for title, grid in tables.items() for place, value in grid.stack().items()
    ]
    table = pd.DataFrame(cells, columns=["panel", "row", "column", label])
    ticks = {title: _ticks(grid, size) for title, grid in tables.items()}
    longest = max(len(line) for down, _ in ticks.values() for text in down for line in text.split("\n"))
    plot = Plot(
        len(tables),
        columns,
        (size + (0.7 + _LETTER * (longest - _SHORT)) * (longest > _SHORT), size * 0.92),
        table,
    )
    scale = {"vmin": 0, "vmax": table[label].max(), "cmap": "Blues", "cbar": False}
    for axes, (title, grid) in zip(plot.panels, tables.items(), strict=True):
        notes = (
            grid.map(lambda v: f"{v:.{digits}f}" if digits or round(v) else "") if len(grid) <= 24 else False
        )
        sns.heatmap(
            grid,
            ax=axes,
            annot=notes,
            fmt="",
            annot_kws={"size": 7},
            xticklabels=ticks[title][1],
            yticklabels=ticks[title][0],
            **scale,
        )
        axes.set_title(wrapped(title, int(11 * size)))
        axes.tick_params(labelsize=7.5, length=0)
        axes.tick_params("y", rotation=0)
    plot.colorbar(plot.panels[0].collections[0], ax=plot.panels, label=label, shrink=0.7, aspect=30)
    return plot


def _ticks(grid: pd.DataFrame, size: float) -> tuple[list[str], list[str]]:
    """Labels down and across. Long names that stand on both axes are numbered, and spelt out only once."""
    lines = 2 if size / len(grid) > 0.33 else 1
    down, across = ([wrapped(name, 44 - 8 * lines, lines) for name in axis] for axis in grid.axes)
    if down != across or max(map(len, down)) <= _SHORT:
        return down, across
    return [f"{name} ({k})" for k, name in enumerate(down, 1)], [str(k + 1) for k in range(len(down))]


def confusions(counts: Mapping[str, ArrayLike], classes: Iterable[object]) -> Plot:
    """Confusion matrices (true class by row), as per cent of each true class.

    Examples
    --------
    >>> confusions({"LBP": [[3, 1], [0, 4]]}, ["sand", "wool"]).table.iloc[:, -1].tolist()
    [75.0, 25.0, 0.0, 100.0]
    """
    names = [str(name) for name in classes]
    axes = pd.Index(names, name="true class"), pd.Index(names, name="predicted class")
    shares = {
        title: pd.DataFrame(100 * np.asarray(matrix) / np.asarray(matrix).sum(axis=1, keepdims=True), *axes)
        for title, matrix in counts.items()
    }
    return heatmaps(shares, "share of the true class (%)", columns=2, size=min(2.6 + 0.2 * len(names), 12))


@styled()
def stems(table: pd.DataFrame, x: str, y: str, panel: str, columns: int = 3) -> Plot:
    """A vertical line of height ``y`` at each ``x``: a histogram that shows its gaps.

    Examples
    --------
    >>> len(stems(pd.DataFrame({"level": [0, 3], "share": [1, 2], "of": "a"}), "level", "share", "of").panels)
    1
    """
    panels = _groups(table, panel)
    plot = Plot(len(panels), columns, (3.1, 1.9), table, sharex=True)
    for axes, (title, part) in zip(plot.panels, panels.items(), strict=True):
        axes.vlines(part[x], 0, part[y], color=COLOURS[0], linewidth=1.2)
        axes.set(title=str(title), xlabel=x, ylabel=y, ylim=(0, None))
    return plot

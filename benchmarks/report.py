"""Lay the timings out as a page and a chart."""

import platform
import re
from importlib.metadata import distributions
from pathlib import Path

import pandas as pd

import texlib
from texlib import plots

ROOT = Path(__file__).parents[1]
PACKAGES = (
    "numpy",
    "numba",
    "scipy",
    "scikit-image",
    "opencv-python-headless",
    "mahotas",
    "faiss-cpu",
    "xarray-spatial",
)
PAGE = (ROOT / "benchmarks" / "page.md").read_text(encoding="utf-8")


def duration(seconds):
    factor, name = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "µs")
    return f"{seconds * factor:.{0 if seconds * factor >= 10 else 1}f} {name}"


def times(ratio):
    return f"{ratio:,.{0 if ratio >= 10 else 1 if ratio >= 1 else 2}f}×"


def markdown(table):
    lines = [table.columns, ["---"] * table.shape[1], *table.fillna("").to_numpy()]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def machine():
    info = Path("/proc/cpuinfo").read_text() if Path("/proc/cpuinfo").exists() else ""
    name = re.search(r"model name\s*: (.*)", info)
    processor = (name[1] if name else platform.processor()) + (" with AVX-512" if "avx512" in info else "")
    installed = {each.name.replace("_", "-"): each.version for each in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in PACKAGES if name in installed)
    return f"{processor}, {platform.system()}, Python {platform.python_version()}; {versions}."


def cell(row):
    if pd.isna(row["peer"]):
        return f"{duration(row.seconds)}, {times(row.seconds / row['copy'])} copy"
    return f"{duration(row.seconds)}, **{times(row['peer seconds'] / row.seconds)}**"


def by_input(calls):
    plain = calls[calls.form == "uint8"]
    table = plain.assign(cell=plain.apply(cell, axis=1)).pivot(index="call", columns="input", values="cell")
    table = table.reindex(index=plain.call.unique(), columns=plain.input.unique())
    table.insert(0, "peer", plain.groupby("call").peer.agg(lambda names: ", ".join(names.dropna().unique())))
    table.loc["memory copy"] = plain.groupby("input")["copy"].min().map(duration)
    return markdown(table.reset_index())


def by_form(calls):
    seconds = calls.pivot(index=["call", "input"], columns="form", values="seconds")
    ratios = seconds.div(seconds.uint8, axis=0).groupby("call")
    table = ratios.median().map("{:.1f}".format) + ratios.max().map(" / {:.1f}".format)
    return markdown(table.reindex(index=calls.call.unique(), columns=calls.form.unique()[1:]).reset_index())


def chart(targets):
    shown = targets.assign(task=targets.task + " (" + targets.peer + ")")
    dots = shown.rename(columns={"ratio": "measured"}).melt("task", ["measured", "target"])
    plot = plots.intervals(dots, "task", "value", "times faster than the peer", hue="variable")
    plot.panels[0].set_xscale("log")
    plot.panels[0].set_xticks([1, 10, 100, 1000], ["1", "10", "100", "1000"])
    return plot.encoded()


def write(targets, calls, jobs):
    targets = targets.assign(ratio=targets["peer seconds"] / targets.seconds)
    verdicts = targets.target.map(times) + (targets.ratio < targets.target).map({True: " MISSED", False: ""})
    headline = {"task": targets.task, "texlib": targets.seconds.map(duration), "peer": targets.peer}
    page = PAGE.format(
        machine=machine(),
        targets=markdown(
            pd.DataFrame(headline | {"times faster": targets.ratio.map(times), "target": verdicts})
        ),
        two=by_input(calls[calls.cores == 2]),
        one=by_input(calls[calls.cores == 1]),
        forms=by_form(calls[calls.cores == 2]),
        jobs=markdown(
            pd.DataFrame([(job, duration(s), note) for job, s, note in jobs], columns=["job", "time", "note"])
        ),
    )
    (ROOT / "docs" / "benchmarks.md").write_text(page, encoding="utf-8")
    (ROOT / "docs" / "benchmarks.png").write_bytes(chart(targets))
    texlib.write_csv(calls, ROOT / "benchmarks" / "calls.csv", digits=7)

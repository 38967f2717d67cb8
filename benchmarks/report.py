"""Lay the timings out as a page."""

import platform
import re
from importlib.metadata import distributions
from pathlib import Path

import avx2
import pandas as pd
from llvmlite import binding

import texlib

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


def machine(*packages):
    name = re.search(r"model name\s*: (.*)", avx2.CPU_INFO)
    vectors = " with AVX2" * ("avx2" in avx2.CPU_INFO) + ", its AVX-512 switched off" * avx2.IS_HELD
    processor = f"{name[1] if name else platform.processor()} ({binding.get_host_cpu_name()}){vectors}"
    installed = {each.name.replace("_", "-"): each.version for each in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in packages if name in installed)
    return f"{processor}, {platform.system()}, Python {platform.python_version()}; {versions}."


def lost(calls):
    """Each call that a peer beats on some input, with our speed relative to it on all."""
    plain = calls.dropna(subset="peer").assign(ratio=lambda rows: rows["peer seconds"] / rows.seconds)
    table = plain.pivot_table("ratio", ["call", "peer"], "input", sort=False)
    return markdown(table[table.min(axis=1) < 1].map(times, na_action="ignore").reset_index())


def write(targets, calls, jobs):
    targets = targets.assign(ratio=targets["peer seconds"] / targets.seconds)
    headline = {"task": targets.task, "texlib": targets.seconds.map(duration), "peer": targets.peer}
    page = PAGE.format(
        machine=machine(*PACKAGES),
        targets=markdown(pd.DataFrame(headline | {"times faster": targets.ratio.map(times)})),
        lost=lost(calls),
        jobs=markdown(
            pd.DataFrame([(job, duration(s), note) for job, s, note in jobs], columns=["job", "time", "note"])
        ),
    )
    (ROOT / "docs" / "benchmarks.md").write_text(page, encoding="utf-8")
    texlib.write_csv(calls, ROOT / "benchmarks" / "calls.csv", digits=7)

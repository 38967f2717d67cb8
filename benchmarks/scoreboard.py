"""Run every job on every data set there is, beside its baselines, and write one CSV of accuracy and time."""

import argparse
import warnings
from collections import defaultdict
from importlib import import_module
from pathlib import Path

import avx2  # noqa: F401
import image_jobs
import numpy as np
import pandas as pd
import pixel_jobs
from report import duration, machine, markdown
from results import Run
from timing import best

import texlib

ROOT = Path(__file__).parents[1]
PUBLISHED = ROOT / "texlib" / "experiments" / "scoreboard.csv"  # which the notebooks read
JOBS = {job.__name__: job for job in image_jobs.JOBS + pixel_jobs.JOBS}


def measure(run, jobs):
    for name in jobs:
        print(name, flush=True)
        for result in JOBS[name](run):
            yield {
                "job": result.job,
                "data": result.data,
                "method": result.method,
                "score": np.mean(result.trials),
                "noise": result.noise(),
                "milliseconds": 1000 * best(result.call, 0.1) if result.call else np.nan,
            }


def section(rows):
    """A row for each set and a column for each method, and then the median time for an image."""
    cells = rows.score.map("{:.1f}".format) + rows.noise.map(" ± {:.1f}".format, na_action="ignore").fillna(
        ""
    )
    table = rows.assign(cell=cells).pivot_table("cell", "data", "method", "first", sort=False)
    if len(times := rows.groupby("method").milliseconds.median().dropna()):
        table.loc["time for one"] = (times / 1000).map(duration)
    return markdown(table.reset_index())


def publish(board):
    """Jobs that did not run keep their rows."""
    earlier = pd.read_csv(PUBLISHED)
    board = pd.concat([earlier[~earlier.job.isin(board.job)], board]).sort_values("job", kind="stable")
    texlib.write_csv(board, PUBLISHED, digits=3)
    tables = defaultdict(
        lambda: "These images were not there.", {job: section(rows) for job, rows in board.groupby("job")}
    )
    page = (ROOT / "benchmarks" / "scoreboard.md").read_text("utf-8")
    text = page.format(
        tables=tables, machine=machine("scikit-image", "scikit-learn", "torch", "transformers")
    )
    (ROOT / "docs" / "scoreboard.md").write_text(text, "utf-8")


def main():
    parser = argparse.ArgumentParser("./run_all.sh scoreboard", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"any of {', '.join(JOBS)}; by default all")
    parser.add_argument("--quick", action="store_true", help="fewer splits and images")
    parser.add_argument("--alone", action="store_true", help="without the baselines")
    parser.add_argument(
        "--networks", action="store_true", help="also pretrained networks: pip install torch transformers"
    )
    parser.add_argument("--output", type=Path, default=ROOT / "build" / "scoreboard.csv")
    parser.add_argument(
        "--publish", action="store_true", help="with the networks, and update the committed CSV and page"
    )
    options = parser.parse_args()
    if unknown := set(options.jobs) - set(JOBS):
        parser.error(f"there is no job {unknown.pop()!r}")
    if (options.publish and options.quick) or (options.alone and (options.publish or options.networks)):
        parser.error("--publish runs each job in full, and --alone runs no network")
    run = Run(
        options.quick,
        not options.alone,
        import_module("pretrained") if options.networks or options.publish else None,
    )
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        board = pd.DataFrame(measure(run, options.jobs or JOBS))
    options.output.parent.mkdir(parents=True, exist_ok=True)
    texlib.write_csv(board, options.output, digits=3)
    print(board.round(1).to_string(index=False), f"Saved as {options.output}", sep="\n")
    if options.publish:
        publish(board)


if __name__ == "__main__":
    main()

"""Time texlib beside its peers, then write docs/benchmarks.md, its chart and benchmarks/calls.csv."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from unittest.mock import patch

import pandas as pd
import report
from scale import JOBS
from timing import once

THREAD_SETTINGS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def collect(module, function):
    return list(getattr(import_module(module), function)())


def apart(module, function="rows", cores=2):
    """In a fresh process, so that thread counts apply and peak memory is the job's own."""
    print(f"{module}.{function} on {cores} cores", flush=True)
    with (
        patch.dict(os.environ, dict.fromkeys(THREAD_SETTINGS, str(cores))),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(collect, module, function).result()


def start_up():
    first = "import numpy, texlib; texlib.measure(numpy.eye(9, dtype='u1'), 'LBP')"
    scripts = {
        "import texlib": "import texlib",
        "First LBP, compiling": first,
        "First LBP, in a later process": first,
    }
    with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        return [
            (name, once(lambda script=script: subprocess.run([sys.executable, "-c", script], check=True)), "")
            for name, script in scripts.items()
        ]


if __name__ == "__main__":
    targets = pd.DataFrame(apart("targets"))
    calls = pd.concat(pd.DataFrame(apart("calls", cores=cores)).assign(cores=cores) for cores in (1, 2))
    jobs = start_up() + [row for job in JOBS for row in apart("scale", job.__name__)]
    report.write(targets, calls, jobs)

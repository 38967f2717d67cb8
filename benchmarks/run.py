"""Time texlib beside its peers, then write docs/benchmarks.md and benchmarks/calls.csv."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib import import_module
from pathlib import Path
from unittest.mock import patch

import avx2  # noqa: F401
import pandas as pd
import report
from PIL import Image
from scale import JOBS
from timing import once, photograph

THREAD_SETTINGS = ("NUMBA_NUM_THREADS", "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


def collect(module, function):
    return list(getattr(import_module(module), function)())


def apart(module, function="rows"):
    """In a fresh process, so that thread counts apply and peak memory is the job's own."""
    print(f"{module}.{function}", flush=True)
    with (
        patch.dict(os.environ, dict.fromkeys(THREAD_SETTINGS, "2")),
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool,
    ):
        return pool.submit(collect, module, function).result()


def start_up():
    """Each job twice, in new processes: with nothing compiled, and then with what the first one left."""
    images = "import numpy, texlib; images = numpy.random.default_rng(0).integers(0, 256, (12, 64, 64), 'u1')"
    for name, call in {
        "LBP": "texlib.measure(images, 'LBP')",
        "embedding": "texlib.TextureEmbedding().fit(images)",
        "index": "index = texlib.TextureIndex(sys.argv[1]); index.add(sys.argv[2]); index.search(images[0])",
        "`compare_features`": "texlib.compare_features(images, 6 * [0, 1], progress=False)",
    }.items():
        with tempfile.TemporaryDirectory() as cache, patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
            files = Path(cache, "index"), Path(cache, "photograph.png")
            Image.fromarray(photograph(256)).save(files[1])
            command = [sys.executable, "-c", f"import sys; {images}; {call}", *files]
            run = partial(subprocess.run, command, check=True)
            yield (
                f"Start Python and make the first {name}",
                once(run),
                f"{once(run):.1f} s once it is compiled",
            )


if __name__ == "__main__":
    targets = pd.DataFrame(apart("targets"))
    calls = pd.DataFrame(apart("calls"))
    jobs = [*start_up(), *(row for job in JOBS for row in apart("scale", job.__name__))]
    report.write(targets, calls, jobs)

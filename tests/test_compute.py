import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import texlib
from texlib._core.compute import THREADS, threaded
from texlib._core.jobs import for_each


def work(seed):
    image = np.random.default_rng(seed).integers(0, 256, (1200, 1200), np.uint8)
    return int(texlib.measure(image, "LBP").sum()), int(texlib.segment(image[:96, :96], 2).sum())


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_safe_from_threads_and_forked_workers():
    expected, settings = [work(seed) for seed in range(4)], threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == expected
    assert threadpool_info() == settings
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map_async(work, range(4)).get(60) == expected


def test_nested_work_keeps_its_order_and_raises_its_errors():
    assert threaded(lambda n: threaded(abs, range(-n, 0)), range(4)) == [[], [1], [2, 1], [3, 2, 1]]
    with pytest.raises(ZeroDivisionError):
        threaded(lambda n: 1 / n, range(-50, 50))


def test_jobs_that_fill_the_cores_call_in_no_more_threads():
    together = threading.Barrier(THREADS, timeout=60)

    def thread(_):
        time.sleep(0.01)  # long enough for a helper to join in
        return threading.get_ident()

    def job():
        together.wait()
        used = set(threaded(thread, range(8)))
        together.wait()
        return used == {threading.get_ident()}

    assert all(for_each(job, [()] * THREADS))
    assert len(set(threaded(thread, range(32)))) >= min(THREADS, 2)


def test_compiling_is_announced_once_and_only_when_it_happens(tmp_path):
    script = (
        "import gc, numpy, texlib; texlib.measure(numpy.eye(9, dtype='u1'), 'LBP'); assert gc.isenabled()"
    )
    command, env = [sys.executable, "-c", script], os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    said = [
        subprocess.run(command, env=env, capture_output=True, text=True, check=True).stderr for _ in range(2)
    ]
    assert [each.count("compiling") for each in said] == [1, 0]


def test_the_limit_on_blas_reaches_a_library_that_is_imported_later():
    script = (
        "import threadpoolctl; from texlib._core.compute import one_blas_thread\n"
        "with one_blas_thread(): pass\n"
        "import scipy.linalg\n"
        "with one_blas_thread(): assert {i['num_threads'] for i in threadpoolctl.threadpool_info()} <= {1}"
    )
    subprocess.run([sys.executable, "-c", script], check=True)

import multiprocessing
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_info

import texlib
from texlib._core.compute import threaded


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

"""How kernels are compiled and spread over cores.

Kernels are serial and release the GIL, and a thread pool runs them side by side. numba's own
``parallel=True`` is safe neither in forked workers nor from two threads.
"""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numba

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]  # joblib lowers it in workers
BLOCK = 1 << 17  # pixels in one task: its temporaries stay in cache, and Python's share stays small


def kernel(function: Callable[..., Any], fastmath: Any = False) -> Any:
    """Compile on first use and keep the machine code on disk.

    The cache notices edits only in a kernel's own file, so kernels call no kernel of another file.
    """
    options = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return numba.njit(cache=True, **options)(function)
    except RuntimeError:  # neither the package nor the home folder is writable
        return numba.njit(**options)(function)


def summing_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose sums may be reordered, which lets them vectorise. Never use it where ties matter."""
    return kernel(function, fastmath={"reassoc", "contract"})


# Part of a kernel's inner loop.
inline: Any = numba.njit(forceinline=True, error_model="numpy", fastmath=False)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process id, as a forked child inherits no threads."""
    return ThreadPoolExecutor(THREADS - 1, thread_name_prefix="texlib")


def threaded(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[function(item) for item in items]`` on all cores."""
    if len(items) < 2 or THREADS < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    # A cancelled helper stays in the pool's queue, so it must refer to nothing but this list.
    waiting = [(function, item, results, place) for place, item in enumerate(items)][::-1]

    # The caller works as well and never waits for a queued helper, so nested calls cannot deadlock.
    helpers = [_pool(os.getpid()).submit(_work, waiting) for _ in range(min(THREADS, len(items)) - 1)]
    try:
        _work(waiting)
    finally:
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    return results


def _work(waiting: list[tuple]) -> None:
    try:
        while True:
            try:
                function, item, results, place = waiting.pop()
            except IndexError:
                return
            results[place] = function(item)
    finally:
        waiting.clear()  # an error or Ctrl-C stops the other threads too


def spans(stop: int, size: int, start: int = 0) -> list[slice]:
    """Consecutive slices of at most ``size`` that cover ``range(start, stop)``."""
    size = max(size, 1)
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]

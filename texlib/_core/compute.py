"""How kernels are compiled and spread over cores.

Kernels are serial and release the GIL, and a thread pool runs them side by side. numba's own
``parallel=True`` is safe neither in forked workers nor from two threads.
"""

import logging
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.extending import register_jitable
from threadpoolctl import ThreadpoolController

from .arguments import Function

Item = TypeVar("Item")
Result = TypeVar("Result")

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]  # joblib lowers it in workers
BLOCK = 1 << 17  # pixels in one task: its temporaries stay in cache, and Python's share stays small
COMPILING = "texlib is compiling for this processor. That takes some seconds, and only the first time."


def kernel(function: Function, fastmath: bool | set[str] = False) -> Function:
    """Compile on first use and keep the machine code on disk.

    The cache notices edits only in a kernel's own file, so kernels call no kernel of another file.
    """
    options: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": fastmath}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # neither the package nor the home folder is writable
        return cast(Function, numba.njit(**options)(function))


def summing_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, which lets them vectorise. Never use it where ties matter."""
    return kernel(function, fastmath={"reassoc", "contract"})


def fused_kernel(function: Function) -> Function:
    """A kernel that may multiply and add in one step, with one rounding."""
    return kernel(function, fastmath={"contract"})


# Part of a kernel's inner loop. It is compiled only for kernels, which saves a wrapper for Python.
inline: Any = register_jitable(forceinline=True, error_model="numpy", fastmath=False)

# Pasted into its caller before compiling. That beats `inline` if it is tiny, or is called only once.
section: Any = numba.njit(inline="always")


class _Compiling(event.Listener):
    """Says once why the wait is long."""

    has_spoken = False

    def on_start(self, started: Any) -> None:
        if not self.has_spoken and started.data["dispatcher"].py_func.__module__.startswith("texlib."):
            self.has_spoken = True
            logging.getLogger("texlib").warning(COMPILING)

    def on_end(self, _: object) -> None:
        pass


event.register("numba:compile", _Compiling())


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process id, as a forked child inherits no threads."""
    return ThreadPoolExecutor(THREADS - 1, thread_name_prefix="texlib")


_jobs: list[Callable] = []  # those now running in `as_job`


def as_job(function: Callable[..., Result], *arguments: object) -> Result:
    """Call a function that has a core to itself, so `threaded` leaves that core to it."""
    _jobs.append(function)
    try:
        return function(*arguments)
    finally:
        _jobs.pop()


def threaded(function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    """``[function(item) for item in items]`` on all free cores."""
    spare = min(THREADS - max(len(_jobs), 1), len(items) - 1)
    if spare < 1:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    # A cancelled helper stays in the pool's queue, so it must refer to nothing but this list.
    waiting = [(function, item, results, place) for place, item in enumerate(items)][::-1]

    # The caller works as well and never waits for a queued helper, so nested calls cannot deadlock.
    helpers = [_pool(os.getpid()).submit(_work, waiting) for _ in range(spare)]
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


@cache
def _blas(process: int) -> tuple[threading.Lock, ThreadpoolController, list]:
    import_module("scipy.linalg")  # it brings a BLAS of its own, and only those loaded by now are found
    return threading.Lock(), ThreadpoolController().select(user_api="blas"), []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """On small matrices, BLAS's threads cost more than they give, and they spin against ours.

    The limit is global, so the last of any overlapping users restores what the first one found.
    """
    lock, controller, users = _blas(os.getpid())
    with lock:
        users.append(users[0] if users else controller.limit(limits=1))
    try:
        yield
    finally:
        with lock:
            limit = users.pop()
            if not users:
                limit.restore_original_limits()


def spans(stop: int, size: int, start: int = 0) -> list[slice]:
    """Consecutive slices of at most ``size`` that cover ``range(start, stop)``."""
    size = max(size, 1)
    return [slice(first, min(first + size, stop)) for first in range(start, stop, size)]

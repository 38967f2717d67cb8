"""Work over many images goes through joblib, so `joblib.parallel_config` can move it to a cluster."""

from collections.abc import Callable, Iterable, Sequence

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend
from tqdm.auto import tqdm

from .compute import THREADS, Result, as_job


def for_each(
    function: Callable[..., Result], arguments: Sequence[tuple], label: str | None = None
) -> Iterable[Result]:
    """Yield ``function(*each)`` in order. With a label, slow work shows a progress bar."""
    backend = get_active_backend(prefer="threads")[0]
    n_jobs = get_active_backend()[1] or (THREADS if getattr(backend, "uses_threads", False) else -1)
    calls = (delayed(as_job)(function, *each) for each in arguments)
    form = "generator" if backend.supports_return_generator else "list"
    results = Parallel(n_jobs, prefer="threads", return_as=form)(calls)
    return tqdm(results, label, len(arguments), delay=0.5) if label else results

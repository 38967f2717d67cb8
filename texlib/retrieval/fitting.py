"""Keep a learning method's transform, and the vectors made with it, in step with a growing collection."""

import zlib
from collections.abc import Callable

import numpy as np

from .._core.compute import THREADS, one_blas_thread, spans, threaded
from ..embedding.whitening import FIT_SAMPLES
from .method import LearningMethod, Method
from .store import Entry, Store

_REFIT_SHARE = 0.25  # of the images changed; the total work then grows only in step with the collection
_WINDOWS = 3  # sampled from each image of a large collection, beside the whole image
_BATCH = 16  # images that share one connection to the store
_PIXELS_A_COMMIT = 1 << 28  # their vectors take about 30 MB


def fit(store: Store, method: LearningMethod, entries: list[Entry]) -> bytes:
    """A transform learnt from a bounded, seeded sample of the images."""
    order = np.random.default_rng(0).permutation(len(entries))[: FIT_SAMPLES // (_WINDOWS + 1)]
    chosen = [entries[k] for k in order]

    def sample(entry: Entry, data: bytes) -> np.ndarray:
        return method.sample(data, entry.shape, FIT_SAMPLES // len(chosen) - 1, zlib.crc32(data))

    return method.fit(np.concatenate(list(with_data(store, sample, chosen).values())))


@one_blas_thread()
def with_data(
    store: Store, function: Callable[[Entry, bytes], np.ndarray], entries: list[Entry]
) -> dict[int, np.ndarray]:
    """``function(entry, data)`` by id, on all cores, for the images that are still stored."""

    def run(part: slice) -> list[tuple[int, np.ndarray]]:
        pairs = zip(entries[part], store.blobs("images", (entry.id for entry in entries[part])), strict=True)
        return [(entry.id, function(entry, data)) for entry, data in pairs if data is not None]

    return {number: result for part in threaded(run, spans(len(entries), _BATCH)) for number, result in part}


def update_vectors(store: Store, method: Method) -> None:
    """Refit if the collection has changed enough, and store the vectors of the images that lack them."""
    entries = [entry for _, entry in sorted(store.entries().items())]
    if not (entries and isinstance(method, LearningMethod)):
        return
    last, count = store.get("fitted_last_id") or 0, store.get("fitted_count") or 0
    kept = sum(entry.id <= last for entry in entries)
    if (len(entries) - kept) + (count - kept) > _REFIT_SHARE * count:
        store.put_transform(fit(store, method, entries), max(entry.id for entry in entries), len(entries))
    transform, projected = store.get("transform"), store.projected()
    waiting = [entry for entry in entries if entry.id not in projected]
    pixels = max((entry.shape[0] * entry.shape[1] for entry in waiting), default=1)
    for part in spans(len(waiting), max(_PIXELS_A_COMMIT // pixels, _BATCH * THREADS)):
        areas = with_data(
            store, lambda entry, data: method.areas(data, entry.shape, transform), waiting[part]
        )
        store.put_areas(transform, {number: rows.tobytes() for number, rows in areas.items()})

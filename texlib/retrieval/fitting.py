"""Keep a learning method's transform, and the vectors made with it, in step with a growing collection."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress

import numpy as np
from imagecodecs import ZstdError

from .._core.compute import THREADS, one_blas_thread, spans, threaded
from ..embedding.projection import FIT_SAMPLES
from .method import LearningMethod, Method
from .store import Entry, Store

_REFIT_SHARE = 0.25  # of the images changed; the total work then grows only in step with the collection
_WINDOWS = 3  # sampled from each image of a large collection, beside the whole image
_BATCH = 16  # images that share one connection to the store
_PIXELS_A_COMMIT = 1 << 28  # their vectors take about 30 MB


def fit(store: Store, method: LearningMethod, entries: list[Entry]) -> bytes | None:
    """A transform learnt from a bounded, seeded sample of the images, unless all of those are damaged."""
    order = np.random.default_rng(0).permutation(len(entries))[: FIT_SAMPLES // (_WINDOWS + 1)]
    chosen = [entries[k] for k in order]

    def sample(entry: Entry, data: bytes) -> np.ndarray:
        return method.sample(data, entry.shape, FIT_SAMPLES // len(chosen) - 1, zlib.crc32(data))

    samples = list(with_data(store, sample, chosen).values())
    return method.fit(np.concatenate(samples)) if samples else None


@one_blas_thread()
def with_data(
    store: Store, function: Callable[[Entry, bytes], np.ndarray], entries: list[Entry]
) -> dict[Entry, np.ndarray]:
    """``function(entry, data)`` on all cores, for the images that are still stored and not damaged."""

    def run(part: slice) -> dict[Entry, np.ndarray]:
        results, blobs = {}, store.blobs("images", (entry.id for entry in entries[part]))
        for entry, data in zip(entries[part], blobs, strict=True):
            with suppress(ValueError, ZstdError):  # damage to a record that has no checksum
                if data is not None:
                    results[entry] = function(entry, data)
        return results

    return {
        entry: rows for part in threaded(run, spans(len(entries), _BATCH)) for entry, rows in part.items()
    }


def areas_of(
    store: Store, method: Method, transform: bytes | None, entries: list[Entry]
) -> Iterator[dict[Entry, np.ndarray]]:
    """The images' areas, in batches of bounded memory."""
    pixels = max((entry.shape[0] * entry.shape[1] for entry in entries), default=1)
    for part in spans(len(entries), max(_PIXELS_A_COMMIT // pixels, _BATCH * THREADS)):
        yield with_data(store, lambda entry, data: method.areas(data, entry.shape, transform), entries[part])


def update_vectors(store: Store, method: Method) -> list[str]:
    """Refit if the collection has changed enough, and store the vectors of the images that lack them.

    Returns the paths of those whose records turn out to be damaged.
    """
    stored = store.entries()
    entries = [entry for _, entry in sorted(stored.items())]
    if not (entries and isinstance(method, LearningMethod)):
        return []
    last, count = store.get("fitted_last_id") or 0, store.get("fitted_count") or 0
    kept = sum(entry.id <= last for entry in entries)
    is_stale = (len(entries) - kept) + (count - kept) > _REFIT_SHARE * count or not store.transform()
    if is_stale and (fitted := fit(store, method, entries)):
        store.put_transform(fitted, max(entry.id for entry in entries), len(entries))
    if transform := store.transform():
        projected = store.ids("areas")
        for areas in areas_of(store, method, transform, [e for e in entries if e.id not in projected]):
            store.put_areas(transform, {entry: rows.tobytes() for entry, rows in areas.items()})
            projected |= {entry.id for entry in areas}
        return [path for path, entry in stored.items() if entry.id not in projected]
    return list(stored)

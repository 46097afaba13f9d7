"""Work shared between cores by plain threads, which is enough because kernels release the GIL.

No pool outlives a call, so forking is safe, and so is calling from several threads.
"""

import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from multiprocessing import parent_process
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")
ONE_EACH = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")  # for workers
_limit: ContextVar[int | None] = ContextVar("threads", default=None)


@contextmanager
def limit(threads: int | None) -> Iterator[None]:
    """Use at most this many threads within the block; None is the default."""
    token = _limit.set(threads)
    try:
        yield
    finally:
        _limit.reset(token)


def available() -> int:
    """By default every core that this process may use, or one in a worker process."""
    if threads := _limit.get():
        return threads
    if parent_process() is not None:
        return 1
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _blas() -> Any:
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController().select(user_api="blas")


class _OneBlasThread:
    """Keeps NumPy to one thread while anybody is inside. Its idle threads spin, on cores that ours need."""

    def __init__(self) -> None:
        self._lock, self._inside = threading.Lock(), 0

    def __enter__(self) -> None:
        with self._lock:
            if not self._inside:
                self._limiter = _blas().limit(limits=1)
            self._inside += 1

    def __exit__(self, *exception: object) -> None:
        with self._lock:
            self._inside -= 1
            if not self._inside:
                self._limiter.restore_original_limits()


one_blas_thread = _OneBlasThread()


def share(work: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """`work` on each item, in order. Within it, we and NumPy keep to one thread."""
    threads = min(available(), len(items))
    if threads <= 1:
        return [work(item) for item in items]
    with one_blas_thread, ThreadPoolExecutor(threads, initializer=_limit.set, initargs=(1,)) as pool:
        return list(pool.map(work, items))

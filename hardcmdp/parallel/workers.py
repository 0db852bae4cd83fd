"""Where units of work run: in this process, in a pool of local processes, or on a Dask cluster."""

import collections
import contextlib
import functools
import os
import signal
import sys
import threading
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Self, TypeVar

import joblib
import numpy as np
from threadpoolctl import ThreadpoolController

from hardcmdp import checks
from hardcmdp.parallel.cluster import Cluster

Item = TypeVar("Item")
Result = TypeVar("Result")

PATIENCE = 1.0
"""Seconds of work done in this process before a pool, which takes about as long to start, is thought worth it."""


class Workers(contextlib.ExitStack):
    def __init__(self, jobs: int | None = None, scheduler: str | None = None) -> None:
        super().__init__()
        self.jobs: int = joblib.cpu_count() if jobs is None else checks.integer("jobs", jobs, 1, 1024)
        self._scheduler = scheduler
        self._cluster: Cluster | None = None
        self._worked = 0.0

    def __enter__(self) -> Self:
        if self._scheduler is not None:
            self._cluster = self.enter_context(Cluster(self._scheduler))
        return self

    def share(self, count: int) -> int:
        """How many of some quick items to send as one: a local worker's share, or one, to fill any cluster."""
        return 1 if self._cluster else -(-count // self.jobs)

    def map(
        self, function: Callable[[Item], Result], items: Sequence[Item], patient: bool = True
    ) -> Iterator[tuple[int, Result]]:
        """Each item's place and result, as they finish. Where an item runs never changes its result."""
        calls = collections.deque(functools.partial(_work, function, *placed) for placed in enumerate(items))
        if self._cluster is not None:
            yield from self._cluster.run(calls)
            return
        while calls and (self.jobs == 1 or (patient and self._worked < PATIENCE)):
            began = time.monotonic()
            result = calls.popleft()()
            self._worked += time.monotonic() - began
            yield result
        if calls:
            yield from self._in_pool(calls)

    def _in_pool(self, calls: Iterable[Callable[..., Result]]) -> Iterator[Result]:
        pool = joblib.Parallel(self.jobs, return_as="generator_unordered", batch_size=1)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "A worker stopped while some jobs|.*tasks .*(cancelled|executed)")
            try:
                yield from pool(joblib.delayed(call)(parent=os.getpid()) for call in calls)
            except joblib.externals.loky.BrokenProcessPool as error:
                raise checks.UsageError(
                    f"a worker process died ({type(error).__name__}), perhaps out of memory or ended by a learner. "
                    "Try fewer jobs; a study resumes where it stopped"
                ) from error


def _work(function: Callable[[Item], Result], place: int, item: Item, parent: int | None = None) -> tuple[int, Result]:
    if parent not in (None, os.getpid()):
        _serve(parent)
    with _one_thread():
        return place, function(item)


@contextlib.contextmanager
def _one_thread() -> Iterator[None]:
    """Sums split over threads round differently. A library that the work loads reads the limit from the environment."""
    _keep_heap()
    names = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
    before = {name: os.environ.get(name) for name in names}
    with _libraries(len(sys.modules)).limit(limits=1):
        os.environ.update(dict.fromkeys(names, "1"))
        try:
            yield
        finally:
            for name, value in before.items():
                os.environ.pop(name, None) if value is None else os.environ.update({name: value})


@functools.lru_cache(maxsize=1)
def _libraries(modules: int) -> Any:
    """The control of the loaded libraries' threads. They are sought again whenever more modules have been loaded."""
    return ThreadpoolController()


@functools.cache
def _keep_heap() -> None:
    """After freeing a block this large, glibc keeps the heap between units, which saves a fifth in page faults."""
    np.empty(31 * 2**20, np.uint8)


@functools.cache
def _serve(parent: int) -> None:
    """In a local worker: leave Ctrl-C to the parent, and end when the parent does, however that ends."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    if os.getppid() == parent:
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":
        threading.Thread(target=watch, daemon=True).start()

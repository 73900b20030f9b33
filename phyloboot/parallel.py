"""The one way to run chunks of work, and to give each its own random stream."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TypeVar

import numpy as np

from phyloboot import _core
from phyloboot.errors import InputError

Item = TypeVar("Item")
Value = TypeVar("Value")

# Called with the name of a stage, how much of it is done, and how much there is (if known).
Progress = Callable[[str, float, float | None], None]


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def fork_safe_lock() -> threading.Lock:
    """A fork waits for it, or the child would inherit a lock that nobody releases."""
    lock = threading.Lock()
    os.register_at_fork(
        before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
    )
    return lock


def stream(seed: int, *place: int) -> np.random.BitGenerator:
    """The random stream of one chunk. It depends on nothing but the seed and the chunk's place."""
    return np.random.PCG64(np.random.SeedSequence(seed, spawn_key=place))


@contextmanager
def cluster(address: str) -> Iterator[tuple[Executor, int]]:
    """An executor on a Dask cluster, and how many chunks it can work on at once."""
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask: install phyloboot's 'cluster' extra.") from None
    try:
        client = Client(address, set_as_default=False, timeout=10)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        # Workers may still be joining, so there is always room for some more.
        yield client.get_executor(pure=False), max(sum(client.nthreads().values()), 16)


def _ignore(stage: str, done: float, total: float | None) -> None:
    pass


@dataclass(frozen=True)
class Workers:
    """Where chunks run: on `count` threads, or `count` at a time on an executor."""

    count: int = 1
    executor: Executor | None = None
    progress: Progress = _ignore

    def track(self, stage: str, items: Iterable[Item], total: int) -> Iterator[Item]:
        self.progress(stage, 0, total)
        for done, item in enumerate(items, start=1):
            yield item
            self.progress(stage, done, total)

    def map(
        self, function: Callable[[Item], Value], items: Iterable[Item]
    ) -> Generator[Value, None, None]:
        """Results in order. Only a few are ahead of the reader, so memory stays flat."""
        if self.count == 1 and self.executor is None:
            yield from map(function, items)
            return
        waiting = iter(items)
        pending: deque[Future[Value]] = deque()
        cancelled = threading.Event()
        with ExitStack() as stack:
            executor = self.executor or stack.enter_context(
                ThreadPoolExecutor(
                    self.count,
                    initializer=setattr,
                    initargs=(_core.this_thread, "cancelled", cancelled),
                )
            )
            try:
                while True:
                    for item in islice(waiting, 4 * self.count - len(pending)):
                        pending.append(executor.submit(function, item))
                    if not pending:
                        return
                    yield pending.popleft().result()
            finally:
                cancelled.set()
                for future in pending:
                    future.cancel()

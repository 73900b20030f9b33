"""The stated limits. Input past one is refused at once, with the figure."""

from __future__ import annotations

import math
import os
import resource
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from phyloboot import cgroups
from phyloboot.errors import InputError

MAX_TAXA = 50_000
MAX_SITES = 2_000_000_000
MAX_TAXA_TIMES_PATTERNS = 1_000_000_000
MAX_REPLICATES = 1_000_000_000
MAX_CELLS = 100_000
MAX_THREADS = 1024
MAX_CATEGORIES = 256
MAX_FILE_BYTES = 4 * 2**30  # once decompressed
MAX_NAME_LENGTH = 1000
# Under +ASC a fit keeps the chance that a column varies above this. Data without homoplasy would
# shrink the tree to nothing, for a gain in lnL of less than this much for each site.
LEAST_CHANCE = 1e-4
# What several threads' workspaces may take of the memory. The rest is for the data, the results
# that wait their turn, and Python.
THREADS_SHARE = 0.5
# A thread reserves addresses for its stack and for a heap of its own, which `ulimit -v` counts.
THREAD_ADDRESSES = 72 * 2**20


def check_limit(count: float, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,.0f} {what} are past phyloboot's limit of {limit:,}.")


@cache
def _installed_memory() -> float:
    return min(os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES"), cgroups.memory_limit())


def _address_space() -> float:
    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if allowed == resource.RLIM_INFINITY else allowed


def check_memory(n_bytes: float, job: str, cure: str) -> None:
    """Refuse a job that one thread cannot hold, and let only as many threads work as can.

    A worker thread waits here for its turn. Any other notes the need for those that it starts.
    """
    available = min(_installed_memory(), _address_space())
    if n_bytes > available:
        raise InputError(
            f"{job} needs {n_bytes / 2**30:,.1f} GiB of memory, and there are "
            f"{available / 2**30:,.1f} GiB. {cure}"
        )
    if n_bytes > _account.need:
        _account.need = n_bytes
        if _account.gate:
            _account.gate.require(n_bytes)


class _Account(threading.local):
    need: float = 1  # the most bytes that this thread has asked for
    gate: MemoryGate | None = None


_account = _Account()


@contextmanager
def memory_account() -> Iterator[None]:
    """For one run, so that an earlier and larger one does not hold its threads back."""
    earlier, _account.need = _account.need, 1
    try:
        yield
    finally:
        _account.need = earlier


class MemoryGate:
    """Admits as many threads at once as the memory holds, if each needs as much as any has."""

    def __init__(self) -> None:
        self._need, self._inside = _account.need, 0
        self._changed = threading.Condition()

    @property
    def capacity(self) -> int:
        fitting = min(
            _installed_memory() / self._need, _address_space() / (self._need + THREAD_ADDRESSES)
        )
        return max(int(THREADS_SHARE * fitting), 1)

    def __enter__(self) -> None:
        _account.gate = self
        with self._changed:
            self._changed.wait_for(lambda: self._inside < self.capacity)
            self._inside += 1

    def __exit__(self, *_: object) -> None:
        _account.gate = None
        with self._changed:
            self._inside -= 1
            self._changed.notify()

    def hand_back(self) -> None:
        """To the thread that made the gate: its next workers may use what these have built."""
        _account.need = max(_account.need, self._need)

    def require(self, n_bytes: float) -> None:
        """From inside: go out, and come in again with this need."""
        with self._changed:
            self._need = max(self._need, n_bytes)
        self.__exit__()
        self.__enter__()

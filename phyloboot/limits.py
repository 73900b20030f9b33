"""The stated limits. Input past one is refused at once, with the figure."""

from __future__ import annotations

import os
import resource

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


def check_limit(count: float, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{count:,.0f} {what} are past phyloboot's limit of {limit:,}.")


def check_memory(n_bytes: float, job: str, cure: str) -> None:
    available = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    allowed = resource.getrlimit(resource.RLIMIT_AS)[0]
    if allowed != resource.RLIM_INFINITY:
        available = min(available, allowed)
    if n_bytes > available:
        raise InputError(
            f"{job} needs {n_bytes / 2**30:,.1f} GiB of memory, and there are "
            f"{available / 2**30:,.1f} GiB. {cure}"
        )

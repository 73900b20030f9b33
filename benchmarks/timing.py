"""Clocks, and the rows that the benchmarks print."""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

PHYLOBOOT = Path(sys.executable).with_name("phyloboot")
PRIMATES = Path(__file__).parent.parent / "data" / "primates.fasta"


def seconds(
    job: Callable[..., object], *arguments: object, repeats: int = 3, **options: object
) -> float:
    """The shortest wall-clock time of several runs, or of fewer once they have taken 3 s."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        job(*arguments, **options)
        times.append(time.perf_counter() - start)
        if sum(times) > 3:
            break
    return min(times)


def command(*words: object, answers: str = "") -> str:
    return subprocess.run(
        [str(word) for word in words], input=answers, capture_output=True, text=True, check=True
    ).stdout


def readable(duration: float) -> str:
    for unit, size in (("s", 1), ("ms", 1e-3)):
        if duration >= size:
            return f"{duration / size:.3g} {unit}"
    return f"{duration * 1e6:.3g} µs"


def ratio(value: float) -> str:
    return f"{value:,.0f}x" if value >= 20 else f"{value:.1f}x" if value >= 2 else f"{value:.2f}x"


def row(job: str, ours: float, peer: float, peer_name: str) -> None:
    cells = (job, readable(ours), f"{peer_name}: {readable(peer)}", ratio(peer / ours))
    print("|", " | ".join(cells), "|", flush=True)

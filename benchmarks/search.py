"""GTR+F+G4 on one thread: whole processes. Set ALIGNMENTS to a folder to add its files."""

import os
import subprocess
import time
from pathlib import Path

import phyloboot
from benchmarks.data import random_tree
from benchmarks.peers import MODELS
from benchmarks.timing import PHYLOBOOT, row

EXAMPLES = (
    "mrbayes/examples/primates.nex",
    "iqtree/examples/example.phy",
    "phyml/examples/nucleic",
)


def measure(*words: object) -> tuple[float, int]:
    """Seconds, and peak memory in MB."""
    start = time.perf_counter()
    with subprocess.Popen(
        list(map(str, words)), stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as job:
        _, status, usage = os.wait4(job.pid, 0)
    if status:
        raise RuntimeError(f"{words} failed")
    return time.perf_counter() - start, usage.ru_maxrss // 1024


def compare(name: str, alignment: phyloboot.Alignment) -> None:
    phyloboot.write_alignment(alignment, "data", force=True)
    ours = (PHYLOBOOT, "infer", "data", "-m", "GTR+G", "-T", 1, "--seed", 1, "-b")
    iqtree = ("iqtree2", "-s", "data", "-m", "GTR+F+G4", "-T", 1, "-seed", 1, "-redo")
    label, count = f"{name}, {alignment.n_taxa} taxa", max(30 // alignment.n_taxa, 1)
    (search, memory), (theirs, their_memory) = measure(*ours, 0), measure(*iqtree)
    row(f"{label}: search ({memory} MB)", search, theirs, f"`iqtree2` ({their_memory} MB)")
    replicate = (measure(*ours, 20 * count)[0] - search) / (20 * count)
    row(
        f"{label}: a replicate",
        replicate,
        measure(*iqtree, "-bo", count)[0] / count,
        "`iqtree2 -bo`",
    )


def run() -> None:
    paths = [next(Path("/usr/share/doc").glob(f"{name}*")) for name in EXAMPLES]
    if folder := os.environ.get("ALIGNMENTS"):
        paths += sorted(Path(folder).iterdir())
    for path in paths:
        compare(path.name, phyloboot.read_alignment(path))
    truth = MODELS["HKY+G"][1]
    compare("simulated", phyloboot.simulate(random_tree(40, 0.03), model=truth, sites=800, seed=1))

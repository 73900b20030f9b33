"""Each command on a tiny, a usual and a ten times larger input, with gaps where it takes data."""

import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import phyloboot
from benchmarks.data import STAR, TREES, gappy, nearby_trees, random_tree
from benchmarks.peers import MODELS, evolve, time_baseml, time_iqtree, time_seqboot
from benchmarks.timing import PHYLOBOOT, command, ratio, readable, seconds

HEADER = ("Command", "Input", "Function", "Two threads", "Process", "Peer", "Ratio")
# The input's description, the function's arguments, and the peer's name and timer.
Case = tuple[str, str, dict[str, Any], str, Callable[[], float]]


def saved(n_taxa: int, n_sites: int) -> str:
    phyloboot.write_alignment(gappy(random_tree(n_taxa, 0.05), n_sites), "data.phy", force=True)
    return f"{n_taxa} x {n_sites:,}"


def infer() -> Iterator[Case]:
    for size in ((8, 300), (20, 1000), (20, 10_000), (200, 1000)):
        peer = partial(time_iqtree, "-m", "GTR+F+G4")
        yield saved(*size), "data.phy", {"model": "GTR+G", "replicates": 0}, "IQ-TREE", peer
    for size in ((5, 300), (6, 1000), (20, 1000), (20, 10_000)):
        peer = partial(time_iqtree, "-m", "MFP")
        yield f"{saved(*size)}, `auto`", "data.phy", {"replicates": 0}, "IQ-TREE", peer
    for size in ((6, 300), (20, 1000), (200, 1000), (500, 2000)):
        Path("best").write_text(random_tree(size[0], 0.05))
        options = {"model": "GTR+I+G", "trees": "best", "replicates": 0}
        peer = partial(time_iqtree, "-m", "GTR+F+I+G4", "-te", "best")
        yield f"{saved(*size)}, one tree, +I", "data.phy", options, "IQ-TREE", peer
    for size in ((4, 300), (12, 1000), (12, 10_000)):
        Path("best").write_text(tree := random_tree(size[0], 0.05))
        options = {"model": "HKY+G", "trees": "best", "clock": True, "replicates": 0}
        peer = partial(time_baseml, "data.phy", 1, [re.sub(r":[\d.]+", "", tree)], "HKY+G", True)
        yield f"{saved(*size)}, one tree, clock", "data.phy", options, "baseml", peer


def compare() -> Iterator[Case]:
    for n_taxa, n_sites, count in ((6, 300, 3), (20, 1000, 30), (20, 10_000, 30), (20, 1000, 300)):
        trees = nearby_trees(random_tree(n_taxa, 0.05), count)
        Path("trees").write_text("".join(trees))
        Path("best").write_text(trees[0])
        tests = ("-te", "best", "-z", "trees", "-zb", 10_000, "-au")
        label, options = f"{saved(n_taxa, n_sites)}, {count} trees", {"trees": "trees"}
        peer = partial(time_iqtree, "-m", "GTR+F+G4", *tests)
        yield label, "data.phy", options | {"model": "GTR+G"}, "IQ-TREE", peer


def quartets() -> Iterator[Case]:
    for size in ((8, 300), (25, 1000), (25, 10_000), (43, 1000)):
        peer = partial(time_iqtree, "-m", "HKY+F+G4", "-lmap", "ALL", "-n", 0)
        yield saved(*size), "data.phy", {"model": "HKY+G", "quartets": "all"}, "IQ-TREE", peer


def scan() -> Iterator[Case]:
    for count in (20, 1000, 10_000):
        data = gappy(STAR, 500 * count).to_dict()
        with Path("loci.phy").open("w") as file:
            for start in range(0, 500 * count, 500):
                rows = (f"{name}  {row[start : start + 500]}\n" for name, row in data.items())
                file.writelines(["4 500\n", *rows])
        # A sample of the loci is enough for baseml, whose time is the same for each.
        some = min(count, 300)
        peer = partial(time_baseml, "loci.phy", some, TREES, "HKY", scale=count / some)
        yield f"{count:,} loci", "loci.phy", {"model": "HKY", "replicates": 0}, "baseml", peer


def study() -> Iterator[Case]:
    def chain(count: int) -> float:
        some = min(count, 300)
        evolving = seconds(evolve, STAR, 4, 1000, some, "HKY+G", repeats=1)
        return (evolving + time_baseml("mc.paml", some, TREES, "K2P")) * count / some

    for count in (20, 10_000, 100_000):
        Path("spec").write_text(
            f"datasets = {count}\nreplicates = 0\nanalyze.model = 'K2P'\n"
            f"simulate = {{tree = '{STAR}', model = '{MODELS['HKY+G'][1]}', sites = 1000}}\n"
        )
        options = {"output": "study", "force": True}
        yield f"{count:,} quartets", "spec", options, "evolver + baseml", partial(chain, count)


def simulate() -> Iterator[Case]:
    for n_taxa, n_sites, count in ((5, 1000, 1), (30, 5000, 100), (300, 5000, 100)):
        tree = random_tree(n_taxa, 0.05)
        options = {"model": MODELS["GTR+GC"][1], "sites": n_sites, "datasets": count}
        peer = partial(seconds, evolve, tree, n_taxa, n_sites, count, "GTR+GC", repeats=1)
        label = f"{n_taxa} x {n_sites:,} x {count}"
        yield label, tree, options | {"output": "simulated", "force": True}, "evolver", peer


def resample() -> Iterator[Case]:
    for n_taxa, n_sites, count in ((5, 1000, 10), (30, 2000, 1000), (30, 20_000, 1000)):
        label = f"{saved(n_taxa, n_sites)} x {count:,}"
        peer = partial(time_seqboot, phyloboot.read_alignment("data.phy").to_dict(), count)
        options = {"replicates": count, "output": "resampled", "force": True}
        yield label, "data.phy", options, "seqboot", peer


def run() -> None:
    """Set ONLY to a command's name for its rows alone."""
    for cases in (infer, compare, quartets, scan, study, simulate, resample):
        name = cases.__name__
        if name not in os.environ.get("ONLY", name):
            continue
        for label, source, options, peer_name, peer in cases():
            function = partial(getattr(phyloboot, name), source, seed=1, **options)
            one, two = (seconds(function, threads=threads) for threads in (1, 2))
            words = [f"--{key}" if x is True else f"--{key}={x}" for key, x in options.items()]
            process = seconds(command, PHYLOBOOT, name, source, *words, "--seed=1", "-T1")
            theirs = peer()
            times = map(readable, (one, two, process))
            cells = (f"`{name}`", label, *times, f"{peer_name}: {readable(theirs)}")
            print("|", " | ".join((*cells, ratio(theirs / one))), "|", flush=True)

"""Simulation and studies: whole processes on one thread, writing to files."""

from pathlib import Path

import numpy as np

import phyloboot
from benchmarks.peers import MODELS, evolve, time_baseml, time_seqboot
from benchmarks.quartet import STAR, TREES
from benchmarks.timing import PHYLOBOOT, command, row, seconds


def random_tree(n_taxa: int, mean_length: float) -> str:
    random = np.random.default_rng(n_taxa)
    subtrees = [f"t{number}" for number in range(n_taxa)]
    while len(subtrees) > 1:
        pair = [subtrees.pop(random.integers(len(subtrees))) for _ in range(2)]
        subtrees.append(f"({','.join(f'{x}:{random.exponential(mean_length):.5f}' for x in pair)})")
    return subtrees[0] + ";"


def ours(*words: object) -> float:
    return seconds(command, PHYLOBOOT, *words, "-T", 1, "-o", words[0], "--force", repeats=1)


def study(datasets: int, replicates: int, sites: object, posterior: bool = False) -> float:
    Path("spec").write_text(
        f"datasets = {datasets}\nreplicates = {replicates}\n"
        f"simulate = {{tree = '{STAR}', model = 'JC+GC{{1}}', sites = {sites}}}\n"
        f"analyze = {{model = 'JC', posterior = {str(posterior).lower()}}}\n"
    )
    return ours("study", "spec", "--no-plots")


def run() -> None:
    chain = seconds(evolve, STAR, 4, 1000, 1000, "JC", repeats=1)
    chain += time_baseml("mc.paml", 1000, TREES, "JC")
    row(
        "A quartet data set, of 10^6",
        study(10**6, 0, 1000) / 10**6,
        chain / 1000,
        "evolver + baseml",
    )
    sites = [10**3, 10**4, 10**5]
    stars = [
        phyloboot.simulate(STAR, model="JC+GC{1}", sites=n, seed=s) for n in sites for s in range(4)
    ]
    in_infer = sum(
        seconds(phyloboot.infer, a, model="JC", replicates=250_000, threads=1, repeats=1)
        for a in stars
    )
    row("Table 2's 3 x 10^6 replicates", study(1000, 1000, sites), in_infer, "as many in `infer`")
    row("A posterior, of 3,000", study(1000, 0, sites, posterior=True) / 3000, 1e-3, "the aim")

    tree = random_tree(100, 0.05)
    for name in ("JC", "HKY+G"):
        time = ours("simulate", tree, "-m", MODELS[name][1], "--sites", 10**5, "--datasets", 20)
        theirs = seconds(evolve, tree, 100, 10**5, 20, name, repeats=1)
        row(f"`simulate`, {name}, 100 taxa x 10^5 sites x 20", time, theirs, "evolver")
    theirs = time_seqboot(phyloboot.simulate(tree, sites=10**4).to_dict(), 500)
    row(
        "`resample`, 100 taxa x 10^4 sites x 500",
        ours("resample", "infile", "-b", 500),
        theirs,
        "seqboot",
    )

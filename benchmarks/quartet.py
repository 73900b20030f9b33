"""Four taxa, 1,000 sites, one thread: the time of a replicate, with three topologies refitted."""

import phyloboot
from benchmarks.peers import evolve, time_baseml, time_seqboot
from benchmarks.timing import row, seconds

# On a star the three trees are equally good, so the fewest fits can stop early.
STAR = "(a:0.2,b:0.2,c:0.2,d:0.2);"
TREES = ["((a,b),c,d);", "((a,c),b,d);", "((a,d),b,c);"]
CASES = (
    ("JC", "newton", 400_000),
    ("K2P", "newton", 100_000),
    ("JC+G", "newton", 100_000),
    ("GTR+G", "newton", 20_000),
    ("JC", "brent", 20_000),
)
N_DATASETS = 3


def star_data(model: str) -> list[phyloboot.Alignment]:
    truth = "GTR+GC" if "GTR" in model else "JC+GC"
    return list(phyloboot.read_alignments(evolve(STAR, 4, 1000, N_DATASETS, truth)))


def run() -> None:
    for model, optimizer, replicates in CASES:
        ours = theirs = 0.0
        peer_replicates = 50 if "GTR" in model else 300
        for alignment in star_data(model):
            options = {"model": model, "optimizer": optimizer, "seed": 1, "threads": 1}
            ours += (
                seconds(phyloboot.infer, alignment, replicates=replicates, **options) / replicates
            )
            chain = time_seqboot(alignment.to_dict(), peer_replicates)
            chain += time_baseml("outfile", peer_replicates, TREES, model)
            theirs += chain / peer_replicates
        row(f"{model}, {optimizer}", ours / N_DATASETS, theirs / N_DATASETS, "seqboot + baseml")

    alignment, tree = star_data("JC")[0], phyloboot.read_tree(TREES[0])
    time_seqboot(alignment.to_dict(), 1000)
    per_fit = time_baseml("outfile", 1000, TREES, "JC") / 3000
    ours = seconds(lambda: [phyloboot.fit(alignment, tree, model="JC").tree for _ in range(1000)])
    row("One `fit` call, JC", ours / 1000, per_fit, "baseml, per fit")

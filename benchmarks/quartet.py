"""Four taxa, 1,000 sites, one thread: the time of a replicate, with three topologies refitted."""

import phyloboot
from benchmarks.data import STAR, TREES, gappy
from benchmarks.peers import evolve, time_baseml, time_raxml, time_seqboot
from benchmarks.timing import row, seconds

ROOTED = ["((a,b),c);", "((a,c),b);", "((b,c),a);"]
# The model, what sets the case apart, and how many replicates take about half a second.
CASES = (
    ("JC", "", 400_000),
    ("JC", "clock, three taxa", 400_000),
    ("JC", "gappy", 100_000),
    ("JC", "brent", 20_000),
    ("K2P", "", 100_000),
    ("JC+G", "", 100_000),
    *((family, "", 20_000) for family in ("F81", "F84", "HKY", "T92", "TN93", "GTR")),
    ("GTR+G", "", 20_000),
    ("HKY+G", "gappy", 10_000),
    ("HKY+G", "clock, three taxa", 50_000),
)
N_DATASETS = 3


def star_data(model: str, kind: str = "") -> list[phyloboot.Alignment]:
    if kind == "gappy":
        return [gappy(STAR, 1000, seed) for seed in range(N_DATASETS)]
    truth = "JC+GC" if model[:2] in ("JC", "K2") else "GTR+GC"
    datasets = phyloboot.read_alignments(evolve(STAR, 4, 1000, N_DATASETS, truth))
    return [data.select("abc" if "clock" in kind else "abcd") for data in datasets]


def run() -> None:
    for model, kind, replicates in CASES:
        ours = theirs = 0.0
        clock, some = "clock" in kind, 300 if replicates >= 100_000 else 50
        options = {"model": model, "clock": clock, "seed": 1, "threads": 1}
        options["optimizer"] = "brent" if kind == "brent" else "newton"
        for data in star_data(model, kind):
            ours += seconds(phyloboot.infer, data, replicates=replicates, **options) / replicates
            chain = time_seqboot(data.to_dict(), some)
            chain += time_baseml("outfile", some, ROOTED if clock else TREES, model, clock)
            theirs += chain / some
        job = f"{model}, {kind}".removesuffix(", ")
        row(job, ours / N_DATASETS, theirs / N_DATASETS, "seqboot + baseml")

    for model, flags in (("JC", ("GTRCAT", "-V", "--JC69")), ("GTR+G", ("GTRGAMMA",))):
        data = star_data(model)[0]
        phyloboot.write_alignment(data, "data.phy", force=True)
        ours = seconds(phyloboot.infer, data, model=model, replicates=10**5, threads=1) / 10**5
        theirs = min(time_raxml("-m", *flags, kind, 1, "-N", 1000) for kind in ("-b", "-x")) / 1000
        row(model, ours, theirs, "RAxML, its faster bootstrap")

    alignment, tree = star_data("JC")[0], phyloboot.read_tree(TREES[0])
    time_seqboot(alignment.to_dict(), 1000)
    per_fit = time_baseml("outfile", 1000, TREES, "JC") / 3000
    ours = seconds(lambda: [phyloboot.fit(alignment, tree, model="JC").tree for _ in range(1000)])
    row("One `fit` call, JC", ours / 1000, per_fit, "baseml, per fit")

"""`quartets` and `scan`: whole processes, one thread."""

from pathlib import Path

import phyloboot
from benchmarks.peers import MODELS
from benchmarks.search import measure
from benchmarks.simulation import random_tree
from benchmarks.timing import PHYLOBOOT, row, seconds

QUARTET = "((a:0.2,b:0.2):0.01,c:0.2,d:0.2);"


def ours(*words: object) -> float:
    return measure(PHYLOBOOT, *words, "-T", 1, "--seed", 1)[0]


def run() -> None:
    truth = MODELS["HKY+G"][1]
    phyloboot.simulate(random_tree(30, 0.05), model=truth, sites=1000, seed=1, output="thirty")
    for model, theirs in (("JC", "JC"), ("GTR+G", "GTR+F+G4")):
        peer = measure(
            "iqtree2", "-s", "thirty", "-m", theirs, "-lmap", "ALL", "-n", 0, "-T", 1, "-redo"
        )
        row(
            f"All quartets of 30 taxa, {model}",
            ours("quartets", "thirty", "-m", model),
            peer[0],
            "`iqtree2 -lmap ALL`",
        )

    data = phyloboot.simulate(QUARTET, sites=10**8, seed=1, output="genome")
    reading = seconds(phyloboot.read_alignment, "genome", repeats=1)
    windows = list(phyloboot.simulate(QUARTET, sites=1000, datasets=20, seed=1))
    engine = 5 * sum(
        seconds(phyloboot.infer, w, model="JC", replicates=10**5, threads=1, repeats=1)
        for w in windows
    )
    scanning = ours("scan", "genome", "--window", 1000, "-m", "JC", "-b", 100)
    row(
        "`scan`, 10^5 windows x 100 replicates",
        scanning,
        engine + reading,
        "`infer`'s replicates, and reading",
    )

    Path("loci").mkdir()
    for number in range(10_000):
        rows = zip(data.taxa, data.letters[:, 1000 * number : 1000 * number + 1000], strict=True)
        Path(f"loci/{number}").write_bytes(
            b"".join(b">%b\n%b\n" % (n.encode(), x.tobytes()) for n, x in rows)
        )
    opening = seconds(lambda: [path.read_bytes() for path in Path("loci").iterdir()])
    row(
        "`scan`, 10,000 files, no replicates",
        ours("scan", "loci", "-m", "JC", "-b", 0),
        opening,
        "only opening them",
    )

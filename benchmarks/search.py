"""GTR+F+G4 on one thread, and each peer's time over ours.

Set ALIGNMENTS to a folder to add its files."""

import os
from functools import partial
from pathlib import Path

import phyloboot
from benchmarks.data import random_tree
from benchmarks.peers import MODELS, time_iqtree, time_raxml
from benchmarks.timing import ratio, readable, seconds

EXAMPLES = (
    "mrbayes/examples/primates.nex",
    "iqtree/examples/example.phy",
    "phyml/examples/nucleic",
)


HEADER = (
    *("Alignment", "Taxa", "Search", "IQ-TREE", "RAxML", "IQ-TREE `-fast`"),
    *("Replicate", "IQ-TREE", "RAxML", "RAxML, rapid"),
)


def compare(name: str, alignment: phyloboot.Alignment) -> None:
    phyloboot.write_alignment(alignment, "data.phy", force=True)
    ours = partial(seconds, phyloboot.infer, "data.phy", model="GTR+G", seed=1, threads=1)
    iqtree, raxml = partial(time_iqtree, "-m", "GTR+F+G4"), partial(time_raxml, "-m", "GTRGAMMA")
    count, search = max(40 // alignment.n_taxa, 1), ours(replicates=0)
    replicate = (ours(replicates=20 * count) - search) / (20 * count)
    searches = (iqtree(), raxml(), iqtree("-fast"))
    replicates = (
        iqtree("-bo", count) / count,
        raxml("-b", 1, "-N", count) / count,
        raxml("-x", 1, "-N", 5 * count) / (5 * count),
    )
    cells = [name, str(alignment.n_taxa)]
    for own, peers in ((search, searches), (replicate, replicates)):
        cells += [readable(own), *(ratio(peer / own) for peer in peers)]
    print("|", " | ".join(cells), "|", flush=True)


def run() -> None:
    paths = [next(Path("/usr/share/doc").glob(f"{name}*")) for name in EXAMPLES]
    if folder := os.environ.get("ALIGNMENTS"):
        paths += sorted(Path(folder).iterdir())
    for path in paths:
        compare(path.name, phyloboot.read_alignment(path))
    truth = MODELS["HKY+G"][1]
    compare("simulated", phyloboot.simulate(random_tree(40, 0.03), model=truth, sites=800, seed=1))

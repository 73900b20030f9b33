"""`compare` on 100 trees of IQ-TREE's example.phy, 10,000 resamples: whole process, one thread."""

import gzip
from pathlib import Path

import dendropy
import numpy as np

from benchmarks.timing import PHYLOBOOT, command, row, seconds

EXAMPLES = Path("/usr/share/doc/iqtree/examples")


def run() -> None:
    (source,) = EXAMPLES.glob("example.phy*")
    Path("data").write_bytes(
        (gzip.decompress if source.suffix == ".gz" else bytes)(source.read_bytes())
    )
    iqtree = ("iqtree2", "-s", "data", "-m", "GTR+F+G4", "-T", 1, "-seed", 1, "-redo")
    command(*iqtree, "-fast")
    random, lines = np.random.default_rng(1), []
    while len(lines) < 100:  # the best tree's neighbours, a few exchanges away
        tree = dendropy.Tree.get(path="data.treefile", schema="newick")
        for _ in range(random.integers(1, 5) if lines else 0):
            inner = [node for node in tree.internal_nodes() if node.parent_node]
            node = inner[random.integers(len(inner))]
            child, uncle = node.child_nodes()[random.integers(2)], node.sibling_nodes()[0]
            node.parent_node.add_child(node.remove_child(child))
            node.add_child(node.parent_node.remove_child(uncle))
        lines.append(tree.as_string("newick", suppress_edge_lengths=True))
    Path("trees").write_text("".join(lines))
    Path("best").write_text(Path("data.treefile").read_text())
    theirs = seconds(
        command, *iqtree, "-te", "best", "-z", "trees", "-zb", 10_000, "-au", repeats=1
    )
    ours = seconds(command, PHYLOBOOT, "compare", "data", "-t", "trees", "-m", "GTR+G", "-T", 1)
    row("RELL, KH, SH and AU", ours, theirs, "`iqtree2 -te -z -zb -au`")

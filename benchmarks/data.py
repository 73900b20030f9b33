"""Simulated inputs."""

import numpy as np

import phyloboot

TRUTH = "GTR{1.4,5,0.8,1.1,7}+F{0.3,0.22,0.2,0.28}+GC{0.7}"
# On a star the three trees are equally good, so the fewest fits can stop early.
STAR = "(a:0.2,b:0.2,c:0.2,d:0.2);"
TREES = ["((a,b),c,d);", "((a,c),b,d);", "((a,d),b,c);"]


def random_tree(n_taxa: int, mean_length: float) -> str:
    random = np.random.default_rng(n_taxa)
    subtrees = [f"t{number}" for number in range(n_taxa)]
    while len(subtrees) > 1:
        pair = [subtrees.pop(random.integers(len(subtrees))) for _ in range(2)]
        subtrees.append(f"({','.join(f'{x}:{random.exponential(mean_length):.5f}' for x in pair)})")
    return subtrees[0] + ";"


def gappy(tree: str, n_sites: int, seed: int = 1) -> phyloboot.Alignment:
    """A tenth of each row is gaps, in runs of 10, and one site in 1,000 is R or Y."""
    data = phyloboot.simulate(tree, model=TRUTH, sites=n_sites, seed=seed)
    random, letters = np.random.default_rng(seed), data.letters.copy()
    ambiguous = random.random(letters.shape) < 1e-3
    letters[ambiguous] = np.where(np.isin(letters[ambiguous], list(b"AG")), ord("R"), ord("Y"))
    gaps = random.random((data.n_taxa, n_sites // 10 + 1)) < 0.1
    letters[gaps.repeat(10, axis=1)[:, :n_sites]] = ord("-")
    rows = (row.tobytes().decode() for row in letters)
    return phyloboot.Alignment.from_sequences(zip(data.taxa, rows, strict=True))


def nearby_trees(newick: str, count: int) -> list[str]:
    """The tree, and others that are a few exchanges of neighbours away."""
    random, found = np.random.default_rng(1), {}
    while len(found) < count:
        tree = phyloboot.read_tree(newick).to_dendropy()
        tree.deroot()
        for _ in range(random.integers(1, 5) if found else 0):
            inner = [node for node in tree.internal_nodes() if node.parent_node]
            node = inner[random.integers(len(inner))]
            child, uncle = node.child_nodes()[random.integers(2)], node.sibling_nodes()[0]
            node.parent_node.add_child(node.remove_child(child))
            node.add_child(node.parent_node.remove_child(uncle))
        splits = frozenset(split.split_bitmask for split in tree.encode_bipartitions())
        found[splits] = tree.as_string("newick", suppress_edge_lengths=True, suppress_rooting=True)
    return list(found.values())

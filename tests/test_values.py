"""Models, patterns, trees and topologies."""

import itertools

import dendropy
import numpy as np
import pytest
import twin
from hypothesis import given
from hypothesis import strategies as st

from phyloboot import Alignment, InputError, Model, read_tree
from phyloboot.trees.topology import Topology, all_topologies


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("jc69", "JC"),
        ("k80{2.5}+g", "K2P{2.5}+G4"),
        (" hky85 + G8{.5} + i", "HKY+F+I+G8{0.5}"),
        ("TN{2, 3e+0}+fo", "TN93{2,3}+FO"),
        ("rev+I{0.2}+F{0.1,0.2,0.3,0.4}", "GTR+F{0.1,0.2,0.3,0.4}+I{0.2}"),
        ("JC+GC{1}", "JC+GC{1}"),
    ],
)
def test_model_strings(typed, meant):
    assert str(Model.parse(typed)) == meant
    assert Model.parse(meant) == Model.parse(typed)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("HKI", "Did you mean 'HKY'"),
        ("JC{2}", "no values"),
        ("GTR{1,2}", "2 were given"),
        ("K2P{-1}", "not negative"),
        ("K2P{nan}", "finite"),
        ("K2P{x}", "numbers"),
        ("JC+G1", "categories"),
        ("JC+G{0}", "alpha"),
        ("JC+G+G8", "once"),
        ("JC+I{1}", "below 1"),
        ("JC+Z4", "unknown part"),
        ("F81+F{1,1,1,1}", "add up to 4"),
        ("T92+F{0.1,0.2,0.3,0.4}", "equal frequencies"),
        ("", "write it like"),
    ],
)
def test_bad_model_strings(typed, cause):
    with pytest.raises(InputError, match=cause):
        Model.parse(typed)


@pytest.mark.parametrize(
    ("n_taxa", "symmetry", "n_classes"),
    [(4, "none", 256), (4, "all", 15), (4, "transitions", 36), (3, "all", 5)],
)
def test_folding(n_taxa, symmetry, n_classes):
    rows = map("".join, zip(*itertools.product("ACGT", repeat=n_taxa), strict=True))
    folded = Alignment.from_sequences(zip("abcd", rows, strict=False)).patterns.fold(symmetry)
    assert (len(folded.weights), folded.n_sites) == (n_classes, 4**n_taxa)


@given(st.integers(0, 2**32), st.integers(1, 30), st.integers(1, 5000), st.integers(1, 15))
def test_compression_equals_numpys_unique(seed, n_taxa, n_sites, n_codes):
    rng = np.random.default_rng(seed)
    states = rng.integers(1, n_codes + 1, (n_taxa, 300), np.uint8).take(
        rng.integers(300, size=n_sites), axis=1
    )
    patterns = Alignment(tuple(f"{row:02}" for row in range(n_taxa)), states).patterns
    assert (patterns.states[:, patterns.of_column] == states).all()
    assert sorted(patterns.weights) == sorted(np.unique(states, axis=1, return_counts=True)[1])


@pytest.mark.parametrize(
    ("n_taxa", "rooted", "count"),
    [(3, False, 1), (4, False, 3), (6, False, 105), (3, True, 3), (5, True, 105)],
)
def test_enumeration(n_taxa, rooted, count):
    topologies = all_topologies(n_taxa, rooted)
    assert len(set(topologies)) == len(topologies) == count
    assert {len(topology.clades) for topology in topologies} == {n_taxa - 3 + rooted}


@given(st.integers(0, 2**32), st.integers(3, 30))
def test_a_topology_keeps_dendropys_distances(seed, n_taxa):
    tree = read_tree(twin.random_tree(n_taxa, np.random.default_rng(seed), most_children=4))
    taxa = tuple(sorted(tree.taxa))
    topology = Topology.of_tree(tree, taxa, rooted=False)
    rebuilt = topology.to_tree(tree.taxa, topology.lengths_in(tree, taxa))
    assert Topology.of_tree(rebuilt, taxa, rooted=False) == topology
    names = dendropy.TaxonNamespace()
    before, after = (
        dendropy.Tree.get(
            data=t.newick, schema="newick", taxon_namespace=names
        ).phylogenetic_distance_matrix()
        for t in (tree, rebuilt)
    )
    for pair in itertools.combinations(names, 2):
        assert after(*pair) == pytest.approx(before(*pair), abs=1e-8)

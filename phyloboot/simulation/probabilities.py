"""The exact probability of every site pattern on a small tree."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from phyloboot.alignments.patterns import Patterns
from phyloboot.alphabets import DNA, Alphabet
from phyloboot.errors import InputError
from phyloboot.likelihood.likelihood import Likelihood
from phyloboot.models.model import Model
from phyloboot.models.rates import continuous_part
from phyloboot.trees.topology import Topology
from phyloboot.trees.tree import Tree

MAX_TAXA_FOR_PROBABILITIES = 8


def has_few_patterns(
    n_taxa: int, alphabet: Alphabet, like: int = MAX_TAXA_FOR_PROBABILITIES
) -> bool:
    """No more taxa than `like`, nor more patterns than so many have in DNA."""
    return n_taxa <= like and alphabet.n_states**n_taxa <= 4**like


def all_patterns(taxa: tuple[str, ...], alphabet: Alphabet = DNA) -> Patterns:
    """Every column of single states, once."""
    states = np.indices((alphabet.n_states,) * len(taxa), np.uint8).reshape(len(taxa), -1)
    return Patterns.compress(taxa, alphabet.state_codes[states], None, alphabet)


def expected_patterns(tree: Tree, model: Model) -> Patterns:
    """All patterns, or under +ASC those that vary, with their probabilities as weights."""
    patterns = all_patterns(tuple(sorted(tree.taxa)), model.alphabet)
    if ascertained := bool(model.ascertainment):
        patterns = patterns.used_by(patterns.weights * patterns.variable)
    topology = Topology.of_tree(tree, patterns.taxa, rooted=False)
    rates, shares, others = continuous_part(model.variation)
    model = replace(model, variation=others, ascertainment="")
    lengths = np.outer(rates, topology.lengths_in(tree, patterns.taxa))
    likelihood = Likelihood(patterns, topology, model)
    logs = likelihood.pattern_log_likelihoods(lengths, patterns.weights[None])
    chances = np.einsum("r,rp->p", shares, np.exp(logs)) * model.can_give(patterns.states)
    if ascertained and not chances.any():
        raise InputError("No site can vary on this tree, as +ASC requires.")
    chances = chances / chances.sum() if ascertained else chances
    return replace(patterns, weights=chances, _folded={})

"""Many data sets over one pattern table, each fitted and bootstrapped on the same candidates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from phyloboot.alignments.patterns import Patterns
from phyloboot.arrays import Array
from phyloboot.likelihood.likelihood import Likelihood, Optima
from phyloboot.likelihood.start_points import WarmStart, guide_from
from phyloboot.likelihood.starts import best_optima, refit
from phyloboot.models.model import Model
from phyloboot.theory.selection import winning_shares
from phyloboot.trees.topology import Topology

# For each candidate: parameters near the data sets' optima, and the inverse curvature there.
Guides = Sequence[WarmStart]


@dataclass(frozen=True)
class Batch:
    weights: Array
    likelihoods: list[Likelihood]
    optima: list[Optima]
    brent: bool = False

    @classmethod
    def fit(
        cls,
        patterns: Patterns,
        weights: Array,
        model: Model,
        topologies: Sequence[Topology],
        guides: Guides | None = None,
        brent: bool = False,
    ) -> Batch:
        model.require_possible(patterns.states, weights)
        likelihoods = [Likelihood(patterns, topology, model) for topology in topologies]
        if guides is None:
            optima = [best_optima(each, weights, brent=brent) for each in likelihoods]
        else:
            pairs = zip(likelihoods, guides, strict=True)
            optima = [refit(likelihood, guide, weights, brent) for likelihood, guide in pairs]
        return cls(weights, likelihoods, optima, brent)

    def guides(self, same_table: bool = False) -> Guides:
        """From a batch of one row, for data that scatter round it, on the `same_table` or any."""
        pairs = zip(self.likelihoods, self.optima, strict=True)
        return [guide_from(each, o.parameters, self.weights, same_table) for each, o in pairs]

    @property
    def log_likelihoods(self) -> Array:
        """(data sets, candidates)"""
        return np.column_stack([optima.log_likelihoods for optima in self.optima])

    @property
    def wins(self) -> Array:
        """1 for each data set's best candidate, shared among ties."""
        return winning_shares(self.log_likelihoods)

    @property
    def converged(self) -> NDArray[np.bool_]:
        """Whether all of each data set's fits did."""
        return np.all([optima.converged for optima in self.optima], axis=0)

    def lengths(self, tree: int) -> Array:
        return self.likelihoods[tree].branch_lengths(self.optima[tree].parameters)

    def alone(self, row: int) -> Batch:
        """One data set, on a table of its own."""
        likelihoods = [each.of_row(self.weights[row]) for each in self.likelihoods]
        optima = [each.take(np.array([row])) for each in self.optima]
        return Batch(likelihoods[0].patterns.weights[None], likelihoods, optima, self.brent)

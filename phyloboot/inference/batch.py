"""Many data sets over one pattern table, each fitted and bootstrapped on the same candidates."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from phyloboot import _core
from phyloboot.inference.bootstrap import Race
from phyloboot.inference.likelihood import Likelihood, Optima
from phyloboot.inference.posterior import Priors, log_marginals
from phyloboot.inference.run import Run
from phyloboot.inference.tree_tests import tree_tests
from phyloboot.model import Model
from phyloboot.patterns import Array, Patterns
from phyloboot.theory.selection import winning_shares
from phyloboot.topology import Topology

# For each candidate: parameters near the data sets' optima, and the inverse curvature there.
Guides = Sequence[tuple[Array, Array | None]]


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
        likelihoods = [Likelihood(patterns, topology, model) for topology in topologies]
        if guides is None:
            optima = [likelihood.maximize(weights, brent=brent) for likelihood in likelihoods]
        else:
            pairs = zip(likelihoods, guides, strict=True)
            optima = [likelihood.refit(*guide, weights, brent=brent) for likelihood, guide in pairs]
        return cls(weights, likelihoods, optima, brent)

    def guides(self) -> Guides:
        """From a batch of one row, for data that scatter round it."""
        guides = []
        for likelihood, optima in zip(self.likelihoods, self.optima, strict=True):
            starts, covariances, _ = likelihood.warm_starts(optima.parameters, self.weights)
            # Other data may have a pattern that a length of 0 rules out.
            tree = starts[:, : likelihood.n_tree_parameters]
            np.maximum(tree, 1e-6, out=tree)
            if likelihood.topology.rooted:
                np.minimum(tree[:, :-1], 1 - 1e-6, out=tree[:, :-1])
            guides.append((starts, covariances))
        return guides

    @property
    def log_likelihoods(self) -> Array:
        """(data sets, candidates)"""
        return np.column_stack([optima.log_likelihoods for optima in self.optima])

    @property
    def wins(self) -> Array:
        """1 for each data set's best candidate, shared among ties."""
        return winning_shares(self.log_likelihoods)

    def lengths(self, tree: int) -> Array:
        return self.likelihoods[tree].branch_lengths(self.optima[tree].parameters)

    def tests(self, resamples: int) -> Iterator[dict[str, Array]]:
        """For each data set, RELL and the KH and SH tests. Fractional counts get only KH."""
        pairs = zip(self.likelihoods, self.optima, strict=True)
        logs = [each.pattern_log_likelihoods(o.parameters, self.weights) for each, o in pairs]
        for values, counts in zip(np.stack(logs, 1), self.weights, strict=True):
            seen, count = counts > 0, 0 if (counts % 1).any() else resamples
            yield tree_tests(values[:, seen], counts[seen], count, Run(), multiscale=False)

    def log_marginals(self, priors: Priors) -> Array:
        """(data sets, candidates)"""
        return np.column_stack(
            [
                log_marginals(
                    each.patterns, each.topology, self.weights, self.lengths(tree), priors
                )
                for tree, each in enumerate(self.likelihoods)
            ]
        )

    def supports(self, replicates: int, random: np.random.BitGenerator) -> Array:
        """Bootstrap support: (data sets, candidates)."""
        votes = np.zeros((len(self.weights), len(self.likelihoods)))
        # Data sets with one favourite race together, since that tree should run first.
        rough = [
            each.is_rough(o.parameters, self.weights)
            for each, o in zip(self.likelihoods, self.optima, strict=True)
        ]
        kinds = 2 * self.log_likelihoods.argmax(axis=1) + np.any(rough, axis=0)
        for kind in np.unique(kinds):
            rows = np.flatnonzero(kinds == kind)
            weights = self.weights[rows]
            optima = [Optima(o.parameters[rows], o.log_likelihoods[rows]) for o in self.optima]
            race = Race(self.likelihoods, optima, weights, self.brent)
            samplers = [_core.Sampler(row, round(row.sum()), replicates) for row in weights]
            step = max(race.chunk_size // len(rows), 1)
            for done in range(0, replicates, step):
                count = min(step, replicates - done)
                shares = race.run(np.vstack([sampler.draw(random, count) for sampler in samplers]))
                votes[rows] += np.einsum("rbt->rt", shares.reshape(len(rows), count, -1))
        return (votes / replicates).round(13)

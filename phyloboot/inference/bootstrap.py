"""The exact bootstrap over a fixed set of candidate trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from phyloboot import _core
from phyloboot.errors import InputError
from phyloboot.inference.fit import Fit
from phyloboot.inference.likelihood import Likelihood
from phyloboot.parallel import Workers, stream
from phyloboot.patterns import Array

# In units of `Surface.cost`: about ten milliseconds.
CHUNK_COST = 2_000_000


class Race:
    """Candidates that are ready to be refitted to data like that of each row of `weights`."""

    def __init__(
        self,
        likelihoods: Sequence[Likelihood],
        optima: Sequence[Array],
        weights: Array,
        brent: bool,
    ) -> None:
        self.likelihoods, self.brent = likelihoods, brent
        prepared = [
            likelihood.warm_starts(parameters, weights)
            for likelihood, parameters in zip(likelihoods, optima, strict=True)
        ]
        self.starts, self.covariances = zip(*prepared, strict=True)
        numbers: dict[int, int] = {}
        self.splits = []
        for likelihood in likelihoods:
            topology = likelihood.topology
            inner = [numbers.setdefault(clade, len(numbers)) for clade in topology.clades]
            self.splits.append([*inner, -1] if topology.rooted else [-1] * topology.n_taxa + inner)

    def run(self, replicates: Array) -> tuple[Array, list[Array]]:
        """Each candidate's share of each replicate's vote, and its parameters there.

        The replicates of each parent row follow one another, equally many for each.
        """
        first = self.likelihoods[0]
        return _core.race(
            [likelihood.surface for likelihood in self.likelihoods],
            self.splits,
            self.starts,
            self.covariances,
            replicates,
            first.layout.base_frequencies(first.patterns, replicates),
            brent=self.brent,
        )


def chunk_size(likelihoods: Sequence[Likelihood]) -> int:
    """Replicates in a chunk. It follows from the problem alone, as the random streams do."""
    return max(8, CHUNK_COST // sum(likelihood.surface.cost for likelihood in likelihoods))


@dataclass(frozen=True)
class _Chunks:
    race: Race
    seed: int
    replicates: int
    size: int

    def __call__(self, start: int) -> Array:
        patterns = self.race.likelihoods[0].patterns
        weights = _core.draw_counts(
            stream(self.seed, start // self.size),
            patterns.weights[None],
            round(patterns.n_sites),
            min(self.size, self.replicates - start),
        )
        return np.einsum("ij->j", self.race.run(weights)[0])


def bootstrap_support(
    fits: Sequence[Fit], replicates: int, seed: int, brent: bool, workers: Workers
) -> Array:
    """The share of replicates that each fit's topology wins."""
    weights = fits[0].likelihood.patterns.weights
    if (weights % 1).any():
        raise InputError(
            "The pattern counts are not whole numbers, so there are no sites to resample. "
            "Give whole counts, or use -b 0."
        )
    order = sorted(range(len(fits)), key=lambda i: (-fits[i].log_likelihood, fits[i].topology))
    likelihoods = [fits[i].likelihood for i in order]
    race = Race(likelihoods, [fits[i].optimum[None] for i in order], weights[None], brent)
    chunks = _Chunks(race, seed, replicates, chunk_size(likelihoods))
    votes = np.zeros(len(fits))
    for done, shares in enumerate(workers.map(chunks, range(0, replicates, chunks.size)), start=1):
        votes[order] += shares
        workers.progress("Bootstrap", min(done * chunks.size, replicates), replicates)
    return votes / replicates

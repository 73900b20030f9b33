"""The exact bootstrap over a fixed set of candidate trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phyloboot import _core
from phyloboot.errors import InputError
from phyloboot.inference.fit import Fit
from phyloboot.inference.likelihood import CHEAP, Likelihood, Optima
from phyloboot.parallel import Workers, stream
from phyloboot.patterns import Array

# In units of `Surface.cost`: some tens of milliseconds.
CHUNK_COST = 2_000_000
# On a rough likelihood, a tree this close behind is fitted to the end, however little seems left.
DOUBT = 3.0


class Entrant(NamedTuple):
    """A candidate with one start for each parent data set."""

    tree: int
    splits: list[int]  # for each tree parameter, the number of its inner branch's split, or -1
    starts: Array
    covariances: Array | None


class Race:
    """Candidates that are ready to be refitted to data like that of each row of `weights`.

    Each starts from its optimum on that row and, where the likelihood is rough, from the cold
    starts as well.
    """

    def __init__(
        self,
        likelihoods: Sequence[Likelihood],
        optima: Sequence[Optima],
        weights: Array,
        brent: bool,
    ) -> None:
        self.likelihoods, self.brent, self.doubt = likelihoods, brent, 0.0
        # The order changes only the speed, but is made canonical all the same.
        order = sorted(
            range(len(likelihoods)),
            key=lambda tree: (-optima[tree].log_likelihoods.sum(), likelihoods[tree].topology),
        )
        numbers: dict[int, int] = {}
        warm, cold = [], []
        for tree in order:
            likelihood, parameters = likelihoods[tree], optima[tree].parameters
            topology = likelihood.topology
            inner = [numbers.setdefault(clade, len(numbers)) for clade in topology.clades]
            splits = [*inner, -1] if topology.rooted else [-1] * topology.n_taxa + inner
            warm.append(Entrant(tree, splits, *likelihood.warm_starts(parameters, weights)))
            if likelihood.surface.cost > CHEAP:
                continue
            rough = likelihood.is_rough(parameters, weights).any()
            self.doubt = DOUBT if rough else self.doubt
            if rough or likelihood.layout.has_two_modes:
                starts = likelihood.cold_starts(weights).swapaxes(0, 1).copy()
                cold += [Entrant(tree, splits, start, None) for start in starts]
        self.entrants = warm + cold

    @property
    def chunk_size(self) -> int:
        """Replicates in a chunk. It follows from the problem alone, as the random streams do."""
        cost = sum(self.likelihoods[entrant.tree].surface.cost for entrant in self.entrants)
        return max(8, CHUNK_COST // cost)

    def run(self, replicates: Array) -> Array:
        """Each candidate's share of each replicate's vote: (replicates, candidates).

        The replicates of each parent row follow one another, equally many for each.
        """
        first = self.likelihoods[0]
        return _core.race(
            [(tree, self.likelihoods[tree].surface, *rest) for tree, *rest in self.entrants],
            len(self.likelihoods),
            replicates,
            first.layout.base_frequencies(first.patterns, replicates),
            brent=self.brent,
            doubt=self.doubt,
        )


@dataclass(frozen=True)
class _Chunks:
    race: Race
    sampler: _core.Sampler
    seed: int
    replicates: int
    size: int

    def __call__(self, start: int) -> Array:
        count = min(self.size, self.replicates - start)
        weights = self.sampler.draw(stream(self.seed, start // self.size), count)
        return np.einsum("ij->j", self.race.run(weights))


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
    optima = [Optima(fit.optimum[None], np.array([fit.log_likelihood])) for fit in fits]
    race = Race([fit.likelihood for fit in fits], optima, weights[None], brent)
    sampler = _core.Sampler(weights, round(weights.sum()), replicates)
    chunks = _Chunks(race, sampler, seed, replicates, race.chunk_size)
    votes = np.zeros(len(fits))
    for done, shares in enumerate(workers.map(chunks, range(0, replicates, chunks.size)), start=1):
        votes += shares
        workers.progress("Bootstrap", min(done * chunks.size, replicates), replicates)
    return votes / replicates

"""Which candidate tree wins each bootstrap replicate."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from phyloboot import _core
from phyloboot.arrays import Array, distinct
from phyloboot.likelihood.likelihood import Entrant, Likelihood, Optima, Standings, race
from phyloboot.likelihood.start_points import cold_starts, is_cheap, lopsided_starts, warm_start
from phyloboot.likelihood.starts import (
    FIRST_ROUND_SLACK,
    OTHER_OPTIMUM,
    TRIAL_REPLICATES,
    batch_roughness,
    best_finders,
    contenders,
    doubt_of,
    trial_fits,
)
from phyloboot.streams import KeyedStreams

# In units of `Likelihood.cost`: some tens of milliseconds.
CHUNK_COST = 2_000_000


class RowSampler:
    """Draws replicates of one row of weights. The table's other patterns change no draw."""

    def __init__(self, weights: Array, n_draws: int) -> None:
        used = weights.nonzero()[0]
        self.columns = None if len(used) == len(weights) else used
        self.sampler = _core.Sampler(weights.take(used), int(np.add.reduce(weights)), n_draws)

    def draw_into(self, replicates: Array, random: np.random.BitGenerator) -> None:
        """`replicates` holds zeros: (replicates, patterns)."""
        self.sampler.add_to(replicates, self.columns, random)


class Race:
    """Candidates that are ready to be refitted to data like that of each row of `weights`.

    Each starts from its optimum on that row. Where the likelihood is rough, a replicate may have
    a second optimum, and trees that are close to winning get extra starts. These are dear, so each
    row keeps only those that found such an optimum on some trial replicates.
    """

    def __init__(
        self,
        likelihoods: Sequence[Likelihood],
        optima: Sequence[Optima],
        weights: Array,
        brent: bool,
    ) -> None:
        self.likelihoods, self.weights, self.brent = likelihoods, weights, brent
        # The order changes only the speed, but is made canonical all the same.
        order = sorted(
            range(len(likelihoods)),
            key=lambda tree: (-optima[tree].log_likelihoods.sum(), likelihoods[tree].topology),
        )
        numbers: dict[int, int] = {}
        warm = [warm_start(likelihoods[t], optima[t].parameters, weights) for t in order]
        self.roughness = batch_roughness(likelihoods, optima, weights)
        self.doubt = doubt_of(likelihoods[order[0]], warm[0], self.roughness)
        self.entrants, cold = [], []
        for tree, (starts, covariances, scores) in zip(order, warm, strict=True):
            likelihood, topology = likelihoods[tree], likelihoods[tree].topology
            inner = [numbers.setdefault(clade, len(numbers)) for clade in topology.clades]
            splits = [*inner, -1] if topology.rooted else [-1] * topology.n_taxa + inner
            # With scores the first step is taken without checking lnL, which doubt forbids.
            scores = None if self.doubt else scores
            self.entrants.append(Entrant(tree, splits, starts, covariances, scores))
            if likelihood.has_two_modes and is_cheap(likelihood):
                by_kind = cold_starts(likelihood, weights).swapaxes(0, 1).copy()
                cold += [Entrant(tree, splits, kind) for kind in by_kind]
        self.entrants += cold
        self._extra_starts: dict[int, Array] = {}
        # The rows that keep each choice of the extra starts.
        self.kept_starts = self._starts_that_help() if self.roughness.any() else {}

    @property
    def chunk_size(self) -> int:
        """Replicates in a chunk. It follows from the problem alone, as the random streams do."""
        cost = sum(self.likelihoods[entrant.tree].cost for entrant in self.entrants)
        return max(8, CHUNK_COST // cost)

    def run(self, replicates: Array) -> Array:
        """Each candidate's share of each replicate's vote: (replicates, candidates).

        The replicates of each parent row follow one another, equally many for each.
        """
        shares, reached = self._race(self.entrants, replicates)
        if not self.kept_starts:
            return shares
        parents = np.arange(len(self.weights)).repeat(len(replicates) // len(self.weights))
        contends, goals = self._contenders(reached, parents)
        for kept, rows in self.kept_starts.items():
            ours, better = contends & np.isin(parents, rows)[:, None], []
            for tree in np.flatnonzero(ours.any(axis=0)).tolist():
                chosen = np.flatnonzero(ours[:, tree])
                starts = self._extra(tree)[parents[chosen]][:, kept]
                ends, values = self._fit_from(tree, starts, replicates[chosen], goals[chosen, tree])
                if (won := values.max(axis=1) > goals[chosen, tree]).any():
                    better.append((tree, chosen[won], ends[won, values[won].argmax(axis=1)]))
            if better:
                upset = distinct(np.concatenate([chosen for _, chosen, _ in better]))
                shares[upset] = self._race_again(better, upset, parents[upset], replicates[upset])
        return shares

    def finish(self, tree: int, replicates: Array) -> Array:
        """One candidate's parameters at convergence, on replicates of a single parent row."""
        likelihood = self.likelihoods[tree]
        starts = [(e.starts, e.covariances) for e in self.entrants if e.tree == tree]
        starts += [
            (self._extra(tree)[:, s].copy(), None) for kept in self.kept_starts for s in kept
        ]
        fits = [
            likelihood.maximize(start, replicates, covariances=covariances, brent=self.brent)
            for start, covariances in starts
        ]
        best = np.argmax([fit.log_likelihoods for fit in fits], axis=0)
        return np.array([fit.parameters for fit in fits])[best, np.arange(len(replicates))]

    def _race(self, entrants: Sequence[Entrant], replicates: Array) -> Standings:
        return race(
            self.likelihoods,
            entrants,
            replicates,
            brent=self.brent,
            slack=FIRST_ROUND_SLACK,
            doubt=self.doubt,
        )

    def _race_again(
        self,
        better: list[tuple[int, NDArray[np.intp], Array]],
        upset: NDArray[np.intp],
        parents: NDArray[np.intp],
        replicates: Array,
    ) -> Array:
        """`better` lists trees, the replicates where they have second optima, and those."""
        entrants = [
            Entrant(tree, splits, starts[parents], None if spread is None else spread[parents])
            for tree, splits, starts, spread, _ in self.entrants
        ]
        places = {entrant.tree: place for place, entrant in enumerate(entrants)}
        for tree, chosen, optima in better:
            challenger = entrants[places[tree]]
            starts = challenger.starts.copy()
            starts[np.searchsorted(upset, chosen)] = optima
            entrants.append(Entrant(tree, challenger.splits, starts))
        return self._race(entrants, replicates).shares

    def _contenders(
        self, reached: Array, parents: NDArray[np.intp]
    ) -> tuple[NDArray[np.bool_], Array]:
        return contenders(self.likelihoods, reached, self.roughness[parents])

    def _extra(self, tree: int) -> Array:
        """(rows, starts, parameters)"""
        if tree not in self._extra_starts:
            likelihood = self.likelihoods[tree]
            both = cold_starts(likelihood, self.weights), lopsided_starts(likelihood, self.weights)
            self._extra_starts[tree] = np.concatenate(both, axis=1)
        return self._extra_starts[tree]

    def _fit_from(
        self, tree: int, starts: Array, replicates: Array, goals: Array
    ) -> tuple[Array, Array]:
        """From (replicates, starts, parameters), until the goal is out of reach."""
        ends, values, _ = self.likelihoods[tree].maximize(
            np.ascontiguousarray(starts).reshape(-1, starts.shape[2]),
            replicates,
            goal=goals.repeat(starts.shape[1]) - self.doubt,
        )
        return ends.reshape(starts.shape), values.reshape(starts.shape[:2])

    def _starts_that_help(self) -> dict[tuple[int, ...], list[int]]:
        streams, n_rows = KeyedStreams(0), len(self.weights)
        trials = np.zeros((n_rows * TRIAL_REPLICATES, self.weights.shape[1]))
        for row, place in zip(self.weights, np.split(trials, n_rows), strict=True):
            RowSampler(row, TRIAL_REPLICATES).draw_into(place, streams(0))
        parents = np.arange(n_rows).repeat(TRIAL_REPLICATES)
        contends, goals = self._contenders(
            self._race(self.entrants, trials).log_likelihoods, parents
        )
        contends = trial_fits(contends, self.roughness)
        finders: dict[int, list[NDArray[np.bool_]]] = {}
        for tree in np.flatnonzero(contends.any(axis=0)).tolist():
            chosen = np.flatnonzero(contends[:, tree])
            starts = self._extra(tree)[parents[chosen]]
            values = self._fit_from(tree, starts, trials[chosen], goals[chosen, tree])[1]
            best = values.max(axis=1)
            for fit in np.flatnonzero(best > goals[chosen, tree]):
                finds = values[fit] > best[fit] - OTHER_OPTIMUM
                finders.setdefault(parents[chosen[fit]], []).append(finds)
        kept: dict[tuple[int, ...], list[int]] = {}
        for row, found in finders.items():
            kept.setdefault(best_finders(np.array(found)), []).append(row)
        return kept

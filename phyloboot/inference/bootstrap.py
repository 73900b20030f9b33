"""The exact bootstrap over a fixed set of candidate trees."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phyloboot import _core
from phyloboot.errors import InputError
from phyloboot.inference.fit import Fit
from phyloboot.inference.likelihood import CHEAP, DOUBT, ROUGH_SITES, Likelihood, Optima
from phyloboot.inference.run import Run
from phyloboot.parallel import stream
from phyloboot.patterns import Array

REPLICATE_TREES = "replicates.nwk"
# In units of `Surface.cost`: some tens of milliseconds.
CHUNK_COST = 2_000_000
# Larger arrays go back to the system after each chunk, and cost a tenth more in page faults.
MOST_IN_A_CHUNK = 1024
# Past this standard error of the tree's length, as a share of it, early stops began to err.
RIDGE_ERROR = 0.12


class Entrant(NamedTuple):
    """A candidate with one start for each parent data set."""

    tree: int
    splits: list[int]  # for each tree parameter, the number of its inner branch's split, or -1
    starts: Array
    covariances: Array | None = None
    scores: Array | None = None


def _is_on_a_ridge(likelihood: Likelihood, entrant: Entrant) -> bool:
    """Free rate variation trades against the tree's length along a bent ridge. Where the data
    leave that length loose, more may be left to gain than the curvature shows."""
    model, (n_rows, n) = likelihood.model, entrant.starts.shape
    if entrant.covariances is None or None not in (model.alpha, model.p_invariable):
        return False
    n_tree = likelihood.n_tree_parameters
    lengths = slice(n_tree - 1 if likelihood.topology.rooted else 0, n_tree)
    variances = entrant.covariances.reshape(n_rows, n, n)[:, lengths, lengths].sum(axis=(1, 2))
    return bool((variances > (RIDGE_ERROR * entrant.starts[:, lengths].sum(axis=1)) ** 2).any())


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
                starts = likelihood.cold_starts(weights)
                few = weights.sum(axis=1) < ROUGH_SITES
                if (few & likelihood.is_vague(parameters, weights)).any():
                    starts = np.concatenate([starts, likelihood.lopsided_starts(weights)], axis=1)
                cold += [Entrant(tree, splits, s) for s in starts.swapaxes(0, 1).copy()]
        if _is_on_a_ridge(likelihoods[order[0]], warm[0]):
            self.doubt = DOUBT
        if self.doubt:  # then no step is taken unseen
            warm = [entrant._replace(scores=None) for entrant in warm]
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

    def finish(self, tree: int, replicates: Array) -> Array:
        """One candidate's parameters at convergence, on replicates of a single parent row."""
        likelihood = self.likelihoods[tree]
        frequencies = likelihood.layout.base_frequencies(likelihood.patterns, replicates)
        parameters, values, _ = zip(
            *(
                likelihood.surface.maximize(
                    e.starts, replicates, frequencies, covariances=e.covariances, brent=self.brent
                )
                for e in self.entrants
                if e.tree == tree
            ),
            strict=True,
        )
        return np.array(parameters)[np.argmax(values, axis=0), np.arange(len(replicates))]


@dataclass(frozen=True)
class _Chunks:
    race: Race
    sampler: _core.Sampler
    seed: int
    replicates: int
    size: int
    taxa: tuple[str, ...] | None  # given if the replicates' trees are wanted

    def __call__(self, start: int) -> tuple[Array, bytes]:
        """The votes of the chunk that starts at this replicate, and its trees."""
        random = stream(self.seed, start // self.size)
        weights = self.sampler.draw(random, min(self.size, self.replicates - start))
        shares = self.race.run(weights)
        votes = np.einsum("ij->j", shares)
        if self.taxa is None:
            return votes, b""
        # One of tied trees is drawn, so that a consensus of the file is fair too.
        winners = (shares * (1 + np.random.Generator(random).random(shares.shape))).argmax(axis=1)
        lines = np.empty(len(weights), object)
        for tree in np.unique(winners):
            likelihood, won = self.race.likelihoods[tree], winners == tree
            lengths = likelihood.branch_lengths(self.race.finish(tree, weights[won]))
            lines[won] = likelihood.topology.newicks(self.taxa, lengths)
        return votes, "\n".join([*lines, ""]).encode()


def require_sites(weights: Array) -> int:
    if (weights % 1).any():
        raise InputError(
            "The pattern counts are not whole numbers, so there are no sites to resample. "
            "Give whole counts, or use -b 0."
        )
    return round(weights.sum())


def bootstrap_support(fits: Sequence[Fit], replicates: int, run: Run) -> Array:
    """The share of replicates that each fit's topology wins."""
    weights = fits[0].likelihood.patterns.weights
    sampler = _core.Sampler(weights, require_sites(weights), replicates)
    optima = [Optima(fit.optimum[None], np.array([fit.log_likelihood])) for fit in fits]
    race = Race([fit.likelihood for fit in fits], optima, weights[None], run.brent)
    size = min(race.chunk_size, MOST_IN_A_CHUNK)
    state = run.resumed({"done": 0, "size": size, "votes": [0.0] * len(fits)})
    done, size, votes = state["done"], state["size"], np.array(state["votes"])
    trees = run.folder and run.folder.open(REPLICATE_TREES)
    taxa = fits[0].alignment.taxa if trees else None
    chunks = _Chunks(race, sampler, run.seed, replicates, size, taxa)
    run.workers.progress("Bootstrap", done, replicates)
    for more_votes, text in run.workers.map(chunks, range(done, replicates, size)):
        votes += more_votes
        done = min(done + size, replicates)
        if trees:
            trees.write(text)
            run.checkpoint({"done": done, "size": size, "votes": votes.tolist()})
        run.workers.progress("Bootstrap", done, replicates)
    return (votes / replicates).round(13)  # shared votes leave rounding errors

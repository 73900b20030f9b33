"""How stable the ranking of fixed trees is. Every figure says what kind of statement it is."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np

from phyloboot.alignments.alignment import Alignment
from phyloboot.arrays import Array
from phyloboot.caching import cached_property
from phyloboot.likelihood.fit import evaluate_tree
from phyloboot.models.model import Model
from phyloboot.models.parameters import site_classes
from phyloboot.simulation.probabilities import expected_patterns, has_few_patterns
from phyloboot.theory import bounds
from phyloboot.trees.tree import Tree

ESTIMATE, BOUND, GUARANTEE = "estimate", "bound under a stated model", "guarantee from the data"


@dataclass(frozen=True)
class Figure:
    """`value` is None where no number of sites can be given: the lead is 0, or unproved."""

    quantity: str  # swap_probability, sites_needed, p_not_better or mean_log_likelihood
    kind: str
    method: str
    value: Any
    tree: int = 1
    rival: int | None = None


@dataclass(frozen=True)
class Fixed:
    """A tree with its lengths, and a model with all its values. `number` counts from 1."""

    tree: Tree
    model: Model
    number: int

    @property
    def is_small(self) -> bool:
        return has_few_patterns(len(self.tree.tips), self.model.alphabet)

    @cached_property
    def probabilities(self) -> Array:
        """Of every possible pattern."""
        return expected_patterns(self.tree, self.model).weights

    @cached_property
    def logs(self) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.probabilities)

    def scores(self, alignment: Alignment) -> Array:
        """The log-likelihood of each of `alignment.patterns`."""
        return evaluate_tree(alignment, self.model, self.tree).unfolded_log_likelihoods

    @cached_property
    def score_range(self) -> tuple[float, float]:
        """Limits on the log-likelihood of any pattern of single states."""
        if self.is_small:
            return float(self.logs.min()), float(self.logs.max())
        if self.model.ascertainment:
            return -math.inf, 0.0
        return recursive_range(self.tree, self.model)

    def has_range_on(self, data: Alignment) -> bool:
        """Under +ASC a column with gaps may lie outside that range."""
        is_covered = not self.model.ascertainment or data.patterns.complete.all()
        return bool(is_covered) and math.isfinite(self.score_range[0])


def recursive_range(tree: Tree, model: Model) -> tuple[float, float]:
    """Pruning with each tip's least, and then its greatest, message: valid, but loose."""
    classes = site_classes(model)
    values, right, left = classes.eigensystems()
    n_states, is_variable = model.alphabet.n_states, classes.rates > 0
    logs = np.zeros((len(tree.parents), 2, len(values), n_states))
    with np.errstate(divide="ignore"):
        for node in range(len(tree.parents) - 1, 0, -1):
            decay = np.expm1(values * classes.rates[:, None] * (tree.lengths[node] or 0.0))
            step = np.log(np.maximum(np.eye(n_states) + right * decay[:, None] @ left, 0))
            if tree.children[node]:
                logs[tree.parents[node]] += np.logaddexp.reduce(
                    step + logs[node, :, :, None], axis=3
                )
            else:
                logs[tree.parents[node]] += [step.min(axis=2), step.max(axis=2)]
        shares = classes.weights[:, None] * classes.frequencies
        at_root = (logs[0] + np.log(shares))[:, is_variable]
        low, high = np.logaddexp.reduce(at_root.reshape(2, -1), axis=1)
        invariable = shares[~is_variable].sum(axis=0).max()
        return float(low), float(np.logaddexp(high, np.log(invariable)))


def estimates(
    tree: int, rival: int, d: Array, weights: Array, sites: float, risk: float
) -> Iterator[Figure]:
    mean, variance = bounds.moments(d, weights)
    for quantity, value in (
        ("swap_probability", bounds.normal_swap(mean, variance, sites)),
        ("sites_needed", bounds.normal_sites(mean, variance, risk)),
    ):
        yield Figure(quantity, ESTIMATE, "normal", value, tree, rival)


def estimated_interval(
    tree: int, scores: Array, weights: Array, sites: float, risk: float
) -> Figure:
    mean, variance = bounds.moments(scores, weights)
    margin = -NormalDist().inv_cdf(risk / 2) * math.sqrt(variance / sites)
    return Figure("mean_log_likelihood", ESTIMATE, "normal", [mean - margin, mean + margin], tree)


def _bound_figures(
    kind: str,
    method: str,
    bound: bounds.TailBound,
    pair: tuple[Fixed, Fixed],
    sites: float,
    risk: float,
) -> Iterator[Figure]:
    numbers = pair[0].number, pair[1].number
    yield Figure("swap_probability", kind, method, bound.at(sites), *numbers)
    yield Figure("sites_needed", kind, method, bound.sites_for(risk), *numbers)


def stated_bounds(
    tree: Fixed, rival: Fixed, truth: Fixed, sites: float, risk: float
) -> Iterator[Figure]:
    """If the sites come from `truth`. Nothing, where one of the trees rules out a pattern."""
    if not np.isfinite(tree.logs + rival.logs).all():
        return
    d, probabilities = tree.logs - rival.logs, truth.probabilities
    # The pattern-count bound may count classes on which the likelihood is constant.
    both = np.column_stack([tree.logs, rival.logs]).round(9)
    _, firsts, classes = np.unique(both, axis=0, return_index=True, return_inverse=True)
    d = np.where(abs(d) < 1e-9, 0, d)
    for method, bound in bounds.swap_bounds(
        d[firsts], np.bincount(classes.ravel(), probabilities).astype(float)
    ).items():
        yield from _bound_figures(BOUND, method, bound, (tree, rival), sites, risk)


def guaranteed_interval(tree: Fixed, data: Alignment, risk: float) -> Iterator[Figure]:
    """`data` must have had no part in choosing the tree, its lengths or its model."""
    low, high = tree.score_range
    if tree.has_range_on(data):
        high = high if data.patterns.complete.all() else 0.0  # a gap is likelier than any base
        sample = bounds.Sample(tree.scores(data), data.patterns.weights, low, high)
        mean = bounds.moments(sample.values, sample.counts)[0]
        margin = sample.margins(risk / 2)["empirical Bernstein"]
        interval = [max(mean - margin, low), min(mean + margin, high)]
        yield Figure("mean_log_likelihood", GUARANTEE, "empirical Bernstein", interval, tree.number)


def guarantees(
    tree: Fixed, rival: Fixed, data: Alignment, sites: float, risk: float
) -> Iterator[Figure]:
    """`data` must have had no part in choosing the trees, their lengths or their models."""
    (low, high), (rival_low, rival_high) = tree.score_range, rival.score_range
    if not (tree.has_range_on(data) and rival.has_range_on(data)):
        return
    limits = np.array([low - rival_high, high - rival_low])
    if tree.is_small:
        limits = tree.logs - rival.logs
    d = tree.scores(data) - rival.scores(data)
    # Rounding must not prove one tree better than its twin.
    sample = bounds.Sample(
        d.round(10), data.patterns.weights, limits.min() - 1e-9, limits.max() + 1e-9
    )
    p_value = sample.p_values()["betting"]
    yield Figure("p_not_better", GUARANTEE, "betting", p_value, tree.number, rival.number)
    yield from _bound_figures(
        GUARANTEE, "Bernstein", sample.swap_bound(risk), (tree, rival), sites, risk
    )

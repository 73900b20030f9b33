"""Where fits start, when they get more starts, and how far an early stop is doubted.

The rules and their tuned constants stand here; each kind of rate variation brings its own values.
What a problem gets follows from that problem alone, never from its batch. Starts come as arrays of
(rows of weights, starts, parameters).
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from phyloboot import _core
from phyloboot.arrays import Array, Flags, Indices, distinct
from phyloboot.likelihood.curvature import covariances_and_scores
from phyloboot.likelihood.likelihood import Likelihood, Optima, Part
from phyloboot.models.families import KAPPA
from phyloboot.models.parameters import Layout

# Up to this cost, several starts run side by side in one vector for about the price of one.
CHEAP = 6000
# The kinds of cold start, most promising first: the rate of transitions, and a factor on the
# lengths. Each kind of rate variation has its own value for each of them.
START_KAPPAS, START_STRETCHES = (3.0, 3.0, 10.0, 1.0), np.array([1.0, 1.5, 3.0, 0.4])
# Where all sites vary because the others were removed, their share does not show the tree's length.
ASCERTAINED_LENGTH = 0.3
# A longer branch is no place to start from: the likelihood may be flat there.
LONGEST_START = 3.0
# Nor is a length or a rate of 0, which may rule out the data: a distant start keeps the first of
# these margins, and a start that has to serve other data the second.
MARGIN, NARROW_MARGIN = 1e-3, 1e-6
# Where the data treat some branches alike, a fit from equal lengths keeps them equal, and may end
# at a saddle between two optima. So lengths differ by up to this share: when cold, and in a guide.
COLD_UNEVENNESS, GUIDE_UNEVENNESS = 0.1, 0.01

# Local optima are common on as few sites as the first number, and rare from the second on.
ROUGH_SITES, SMOOTH_SITES = 100, 150
# They are common too with a longer branch than this.
ROUGH_LENGTH = 1.0
# With this many variable sites, for each parameter or in all, a distant optimum is rarely best.
VARIABLE_PER_PARAMETER, VARIABLE_SITES = 3, 30
# A collapsed branch is under strain past this square of its slope, in units of its guessed error.
STRAIN = 1.0
# Distant starts go on only until this much lnL seems left, which halves their cost.
SCOUTING_SLACK = 1e-4

# The first round of a race leaves this much lnL, which settles most replicates.
FIRST_ROUND_SLACK = 0.3
# On a rough likelihood, a tree this close behind may yet win, however little seems left.
DOUBT = 3.0
# Past this standard error of the tree's length, as a share of it, early stops began to err.
RIDGE_ERROR = 0.12
# On the roughest likelihood, a second optimum can make a tree win from this far behind. Which
# starts find such optima is tried on this many replicates, and fits of a tree to one.
REACH, TRIAL_REPLICATES, TRIAL_FITS = 2 * DOUBT, 48, 128
# An optimum is another one if it is this much higher in lnL.
OTHER_OPTIMUM = 1e-3


class WarmStart(NamedTuple):
    """For data like each of some rows of weights."""

    starts: Array
    covariances: Array | None
    scores: Array | None = None


def best_optima(likelihood: Likelihood, weights: Array, *, brent: bool = False) -> Optima:
    """Fit each row of weights from several fixed starts, and keep the best.

    Brent's method strides far from its starts. The fast optimiser climbs the nearest hill,
    so on rough and vague data it gets distant starts as well.
    """
    if not is_cheap(likelihood) and not weights.all():
        found = (best_optima(likelihood.of_row(w), w[w > 0][None], brent=brent) for w in weights)
        return Optima(*map(np.concatenate, zip(*found, strict=True)))
    best = _best_of(likelihood, cold_starts(likelihood, weights), weights, brent)
    if not is_cheap(likelihood):
        return best
    rough = roughness(likelihood, best.parameters, weights)
    for rows, share in _by_share(np.maximum(rough, _is_strained(likelihood, best, weights))):
        starts = _some(lopsided_starts(likelihood, weights[rows]), share)
        best.improve(rows, _best_of(likelihood, starts, weights[rows], brent))
    if brent or not rough.any():
        return best
    for rows, share in _by_share(
        np.where(is_vague(likelihood, best.parameters, weights), rough, 0)
    ):
        best.improve(rows, _reopened(likelihood, best.parameters[rows], weights[rows], share))
    return best


def refit(likelihood: Likelihood, guide: WarmStart, weights: Array, brent: bool = False) -> Optima:
    """Fit each row of weights from one nearby start; rough ones as if there were none, too."""
    best = likelihood.maximize(
        guide.starts, weights, covariances=guide.covariances, scores=guide.scores, brent=brent
    )
    is_rough = roughness(likelihood, best.parameters, weights) > 0
    rows = np.flatnonzero(is_rough | likelihood.has_two_modes)
    if len(rows):
        best.improve(rows, best_optima(likelihood, weights[rows], brent=brent))
    return best


def _best_of(
    likelihood: Likelihood, starts: Array, weights: Array, brent: bool, slack: float = 0.0
) -> Optima:
    n_rows, n_starts, n_parameters = starts.shape
    if likelihood.fixed is not None:
        starts[:, :, : likelihood.n_tree_parameters] = likelihood.fixed
    found = likelihood.maximize(
        starts.reshape(-1, n_parameters),
        weights,
        brent=brent,
        slack=slack,
        alone=not is_cheap(likelihood),
    )
    best = found.log_likelihoods.reshape(n_rows, n_starts).argmax(axis=1)
    return found.take(best + np.arange(0, n_rows * n_starts, n_starts))


def _reopened(likelihood: Likelihood, optima: Array, weights: Array, share: float) -> Optima:
    """The best of each optimum and of those that distant starts lead to."""
    starts = _some(_distant_starts(likelihood, weights, optima), share)
    starts = starts.clip(likelihood.lower, likelihood.upper)
    scouted = _best_of(likelihood, starts, weights, False, SCOUTING_SLACK).parameters
    found = _best_of(likelihood, np.stack([optima, scouted], axis=1), weights, False).parameters
    # Brent's steps grow until lnL falls, so they cross plateaus on which Newton's stop.
    return _best_of(likelihood, found[:, None], weights, True)


def _by_share(shares: Array) -> Iterator[tuple[Indices, float]]:
    """The rows that are to get a share of some extra starts, grouped by tenths."""
    if shares.any():
        tenths = np.ceil(10 * shares).astype(np.intp)
        for count in distinct(tenths[tenths > 0]):
            yield np.flatnonzero(tenths == count), count / 10


def _some(starts: Array, share: float) -> Array:
    """Evenly spread, so that each kind of start is among them."""
    count = math.ceil(share * starts.shape[1])
    return starts.take(np.arange(count) * starts.shape[1] // count, axis=1)


# The signs that one start is not enough.


def is_cheap(likelihood: Likelihood) -> bool:
    return likelihood.cost <= CHEAP


def roughness(likelihood: Likelihood, optima: Array, weights: Array) -> Array:
    """From 0 to 1: how prone data like each row of weights are to plateaus and local optima."""
    n_sites, lengths = np.einsum("ij->i", weights), likelihood.branch_lengths(optima)
    if n_sites.min() >= SMOOTH_SITES and lengths.max() <= ROUGH_LENGTH:
        return np.zeros(len(weights))  # as a rule, and much sooner
    by_sites = (SMOOTH_SITES - n_sites) / (SMOOTH_SITES - ROUGH_SITES)
    return np.maximum(np.minimum(by_sites, 1), lengths.max(axis=1) > ROUGH_LENGTH)


def is_vague(likelihood: Likelihood, optima: Array, weights: Array) -> Flags:
    """Whether each row says so little that quite different values may explain it as well."""
    n_variable = weights.sum(axis=1, where=likelihood.variable)
    longest = likelihood.branch_lengths(optima).max(axis=1)
    enough = min(VARIABLE_PER_PARAMETER * optima.shape[1], VARIABLE_SITES)
    return (n_variable < enough) | (longest > ROUGH_LENGTH)


def _is_strained(likelihood: Likelihood, optima: Optima, weights: Array) -> Flags | bool:
    """Whether each fit has collapsed, with long branches or under a steep slope. A polytomy is a
    collapse whose slope cannot be seen."""
    if not likelihood.topology.is_binary and likelihood.fixed is None:
        return True
    tree, collapsed = (
        slice(likelihood.n_tree_parameters),
        1.0 if likelihood.topology.rooted else 0.0,
    )
    if not (has_collapsed := (optima.parameters[:, tree] == collapsed).any(axis=1)).any():
        return False
    found = likelihood.evaluate(optima.parameters, weights, gradients=True, variances=True)
    is_long = likelihood.branch_lengths(optima.parameters).mean(axis=1) > ROUGH_LENGTH / 4
    is_steep = (found.gradients**2 * found.variances)[:, tree].max(axis=1) > STRAIN
    return has_collapsed & (is_long | is_steep)


def doubt_of(favourite: Likelihood, warm: WarmStart, rough: Array) -> float:
    """How much more lnL may be left in a race than there seems to be.

    Free rate variation trades against the tree's length along a bent ridge. Where the data leave
    that length loose, more may be left to gain than the curvature shows.
    """
    (n_rows, n), n_tree = warm.starts.shape, favourite.n_tree_parameters
    if warm.covariances is not None and any(p.layout.free_variation for p in favourite.parts):
        lengths = slice(n_tree - 1 if favourite.topology.rooted else 0, n_tree)
        variances = warm.covariances.reshape(n_rows, n, n)[:, lengths, lengths].sum(axis=(1, 2))
        if (variances > (RIDGE_ERROR * warm.starts[:, lengths].sum(axis=1)) ** 2).any():
            return DOUBT
    return DOUBT * float(rough.max())


# Second optima in a race.


def batch_roughness(
    likelihoods: Sequence[Likelihood], optima: Sequence[Optima], weights: Array
) -> Array:
    """Of each row, on the roughest of the trees that can afford extra starts."""
    found = np.zeros(len(weights))
    for likelihood, fitted in zip(likelihoods, optima, strict=True):
        if is_cheap(likelihood):
            np.maximum(found, roughness(likelihood, fitted.parameters, weights), out=found)
    return found


def contenders(
    likelihoods: Sequence[Likelihood], reached: Array, rough: Array
) -> tuple[Flags, Array]:
    """The trees that a second optimum might bring a vote, and the lnL that it has to pass.

    `reached` is the lnL of (replicates, trees), and `rough` each replicate's roughness.
    """
    top, rough = reached.max(axis=1, keepdims=True), rough[:, None]
    contends = reached > top - REACH * rough
    contends &= contends.sum(axis=1, keepdims=True) > 1
    contends &= [is_cheap(each) for each in likelihoods]
    # A tree that was further behind has not converged, so any start would seem to improve it.
    return contends, np.maximum(reached + OTHER_OPTIMUM, top - DOUBT * rough / 2)


def trial_fits(contends: Flags, rough: Array) -> Flags:
    """An even share of each row's contenders, so that many tied trees cost no more than few."""
    by_row = contends.reshape(len(rough), -1)
    share = np.minimum(TRIAL_FITS * rough / np.maximum(by_row.sum(axis=1), 1), 1)
    is_due = np.diff((by_row.cumsum(axis=1) * share[:, None]).astype(int), prepend=0) > 0
    return (by_row & is_due).reshape(contends.shape)


def best_finders(finds: Flags) -> tuple[int, ...]:
    """`finds` says which starts reach each second optimum of the trials: (optima, starts).

    The more such optima there were, the more kinds of them the trials will have missed. So a start
    is kept for each: first those that find something new, and then those that find most.
    """
    chosen: list[int] = []
    unfound = finds
    for _ in range(min(finds.shape)):
        merits = len(finds) * unfound.sum(axis=0) + finds.sum(axis=0)
        merits[chosen] = -1
        chosen.append(int(merits.argmax()))
        unfound = unfound[~unfound[:, chosen[-1]]]
    return tuple(sorted(chosen))


# The starts.


def warm_start(likelihood: Likelihood, optima: Array, weights: Array) -> WarmStart:
    """For replicates of each row of weights."""
    starts = optima.copy()
    lengths = starts[:, : likelihood.n_tree_parameters]
    np.minimum(lengths, LONGEST_START, out=lengths)
    return WarmStart(
        starts, *covariances_and_scores(likelihood, starts, weights, is_cheap(likelihood))
    )


def guide_from(
    likelihood: Likelihood, optimum: Array, weights: Array, same_table: bool
) -> WarmStart:
    """From one row of weights, for other data that scatter round it."""
    starts = optimum.copy()
    tree = starts[:, : likelihood.n_tree_parameters]
    np.clip(tree, NARROW_MARGIN, LONGEST_START, out=tree)
    tree *= _uneven(tree.shape[1], GUIDE_UNEVENNESS)
    if likelihood.topology.rooted:
        np.minimum(tree[:, :-1], 1 - NARROW_MARGIN, out=tree[:, :-1])
    # With scores the first step is taken without checking lnL, and a pattern that is nearly ruled
    # out would lead it astray.
    is_safe = likelihood.branch_lengths(starts)[0, : likelihood.topology.n_taxa].min() > MARGIN
    with_scores = same_table and is_cheap(likelihood) and bool(is_safe)
    return WarmStart(starts, *covariances_and_scores(likelihood, starts, weights, with_scores))


def starts_near(likelihood: Likelihood, other: Likelihood, optimum: Array) -> Array:
    """From the optimum of another model on the same tree: (starts, parameters)."""
    (part,), (theirs,), n_tree = likelihood.parts, other.parts, likelihood.n_tree_parameters
    start = np.empty((1, 1, len(likelihood.lower)))
    start[..., :n_tree] = optimum[:n_tree]
    if part.layout.size:
        values = start[..., n_tree:]
        values[:] = _usual_values(part.layout)[0]
        variable_share = _core.weighted_means(likelihood.weights, likelihood.variable)
        _adapt(values, part, likelihood.weights, variable_share)
        values[:] = part.layout.start_from(theirs.layout, optimum[n_tree:], values[0, 0])
    return np.minimum(np.maximum(start[0], likelihood.lower), likelihood.upper)


def cold_starts(likelihood: Likelihood, weights: Array) -> Array:
    """Nearly even branches, as long as the variable sites suggest, and usual model values."""
    n_starts = len(START_KAPPAS) if is_cheap(likelihood) else 2 if likelihood.has_two_modes else 1
    topology, n_tree = likelihood.topology, likelihood.n_tree_parameters
    starts = np.empty((len(weights), n_starts, len(likelihood.lower)))
    variable_share = _core.weighted_means(weights, likelihood.variable)
    tree_length = (variable_share + 1e-4) / (1.1 - variable_share)
    if likelihood.model.ascertainment:
        tree_length[:] = ASCERTAINED_LENGTH
    longest = min([_longest_cold_start(part.layout) for part in likelihood.parts])
    lengths = np.minimum(tree_length / n_tree, longest)[:, None] * START_STRETCHES[:n_starts]
    uneven = _uneven(n_tree, COLD_UNEVENNESS)
    np.multiply(lengths[:, :, None], uneven, out=starts[:, :, :n_tree])
    if topology.rooted:
        sizes = np.array([*map(int.bit_count, topology.branches), topology.n_taxa])
        fractions = (sizes[:-1] - 1) / (sizes[topology.parents] - 1)
        starts[:, :, : n_tree - 1] = np.sqrt(fractions[topology.n_taxa :]) * uneven[:-1]
    for part in likelihood.parts:
        if part.layout.size:
            starts[:, :, part.values] = _usual_values(part.layout)[:n_starts]
            _adapt(starts[:, :, part.values], part, weights, variable_share)
    return starts


@lru_cache(maxsize=256)
def _longest_cold_start(layout: Layout) -> float:
    """Where some sites are known to be invariable the others are faster, and must not start out
    saturated."""
    return 0.5 * (1 - layout.model.parameters.get("p_invariable", 0))


@lru_cache(maxsize=256)
def _uneven(count: int, spread: float) -> Array:
    """Distinct factors from 1 - spread to 1. Multiples of the golden ratio spread most evenly."""
    return 1 - spread * (np.arange(count) * (1 + 5**0.5) / 2 % 1)


@lru_cache(maxsize=256)
def _usual_values(layout: Layout) -> Array:
    """(kinds of cold start, a model's free values), yet to be adapted."""
    values, classes = np.ones((len(START_KAPPAS), layout.size)), layout.model.family.rate_classes
    rates = values[:, layout.rates]
    if rates.size:
        if len(classes) == len(KAPPA):
            rates[:, np.array(classes)[np.flatnonzero(KAPPA)]] = np.array(START_KAPPAS)[:, None]
        rates /= rates.sum(axis=1, keepdims=True)
    if layout.free_variation:
        values[:, layout.variation] = np.transpose([free.starts for free in layout.free_variation])
    return values


def _adapt(values: Array, part: Part, weights: Array, variable_share: Array) -> None:
    """Give a model's starts each data set's own frequencies and share of constant sites."""
    layout = part.layout
    if n_classes := layout.frequencies.stop - layout.frequencies.start:
        counted = part.frequencies(weights)[:, None, :n_classes]
        values[:, :, layout.frequencies] = 0.99 * counted + MARGIN
    for index, free in enumerate(layout.free_variation, start=layout.variation.start):
        if free.of_constant_sites:
            values[:, :, index] *= 1 - variable_share[:, None]


def lopsided_starts(likelihood: Likelihood, weights: Array) -> Array:
    """A tree that the data reject collapses towards a star, and has an optimum for each place
    where its centre can sit. These variants of the cold starts put the centre near each of some
    tips in turn, stretch the tree, or scatter its lengths."""
    usual, n_tree = cold_starts(likelihood, weights), likelihood.n_tree_parameters
    n_taxa, stretched = likelihood.topology.n_taxa, usual.copy()
    if likelihood.topology.rooted:
        stretched[:, :, n_tree - 1] *= 8
        stretched[:, :, : n_tree - 1] **= 0.1
        return stretched
    stretched[:, :, :n_tree] *= 4
    tips = np.arange(n_taxa)[:: (n_taxa + 11) // 12]
    centred = usual[:, np.arange(len(tips)) % 2 * 3]
    centred[:, :, :n_tree] = 4 * usual[:, :1, :n_tree]
    centred[:, :, n_taxa:n_tree] *= 0.01
    centred[:, np.arange(len(tips)), tips] *= 0.01
    scattered = usual[:, np.arange(8) % usual.shape[1]]
    scattered[:, :, :n_tree] = np.minimum(usual[:, :1, :n_tree] * _scatter(n_tree), LONGEST_START)
    return np.concatenate([centred, stretched, scattered], axis=1)


@lru_cache(maxsize=256)
def _scatter(n_tree: int) -> Array:
    return np.random.default_rng(0).lognormal(0, 1.5, (8, n_tree))  # the same every time


def _distant_starts(likelihood: Likelihood, weights: Array, optima: Array) -> Array:
    """On few sites the best optimum is often an extreme one, with a rate or alpha at a bound and
    branches so long that only the rarest changes are not saturated. No climb from moderate values
    leads there. These starts keep part of each optimum, or none of it, and throw the rest far.
    They may lie beyond the bounds."""
    n_tree, rooted = likelihood.n_tree_parameters, likelihood.topology.rooted
    factors, values = _throws(n_tree, rooted, tuple(part.layout for part in likelihood.parts))
    thrown = np.repeat(values[None], len(optima), axis=0)
    variable_share = _core.weighted_means(weights, likelihood.variable)
    for part in likelihood.parts:
        _adapt(thrown[:, :, part.values], part, weights, variable_share)
    starts = np.where(factors > 0, factors * optima[:, None], thrown)
    tree = starts[:, :, :n_tree]
    np.maximum(tree, MARGIN, out=tree)
    if rooted:
        tree[:, :, :-1] = np.minimum(tree[:, :, :-1], 1 - MARGIN)
    for part in likelihood.parts:
        model = starts[:, :, part.values]
        for shares in (model[:, :, group] for group in part.layout.ratio_groups):
            np.maximum(shares / shares.sum(axis=2, keepdims=True), MARGIN, out=shares)
    return starts


@lru_cache(maxsize=256)
def _throws(n_tree: int, rooted: bool, layouts: tuple[Layout, ...]) -> tuple[Array, Array]:
    """For each distant start and parameter, a factor on the fitted value, and a value to take
    its place where that factor is 0."""
    # For each model value: the power of a uniform number that throws it, and its high end, if it
    # is tried at both ends. A rate is high beside the others.
    throws: list[tuple[float, float]] = []
    for layout in layouts:
        throws += [(6, 100)] * layout.rates.stop
        throws += [(1, 0)] * (layout.frequencies.stop - layout.frequencies.start)
        throws += [(free.skew, 1) for free in layout.free_variation]
    skews, highs = np.reshape(throws, (-1, 2)).T
    random, n = np.random.default_rng(0), n_tree + len(throws)  # the same every time
    lengths = slice(n_tree - 1 if rooted else 0, n_tree)
    keep_model = (np.arange(n) >= n_tree).astype(float)
    stretch_tree = 1 - keep_model
    stretch_tree[lengths] = 10
    blocks = [np.tile(keep_model, (min(3 * n_tree // 2, 16), 1))]
    if throws:
        blocks += [np.tile(stretch_tree, (8, 1)), np.zeros((min(2 * n, 24), n))]
    factors = np.vstack(blocks)

    values = random.random(factors.shape)
    values[:, : lengths.start] **= 2
    values[:, lengths] = 0.03 * 400 ** values[:, lengths]
    if not rooted:
        values[:, lengths] *= random.random((len(values), n_tree)) > 0.25
    values[:, n_tree:] = random.random((len(values), len(throws))) ** skews

    # Each of the model's values at either end, with the others as fitted and the tree stretched.
    places = np.flatnonzero(highs)
    single = np.arange(n) == n_tree + np.tile(places, 2)[:, None]
    ends = np.concatenate([np.zeros(len(places)), highs[places]])
    return (
        np.vstack([factors, np.where(single, 0, keep_model + stretch_tree)]),
        np.vstack([values, np.where(single, ends[:, None], 0)]),
    )

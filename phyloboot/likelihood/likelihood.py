"""The likelihood of one topology, for any number of weight vectors.

This is the only door to the compiled objective.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from phyloboot import _core
from phyloboot.alignments.patterns import Patterns
from phyloboot.arrays import Array, Flags, Indices
from phyloboot.caching import cached_property
from phyloboot.errors import InputError
from phyloboot.likelihood.ascertainment import Constants, constants_of
from phyloboot.limits import LEAST_CHANCE, MAX_TAXA_TIMES_PATTERNS, check_limit, check_memory
from phyloboot.models.model import Model
from phyloboot.models.parameters import Layout, layout_of
from phyloboot.trees.topology import Topology

MAX_LENGTH = 50.0
# A likelihood of lower cost needs too little memory to be worth a check.
SMALL = 6000
# The mean of the sites' rates once they are capped at 1, under gamma rates with an alpha near 1.
USUAL_CAPPED_RATE = 0.65


class Part(NamedTuple):
    """Some of the data, with a model of their own."""

    patterns: Patterns
    layout: Layout
    columns: slice  # of its patterns in a row of weights
    values: slice  # of its model's free values in a row of parameters
    constants: Constants | None  # if the model conditions on columns that vary

    def frequencies(self, weights: Array) -> Array:
        """Counted under each row of all parts' weights, or one row of given ones."""
        if self.layout.given_frequencies is not None:
            return self.layout.given_frequencies
        own = np.ascontiguousarray(weights[:, self.columns])
        if self.constants:
            own = own * (self.constants.groups >= 0)
        return self.layout.from_counted(self.patterns.frequencies(own))


class Evaluation(NamedTuple):
    """A row for each point. What was not asked for is None."""

    log_likelihoods: Array
    gradients: Array
    variances: Array  # a rough sampling variance of each parameter
    pattern_log_likelihoods: Array


class Optima(NamedTuple):
    """A row for each fit."""

    parameters: Array
    log_likelihoods: Array
    converged: Flags

    def take(self, rows: Indices) -> Optima:
        return Optima(
            self.parameters.take(rows, axis=0),
            self.log_likelihoods.take(rows),
            self.converged.take(rows),
        )

    def improve(self, rows: Indices, again: Optima) -> None:
        """Take those of the new fits of these rows that are better."""
        better = ~(again.log_likelihoods < self.log_likelihoods[rows] + 1e-7)
        for ours, theirs in zip(self, again, strict=True):
            ours[rows[better]] = theirs[better]


class Rearranged(NamedTuple):
    """An unrooted binary tree as the search holds it: tips first, and one parent of -1."""

    parents: Indices
    lengths: Array
    log_likelihood: float = -np.inf  # good to a few decimals
    n_moves: int = 0


class Likelihood:
    """`patterns` may be folded, but no further than the model's symmetry allows. `more_parts` are
    further tables of the same taxa, each with its own model, on the same branch lengths.

    The parameters are the topology's branch lengths, and then each model's free values.
    A rooted topology means a clock: it has each clade's age as a fraction of its parent's,
    and then the root's age. `fixed` holds the tree's parameters, if only the model is to be fitted;
    with any list there, free rates keep their mean of 1 throughout a fit.
    Under +ASC, patterns that could be constant are ignored, and lnL is exact where a column varies
    with at least the `least_chance`.

    Methods take rows of parameters and rows of weights. Where one array has fewer rows, each of
    them serves equally many of the other's in succession. `alone` takes the problems one at a
    time, which is quicker where they are too few to fill a vector's lanes.
    """

    def __init__(
        self,
        patterns: Patterns,
        topology: Topology,
        model: Model,
        fixed: list[float] | None = None,
        more_parts: Sequence[tuple[Patterns, Model]] = (),
        least_chance: float = LEAST_CHANCE,
    ) -> None:
        self.patterns, self.topology, self.model, self.fixed = patterns, topology, model, fixed
        self.more_parts, self.least_chance = more_parts, least_chance
        self.n_tree_parameters = topology.n_parameters
        self.parts: list[Part] = []
        compiled, n_columns, n_values = [], 0, self.n_tree_parameters
        for table, its_model in ((patterns, model), *more_parts):
            layout = layout_of(its_model, fixed is None and not more_parts)
            alphabet = table.alphabet
            if alphabet.states != its_model.family.alphabet.states:
                raise InputError(f"{its_model} is no model for {alphabet.description}.")
            check_limit(table.states.size, MAX_TAXA_TIMES_PATTERNS, "taxa times site patterns")
            tree = _core.CompiledTree(topology.parents, table.states, alphabet.n_codes)
            constants = condition = None
            if its_model.ascertainment:
                constants = constants_of(table, its_model.ascertainment)
                unseen = _core.CompiledTree(
                    topology.parents, constants.codes, alphabet.n_codes, rescales=False
                )
                condition = unseen, constants.groups, least_chance
            shared, sets = table.shared_codes, alphabet.state_sets
            compiled.append((tree, shared, sets, layout.compiled, n_values, condition))
            columns = slice(n_columns, n_columns := n_columns + len(table.weights))
            values = slice(n_values, n_values := n_values + layout.size)
            self.parts.append(Part(table, layout, columns, values, constants))
        layouts = tuple([part.layout for part in self.parts])
        self.lower, self.upper = _bounds(self.n_tree_parameters, topology.rooted, layouts)
        if fixed is not None:
            self.lower, self.upper = (
                np.r_[fixed, x[len(fixed) :]] for x in (self.lower, self.upper)
            )
        self._compiled = _core.CompiledObjective(compiled, topology.rooted, self.lower, self.upper)
        self.cost = self._compiled.cost  # of one evaluation, in slot updates
        if self.cost > SMALL:
            cure = "Use fewer taxa, sites or gamma categories."
            check_memory(self._compiled.workspace_bytes, f"The likelihood under {model}", cure)

    def __reduce__(self) -> tuple[Any, ...]:
        arguments = (self.model, self.fixed, self.more_parts, self.least_chance)
        return Likelihood, (self.patterns, self.topology, *arguments)

    @property
    def weights(self) -> Array:
        """The tables' own, as one row."""
        if not self.more_parts:
            return self.patterns.weights[None]
        return np.concatenate([part.patterns.weights for part in self.parts])[None]

    @property
    def variable(self) -> Flags:
        """Whether each pattern needs a substitution."""
        if not self.more_parts:
            return self.patterns.variable
        return np.concatenate([part.patterns.variable for part in self.parts])

    @cached_property
    def has_two_modes(self) -> bool:
        return any(part.layout.has_two_modes for part in self.parts)

    def evaluate(
        self,
        points: Array,
        weights: Array,
        *,
        gradients: bool = False,
        variances: bool = False,
        patterns: bool = False,
        alone: bool = False,
    ) -> Evaluation:
        found = self._compiled.evaluate(
            points,
            weights,
            self._frequencies(weights),
            gradients=gradients,
            variances=variances,
            patterns=patterns,
            alone=alone,
        )
        return Evaluation(*found)

    def maximize(
        self,
        starts: Array,
        weights: Array,
        *,
        covariances: Array | None = None,
        scores: Array | None = None,
        brent: bool = False,
        slack: float = 0.0,
        goal: float | Array | None = None,
        alone: bool = False,
    ) -> Optima:
        """The local optimum that each start leads to. `starts.best_optima` chooses the starts too.

        `covariances` is the flattened inverse curvature at starts that are near an optimum, and
        `scores` each pattern's gradient there, which saves an evaluation. With `slack`, that much
        lnL may be left. A fit that cannot reach its `goal` is given up.
        """
        found = self._compiled.maximize(
            starts,
            weights,
            self._frequencies(weights),
            covariances=covariances,
            scores=scores,
            brent=brent,
            slack=slack,
            goal=goal,
            alone=alone,
        )
        optima = Optima(*found)
        if self.parts[0].layout.unscaled and len(rows := self._rescale(optima.parameters)):
            # A length has passed its bound, and the rest must make the best of that.
            own = weights[rows // (len(optima.parameters) // len(weights))]
            again = self._with_scaled_rates.maximize(
                optima.parameters[rows], own, slack=slack, alone=alone
            )
            self._rescale(again.parameters, with_tree=False)
            for ours, theirs in zip(optima, again, strict=True):
                ours[rows] = theirs
        return optima

    @property
    def tree_scale(self) -> slice:
        """The parameters that are in substitutions per site."""
        return slice(
            self.n_tree_parameters - 1 if self.topology.rooted else 0, self.n_tree_parameters
        )

    def _rescale(self, parameters: Array, with_tree: bool = True) -> Indices:
        """Give free rates their mean of 1 again, and the tree what that takes from them.

        Returns the rows in which a length had to be cut.
        """
        layout, values = self.parts[0].layout, parameters[:, self.parts[0].values]
        rates, lengths = values[:, layout.unscaled], parameters[:, self.tree_scale]
        means = layout.mean_rates(values)[:, None]
        rates[:] = np.divide(rates, means, out=np.ones_like(rates), where=means > 0)
        if with_tree:
            lengths *= means
        cut = np.flatnonzero((lengths > MAX_LENGTH).any(axis=1))
        np.clip(parameters, self.lower, self.upper, out=parameters)
        return cut

    @cached_property
    def _with_scaled_rates(self) -> Likelihood:
        return Likelihood(self.patterns, self.topology, self.model, fixed=[])

    def rearrange(
        self,
        tree: Rearranged,
        parameters: Array,
        weights: Array,
        random: np.random.BitGenerator,
        settings: dict[str, float],
        **effort: int,
    ) -> Rearranged:
        """Improve any tree of these taxa, under the model values among `parameters`.

        `settings` and `effort` are as `_core.rearrange` takes them.
        """
        if self.cost > SMALL:
            n_bytes = _core.search_bytes(self._compiled, settings)
            check_memory(n_bytes, "The search", "Use fewer taxa or sites.")
        found = _core.rearrange(
            self._compiled,
            parameters[None],
            weights,
            self._frequencies(weights),
            tree.parents,
            tree.lengths,
            random,
            settings,
            **effort,
        )
        return Rearranged(*found)

    def pattern_log_likelihoods(self, parameters: Array, weights: Array) -> Array:
        """(rows of parameters, patterns). The weights matter only for counted frequencies."""
        return self.evaluate(parameters, weights, patterns=True).pattern_log_likelihoods

    def estimates(self, parameters: Array, weights: Array, part: int = 0) -> dict[str, Array]:
        """A part's fitted and counted values, for each row."""
        chosen = self.parts[part]
        return chosen.layout.estimates(parameters[:, chosen.values], chosen.frequencies(weights))

    def branch_lengths(self, parameters: Array) -> Array:
        """Along the last axis, in the order of the topology's branches."""
        if not self.topology.rooted:
            return parameters[..., : self.n_tree_parameters]
        rows = np.ascontiguousarray(parameters).reshape(-1, parameters.shape[-1])
        return self._compiled.branch_lengths(rows).reshape(*parameters.shape[:-1], -1)

    def typical_lengths(self, parameters: Array) -> Array:
        """For judging saturation. Under free rates a few sites may be so fast that they make up
        most of every length, while the others have changed little."""
        lengths, part = self.branch_lengths(parameters), self.parts[0]
        if not part.layout.unscaled:
            return lengths
        capped = part.layout.mean_rates(np.minimum(parameters[..., part.values], 1))
        return lengths * np.minimum(capped / USUAL_CAPPED_RATE, 1)[..., None]

    def of_row(self, weights: Array) -> Likelihood:
        """On tables of just the patterns that this row of weights has."""
        (table, model), *others = (
            (part.patterns.used_by(weights[part.columns]), part.layout.model) for part in self.parts
        )
        return Likelihood(table, self.topology, model, self.fixed, others)

    def without_clock(self) -> Likelihood:
        """The same, with a parameter for each branch's length."""
        if not self.topology.rooted:
            return self
        shape = replace(self.topology, rooted=False)
        return Likelihood(self.patterns, shape, self.model, more_parts=self.more_parts)

    def _frequencies(self, weights: Array) -> Array:
        if not self.more_parts:
            return self.parts[0].frequencies(weights)
        by_part = [part.frequencies(weights) for part in self.parts]
        return np.hstack([np.broadcast_to(x, (len(weights), x.shape[1])) for x in by_part])


@lru_cache(maxsize=256)
def _bounds(n_tree: int, rooted: bool, layouts: tuple[Layout, ...]) -> tuple[Array, Array]:
    tree = [(0.0, 1.0 if rooted else MAX_LENGTH)] * (n_tree - 1) + [(0.0, MAX_LENGTH)]
    bounds = np.array(tree + [pair for layout in layouts for pair in layout.bounds]).T.copy()
    bounds.flags.writeable = False
    return bounds[0], bounds[1]


class Entrant(NamedTuple):
    """A candidate in a race, with one start for each parent data set."""

    tree: int
    splits: list[int]  # for each tree parameter, the number of its inner branch's split, or -1
    starts: Array
    covariances: Array | None = None
    scores: Array | None = None  # each pattern's gradient at the start


class Standings(NamedTuple):
    """(rows of weights, trees)"""

    shares: Array  # of each row's vote
    log_likelihoods: Array  # as far as each fit had come when it had won or lost


def race(
    likelihoods: Sequence[Likelihood],
    entrants: Sequence[Entrant],
    weights: Array,
    *,
    brent: bool,
    slack: float,
    doubt: float,
) -> Standings:
    """Fit trees of the same data only as far as it takes to tell the best on each row."""
    found = _core.race(
        [(tree, likelihoods[tree]._compiled, *rest) for tree, *rest in entrants],
        len(likelihoods),
        weights,
        likelihoods[0]._frequencies(weights),
        brent=brent,
        slack=slack,
        doubt=doubt,
    )
    return Standings(*found)

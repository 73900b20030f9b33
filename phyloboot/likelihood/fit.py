"""One alignment on one topology: the fit, and the likelihood at given values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from phyloboot.alignments.alignment import Alignment
from phyloboot.arrays import Array
from phyloboot.caching import cached_property
from phyloboot.errors import InputError
from phyloboot.likelihood.diagnostics import fit_warnings, overlap_warning
from phyloboot.likelihood.likelihood import Likelihood, Optima
from phyloboot.likelihood.starts import best_optima
from phyloboot.limits import LEAST_CHANCE
from phyloboot.models.model import Model
from phyloboot.parallel import Workers
from phyloboot.records import Displayed
from phyloboot.run import Run
from phyloboot.theory.selection import winning_shares
from phyloboot.trees.topology import Topology, shortest_branch
from phyloboot.trees.tree import Tree

# Below this many taxa times patterns, a fit is mostly Python, and threads would only slow it.
WORTH_A_THREAD = 500


@dataclass(frozen=True, eq=False, repr=False)
class TreeFit:
    """A topology with its lengths and model fitted to a table of patterns."""

    likelihood: Likelihood
    optimum: Array
    log_likelihood: float
    converged: bool

    @staticmethod
    def first_of(likelihood: Likelihood, optima: Optima) -> TreeFit:
        value, converged = float(optima.log_likelihoods[0]), bool(optima.converged[0])
        return TreeFit(likelihood, optima.parameters[0], value, converged)

    @property
    def optima(self) -> Optima:
        """As a batch of one."""
        values = (self.optimum, self.log_likelihood, self.converged)
        return Optima(*(np.array([value]) for value in values))

    @property
    def topology(self) -> Topology:
        return self.likelihood.topology

    @property
    def lengths(self) -> Array:
        """In the order of `topology.branches`."""
        return self.likelihood.branch_lengths(self.optimum)

    @property
    def resolved_part(self) -> Topology:
        """The topology without its branches of length 0."""
        n_sites, model = self.likelihood.patterns.n_sites, self.likelihood.model
        shortest = shortest_branch(n_sites, ascertained=model.ascertainment)
        return self.topology.collapsed(self.lengths.tolist(), shortest)[0]

    def lengths_on(self, other: Topology) -> Array:
        """For another resolution of the branches of length 0."""
        by_clade = dict(zip(self.topology.branches, self.lengths.tolist(), strict=True))
        return np.array([by_clade.get(clade, 0.0) for clade in other.branches])

    @property
    def model_values(self) -> Array:
        return self.optimum[self.likelihood.n_tree_parameters :]

    @cached_property
    def model_with_values(self) -> Model:
        likelihood = self.likelihood
        found = likelihood.estimates(self.optimum[None], likelihood.patterns.weights[None])
        return likelihood.model.with_values({name: float(x[0]) for name, x in found.items()})

    def of(self, alignment: Alignment) -> Fit:
        return Fit(self.likelihood, self.optimum, self.log_likelihood, self.converged, alignment)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(TreeFit, Displayed):
    """The maximum-likelihood branch lengths and model parameters of one topology."""

    alignment: Alignment
    report = "fit"

    @cached_property
    def branch_lengths(self) -> list[float]:
        return self.lengths.tolist()

    @cached_property
    def tree(self) -> Tree:
        return self.topology.to_tree(self.alignment.taxa, self.branch_lengths)

    @property
    def model(self) -> str:
        """The model string, with its free parameters left free."""
        return str(self.likelihood.model)

    @property
    def fitted_model(self) -> str:
        """The model string with every value in braces."""
        return str(self.model_with_values)

    @property
    def parameters(self) -> dict[str, float]:
        return self.model_with_values.parameters

    @property
    def n_parameters(self) -> int:
        return self.likelihood.n_tree_parameters + self.likelihood.model.n_free_parameters

    @cached_property
    def pattern_log_likelihoods(self) -> Array:
        """For each pattern of `likelihood.patterns`."""
        weights = self.likelihood.patterns.weights
        return self.likelihood.pattern_log_likelihoods(self.optimum[None], weights[None])[0]

    @property
    def unfolded_log_likelihoods(self) -> Array:
        """For each of `alignment.patterns`."""
        values, patterns = self.pattern_log_likelihoods, self.likelihood.patterns
        return values if patterns is self.alignment.patterns else values[patterns.of_column]

    @cached_property
    def site_log_likelihoods(self) -> Array:
        """For each column of the alignment; or for each site, where their order is known."""
        by_column = self.unfolded_log_likelihoods[self.alignment.patterns.of_column]
        return (
            by_column if self.alignment.order is None else by_column[self.alignment.site_columns()]
        )

    @property
    def left_out(self) -> list[str]:
        return list(self.alignment.left_out)

    @property
    def warnings(self) -> list[str]:
        patterns = self.likelihood.patterns
        return [
            *self.alignment.notes,
            *fit_warnings(self.likelihood, self.optima, patterns.weights[None]),
            *overlap_warning(self.likelihood, self.optima),
        ]

    def __repr__(self) -> str:
        return f"<Fit of {self.fitted_model}, lnL {self.log_likelihood:.4f}: {self.tree}>"


def check_possible(alignment: Alignment, model: Model) -> None:
    if alignment.n_taxa < 2:
        raise InputError("The alignment has one sequence. A tree needs at least two.")
    model.require_possible(alignment.patterns.states, alignment.patterns.weights)


def likelihood_of(
    alignment: Alignment, topology: Topology, model: Model, least_chance: float = LEAST_CHANCE
) -> Likelihood:
    check_possible(alignment, model)
    patterns = alignment.patterns.fold(model.symmetry)
    return Likelihood(patterns, topology, model, least_chance=least_chance)


def fit_topology(alignment: Alignment, model: Model, brent: bool, topology: Topology) -> Fit:
    likelihood = likelihood_of(alignment, topology, model)
    optima = best_optima(likelihood, likelihood.weights, brent=brent)
    value = float(optima.log_likelihoods[0])
    if not value > -np.inf:
        raise InputError(
            f"The alignment is impossible under {model}: it needs a change whose rate is fixed "
            "at 0. Free that value."
        )
    return Fit(likelihood, optima.parameters[0], value, bool(optima.converged[0]), alignment)


def fit_topologies(
    alignment: Alignment, model: Model, topologies: Sequence[Topology], run: Run, stage: str = ""
) -> list[Fit]:
    """Progress is reported if the stage has a name."""
    small = alignment.patterns.fold(model.symmetry).states.size < WORTH_A_THREAD
    # A fit holds its alignment, which is not worth sending to a cluster and back.
    workers = Workers(1 if small or len(topologies) < 2 else run.workers.count)
    fitting = workers.map(partial(fit_topology, alignment, model, run.brent), topologies)
    return list(run.workers.track(stage, fitting, len(topologies)) if stage else fitting)


def evaluate_tree(alignment: Alignment, model: Model, tree: Tree) -> Fit:
    """The likelihood at the tree's lengths and the model's values; nothing is optimised."""
    model.require_values("The likelihood", may_count=True)
    taxa = alignment.patterns.taxa
    topology = Topology.of_tree(tree, taxa, rooted=False)
    likelihood = likelihood_of(alignment, topology, model, least_chance=1e-200)
    lengths = np.array([topology.lengths_in(tree, taxa)])
    value = likelihood.evaluate(lengths, likelihood.weights, alone=True).log_likelihoods[0]
    return Fit(likelihood, lengths[0], float(value), True, alignment)


def tied_for_best(fits: Sequence[Fit]) -> list[Fit]:
    """In an order that does not depend on the order of the fits."""
    shares = winning_shares(np.array([[fit.log_likelihood for fit in fits]]))[0]
    tied = [fit for fit, share in zip(fits, shares, strict=True) if share]
    return sorted(tied, key=lambda fit: fit.topology)

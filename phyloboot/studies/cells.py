"""The work of one cell: simulate a chunk of data sets, and analyse each."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from phyloboot import _core
from phyloboot.alignments.patterns import Patterns
from phyloboot.arrays import Array
from phyloboot.comparison.posterior import batch_posteriors, has_posterior
from phyloboot.likelihood.batch import Batch, Guides
from phyloboot.likelihood.diagnostics import saturated_branches
from phyloboot.models.model import Model
from phyloboot.models.parameters import MIN_FREQUENCY, layout_of, rate_matrix
from phyloboot.simulation.probabilities import expected_patterns, has_few_patterns
from phyloboot.simulation.source import PatternSource
from phyloboot.studies.specification import Cell, Study
from phyloboot.support.batch import batch_supports
from phyloboot.trees.topology import Topology

Columns = dict[str, NDArray[Any]]
# What a data set costs on each candidate, in bootstrap replicates. Chunks are sized by it.
FIT_COST, POSTERIOR_COST = 5, 500


def status_of(constant: ArrayLike, converged: ArrayLike, saturated: ArrayLike) -> NDArray[np.str_]:
    """Of one data set or of many: the first fault that applies."""
    faults = [np.asarray(constant), np.logical_not(converged), np.asarray(saturated)]
    return np.select(faults, ["no_variation", "not_converged", "saturated"], "ok")


def length_names(topology: Topology, taxa: tuple[str, ...]) -> list[str]:
    """Inner branches are numbered by the size of their clade, and then by its taxa."""
    inner = [f"length_inner{number}" for number in range(1, len(topology.clades) + 1)]
    tips = [f"length_tip_{n}" if n.startswith(("inner", "tip_")) else f"length_{n}" for n in taxa]
    return tips + (["length_inner"] if len(inner) == 1 else inner)


def estimates(batch: Batch) -> Columns:
    """Each candidate's branch lengths and model parameters, with its number as a suffix."""
    columns: Columns = {}
    for tree, (likelihood, optima) in enumerate(zip(batch.likelihoods, batch.optima, strict=True)):
        names = length_names(likelihood.topology, likelihood.patterns.taxa)
        values = dict(zip(names, batch.lengths(tree).T, strict=True))
        values |= likelihood.estimates(optima.parameters, batch.weights)
        columns |= {f"{name}_{tree + 1}": column for name, column in values.items()}
    return columns


def true_splits(cell: Cell, taxa: tuple[str, ...], rooted: bool = False) -> list[int]:
    """Those of the generating tree's inner branches that have a length."""
    tree = cell.evolver.tree
    shape = Topology.of_tree(tree, taxa, rooted)
    lengths = shape.lengths_in(tree, taxa)[len(taxa) :]
    return [clade for clade, length in zip(shape.clades, lengths, strict=True) if length]


def true_parameters(truth: Model, model: Model) -> dict[str, float]:
    """What the parameters of `model` are under `truth`, where they have a meaning there."""
    values = dict(zip(truth.family.frequency_names, truth.frequencies or (), strict=True))
    values |= {"p_invariable": 0.0} | _true_rates(truth, model)
    for term in truth.variation:
        if term.values.keys() <= set(layout_of(model).names):  # +R3's classes are not +R2's
            values |= {name: truth.parameters[name] for name in term.values}
    return values


def _true_rates(truth: Model, model: Model) -> dict[str, float]:
    """The rates of `model`'s family that give the true rate matrix, if there are any."""
    family = model.family
    if family == truth.family:
        return dict(zip(family.rate_names, truth.rates or (), strict=True))
    if not family.rate_names:
        return {}
    pi = np.maximum(truth.frequencies or (), MIN_FREQUENCY)
    matrix = rate_matrix(replace(truth, frequency_source="given", frequencies=tuple(pi)))
    exchange = (matrix / pi)[np.triu_indices(len(pi), 1)]
    exchange /= exchange[-1]
    rates = [exchange[family.rate_classes.index(c)] for c in range(len(family.rate_names) + 1)]
    if family.name == "F84" or not np.allclose(exchange, np.take(rates, family.rate_classes)):
        return {}
    return dict(zip(family.rate_names, rates[1:], strict=True))


def numbered(name: str, values: Array) -> Columns:
    return {f"{name}_{number}": column for number, column in enumerate(values.T, start=1)}


class CellJob:
    """Picklable, so that chunks can run anywhere."""

    def __init__(self, study: Study, cell: Cell, seed: int, brent: bool) -> None:
        self.cell, self.seed, self.brent = cell, seed, brent
        self.datasets, self.replicates, self.taxa = study.datasets, study.replicates, study.taxa
        self.topologies = study.candidates.topologies
        self.priors = study.priors if has_posterior(cell.model, self.topologies) else None
        self.guides: Guides | None = None
        self.theory: dict[str, float] = {}
        self.true_values = dict(self._true_values())
        self.source = PatternSource(cell.evolver, cell.sites)
        if has_few_patterns(len(self.taxa), cell.model.alphabet):
            evolver = cell.evolver
            self._fit_expectation(
                self.source.table or expected_patterns(evolver.tree, evolver.model)
            )
        splits = set(true_splits(cell, self.taxa, study.candidates.clock))
        truths = (n for n, tree in enumerate(self.topologies, 1) if set(tree.clades) == splits)
        self.theory["true_candidate"] = next(truths, np.nan)
        work = FIT_COST + study.replicates + (POSTERIOR_COST if study.priors else 0)
        self.size = self.source.batch_size(cell.model.symmetry, len(self.topologies) * work)

    @staticmethod
    def column_names(study: Study) -> list[str]:
        """All that `analyze` may give in any cell, but for the number and the status."""
        numbers = range(1, len(study.candidates.topologies) + 1)
        measures = ["log_likelihood", "win"]
        if study.replicates:
            measures.append("support")
        if study.priors:
            measures.append("posterior")
        parameters = dict.fromkeys(n for cell in study.cells for n in layout_of(cell.model).names)
        return [
            *(f"{measure}_{number}" for measure in measures for number in numbers),
            *(
                f"{name}_{number}"
                for number, topology in zip(numbers, study.candidates.topologies, strict=True)
                for name in (*length_names(topology, study.taxa), *parameters)
            ),
        ]

    def _fit_expectation(self, expected: Patterns) -> None:
        """Pseudo-true values: the fit to the exact pattern probabilities."""
        model, folded = self.cell.model, expected.fold(self.cell.model.symmetry)
        scale = 1e7  # sites, so that the optimiser's precision of 1e-8 in lnL goes far
        batch = Batch.fit(folded, scale * folded.weights[None], model, self.topologies)
        possible = expected.weights[expected.weights > 0]
        divergences = np.maximum(possible @ np.log(possible) - batch.log_likelihoods / scale, 0)
        columns = numbered("kl_divergence", divergences)
        columns |= {f"pseudo_true_{name}": column for name, column in estimates(batch).items()}
        self.theory = {name: float(column[0]) for name, column in columns.items()}
        self.guides = replace(batch, weights=self.cell.sites * folded.weights[None]).guides(
            same_table=self.source.table is not None
        )

    def analyze(self, start: int) -> Columns:
        """The data sets of the chunk that starts at this one, counting from 0."""
        numbers, model = range(start, min(start + self.size, self.datasets)), self.cell.model
        patterns, weights = self.source.draw(self.seed, numbers, model.symmetry)
        batch = Batch.fit(patterns, weights, model, self.topologies, self.guides, self.brent)
        wins = batch.wins
        saturated = np.zeros(len(weights), bool)
        for likelihood, optima, won in zip(
            batch.likelihoods, batch.optima, wins.T > 0, strict=True
        ):
            if (branches := saturated_branches(likelihood, optima, weights)).any():
                saturated |= won & branches.any(axis=1)
        constant = _core.weighted_means(weights, patterns.variable) == 0
        columns = {
            "dataset": np.array(numbers) + 1,
            "status": status_of(constant, batch.converged, saturated),
            **numbered("log_likelihood", batch.log_likelihoods),
            **numbered("win", wins),
        }
        if self.replicates:
            streams = self.source.analysis_streams(self.seed)
            columns |= numbered("support", batch_supports(batch, self.replicates, streams, numbers))
        if self.priors:
            columns |= numbered("posterior", batch_posteriors(batch, self.priors))
        return columns | estimates(batch)

    def _true_values(self) -> Iterator[tuple[str, float]]:
        """What each estimate is in the generating tree and model, where it has a meaning there."""
        tree, truth = self.cell.evolver.tree, self.cell.evolver.model
        values = true_parameters(truth, self.cell.model)
        for number, topology in enumerate(self.topologies, start=1):
            shape = Topology.of_tree(tree, self.taxa, topology.rooted)
            lengths = dict(zip(shape.branches, shape.lengths_in(tree, self.taxa), strict=True))
            for name, clade in zip(
                length_names(topology, self.taxa), topology.branches, strict=True
            ):
                yield f"{name}_{number}", lengths.get(clade, 0.0)
            yield from ((f"{name}_{number}", value) for name, value in values.items())

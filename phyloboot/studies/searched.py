"""The work of a cell whose trees are too large to enumerate: a search on each data set."""

from __future__ import annotations

from collections import Counter

import numpy as np

from phyloboot.likelihood.diagnostics import saturated_branches
from phyloboot.models.parameters import layout_of
from phyloboot.parallel import Workers
from phyloboot.search.searcher import Searcher
from phyloboot.simulation.source import PatternSource
from phyloboot.studies.cells import Columns, status_of, true_parameters, true_splits
from phyloboot.studies.specification import Cell, Study
from phyloboot.support.searched import Replicates
from phyloboot.trees.splits import resolved_at_random
from phyloboot.trees.topology import members


class SearchJob:
    size = 1

    def __init__(self, study: Study, cell: Cell, seed: int, brent: bool) -> None:
        self.cell, self.seed, self.brent = cell, seed, brent
        self.taxa, self.replicates = study.taxa, study.replicates
        self.source, self.binary = PatternSource(cell.evolver, cell.sites), study.binary
        self.splits = true_splits(cell, study.taxa)
        self.true_values = true_parameters(cell.evolver.model, cell.model)
        self.theory = {
            f"split_{number}": ",".join(members(clade, study.taxa))
            for number, clade in enumerate(self.splits, start=1)
        }

    @staticmethod
    def column_names(study: Study) -> list[str]:
        count = max(len(true_splits(cell, study.taxa)) for cell in study.cells)
        measures = ["split_found", "split_support"] if study.replicates else ["split_found"]
        parameters = dict.fromkeys(n for cell in study.cells for n in layout_of(cell.model).names)
        splits = [f"{measure}_{number + 1}" for measure in measures for number in range(count)]
        return ["log_likelihood", "distance", *splits, *parameters, "best_tree"]

    def analyze(self, start: int) -> Columns:
        cell, random = self.cell, self.source.analysis_streams(self.seed)(start)
        patterns, counts = self.source.draw(self.seed, range(start, start + 1), cell.model.symmetry)
        cell.model.require_possible(patterns.states, counts)
        searcher = Searcher(patterns, cell.model, self.brent)
        found = searcher.search(searcher.first_tree(random), int(random.random_raw()), Workers())[0]
        generator = np.random.Generator(random)
        resolved = resolved_at_random(found.resolved_part, generator)
        best = resolved if self.binary else found.resolved_part
        saturated = saturated_branches(found.likelihood, found.optima, searcher.weights).any()
        row = {
            "dataset": start + 1,
            "status": status_of(not patterns.variable.any(), found.converged, saturated),
            "log_likelihood": found.log_likelihood,
            "distance": float(len(set(best.clades).symmetric_difference(self.splits))),
            "best_tree": best.to_tree(self.taxa, found.lengths_on(best).tolist()).newick,
        }
        source = Replicates.of(found, self.brent)
        wins = Counter[int]()
        for _ in range(self.replicates):
            wins.update(resolved_at_random(source.search(random).resolved_part, generator).clades)
        for number, clade in enumerate(self.splits, start=1):
            row[f"split_found_{number}"] = float(clade in best.clades)
            if self.replicates:
                row[f"split_support_{number}"] = wins[clade] / self.replicates
        estimates = found.likelihood.estimates(found.optimum[None], searcher.weights)
        return {name: np.array([value]) for name, value in row.items()} | estimates

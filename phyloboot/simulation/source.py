"""Simulated data as weights over a pattern table."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from phyloboot import _core
from phyloboot.alignment import Alignment
from phyloboot.patterns import Array, Patterns, Symmetry
from phyloboot.simulation.evolution import CODES, Evolver
from phyloboot.simulation.probabilities import expected_patterns

MAX_TAXA_WITHOUT_SEQUENCES = 6


class PatternSource:
    """On a small tree, counts come straight from the exact probabilities, folded by `symmetry`.

    `gaps` marks the (tips, sites) that are to be missing.
    """

    def __init__(
        self,
        evolver: Evolver,
        n_sites: int,
        symmetry: Symmetry = "none",
        gaps: NDArray[np.bool_] | None = None,
    ) -> None:
        self.evolver, self.n_sites, self.gaps = evolver, n_sites, gaps
        self.table = None
        if len(evolver.tree.taxa) <= MAX_TAXA_WITHOUT_SEQUENCES and gaps is None:
            self.table = expected_patterns(evolver.tree, evolver.model).fold(symmetry)

    def batch_size(self, cost_per_pattern: int) -> int:
        """How many data sets to draw at once. Those made of sequences share too few patterns."""
        if self.table is None:
            return 1
        return max(2_000_000 // (len(self.table.weights) * cost_per_pattern), 1)

    def draw(self, random: np.random.BitGenerator, count: int) -> tuple[Patterns, Array]:
        if self.table is not None:
            return self.table, _core.Sampler(self.table.weights, self.n_sites, count).draw(
                random, count
            )
        states = self.evolver.evolve(random, self.n_sites, CODES)[0]
        if self.gaps is not None:
            states[self.gaps] = 15
        patterns = Alignment(self.evolver.tree.taxa, states).patterns
        return patterns, patterns.weights[None]

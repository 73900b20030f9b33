"""Numbered data sets, as weights over a pattern table."""

from __future__ import annotations

import hashlib
from typing import get_args

import numpy as np
from numpy.typing import NDArray

from phyloboot import _core
from phyloboot.alignments.patterns import Patterns
from phyloboot.alphabets import Symmetry
from phyloboot.arrays import Array, Indices
from phyloboot.caching import cached_property
from phyloboot.simulation.evolution import Evolver
from phyloboot.simulation.probabilities import expected_patterns, has_few_patterns
from phyloboot.streams import KeyedStreams
from phyloboot.trees.topology import Topology

MAX_TAXA_WITHOUT_SEQUENCES = 6
SETS_PER_STREAM = 64
DRAWING, UNFOLDING, ANALYSIS = range(3)  # what a stream is for


class PatternSource:
    """A data set follows from the seed, the tree, the model, the sites and its number alone.

    On a small tree, counts come straight from the exact probabilities. `gaps` marks the sites
    that are to be missing, with a row for each taxon in the order of their names.
    """

    def __init__(
        self, evolver: Evolver, n_sites: int, gaps: NDArray[np.bool_] | None = None
    ) -> None:
        # The process is reversible, so neither the root nor the way the tree is written counts.
        self.taxa, self.n_sites, self.gaps = tuple(sorted(evolver.tree.taxa)), n_sites, gaps
        shape = Topology.of_tree(evolver.tree, self.taxa, rooted=False)
        lengths = [float(f"{length:.12g}") for length in shape.lengths_in(evolver.tree, self.taxa)]
        self.evolver = Evolver(shape.to_tree(self.taxa, lengths), evolver.model)
        settings = f"{self.evolver.tree} {evolver.model} {n_sites}"
        self.key = int.from_bytes(hashlib.sha256(settings.encode()).digest()[:8])
        self.table = None
        is_small = has_few_patterns(len(self.taxa), evolver.alphabet, MAX_TAXA_WITHOUT_SEQUENCES)
        if is_small and gaps is None:
            self.table = expected_patterns(self.evolver.tree, evolver.model)
            self._folded = self.table.fold(evolver.model.symmetry)
            self._sampler = _core.Sampler(self._folded.weights, n_sites, 16 * SETS_PER_STREAM)

    def batch_size(self, symmetry: Symmetry, cost_per_pattern: int) -> int:
        """How many data sets to draw at once. Those made of sequences share too few patterns."""
        if self.table is None:
            return 1
        return max(2_000_000 // (len(self.table.fold(symmetry).weights) * cost_per_pattern), 1)

    def analysis_streams(self, seed: int) -> KeyedStreams:
        """For whatever is random in the analysis of each data set."""
        return KeyedStreams(seed, self.key, ANALYSIS)

    def draw(self, seed: int, numbers: range, symmetry: Symmetry) -> tuple[Patterns, Array]:
        """The data sets of these numbers, over the table of `symmetry`, or else over their own."""
        streams = KeyedStreams(seed, self.key, DRAWING)
        if self.table is None:
            (number,) = numbers
            evolver, by_name = self.evolver, np.argsort(self.evolver.tree.taxa)
            known = None if self.gaps is None else ~self.gaps[by_name.argsort()]
            states = evolver.evolve(streams(number), self.n_sites, evolver.codes, known=known)[0]
            states = states[by_name]
            if self.gaps is not None:
                states[self.gaps] = evolver.alphabet.missing
            patterns = Patterns.compress(self.taxa, states, None, evolver.alphabet).fold(symmetry)
            return patterns, patterns.weights[None]
        table, folds = self.table.fold(symmetry), get_args(Symmetry)
        if folds.index(symmetry) >= folds.index(self.evolver.model.symmetry):
            return table, self._counts(streams, numbers, table)
        # The model cannot tell apart the patterns of a class, so each is as likely.
        counts = self._counts(streams, numbers, self._folded)
        streams = KeyedStreams(seed, self.key, UNFOLDING)
        weights = np.zeros((len(numbers), len(table.weights)))
        members, ends = self._classes
        columns = self._columns(table)[members]
        for number, row, dealt in zip(numbers, counts, weights, strict=True):
            _core.deal_evenly(streams(number), row, columns, ends, dealt)
        return table, weights

    def _counts(self, streams: KeyedStreams, numbers: range, table: Patterns) -> Array:
        """Over a table that is folded at least as far as the model's own."""
        members, ends = self._classes
        columns = None if table is self._folded else self._columns(table)[members[ends - 1]]
        skipped = numbers.start % SETS_PER_STREAM
        counts = np.zeros((skipped + len(numbers), len(table.weights)))
        for start in range(0, len(counts), SETS_PER_STREAM):
            block = (numbers.start + start) // SETS_PER_STREAM
            self._sampler.add_to(counts[start : start + SETS_PER_STREAM], columns, streams(block))
        return counts[skipped:]

    def _columns(self, table: Patterns) -> Indices:
        """Where each unfolded pattern stands in this table."""
        if table is self.table:
            return np.arange(len(table.weights))
        return table.of_column.astype(np.intp)

    @cached_property
    def _classes(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The patterns, sorted by the class that they fold into; and where each class ends."""
        classes = self._columns(self._folded)
        return classes.argsort(kind="stable"), np.bincount(classes).cumsum()

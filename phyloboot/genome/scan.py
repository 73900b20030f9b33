"""A tree with support for each locus.

A locus's row follows from its own sites, the model and the seed, wherever it stands in the input.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phyloboot.alignments.alignment import Alignment, of_patterns
from phyloboot.alignments.patterns import Patterns
from phyloboot.arrays import Array, distinct
from phyloboot.errors import InputError
from phyloboot.genome.chunks import Chunk
from phyloboot.genome.loci import Locus
from phyloboot.genome.scan_result import ChunkResult, Totals
from phyloboot.inference.analysis import Analysis
from phyloboot.inference.candidates import Candidates
from phyloboot.io.tables import format_rows, header_line
from phyloboot.likelihood.batch import Batch, Guides
from phyloboot.likelihood.diagnostics import clade_name, overlap_warning, saturated_branches
from phyloboot.likelihood.likelihood import Likelihood, Optima
from phyloboot.models.model import Model
from phyloboot.run import Run
from phyloboot.streams import KeyedStreams, content_keys
from phyloboot.support.batch import batch_supports
from phyloboot.trees.topology import shortest_branch

HEAD = ("locus", "start", "end", "status", "tree", "log_likelihood", "sites")
FEWEST_LOCI_TO_GUIDE = 16  # fewer are as quick to fit from cold starts


def guides_from(
    sample: Alignment | None, n_loci: int, model: Model, candidates: Candidates
) -> Guides | None:
    """Many loci are quickest to fit from the optima of an average one."""
    if sample is None or n_loci < FEWEST_LOCI_TO_GUIDE or candidates.depend_on_data:
        return None
    table = sample.patterns.fold(model.symmetry)
    if model.rules_out(table.states, table.weights):
        return None
    mean = table.weights[None] / n_loci
    return Batch.fit(table, mean, model, candidates.topologies).guides()


@dataclass(frozen=True)
class Scanner:
    taxa: tuple[str, ...]
    model: Model
    candidates: Candidates
    guides: Guides | None
    replicates: int
    complete_sites: bool
    binary: bool
    seed: int
    brent: bool

    @property
    def names(self) -> list[str]:
        numbers = range(1, len(self.candidates.topologies) + 1) if self.replicates else ()
        return [*HEAD, *(f"support_{number}" for number in numbers)]

    def __call__(self, loci: Chunk | list[Locus]) -> ChunkResult:
        chunk = loci if isinstance(loci, Chunk) else Chunk.of(loci, self.complete_sites)
        part = ChunkResult.blank(chunk.columns, len(self.candidates.topologies), chunk.notes)
        if chunk.patterns:
            patterns = self._with_states(chunk.patterns)
            impossible = self.model.rules_out(patterns.states, chunk.weights)
            noun = "a base" if patterns.alphabet.name == "dna" else "a state"
            part.columns["status"][chunk.rows[impossible]] = (
                f"impossible: it needs {noun} or a change that {self.model} rules out"
            )
            rows, weights = chunk.rows[~impossible], chunk.weights[~impossible]
            analyze = self._search if self.candidates.depend_on_data else self._fit_candidates
            if len(rows):
                analyze(part, rows, patterns, weights)
        part.columns |= {name: part.columns[name].astype(str) for name in ("status", "tree")}
        supports = dict(zip(self.names[len(HEAD) :], part.supports.T, strict=False))
        part.columns = {name: part.columns[name] for name in HEAD} | supports
        part.text = format_rows(self.names, part.columns)
        return part

    def _with_states(self, patterns: Patterns) -> Patterns:
        """All loci of characters have the model's number of states."""
        seen, allowed = patterns.alphabet.n_states, self.model.alphabet.n_states
        if seen > allowed:
            raise InputError(
                f"A locus has characters of {seen} states, and the first loci have {allowed}. "
                f"Name a model with enough for all, such as MULTI{seen}_MK."
            )
        if seen == allowed:
            return patterns
        wider = of_patterns(patterns).with_states(allowed)
        return replace(patterns, states=wider.states, alphabet=wider.alphabet)

    def _fit_candidates(
        self, part: ChunkResult, rows: NDArray[np.intp], patterns: Patterns, weights: Array
    ) -> None:
        topologies, columns = self.candidates.topologies, part.columns
        keys = content_keys(patterns.states, weights, self.seed)
        table = patterns.table_for(weights, self.model.symmetry)
        batch = Batch.fit(*table, self.model, topologies, self.guides, self.brent)
        wins = batch.wins
        columns["log_likelihood"][rows] = batch.log_likelihoods.max(axis=1)
        part.n_unconverged = int((~batch.converged).sum())
        # One of tied trees is drawn, so that the trees' own counts are fair.
        best = (wins.cumsum(axis=1) > (keys[:, None] >> np.uint64(32)) / 2**32).argmax(axis=1)
        sizes, ascertained = weights.sum(axis=1).tolist(), self.model.ascertainment
        shortest = np.array([shortest_branch(n, self.binary, ascertained) for n in sizes])
        for tree in distinct(best):
            won = np.flatnonzero(best == tree)
            lengths = batch.lengths(tree)[won]
            columns["tree"][rows[won]] = topologies[tree].newicks(self.taxa, lengths, shortest[won])
            optima = batch.optima[tree].take(won)
            _diagnose(part, rows[won], batch.likelihoods[tree], optima, batch.weights[won])
        part.wins[rows] = wins
        if self.replicates:
            streams = KeyedStreams(self.seed)
            part.supports[rows] = batch_supports(batch, self.replicates, streams, keys.tolist())
        tied = rows[wins.all(axis=1) & (len(topologies) > 1)]
        columns["status"][tied], columns["tree"][tied] = "no_information: all trees tie", ""
        part.wins[tied] = part.supports[tied] = np.nan

    def _search(
        self, part: ChunkResult, rows: NDArray[np.intp], patterns: Patterns, weights: Array
    ) -> None:
        keys = content_keys(patterns.states, weights, self.seed).tolist()
        for row, counts, key in zip(rows, weights, keys, strict=True):
            table, run = patterns.used_by(counts), Run(key, self.brent)
            data = of_patterns(table)
            analysis = Analysis.run(data, self.model, self.candidates, run)
            found, best = analysis.result(self.replicates, (), run, {}, self.binary), analysis.best
            part.columns["tree"][row] = found.tree.newick
            part.columns["log_likelihood"][row] = found.log_likelihood
            part.shapes.append(best.resolved_part.to_tree(self.taxa).newick)
            if not best.converged:
                part.n_unconverged += 1
            fitted = best.likelihood.patterns.weights[None]
            _diagnose(part, np.array([row]), best.likelihood, best.optima, fitted)


def _diagnose(
    part: ChunkResult,
    rows: NDArray[np.intp],
    likelihood: Likelihood,
    optima: Optima,
    weights: Array,
) -> None:
    branches, taxa = likelihood.topology.branches, likelihood.patterns.taxa
    for place, branch in np.argwhere(saturated_branches(likelihood, optima, weights)).tolist():
        part.saturated.setdefault(int(rows[place]), []).append(clade_name(branches[branch], taxa))
    for place in np.flatnonzero(weights @ likelihood.patterns.known.all(axis=0) == 0).tolist():
        alone = likelihood.of_row(weights[place])
        part.notes.update(overlap_warning(alone, optima.take(np.array([place]))))


def run_scan(
    scanner: Scanner,
    chunks: Iterator[Chunk | list[Locus]],
    n_loci: int | None,
    take: Callable[[bytes, dict[str, Any] | None], None],
    run: Run,
) -> Totals:
    """`take` gets the table's text and columns, a part at a time."""
    totals = Totals(run.resumed({}), len(scanner.candidates.topologies))
    if not totals.n_chunks:
        take(header_line(scanner.names), None)
    for part in run.workers.map(scanner, islice(chunks, totals.n_chunks, None)):
        take(part.text, part.columns)
        totals.add(part)
        if run.folder and run.folder.is_due:
            run.checkpoint(totals.state | {"model": str(scanner.model)})
        run.workers.progress("Loci", totals.statuses.total(), n_loci)
    return totals

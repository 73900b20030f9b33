"""A tree with support for each locus."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np

from phyloboot.alignment import Alignment, joined_patterns
from phyloboot.errors import InputError
from phyloboot.genome.loci import FIRST_LOCI, Locus
from phyloboot.genome.scan_result import Totals
from phyloboot.inference.analysis import Analysis
from phyloboot.inference.batch import Batch
from phyloboot.inference.candidates import Candidates
from phyloboot.inference.run import Run
from phyloboot.io.tables import format_rows, header_line
from phyloboot.model import Model
from phyloboot.parallel import stream
from phyloboot.patterns import Array, Patterns
from phyloboot.topology import Topology

HEAD = ("locus", "start", "end", "status", "tree", "log_likelihood", "sites")
SITES_PER_CHUNK = 2**19


def chunked(loci: Iterable[Locus], replicates: int) -> Iterator[list[Locus]]:
    """Runs of loci, of a size that follows from the loci alone."""
    chunk: list[Locus] = []
    n_sites = n_loci = 0
    for locus in loci:
        chunk.append(locus)
        if data := locus.data:
            n_sites += data.states.shape[1]
            n_loci += 1 if data.n_taxa <= 4 else 20 if data.n_taxa <= 6 else 10**6
        if n_sites >= SITES_PER_CHUNK or max(n_loci, len(chunk)) * (replicates + 100) >= 100_000:
            yield chunk
            chunk, n_sites, n_loci = [], 0, 0
    if chunk:
        yield chunk


def _statuses(patterns: Patterns, weights: Array) -> list[str]:
    present = weights @ (patterns.states != 15).T > 0
    varies, whole = (
        (weights @ patterns.variable > 0).tolist(),
        (weights % 1 == 0).all(axis=1).tolist(),
    )
    statuses = ["ok" if varied else "no_information: no site varies" for varied in varies]
    for row in np.flatnonzero(~present.all(axis=1)):
        statuses[row] = (
            f"missing_taxon: no data for {', '.join(np.array(patterns.taxa)[~present[row]])}"
        )
    return [
        s if w else "unreadable: fractional counts" for s, w in zip(statuses, whole, strict=True)
    ]


@dataclass(frozen=True)
class Scanner:
    taxa: tuple[str, ...]
    model: Model
    candidates: Candidates
    replicates: int
    complete_sites: bool
    seed: int
    brent: bool

    @property
    def names(self) -> list[str]:
        numbers = range(1, len(self.candidates.topologies) + 1) if self.replicates else ()
        return [*HEAD, *(f"support_{number}" for number in numbers)]

    def __call__(self, job: tuple[int, list[Locus]]) -> dict[str, Any]:
        """The table's columns, with `wins` and `shapes` for the summary."""
        (number, loci), n_trees = job, len(self.candidates.topologies)
        random, count = stream(self.seed, number), len(loci)
        status, trees = (
            np.array([locus.status for locus in loci], object),
            np.full(count, "", object),
        )
        values, (wins, supports) = np.full(count, np.nan), np.full((2, count, n_trees), np.nan)
        shapes, rows = [], np.flatnonzero([locus.data is not None for locus in loci])
        sites = np.zeros(count, np.int64)
        if len(rows):
            patterns, weights = joined_patterns([locus.data for locus in loci if locus.data])
            weights *= patterns.complete | (not self.complete_sites)
            status[rows], sites[rows] = _statuses(patterns, weights), weights.sum(axis=1)
            usable = status[rows] == "ok"
            rows, weights = rows[usable], weights[usable]
        if len(rows) and n_trees:
            batch = self._fit(*patterns.table_for(weights, self.model.symmetry))
            shares = batch.wins
            # One of tied trees is drawn, so that the trees' own counts are fair.
            best = (shares * (1 + np.random.Generator(random).random(shares.shape))).argmax(axis=1)
            for tree in np.unique(best):
                topology, won = self.candidates.topologies[tree], best == tree
                trees[rows[won]] = topology.newicks(self.taxa, batch.lengths(tree)[won])
            values[rows], wins[rows] = batch.log_likelihoods.max(axis=1), shares
            if self.replicates:
                supports[rows] = batch.supports(self.replicates, random)
            tied = rows[shares.all(axis=1) & (n_trees > 1)]
            status[tied], trees[tied] = "no_information: all trees tie", ""
            wins[tied] = supports[tied] = np.nan
        elif len(rows):
            for row, counts in zip(rows, weights, strict=True):
                data = Alignment(
                    patterns.taxa, patterns.states.compress(counts > 0, axis=1), counts[counts > 0]
                )
                run = Run(int(random.random_raw()), self.brent)
                analysis = Analysis.run(data, self.model, self.candidates, run)
                found = analysis.result(self.replicates, (), run, {})
                trees[row], values[row] = found.tree.newick, found.log_likelihood
                shapes.append(_resolved_part(analysis).to_tree(self.taxa).newick)
        names, starts, ends, *_ = zip(*loci, strict=True)
        head = (
            np.array(names),
            np.array(starts),
            np.array(ends),
            status.astype(str),
            trees.astype(str),
            values,
            sites,
        )
        columns = dict(zip(self.names, (*head, *supports.T), strict=False))
        return {
            "columns": columns,
            "text": format_rows(self.names, columns),
            "wins": wins,
            "supports": supports,
            "shapes": shapes,
        }

    def _fit(self, table: Patterns, weights: Array) -> Batch:
        topologies, guides = self.candidates.topologies, None
        if len(weights) > 20:  # they start from the fit to their average
            guides = Batch.fit(
                table, weights.mean(axis=0, keepdims=True), self.model, topologies
            ).guides()
        return Batch.fit(table, weights, self.model, topologies, guides, self.brent)


def _resolved_part(analysis: Analysis) -> Topology:
    topology, lengths = analysis.best.topology, analysis.best.branch_lengths
    kept = (
        c for c, length in zip(topology.clades, lengths[topology.n_taxa :], strict=True) if length
    )
    return Topology(topology.n_taxa, False, tuple(kept))


def first_data(chunks: Iterator[list[Locus]]) -> tuple[Alignment, Iterator[list[Locus]]]:
    """The first loci joined, to choose the model on; and all the chunks again."""
    ahead: list[list[Locus]] = []
    found: list[Alignment] = []
    for chunk in chunks:
        ahead.append(chunk)
        found += [locus.data for locus in chunk if locus.data]
        if len(found) >= FIRST_LOCI:
            break
    if not found:
        reason = f" The first is {ahead[0][0].status}" if ahead else ""
        raise InputError(f"No locus can be used.{reason}")
    patterns, weights = joined_patterns(found)
    return Alignment(patterns.taxa, patterns.states, weights.sum(axis=0)).select(
        found[0].taxa
    ), chain(ahead, chunks)


def run_scan(
    scanner: Scanner,
    chunks: Iterator[list[Locus]],
    n_loci: int | None,
    take: Callable[[dict[str, Any]], None],
    run: Run,
) -> Totals:
    totals = Totals(run.resumed({}), len(scanner.candidates.topologies))
    if not totals.n_chunks:
        take({"text": header_line(scanner.names), "columns": None})
    for part in run.workers.map(scanner, islice(enumerate(chunks), totals.n_chunks, None)):
        take(part)
        totals.add(part)
        if run.folder and run.folder.is_due:
            run.checkpoint(totals.state)
        run.workers.progress("Loci", totals.statuses.total(), n_loci)
    return totals

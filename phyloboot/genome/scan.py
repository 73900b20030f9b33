"""A tree with support for each locus, and what they say together."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from phyloboot.alignment import Alignment, joined_patterns
from phyloboot.errors import InputError
from phyloboot.genome.loci import Locus
from phyloboot.inference.analysis import Analysis
from phyloboot.inference.batch import Batch
from phyloboot.inference.candidates import Candidates
from phyloboot.inference.run import Run
from phyloboot.io.tables import format_rows, header_line, read_table
from phyloboot.model import Model
from phyloboot.parallel import stream
from phyloboot.patterns import Array, Patterns
from phyloboot.theory.normal import normal_cdf
from phyloboot.topology import Topology

TABLE, TREES = "scan.tsv", "trees.nwk"
HEAD = ("locus", "start", "end", "status", "tree", "log_likelihood", "sites")
MOST_BINS, N_BLOCKS, MOST_TOPOLOGIES = 512, 50, 1000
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


class Totals:
    """Sums over runs of `width` loci. Runs are merged in pairs as needed, so memory stays flat.

    Each sums its loci, its usable loci, their starts, and each tree's wins and supports.
    """

    def __init__(self, state: dict[str, Any], n_trees: int) -> None:
        self.n_chunks, self.width = state.get("n_chunks", 0), state.get("width", 1)
        self.bins = np.array(state.get("bins", []), float).reshape(-1, 3 + 2 * n_trees)
        self.statuses, self.shapes = (
            Counter(state.get("statuses", {})),
            Counter(state.get("shapes", {})),
        )
        self.n_trees = n_trees

    @property
    def state(self) -> dict[str, Any]:
        return {n: getattr(self, n) for n in ("n_chunks", "width", "statuses", "shapes")} | {
            "bins": self.bins.tolist()
        }

    def add(self, part: dict[str, Any]) -> None:
        columns, done = part["columns"], self.statuses.total()
        rows = np.column_stack(
            [
                np.ones(len(part["wins"])),
                columns["status"] == "ok",
                columns["start"],
                part["wins"],
                part["supports"],
            ]
        )
        places = np.arange(len(self.bins)) * self.width
        while done + len(rows) > MOST_BINS * self.width:
            self.width *= 2
        places = np.concatenate([places, done + np.arange(len(rows))]) // self.width
        firsts = np.flatnonzero(np.diff(places, prepend=-1))
        self.bins = np.add.reduceat(np.vstack([self.bins, np.nan_to_num(rows)]), firsts)
        self.statuses.update(status.partition(":")[0] for status in columns["status"].tolist())
        for shape in part["shapes"]:
            self.shapes[
                shape if shape in self.shapes or len(self.shapes) < MOST_TOPOLOGIES else "other"
            ] += 1
        self.n_chunks += 1

    @property
    def wins(self) -> Array:
        return self.bins[:, 3 : 3 + self.n_trees]


def minor_test(wins: Array, overlap: float = 1.0) -> dict[str, Any] | None:
    """Are the two rarer of three trees equally common? By a jackknife over blocks of loci.

    Each site lies in `overlap` loci. A block must then be several windows long.
    """
    n_blocks = min(N_BLOCKS, len(wins), N_BLOCKS if overlap <= 1 else int(wins.sum() / overlap / 5))
    if wins.shape[1] != 3 or n_blocks < 10:
        return None
    minors = sorted(np.argsort(-wins.sum(axis=0), kind="stable")[1:].tolist())
    blocks = np.array([part[:, minors].sum(axis=0) for part in np.array_split(wins, n_blocks)])
    without = blocks.sum(axis=0) - blocks
    if not without.sum(axis=1).min() > 0:
        return None
    partial = (without[:, 0] - without[:, 1]) / without.sum(axis=1)
    statistic, error = (
        np.subtract(*blocks.sum(axis=0)) / blocks.sum(),
        math.sqrt((len(blocks) - 1) * partial.var()),
    )
    # Linkage only adds to the error of independent loci, which also covers counts of 0.
    error = max(error, math.sqrt(max(overlap, 1) / blocks.sum()))
    return {
        "trees": [tree + 1 for tree in minors],
        "statistic": float(statistic),
        "se": error,
        "p_value": float(2 * normal_cdf(-abs(statistic) / error)),
        "n_blocks": len(blocks),
    }


@dataclass(frozen=True, repr=False)
class ScanResult:
    """`loci` is the table, as a dict of NumPy columns."""

    taxa: list[str]
    model: str
    statuses: dict[str, int]
    trees: list[
        dict[str, Any]
    ]  # newick, n_loci and share; candidates in order, or most common first
    minor_test: dict[str, Any] | None
    replicates: int
    seed: int
    warnings: list[str]
    provenance: dict[str, Any]
    _rows: Path | list[dict[str, Any]] = field(default_factory=list, compare=False)

    @cached_property
    def loci(self) -> dict[str, Any]:
        if isinstance(self._rows, Path):
            return read_table(
                self._rows / TABLE, ("locus", "status", "tree"), ("start", "end", "sites")
            )
        return {name: np.concatenate([part[name] for part in self._rows]) for name in self._rows[0]}

    def to_dict(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name not in ("_rows", "loci")}

    @classmethod
    def from_dict(cls, document: dict[str, Any], folder: Path) -> ScanResult:
        return cls(
            **{name: document[name] for name in cls.__match_args__ if name != "_rows"}, _rows=folder
        )


def first_data(chunks: Iterator[list[Locus]]) -> tuple[Alignment, Iterator[list[Locus]]]:
    """The first loci joined, to choose the model on; and all the chunks again."""
    ahead: list[list[Locus]] = []
    found: list[Alignment] = []
    for chunk in chunks:
        ahead.append(chunk)
        found += [locus.data for locus in chunk if locus.data]
        if len(found) >= 20:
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

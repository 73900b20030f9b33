"""The loci of a scan in runs that share a pattern table, and the sample that chooses its model."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phyloboot.alignments.alignment import Alignment, joined_patterns, of_patterns
from phyloboot.alignments.patterns import Patterns
from phyloboot.arrays import Array
from phyloboot.caching import cached_property
from phyloboot.errors import InputError
from phyloboot.genome.loci import FIRST_LOCI, Locus

SITES_PER_CHUNK = 2**19
# Beyond FIRST_LOCI, the sample grows until it has this many variable sites. Other sites do not
# count, or loci of mostly N or of hardly any change could fill it.
SAMPLE_SITES = 10_000
MOST_BYTES_AHEAD = 2**28  # of loci that wait for the sample to fill


def chunked(loci: Iterable[Locus], replicates: int) -> Iterator[list[Locus]]:
    """Runs of loci, each about as much work as the next. Where they are cut changes no result."""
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


@dataclass(frozen=True)
class Chunk:
    """`weights` has a row for each usable locus, and `rows` says which of the loci those are."""

    columns: dict[str, NDArray[Any]]  # locus, start, end, status and sites
    rows: NDArray[np.intp]
    patterns: Patterns | None
    weights: Array
    taxa: tuple[str, ...]  # in the order of the rows; none if no locus could be read
    with_data: frozenset[str]
    notes: Counter[str]  # about the loci's files
    left_out: tuple[str, ...] = ()  # by the first of those files

    @classmethod
    def of(cls, loci: Sequence[Locus], complete_sites: bool) -> Chunk:
        names, starts, ends, *_ = zip(*loci, strict=True)
        status = np.array([locus.status for locus in loci], object)
        sites = np.zeros(len(loci), np.int64)
        columns = {"locus": np.array(names), "start": np.array(starts), "end": np.array(ends)}
        columns |= {"status": status, "sites": sites}
        rows = np.flatnonzero([locus.data is not None for locus in loci])
        read = [locus.data for locus in loci if locus.data]
        if not read:
            return cls(columns, rows, None, np.empty((0, 0)), (), frozenset(), Counter())
        patterns, weights = joined_patterns(read)
        known = zip(patterns.taxa, np.count_nonzero(patterns.known, axis=1), strict=True)
        if complete_sites:
            weights[:, ~patterns.complete] = 0
        status[rows], sites[rows] = _statuses(patterns, weights), weights.sum(axis=1)
        usable = status[rows] == "ok"
        return cls(
            columns,
            rows[usable],
            patterns if usable.any() else None,
            weights[usable],
            read[0].taxa,
            frozenset(name for name, has_data in known if has_data),
            Counter(note for data in read for note in data.notes),
            read[0].left_out,
        )


def _statuses(patterns: Patterns, weights: Array) -> list[str]:
    present = weights @ patterns.known.T > 0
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


class Sample:
    """The first loci that have an informative site or, if none has, the first that are usable."""

    def __init__(self, informative: bool) -> None:
        self.informative = informative
        self.n_loci, self.n_variable = 0, 0.0
        self._parts: list[Alignment] = []

    @property
    def is_full(self) -> bool:
        return self.n_variable >= SAMPLE_SITES and self.n_loci >= FIRST_LOCI

    def add(self, chunk: Chunk) -> None:
        if (patterns := chunk.patterns) is None:
            return
        weights, count = chunk.weights, 0
        if self.informative:
            twice = patterns.state_counts >= 2
            weights = weights[weights @ (twice.sum(axis=1) >= 2) > 0]
        for n_variable in (weights @ patterns.variable).tolist():
            if not self.is_full:
                count, self.n_loci, self.n_variable = (
                    count + 1,
                    self.n_loci + 1,
                    self.n_variable + n_variable,
                )
        if count:
            table = patterns.used_by(weights[:count].sum(axis=0))
            self._parts.append(of_patterns(table))

    @cached_property
    def joined(self) -> Alignment:
        if len(self._parts) == 1:
            return self._parts[0]
        patterns, weights = joined_patterns(self._parts)
        return of_patterns(patterns, weights.sum(axis=0))


@dataclass(frozen=True)
class Opening:
    """What the first loci show, and all the chunks again."""

    taxa: tuple[str, ...]
    deleted: tuple[str, ...]  # the taxa that the first file says to leave out
    empty: tuple[str, ...]  # the taxa that have no data in any locus
    sample: Sample
    chunks: Iterator[Chunk | list[Locus]]

    @classmethod
    def read(cls, chunks: Iterator[list[Locus]], complete_sites: bool) -> Opening:
        ahead: list[Chunk] = []
        sample, fallback, n_bytes = Sample(informative=True), Sample(informative=False), 0
        for loci in chunks:
            ahead.append(chunk := Chunk.of(loci, complete_sites))
            sample.add(chunk)
            if not sample.n_loci:
                fallback.add(chunk)
            n_bytes += chunk.weights.nbytes
            too_few_taxa = 0 < len(chunk.taxa) < 4  # for any site to be informative
            if sample.is_full or n_bytes > MOST_BYTES_AHEAD or (too_few_taxa and fallback.is_full):
                break
        first = next((chunk for chunk in ahead if chunk.taxa), None)
        if first is None:
            reason = f" The first is {ahead[0].columns['status'][0]}" if ahead else ""
            raise InputError(f"No locus can be used.{reason}")
        with_data = frozenset().union(*(chunk.with_data for chunk in ahead))
        empty = tuple(name for name in first.taxa if name not in with_data)
        sample = sample if sample.n_loci else fallback
        return cls(first.taxa, first.left_out, empty, sample, chain(iter(ahead), chunks))

"""Warnings about data and fits whose numbers say less than they seem to."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from phyloboot import _core
from phyloboot.errors import listing
from phyloboot.patterns import Patterns
from phyloboot.topology import Topology, members

SATURATED_LENGTH = 0.2 * _core.MAX_LENGTH
FEW_SITES = 20


def data_warnings(patterns: Patterns, replicates: bool) -> Iterator[str]:
    groups: dict[bytes, list[str]] = defaultdict(list)
    empty: list[str] = []
    for name, row in zip(patterns.taxa, patterns.states, strict=True):
        (empty if row.min() == 15 else groups[row.tobytes()]).append(name)
    if empty:
        yield (
            f"No data for {listing(empty)}: only gaps or unknown bases. Such a taxon fits "
            "anywhere in the tree equally well; leave it out with --taxa."
        )
    identical = [listing(group) for group in groups.values() if len(group) > 1]
    if identical:
        more = f"; and {len(identical) - 5} more groups" if len(identical) > 5 else ""
        yield (
            f"Identical sequences: {'; '.join(identical[:5])}{more}. "
            "They are kept, joined by branches of length 0."
        )
    seen = patterns.weights @ patterns.set_counts[:, [1, 2, 4, 8]]
    if seen.any() and not seen.all():
        absent = " or ".join(base for base, count in zip("ACGT", seen, strict=True) if not count)
        yield f"No sequence has the base {absent}, so the data say nothing of its rates."
    if replicates and np.count_nonzero(patterns.weights) == 1:
        yield (
            "The alignment has only one site pattern, so every resample is the same, "
            "and the bootstrap support means nothing."
        )
    elif replicates and patterns.n_sites < FEW_SITES:
        yield f"With only {patterns.n_sites:g} sites, bootstrap support means little."


def root_warning(topologies: Iterable[Topology]) -> Iterator[str]:
    if any(t.rooted and t.clades and t.parents.count(len(t.parents)) > 2 for t in topologies):
        yield (
            "A tree has more than two branches at its root. Under the clock that is a polytomy; "
            "if it was meant as an unrooted tree, root it first."
        )


def saturation_warning(clades: Sequence[int], taxa: Sequence[str]) -> Iterator[str]:
    names = ["+".join(members(c, taxa)[:4]) + "+..." * (c.bit_count() > 4) for c in clades]
    if names:
        yield (
            f"Saturated branches, whose length might as well be the bound of {_core.MAX_LENGTH:g} "
            f"substitutions per site, lead to {listing(names)}. These sequences look "
            "unrelated to the others: check their alignment and strand."
        )

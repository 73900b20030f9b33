"""A VCF or BCF as an alignment of its distinct columns."""

from __future__ import annotations

from array import array
from collections.abc import Iterable

import numpy as np

from phyloboot import _core
from phyloboot.alignments.alignment import Alignment
from phyloboot.alphabets import DNA, Codes
from phyloboot.io.reference import Reference, count_bases
from phyloboot.io.text import FilePath, Previewed
from phyloboot.io.vcf_records import Vcf
from phyloboot.limits import MAX_SITES, MAX_TAXA_TIMES_PATTERNS, check_limit, check_memory


def read_vcf(file: Previewed, reference: FilePath | None = None) -> Alignment:
    """The SNPs in the file's order and, with a `reference`, its other positions after them.

    It takes no path: htslib would read some as URLs, and a pipe opens only once.
    """
    vcf = Vcf(file)
    table = SiteTable(vcf.samples)
    if reference is None:
        for sites in vcf:
            table.add(sites.columns)
        return table.alignment(None, vcf.tally.notes)
    genome = Reference(reference)
    check_limit(sum(map(len, genome.contigs.values())), MAX_SITES, "bases in the reference")
    for name, sites in vcf.in_order():
        table.add(sites.columns, genome.bases_at(name, sites.positions, sites.refs))
    return table.alignment(genome.contigs.values(), vcf.tally.notes)


class SiteTable:
    """Gathers sites in the memory of their patterns, and four bytes for each."""

    def __init__(self, taxa: tuple[str, ...]) -> None:
        self._taxa = taxa
        self._columns = _core.ColumnTable(len(taxa))
        self._order = array("i")
        self._replaced = np.zeros(DNA.n_codes, np.int64)

    def add(self, columns: Codes, bases: Codes | None = None) -> None:
        """Sites, as (sites, taxa), and the reference's `bases` whose place they take."""
        self._order.frombytes(self._columns.add(columns).tobytes())
        if bases is not None:
            self._replaced += count_bases(bases)
        size = len(self._taxa) * self._columns.count
        check_limit(size, MAX_TAXA_TIMES_PATTERNS, "taxa times distinct site patterns")
        if size > 2**26:
            check_memory(1.5 * size, "Reading the VCF", "Thin its SNPs, or take fewer samples.")

    def alignment(
        self, reference: Iterable[Codes] | None, notes: tuple[str, ...] = ()
    ) -> Alignment:
        """`reference` has the bases of all that the alignment covers, the added sites too."""
        order = np.frombuffer(self._order, np.int32)
        constant = np.zeros(DNA.n_codes, np.int64)
        if reference is not None:
            constant = sum(map(count_bases, reference), -self._replaced)
        codes = np.flatnonzero(constant).astype(np.uint8)
        numbers = self._columns.add(codes[:, None].repeat(len(self._taxa), axis=1))
        counts = np.zeros(self._columns.count)
        counts[numbers] = constant[codes]
        np.add.at(counts, order, 1.0)  # bincount would make eight bytes of each site
        states = self._columns.states()
        return Alignment(
            self._taxa, states, counts, notes, order=order, variable_only=reference is None
        )

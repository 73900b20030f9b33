"""Windows along a genome that is streamed. Coordinates count from 0, and exclude the end."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from itertools import chain, groupby
from operator import attrgetter
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from phyloboot.alignments.alignment import Alignment
from phyloboot.alphabets import Codes
from phyloboot.errors import InputError
from phyloboot.io.maf import Block
from phyloboot.io.reference import Reference
from phyloboot.io.vcf import SiteTable
from phyloboot.io.vcf_records import Vcf

UNKNOWN_LENGTH = sys.maxsize


class Snps(NamedTuple):
    """Sites of a VCF, the first at `start` and the last just before `end`."""

    sequence: str
    start: int
    end: int
    length: int  # of the whole sequence
    positions: NDArray[np.int64]
    columns: Codes  # (sites, taxa)
    bases: Codes | None  # the reference's


Piece = TypeVar("Piece", Block, Snps)


def windows(
    pieces: Iterable[Piece], window: int, step: int
) -> Iterator[tuple[list[Piece], int, int]]:
    """The pieces that reach into each window, and its start and end. Only those are held."""
    held: list[Piece] = []
    start = 0
    for piece in chain(pieces, [None]):
        goes_on = piece is not None and bool(held) and piece.sequence == held[0].sequence
        while held and (not goes_on or (piece is not None and start + window <= piece.start)):
            # Windows that no piece reaches are left out.
            start = max(start, ((held[0].start - window) // step + 1) * step)
            if goes_on and piece is not None and start + window > piece.start:
                break
            end = min(start + window, held[0].length)
            if inside := [p for p in held if p.start < end and p.end > start]:
                yield inside, start, end
            start += step
            held = [p for p in held if p.end > start and end < p.length]
        if piece is not None:
            start = start if held else 0
            held.append(piece)


def vcf_windows(
    vcf: Vcf, taxa: tuple[str, ...], genome: Reference | None, window: int | None, step: int
) -> Iterator[tuple[str, int, int, Alignment]]:
    """The contig, start, end and data of each window that has a site; or else of each contig."""

    def gathered(pieces: Iterable[Snps], start: int, end: int) -> tuple[str, int, int, Alignment]:
        table = SiteTable(taxa)
        for piece in pieces:
            inside = slice(*piece.positions.searchsorted((start, end)))
            table.add(piece.columns[inside], None if piece.bases is None else piece.bases[inside])
        if window is None:  # only now is the contig's last site known
            end = piece.end if piece.length == UNKNOWN_LENGTH else piece.length
        bases = None if genome is None else [genome.contigs[piece.sequence][start:end]]
        return piece.sequence, start, end, table.alignment(bases)

    pieces = _pieces(vcf, taxa, genome, window or UNKNOWN_LENGTH)
    if window is None:
        for _, of_contig in groupby(pieces, attrgetter("sequence")):
            yield gathered(of_contig, 0, UNKNOWN_LENGTH)
    else:
        for inside, start, end in windows(pieces, window, step):
            yield gathered(inside, start, end)


def _pieces(
    vcf: Vcf, taxa: tuple[str, ...], genome: Reference | None, window: int
) -> Iterator[Snps]:
    """Cut wherever a window fits between two sites. So a window that reaches a piece has a site."""
    row_of = {name: row for row, name in enumerate(vcf.samples)}
    rows = None if taxa == vcf.samples else np.array([row_of[name] for name in taxa])
    for name, run in vcf.in_order():
        for sites in run.split(np.diff(run.positions) > window):
            start, end = int(sites.positions[0]) - 1, int(sites.positions[-1])
            bases, length = None, vcf.lengths.get(name, UNKNOWN_LENGTH)
            if genome is not None:
                bases = genome.bases_at(name, sites.positions, sites.refs)
                length = len(genome.contigs[name])
            if end > length:
                raise InputError(
                    f"The record at {name}:{end} is past the end of that contig, which has "
                    f"{length:,} bases. Correct the header's ##contig line."
                )
            columns = sites.columns if rows is None else sites.columns.take(rows, axis=1)
            yield Snps(name, start, end, length, sites.positions - 1, columns, bases)

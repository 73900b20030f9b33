"""DNA alignments."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phyloboot.errors import InputError, listing, nearest
from phyloboot.patterns import Patterns

# A code's low four bits are its set of bases (A = 1, C = 2, G = 4, T = 8).
# The higher bits only remember which sign stood for "any base".
LETTERS = {**dict(enumerate("ACMGRSVTWYHKDBN", start=1)), 31: "-", 47: "?"}
SYNONYMS = {"U": "T", "X": "N", "~": "-"}
PROTEIN_LETTERS = "EFILPQ"


def _encoding_table() -> bytes:
    codes = {letter: code for code, letter in LETTERS.items()}
    codes |= {synonym: codes[letter] for synonym, letter in SYNONYMS.items()}
    codes |= {letter.lower(): code for letter, code in codes.items()}
    return bytes(codes.get(chr(byte), 0) for byte in range(256))


ENCODE = _encoding_table()
DECODE = bytes(ord(LETTERS.get(code, "?")) for code in range(256))


@dataclass(frozen=True, eq=False, repr=False)
class Alignment:
    """Named DNA sequences of one length. Immutable.

    `states` holds a code for each taxon and column. Where `counts` is not None, each column
    stands for that many sites.
    """

    taxa: tuple[str, ...]
    states: NDArray[np.uint8]
    counts: NDArray[np.float64] | None = None

    def __post_init__(self) -> None:
        repeated = [name for name, count in Counter(self.taxa).items() if count > 1]
        if repeated:
            raise InputError(
                f"Duplicate names: more than one sequence is called {listing(repeated)}. "
                "Give each sequence its own name."
            )
        if not self.taxa:
            raise InputError("The alignment is empty: it has no sequences.")
        if not self.states.shape[1]:
            raise InputError("The alignment is empty: its sequences have no sites.")
        self.states.flags.writeable = False

    @classmethod
    def from_sequences(cls, records: Iterable[tuple[str, str]]) -> Alignment:
        """Build from (name, sequence) pairs."""
        taxa, lengths, codes = [], [], bytearray()
        for name, sequence in records:
            taxa.append(name)
            lengths.append(len(sequence))
            codes += _encode(name, sequence)
        _check_lengths(taxa, lengths)
        states = np.frombuffer(codes, np.uint8).reshape(len(taxa), lengths[0] if taxa else 0)
        return cls(tuple(taxa), states)

    @property
    def n_taxa(self) -> int:
        return len(self.taxa)

    @property
    def n_sites(self) -> float:
        """An int, unless the columns have fractional counts."""
        if self.counts is None:
            return self.states.shape[1]
        total = float(self.counts.sum())
        return int(total) if total.is_integer() else total

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns.compress(self.taxa, self.states, self.counts)

    def select(self, taxa: Sequence[str]) -> Alignment:
        """The alignment of these rows only, in the order given."""
        rows = {name: row for row, name in enumerate(self.taxa)}
        for name in taxa:
            if name not in rows:
                raise InputError(
                    f"The alignment has no sequence called {name!r}.{nearest(name, self.taxa)} "
                    f"It has {listing(self.taxa)}."
                )
        return Alignment(tuple(taxa), self.states[[rows[name] for name in taxa]], self.counts)

    def complete_sites(self) -> Alignment:
        """The alignment without the columns that have a gap or an ambiguity code."""
        complete = np.ones(self.states.shape[1], bool)
        for row in self.states:
            complete &= row & (row - 1) == 0
        if not complete.any():
            raise InputError(
                "Every column has a gap or an ambiguity code, so --complete-sites leaves nothing. "
                "Drop that option, or leave out the gappiest sequences with --taxa."
            )
        counts = None if self.counts is None else self.counts[complete]
        return Alignment(self.taxa, self.states.compress(complete, axis=1), counts)

    def to_dict(self) -> dict[str, str]:
        return {
            name: row.tobytes().translate(DECODE).decode()
            for name, row in zip(self.taxa, self.states, strict=True)
        }

    def to_biopython(self) -> Any:
        """As a `Bio.Align.MultipleSeqAlignment`."""
        from Bio.Align import MultipleSeqAlignment
        from Bio.Seq import Seq
        from Bio.SeqRecord import SeqRecord

        return MultipleSeqAlignment(
            SeqRecord(Seq(sequence), name, name, "", annotations={"molecule_type": "DNA"})
            for name, sequence in self.to_dict().items()
        )

    def to_dendropy(self) -> Any:
        """As a `dendropy.DnaCharacterMatrix`."""
        import dendropy

        return dendropy.DnaCharacterMatrix.from_dict(
            self.to_dict(),
            taxon_namespace=dendropy.TaxonNamespace(is_case_sensitive=True),
            case_sensitive_taxon_labels=True,
        )

    def __repr__(self) -> str:
        return f"<Alignment of {self.n_taxa} taxa and {self.n_sites} sites>"


def _encode(name: str, sequence: str) -> bytes:
    codes = sequence.encode("ascii", "ignore").translate(ENCODE)
    if len(codes) == len(sequence) and 0 not in codes:
        return codes
    start = sequence[:1000].upper()
    if sum(map(start.count, PROTEIN_LETTERS)) > 0.1 * (len(start) - start.count("-")):
        raise InputError(
            f"Sequence {name!r} looks like protein (amino acids). phyloboot analyses DNA only: "
            "give it the nucleotide alignment."
        )
    # A letter outside ASCII becomes "&#...;", so it too is found at its own position.
    site = sequence.encode("ascii", "xmlcharrefreplace").translate(ENCODE).index(0)
    raise InputError(
        f"Sequence {name!r} has {sequence[site]!r} at site {site + 1}. Replace it with a base, "
        "an IUPAC code, or one of - ? N for missing data."
    )


def _check_lengths(taxa: list[str], lengths: list[int]) -> None:
    if len(set(lengths)) > 1:
        usual = Counter(lengths).most_common(1)[0][0]
        odd = next(row for row, length in enumerate(lengths) if length != usual)
        raise InputError(
            f"The sequences differ in length: {taxa[odd]!r} has {lengths[odd]} sites and "
            f"{taxa[lengths.index(usual)]!r} has {usual}. Align them first, or check that the "
            "file is complete."
        )

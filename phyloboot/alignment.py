"""DNA alignments."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phyloboot.caching import cached_property
from phyloboot.errors import InputError, listing
from phyloboot.limits import MAX_NAME_LENGTH, MAX_SITES, MAX_TAXA, check_limit, check_memory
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
    stands for that many sites. `notes` are warnings about the file that it was read from.
    """

    taxa: tuple[str, ...]
    states: NDArray[np.uint8]
    counts: NDArray[np.float64] | None = None
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_names(self.taxa)
        if self.states.dtype != np.uint8 or self.states.shape[:-1] != (len(self.taxa),):
            raise InputError("The states must be an array of uint8 with a row for each taxon.")
        check_limit(self.n_sites, MAX_SITES, "sites")
        if not self.states.shape[1]:
            raise InputError("The alignment is empty: its sequences have no sites.")
        self.states.flags.writeable = False

    @classmethod
    def from_sequences(cls, records: Iterable[tuple[str, str]]) -> Alignment:
        """Build from (name, sequence) pairs."""
        encoded = [(name, encode(name, sequence)) for name, sequence in records]
        return cls.from_codes([name for name, _ in encoded], [codes for _, codes in encoded])

    @classmethod
    def from_codes(
        cls, taxa: list[str], rows: list[bytes], notes: tuple[str, ...] = ()
    ) -> Alignment:
        """Build from rows that `encode` made."""
        _check_lengths(taxa, list(map(len, rows)))
        states = np.frombuffer(b"".join(rows), np.uint8)
        return cls(tuple(taxa), states.reshape(len(rows), len(rows[0]) if rows else 0), None, notes)

    @property
    def n_taxa(self) -> int:
        return len(self.taxa)

    @property
    def n_sites(self) -> float:
        """An int, unless the columns have fractional counts."""
        if self.counts is None:
            return self.states.shape[1]
        total = float(f"{self.counts.sum():.12g}")  # frequencies add up to 1, not 0.9999999999997
        return int(total) if total.is_integer() else total

    @cached_property
    def patterns(self) -> Patterns:
        return Patterns.compress(self.taxa, self.states, self.counts)

    def select(self, taxa: Sequence[str]) -> Alignment:
        """The alignment of these rows only, in the order given."""
        rows = {name: row for row, name in enumerate(self.taxa)}
        if unknown := [name for name in taxa if name not in rows]:
            raise InputError(f"The alignment has no sequence called {listing(unknown)}.")
        states = self.states[[rows[name] for name in taxa]]
        return Alignment(tuple(taxa), states, self.counts, self.notes)

    def complete_sites(self) -> Alignment:
        """The alignment without the columns that have a gap or an ambiguity code."""
        if not self.states.tobytes().translate(None, bytes([1, 2, 4, 8])):
            return self
        complete = np.ones(self.states.shape[1], bool)
        for row in self.states:
            complete &= row & (row - 1) == 0
        if not complete.any():
            raise InputError(
                "Every column has a gap or an ambiguity code, so --complete-sites leaves nothing. "
                "Drop that option, or leave out the gappiest sequences with --taxa."
            )
        counts = None if self.counts is None else self.counts[complete]
        return Alignment(self.taxa, self.states.compress(complete, axis=1), counts, self.notes)

    def expanded(self) -> Alignment:
        """With a column for each site."""
        if self.counts is None:
            return self
        if (self.counts % 1).any():
            raise InputError("The pattern counts are not whole numbers, so they are not sites.")
        check_memory(3 * self.n_taxa * self.n_sites, "Spelling out the sites", "Keep the counts.")
        states = self.states.repeat(self.counts.astype(np.intp), axis=1)
        return replace(self, states=np.ascontiguousarray(states), counts=None)

    @cached_property
    def letters(self) -> NDArray[np.uint8]:
        """The states as ASCII."""
        return to_letters(self.states)

    @cached_property
    def digest(self) -> str:
        """Identifies the data, so that a run is resumed only on the same."""
        import hashlib

        digest = hashlib.sha256(repr(self.taxa).encode())
        digest.update(self.states.data)
        digest.update(b"" if self.counts is None else self.counts.tobytes())
        return digest.hexdigest()

    def to_dict(self) -> dict[str, str]:
        return {
            name: row.tobytes().translate(DECODE).decode()
            for name, row in zip(self.taxa, self.expanded().states, strict=True)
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


def joined_patterns(alignments: Sequence[Alignment]) -> tuple[Patterns, NDArray[np.float64]]:
    """One pattern table for alignments of the same taxa, and each one's weights over it."""
    patterns = Patterns.compress(
        alignments[0].taxa, np.hstack([each.states for each in alignments])
    )
    weights, start = np.empty((len(alignments), len(patterns.weights))), 0
    for row, each in zip(weights, alignments, strict=True):
        row[:] = np.bincount(
            patterns.of_column[start : start + each.states.shape[1]], each.counts, len(row)
        )
        start += each.states.shape[1]
    return patterns, weights


def to_letters(states: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.frombuffer(states.tobytes().translate(DECODE), np.uint8).reshape(states.shape)


def encode(name: str, sequence: str) -> bytes:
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
    cure = "Replace it with a base, an IUPAC code, or one of - ? N for missing data."
    if sequence[site] == ".":
        cure = "A dot may mean a gap or the first sequence's base: write - or the base instead."
    raise InputError(f"Sequence {name!r} has {sequence[site]!r} at site {site + 1}. {cure}")


@lru_cache(maxsize=8)
def check_names(taxa: tuple[str, ...]) -> None:
    if not taxa:
        raise InputError("The alignment is empty: it has no sequences.")
    check_limit(len(taxa), MAX_TAXA, "sequences")
    for number, name in enumerate(taxa, start=1):
        if not name.strip():
            raise InputError(f"Sequence {number} has no name. Give it one.")
        check_limit(len(name), MAX_NAME_LENGTH, f"characters in the name of sequence {number}")
        if re.search("[\0-\x1f\x7f-\x9f\ud800-\udfff\ufffd]", name):
            raise InputError(
                f"The name {name!r} has a control character, or a letter that is not UTF-8. "
                "Save the file as UTF-8, or rename the sequence."
            )
    if repeated := [name for name, count in Counter(taxa).items() if count > 1]:
        raise InputError(
            f"Duplicate names: more than one sequence is called {listing(repeated)}. "
            "Give each sequence its own name."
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

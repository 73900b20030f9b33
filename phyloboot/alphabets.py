"""The states that sequences are made of, and the codes in which tips hold sets of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from phyloboot.caching import cached_property
from phyloboot.errors import InputError

Codes = NDArray[np.uint8]
# The relabellings of DNA's bases under which a model gives every pattern the same likelihood.
Symmetry = Literal["none", "transitions", "all"]
TYPES = ("dna", "protein", "binary", "morphology")
# As IQ-TREE and RAxML spell them.
ALIASES = {"nt": "dna", "aa": "protein", "bin": "binary", "morph": "morphology"}
SYMBOLS = "0123456789ABCDEFGHIJKLMNOPQRSTUV"  # of the states of discrete characters
# A polymorphism such as {01} has no letter in a file. In memory it has one of these.
POLYMORPHISM_LETTERS = "".join(map(chr, range(0xA1, 0xFF)))


@dataclass(frozen=True)
class Alphabet:
    """Code 0 is the empty set, `letters` spell the codes from 1, and the last code is missing data.

    A code's bits above `code_bits` only remember which sign stood for missing data.
    """

    name: str  # one of TYPES
    states: str
    letters: str
    ambiguous: str  # like "R=AG Y=CT": the letters that stand for several states
    unknown: str  # the letter that stands for any
    synonyms: str = ""  # like "U=T"

    @cached_property
    def n_states(self) -> int:
        return len(self.states)

    @cached_property
    def code_bits(self) -> int:
        return (len(self.letters) + 1).bit_length()

    @cached_property
    def n_codes(self) -> int:
        return 1 << self.code_bits

    @cached_property
    def missing(self) -> int:
        return self.n_codes - 1

    @cached_property
    def spellings(self) -> dict[int, str]:
        """The letter of each code that has one."""
        signs = enumerate(dict.fromkeys((self.unknown, "-", "?")))
        missing = {self.missing + number * self.n_codes: sign for number, sign in signs}
        return dict(enumerate(self.letters, start=1)) | missing

    @cached_property
    def meanings(self) -> dict[str, str]:
        """The states of each letter that stands for several."""
        return {pair[0]: pair[2:] for pair in self.ambiguous.split()}

    @property
    def polymorphisms(self) -> dict[str, str]:
        """Those of `meanings` whose letters exist only in memory."""
        return self.meanings if self.is_discrete else {}

    @property
    def is_discrete(self) -> bool:
        return self.name in ("binary", "morphology")

    @property
    def state_noun(self) -> str:
        """What messages call one state."""
        return {"dna": "base", "protein": "amino acid"}.get(self.name, "state")

    @property
    def description(self) -> str:
        """What messages call such data."""
        words = {"dna": "DNA", "protein": "protein", "binary": "binary characters"}
        return words.get(self.name, f"characters of {self.n_states} states")

    @cached_property
    def state_sets(self) -> NDArray[np.uint64]:
        """For each code, a bit for each of its states."""
        meanings = self.meanings
        sets = np.full(self.n_codes, 2**self.n_states - 1, np.uint64)
        sets[0] = 0
        for code, letter in enumerate(self.letters, start=1):
            sets[code] = sum(1 << self.states.index(s) for s in meanings.get(letter, letter))
        return sets

    @cached_property
    def state_codes(self) -> Codes:
        """The code of each single state."""
        return np.array([self.letters.index(state) + 1 for state in self.states], np.uint8)

    @cached_property
    def codes_are_sets(self) -> bool:
        """Whether each code is the bits of its own states, as in DNA, which spares a look-up."""
        return self.state_sets.tolist() == list(range(self.n_codes))

    def sets_of(self, codes: Codes) -> NDArray[np.unsignedinteger]:
        return codes if self.codes_are_sets else self.state_sets[codes]

    def shared_codes(self, codes: Codes) -> Codes:
        """For each column, the code of the states that all its rows allow."""
        shared = np.bitwise_and.reduce(self.sets_of(codes), axis=0)
        if self.codes_are_sets:
            return shared
        return self._codes_of(shared)

    def _codes_of(self, sets: NDArray[np.unsignedinteger]) -> Codes:
        # The codes without a letter hold all states too, and must not be taken for missing data.
        listed = np.r_[: len(self.letters) + 1, self.missing].astype(np.uint8)
        listed = listed[self.state_sets[listed].argsort()]
        return listed[np.searchsorted(self.state_sets[listed], sets)]

    def recoding(self, wider: Alphabet) -> Codes:
        """What each byte becomes in an alphabet that has all of this one's sets of states."""
        table = np.zeros(256, np.uint8)
        for code, letter in self.spellings.items():
            if code >= self.missing:
                table[code] = wider.encoding[ord(letter)]
            else:
                table[code] = wider._codes_of(self.state_sets[code : code + 1])[0]
        return table

    @cached_property
    def encoding(self) -> bytes:
        """A table for `bytes.translate`, from letters in either case to codes; 0 for any other."""
        codes = {letter: code for code, letter in self.spellings.items()}
        codes |= {pair[0]: codes[pair[2]] for pair in self.synonyms.split()}
        codes |= {letter.lower(): code for letter, code in codes.items() if letter.isascii()}
        return bytes(codes.get(chr(byte), 0) for byte in range(256))

    @cached_property
    def decoding(self) -> bytes:
        return bytes(ord(self.spellings.get(code, "?")) for code in range(256))


DNA = Alphabet(
    name="dna",
    states="ACGT",
    letters="ACMGRSVTWYHKDB",
    ambiguous="M=AC R=AG S=CG V=ACG W=AT Y=CT H=ACT K=GT D=AGT B=CGT",
    unknown="N",
    synonyms="U=T X=N ~=-",
)
PROTEIN = Alphabet(
    name="protein",
    states="ARNDCQEGHILKMFPSTWYV",
    letters="ARNDCQEGHILKMFPSTWYVBZJ",
    ambiguous="B=ND Z=QE J=IL",
    unknown="X",
    synonyms="U=X O=X *=X ~=-",  # selenocysteine, pyrrolysine and a stop are in no matrix
)


def characters(n_states: int, polymorphisms: Iterable[str] = (), name: str = "") -> Alphabet:
    """Discrete characters. A polymorphism lists some of the states, as "01" does.

    Without a `name`, two states are binary and more are morphology.
    """
    if not 2 <= n_states <= len(SYMBOLS):
        raise InputError(f"Characters can have from 2 to {len(SYMBOLS)} states, not {n_states}.")
    sets: set[frozenset[str]] = set()
    for new in map(frozenset, polymorphisms):
        # What the tips of a column share needs a code too.
        sets |= {new} | {new & old for old in sets}
        sets = {members for members in sets if 1 < len(members) < n_states}
        if len(sets) > len(POLYMORPHISM_LETTERS):
            raise InputError(
                f"There are more than {len(POLYMORPHISM_LETTERS)} kinds of polymorphism, which is "
                "phyloboot's limit. Write the rarest as ?."
            )
    spelt = sorted("".join(sorted(members)) for members in sets)
    letters, states = POLYMORPHISM_LETTERS[: len(spelt)], SYMBOLS[:n_states]
    ambiguous = " ".join(map("=".join, zip(letters, spelt, strict=True)))
    name = name or ("binary" if n_states == 2 else "morphology")
    return Alphabet(name, states, states + letters, ambiguous, unknown="?", synonyms="~=-")


BINARY = characters(2)


def symbol_states(symbols: str) -> dict[str, str]:
    """The state that each of a file's own symbols stands for: its place in the list, unless they
    are the usual ones, in any order."""
    if symbols.isdecimal() or set(symbols.upper()) == set(SYMBOLS[: len(symbols)]):
        return {state: state for state in SYMBOLS[: max(10, len(symbols))]}
    return dict(zip(symbols, SYMBOLS, strict=False))


def type_named(text: str) -> str:
    """One of TYPES, from its name or an alias in any case."""
    name = str(text).strip().lower()
    name = ALIASES.get(name, name)
    if name not in TYPES:
        raise InputError(f"The type must be one of {', '.join(TYPES)}, not {text!r}.")
    return name

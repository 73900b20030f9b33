"""Rate matrices by kind: those of DNA and of discrete characters. See proteins.py for the rest."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cache
from itertools import combinations

from phyloboot.alphabets import DNA, Alphabet, characters
from phyloboot.caching import cached_property

PAIRS = ("AC", "AG", "AT", "CG", "CT", "GT")
# Under ORDERED, the rate of a leap past a neighbour. At 0, rounding would decide its likelihood.
LEAP = 1e-12


@dataclass(frozen=True)
class Family:
    """Which pairs of states share a rate. Class 0 has rate 1, and the others are named; or else
    all have their `fixed_rates`."""

    name: str
    rate_classes: tuple[int, ...]
    rate_names: tuple[str, ...] = ()
    equal_frequencies: bool = False
    tied_frequencies: tuple[int, ...] = ()  # each state's class, if some share a frequency
    alphabet: Alphabet = field(default=DNA, hash=False)
    fixed_rates: tuple[float, ...] = field(default=(), hash=False)
    own_frequencies: tuple[float, ...] = field(default=(), hash=False)  # published with the rates
    citation: str = field(default="", compare=False)

    @cached_property
    def frequency_classes(self) -> tuple[int, ...]:
        return self.tied_frequencies or tuple(range(self.alphabet.n_states))

    @cached_property
    def frequency_names(self) -> tuple[str, ...]:
        return tuple(f"frequency_{state}" for state in self.alphabet.states)

    @cached_property
    def equal(self) -> tuple[float, ...]:
        return (1 / self.alphabet.n_states,) * self.alphabet.n_states

    def ties_all_that(self, other: Family) -> bool:
        """Whether pairs that share a rate in the other share one here."""
        pairs = set(zip(other.rate_classes, self.rate_classes, strict=True))
        return len(pairs) == len(set(other.rate_classes))


ONE_RATE, KAPPA = (0, 0, 0, 0, 0, 0), (0, 1, 0, 0, 1, 0)
# By a digit for each of PAIRS: the family with equal frequencies, and the one with counted ones.
CODES = {
    "000000": ("JC", "F81"),
    "010010": ("K2P", "HKY"),
    "010020": ("TNe", "TN93"),
    "012210": ("K3P", "K3Pu"),
    "010212": ("TPM2", "TPM2u"),
    "012012": ("TPM3", "TPM3u"),
    "012230": ("TIMe", "TIM"),
    "010232": ("TIM2e", "TIM2"),
    "012032": ("TIM3e", "TIM3"),
    "012314": ("TVMe", "TVM"),
    "012345": ("SYM", "GTR"),
}


def _of_code(name: str, code: str, equal_frequencies: bool) -> Family:
    """The group that holds GT has rate 1. Each other is named after its first pair."""
    digits = list(dict.fromkeys(code[-1] + code))
    names = tuple(f"rate_{PAIRS[code.index(digit)]}" for digit in digits[1:])
    names = {"010010": ("kappa",), "010020": ("kappa_AG", "kappa_CT")}.get(code, names)
    return Family(name, tuple(map(digits.index, code)), names, equal_frequencies)


FAMILIES = {
    name: _of_code(name, code, equal_frequencies=name == names[0])
    for code, names in CODES.items()
    for name in names
} | {
    "F84": Family("F84", KAPPA, ("kappa",)),
    "T92": Family("T92", KAPPA, ("kappa",), tied_frequencies=(0, 1, 1, 0)),
}
# IQ-TREE keeps the frequencies of JC and its like equal whatever follows, so these are written.
WITH_FREQUENCIES = dict(CODES.values()) | {"JC2": "GTR2"}
OF_CHARACTERS = ("JC2", "GTR2", "MK", "ORDERED")


@cache
def of_characters(name: str, n_states: int) -> Family:
    """`name` ends in one of OF_CHARACTERS."""
    alphabet, pairs = characters(n_states), list(combinations(range(n_states), 2))
    if name.endswith("ORDERED") and n_states > 2:
        leaps = tuple(int(other > one + 1) for one, other in pairs)
        return Family(name, leaps, equal_frequencies=True, alphabet=alphabet, fixed_rates=(1, LEAP))
    return Family(name, (0,) * len(pairs), equal_frequencies=name != "GTR2", alphabet=alphabet)

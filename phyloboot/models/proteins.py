"""The published amino-acid matrices and profile mixtures."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from phyloboot.alphabets import PROTEIN
from phyloboot.arrays import Array
from phyloboot.models.families import Family

MATRICES = (
    *("LG", "WAG", "JTT", "Q.pfam", "Q.bird", "Q.mammal", "Q.insect", "Q.plant", "Q.yeast"),
    *("DCMut", "VT", "Blosum62", "Dayhoff", "mtREV", "mtART", "mtZOA", "mtMAM"),
    *("HIVb", "HIVw", "FLU", "rtREV", "cpREV"),
)
MIXTURES = ("C10", "C20")
N_PAIRS = 190
POISSON = Family("Poisson", (0,) * N_PAIRS, equal_frequencies=True, alphabet=PROTEIN)


@dataclass(frozen=True)
class Mixture:
    """Sets of frequencies, each at a share of the sites."""

    name: str
    weights: Array = field(compare=False)
    profiles: Array = field(compare=False)  # (profiles, states)
    citation: str = field(compare=False)

    @property
    def mean(self) -> tuple[float, ...]:
        return tuple((self.weights @ self.profiles).tolist())


@cache
def _published() -> dict[str, Any]:
    import json

    return json.loads(Path(__file__).with_suffix(".json").read_bytes())


def _shares(values: Any) -> Array:
    """Published ones are rounded."""
    return np.divide(values, np.sum(values, axis=-1, keepdims=True))


def empirical(
    name: str, exchangeabilities: Sequence[float], frequencies: Sequence[float], citation: str = ""
) -> Family:
    """From the lower triangle, row by row."""
    square = np.zeros((PROTEIN.n_states,) * 2)
    square[np.tril_indices(len(square), -1)] = exchangeabilities
    return Family(
        name,
        tuple(range(N_PAIRS)),
        alphabet=PROTEIN,
        fixed_rates=tuple(square.T[np.triu_indices(len(square), 1)].tolist()),
        own_frequencies=tuple(_shares(frequencies).tolist()),
        citation=citation,
    )


@cache
def matrix(name: str) -> Family:
    return empirical(name, **_published()["matrices"][name])


@cache
def mixture(name: str) -> Mixture:
    found = _published()["mixtures"][name]
    return Mixture(name, _shares(found["weights"]), _shares(found["profiles"]), found["citation"])

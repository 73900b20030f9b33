"""Substitution models and their strings. Bases are in the order A, C, G, T."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np

from phyloboot import _core
from phyloboot.caching import cached_property
from phyloboot.errors import InputError, nearest
from phyloboot.limits import MAX_CATEGORIES
from phyloboot.patterns import Array, Symmetry

PAIRS = ("AC", "AG", "AT", "CG", "CT", "GT")
FREQUENCY_NAMES = tuple(f"frequency_{base}" for base in "ACGT")
ALPHA_RANGE = (1e-3, 1e5)


@dataclass(frozen=True)
class Family:
    """Which pairs of bases share a rate. Class 0 has rate 1, and the others are named."""

    name: str
    rate_classes: tuple[int, ...]
    rate_names: tuple[str, ...] = ()
    equal_frequencies: bool = False
    frequency_classes: tuple[int, ...] = (0, 1, 2, 3)


_ONE_RATE, _KAPPA = (0, 0, 0, 0, 0, 0), (0, 1, 0, 0, 1, 0)
FAMILIES = {
    family.name: family
    for family in (
        Family("JC", _ONE_RATE, equal_frequencies=True),
        Family("K2P", _KAPPA, ("kappa",), equal_frequencies=True),
        Family("F81", _ONE_RATE),
        Family("F84", _KAPPA, ("kappa",)),
        Family("HKY", _KAPPA, ("kappa",)),
        Family("T92", _KAPPA, ("kappa",), frequency_classes=(0, 1, 1, 0)),
        Family("TN93", (0, 1, 0, 0, 2, 0), ("kappa_AG", "kappa_CT")),
        Family("GTR", (1, 2, 3, 4, 5, 0), tuple(f"rate_{pair}" for pair in PAIRS[:5])),
    )
}
ALIASES = {"JC69": "JC", "K80": "K2P", "HKY85": "HKY", "TN": "TN93", "REV": "GTR"}
EQUAL = (0.25, 0.25, 0.25, 0.25)


@dataclass(frozen=True)
class Model:
    """A parsed model string. None stands for a value that is to be fitted or counted."""

    family: Family
    rates: tuple[float, ...] | None = ()
    frequency_source: Literal["equal", "counted", "fitted", "given"] = "equal"
    frequencies: tuple[float, ...] | None = EQUAL
    gamma: Literal["none", "discrete", "continuous"] = "none"
    n_categories: int = 1
    alpha: float | None = 1.0
    invariable: bool = False
    p_invariable: float | None = 0.0

    @classmethod
    def parse(cls, text: str | Model) -> Model:
        if isinstance(text, Model):
            return text
        if not isinstance(text, str):
            raise InputError(f"A model is a string such as 'HKY+G', not {text!r}.")
        return _parse(text)

    @cached_property
    def symmetry(self) -> Symmetry:
        if self.frequencies != EQUAL or self.family.rate_classes not in (_ONE_RATE, _KAPPA):
            return "none"
        return "transitions" if self.family.rate_classes == _KAPPA else "all"

    @property
    def n_free_parameters(self) -> int:
        """For BIC. Counted frequencies cost as much as fitted ones."""
        return (
            len(self.family.rate_names) * (self.rates is None)
            + max(self.family.frequency_classes) * (self.frequencies is None)
            + (self.alpha is None)
            + (self.p_invariable is None)
        )

    @property
    def parameters(self) -> dict[str, float]:
        """The values that this model has, by name."""
        values = dict(zip(self.family.rate_names, self.rates or (), strict=False))
        if self.frequency_source != "equal" and self.frequencies is not None:
            values |= dict(zip(FREQUENCY_NAMES, self.frequencies, strict=True))
        if self.invariable and self.p_invariable is not None:
            values["p_invariable"] = self.p_invariable
        if self.gamma != "none" and self.alpha is not None:
            values["alpha"] = self.alpha
        return values

    def with_values(self, found: dict[str, float]) -> Model:
        """With every free or counted value filled in, from names like those of `parameters`."""
        values = self.parameters | found
        model = replace(
            self,
            rates=tuple(values[name] for name in self.family.rate_names),
            alpha=values.get("alpha", self.alpha),
            p_invariable=values.get("p_invariable", self.p_invariable),
        )
        if self.frequencies is not None:
            return model
        shares = tuple(values[name] for name in FREQUENCY_NAMES)
        return replace(model, frequency_source="given", frequencies=shares)

    def exchangeabilities(self) -> Array:
        """For each pair of bases. The model must have its values."""
        pi = np.array(self.frequencies)
        exchange = np.array([1.0, *(self.rates or ())])[list(self.family.rate_classes)]
        if self.family.name == "F84":
            exchange[[1, 4]] = 1 + exchange[1] / np.maximum([pi[0] + pi[2], pi[1] + pi[3]], 1e-300)
        return exchange

    def rate_matrix(self) -> Array:
        """Q, scaled to one substitution per unit of length."""
        pi, matrix = np.array(self.frequencies), np.zeros((4, 4))
        matrix[np.triu_indices(4, 1)] = self.exchangeabilities()
        matrix = (matrix + matrix.T) * pi * (pi > 0)[:, None]
        leaving = matrix.sum(axis=1)
        if not pi @ leaving > 0:
            raise InputError(f"No base can change under {self}.")
        return (matrix - np.diag(leaving)) / (pi @ leaving)

    def category_rates(self) -> Array:
        return np.exp(_core.log_gamma_rates(np.array([self.alpha], float), self.n_categories)[0])

    def require_values(self, purpose: str, *, may_count: bool) -> None:
        """Refuse a model with a parameter that has no value."""
        counted = may_count and self.frequency_source == "counted"
        placeholders = ",".join(self.family.rate_names)
        missing = [
            example
            for example, is_missing in (
                (f"{self.family.name}{{{placeholders}}}", self.rates is None),
                ("+F{a,c,g,t}", self.frequencies is None and not counted),
                ("+I{p_invariable}", self.p_invariable is None),
                (f"+{self._gamma_name}{{alpha}}", self.alpha is None),
            )
            if is_missing
        ]
        if missing:
            raise InputError(
                f"{purpose} needs a value for every parameter of {self}. "
                f"Give them in braces: {' and '.join(missing)}."
            )

    @property
    def _gamma_name(self) -> str:
        return "GC" if self.gamma == "continuous" else f"G{self.n_categories}"

    def __str__(self) -> str:
        text = self.family.name + _braces(*self.rates or ())
        if self.frequency_source != "equal":
            text += "+FO" if self.frequency_source == "fitted" else "+F"
            text += _braces(*self.frequencies or ())
        elif not self.family.equal_frequencies:
            text += "+FQ"
        if self.invariable:
            text += "+I" + _braces(self.p_invariable)
        if self.gamma != "none":
            text += f"+{self._gamma_name}{_braces(self.alpha)}"
        return text


def _braces(*values: float | None) -> str:
    # IQ-TREE splits a model string at every plus sign.
    shown = [f"{value:.12g}".replace("e+", "e") for value in values if value is not None]
    return "{" + ",".join(shown) + "}" if shown else ""


@lru_cache(maxsize=256)
def _parse(text: str) -> Model:
    try:
        terms = [_term(term) for term in re.split(r"\+(?![^{]*\})", text)]
        model = _family_model(*terms[0])
        kinds = [name[0] for name, _ in terms[1:]]
        if len(set(kinds)) < len(kinds):
            raise InputError("give +F, +I and +G at most once each.")
        for name, values in terms[1:]:
            model = replace(model, **_addition(model.family, name, values))
    except InputError as error:
        raise InputError(f"Bad model {text!r}: {error}") from None
    return model


def _term(term: str) -> tuple[str, tuple[float, ...] | None]:
    match = re.fullmatch(r"\s*(\w+)\s*(?:\{([^{}]*)\})?\s*", term, re.ASCII)
    if not match:
        raise InputError("write it like HKY+G4, or with fixed values like 'K2P{2.5}+G4{0.5}'.")
    name, inside = match[1].upper(), match[2]
    if inside is None:
        return name, None
    try:
        values = tuple(map(float, re.split("[,/]", inside)))
    except ValueError:
        raise InputError(f"{{{inside}}} must hold numbers, separated by commas.") from None
    if not all(0 <= value < math.inf for value in values):
        raise InputError(f"the values in {{{inside}}} must be finite and not negative.")
    return name, values


def _expect(name: str, values: tuple[float, ...] | None, names: tuple[str, ...]) -> None:
    if values is not None and len(values) != len(names):
        wanted = f"{{{','.join(names)}}}" if names else "no values"
        raise InputError(f"{name} takes {wanted}, and {len(values)} were given.")


def _family_model(name: str, rates: tuple[float, ...] | None) -> Model:
    family = FAMILIES.get(ALIASES.get(name, name))
    if name == "AUTO":
        raise InputError("nothing can be chosen here: name a model.")
    if family is None:
        raise InputError(
            f"unknown model {name}.{nearest(name, [*FAMILIES, *ALIASES])} "
            f"The models are {', '.join(FAMILIES)}, with +F, +FO, +I and +G."
        )
    _expect(name, rates, family.rate_names)
    if rates and max(rates) > 1e15:
        raise InputError("rates can be at most 1e15.")
    model = Model(family, rates if family.rate_names else ())
    if family.equal_frequencies:
        return model
    return replace(model, frequency_source="counted", frequencies=None)


def _addition(family: Family, name: str, values: tuple[float, ...] | None) -> dict[str, Any]:
    value = values[0] if values else None
    if name == "I":
        _expect("+I", values, ("p_invariable",))
        if value is not None and value >= 1:
            raise InputError("the share of invariable sites must be below 1.")
        return {"invariable": True, "p_invariable": value}
    if match := re.fullmatch(r"G(C|\d{0,9})", name):
        _expect("+G", values, ("alpha",))
        if value is not None and not ALPHA_RANGE[0] <= value <= ALPHA_RANGE[1]:
            raise InputError(f"alpha must be from {ALPHA_RANGE[0]:g} to {ALPHA_RANGE[1]:g}.")
        if match[1] == "C":
            return {"gamma": "continuous", "alpha": value}
        n_categories = int(match[1] or 4)
        if not 2 <= n_categories <= MAX_CATEGORIES:
            raise InputError(f"+G takes from 2 to {MAX_CATEGORIES} categories, not {n_categories}.")
        return {"gamma": "discrete", "n_categories": n_categories, "alpha": value}
    if name == "F" and values:
        return {"frequency_source": "given", "frequencies": _frequencies(family, values)}
    sources = {"F": "counted", "FO": "fitted", "FQ": "equal"}
    if name not in sources:
        raise InputError(f"unknown part +{name}. The parts are +F, +FO, +FQ, +I, +G and +GC.")
    _expect(f"+{name}", values, ())
    return {"frequency_source": sources[name], "frequencies": EQUAL if name == "FQ" else None}


def _frequencies(family: Family, values: tuple[float, ...]) -> tuple[float, ...]:
    _expect("+F", values, tuple("acgt"))
    total = sum(values)
    if abs(total - 1) > 0.02:
        raise InputError(f"the base frequencies add up to {total:g}, not to 1.")
    if any(abs(values[base] - values[family.frequency_classes[base]]) > 1e-6 for base in range(4)):
        raise InputError(f"{family.name} needs equal frequencies of A and T, and of C and G.")
    return values if abs(total - 1) < 1e-11 else tuple(value / total for value in values)

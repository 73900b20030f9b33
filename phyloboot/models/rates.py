"""Rate variation among sites. This is the one Python file that defines its kinds.

Each kind is a term of the model string. `_kernels/model/site_classes.pxi` turns the terms into a
list of site classes, which is all that the fit and the search see.
"""

from __future__ import annotations

import math
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cache
from typing import ClassVar, NamedTuple, Self

import numpy as np

from phyloboot import _core
from phyloboot.arrays import Array
from phyloboot.errors import InputError
from phyloboot.limits import MAX_CATEGORIES
from phyloboot.models.braces import Values, braces, expect

ALPHA_RANGE, FITTED_ALPHA_RANGE = (1e-3, 1e5), (0.005, 999.0)
MOST_INVARIABLE = 1 - 1e-6
# Fits keep +R's weights and rates within these. From a least rate above 0, a fit would creep on by
# shrinking the tree and raising the other rates.
FREE_WEIGHT_RANGE, FREE_RATE_RANGE = (1e-12, 1.0), (0.0, 1e12)
# The table of gamma rates has this many polynomials, of as many terms as the kernel reads.
GAMMA_PIECES, GAMMA_TERMS = 32, 10


class FreeValue(NamedTuple):
    """On the scale on which the kernel optimises it."""

    lower: float
    upper: float
    # One for each kind of cold start: usual rates, nearly equal ones with many invariable sites,
    # very unequal ones, and nearly equal ones.
    starts: tuple[float, float, float, float]
    # A distant start is a uniform number to this power, which favours very unequal rates.
    skew: float
    of_constant_sites: bool = False  # its starts are shares of the sites that do not vary


class Term(ABC):
    """None stands for a value that is to be fitted."""

    letter: ClassVar[str]
    spellings: ClassVar[tuple[str, ...]]

    @classmethod
    @abstractmethod
    def parse(cls, name: str, values: Values) -> Self | None:
        """None if the name is not of this kind."""

    @abstractmethod
    def __str__(self) -> str: ...

    @property
    @abstractmethod
    def values(self) -> dict[str, float | None]:
        """By the names that results give them."""

    @abstractmethod
    def with_values(self, values: dict[str, float]) -> Self: ...

    @property
    @abstractmethod
    def free(self) -> list[FreeValue]: ...

    @property
    def ratio_groups(self) -> list[slice]:
        """Of its free values: those of which only the ratios count."""
        return []

    def start_near(self, other: Term, free: Array) -> Array | None:
        """Free values that give nearly the rates that another term has at its own, if any do."""
        return free if other == self else None

    @abstractmethod
    def estimates(self, free: Array) -> dict[str, Array]:
        """From rows of its free values."""

    @abstractmethod
    def for_kernel(self) -> tuple[int, Array]:
        """Its size and its constants."""

    @abstractmethod
    def draw(self, generator: np.random.Generator, n_sites: int) -> Array:
        """A factor on each site's rate, with a mean of 1."""

    @property
    def methods(self) -> str:
        """Words for a methods paragraph, if the model string needs any."""
        return ""


@dataclass(frozen=True)
class Gamma(Term):
    """Yang's (1994) discrete gamma rates, each at the mean of its category; or, without
    categories, the continuous distribution."""

    n_categories: int | None
    alpha: float | None
    letter, spellings = "G", ("+G", "+GC")

    def __post_init__(self) -> None:
        if self.n_categories not in (None, *range(2, MAX_CATEGORIES + 1)):
            raise InputError(
                f"+G takes from 2 to {MAX_CATEGORIES} categories, not {self.n_categories}."
            )
        if self.alpha is not None and not ALPHA_RANGE[0] <= self.alpha <= ALPHA_RANGE[1]:
            raise InputError(f"alpha must be from {ALPHA_RANGE[0]:g} to {ALPHA_RANGE[1]:g}.")

    @classmethod
    def parse(cls, name: str, values: Values) -> Self | None:
        if not (match := re.fullmatch(r"G(?:(C)|(\d{0,9})M?)", name)):
            return None
        expect("+G", values, ("alpha",))
        return cls(None if match[1] else int(match[2] or 4), values[0] if values else None)

    def __str__(self) -> str:
        return f"+G{self.n_categories or 'C'}{braces(self.alpha)}"

    @property
    def values(self) -> dict[str, float | None]:
        return {"alpha": self.alpha}

    def with_values(self, values: dict[str, float]) -> Self:
        return replace(self, alpha=values["alpha"])

    @property
    def _size(self) -> int:
        if self.n_categories is None:
            raise InputError(
                f"Continuous gamma ({self}) is for simulation only. "
                "To fit it closely, use many categories, such as +G32."
            )
        return self.n_categories

    def _scaled(self, alpha: float) -> float:
        """The scale on which the likelihood is nearly linear at both ends."""
        return float((1 - 1 / self._size) ** (1 / alpha))

    @property
    def free(self) -> list[FreeValue]:
        if self.alpha is not None:
            return []
        lower, upper = map(self._scaled, FITTED_ALPHA_RANGE)
        usual, equal, unequal, mild = map(self._scaled, (1.0, 500.0, 0.2, 20.0))
        return [FreeValue(lower, upper, (usual, equal, unequal, mild), skew=3)]

    def estimates(self, free: Array) -> dict[str, Array]:
        alpha = math.log1p(-1 / self._size) / np.log(free[:, 0])
        return {"alpha": alpha.round(9)}  # so that the bounds come out whole

    def for_kernel(self) -> tuple[int, Array]:
        return self._size, _gamma_table(self._size) if self.alpha is None else self._rates

    @property
    def _rates(self) -> Array:
        return gamma_rates(self.alpha or 1.0, self._size)

    def draw(self, generator: np.random.Generator, n_sites: int) -> Array:
        if self.n_categories is None and self.alpha is not None:
            return generator.gamma(self.alpha, 1 / self.alpha, n_sites)
        return self._rates[generator.integers(self._size, size=n_sites)]

    @property
    def methods(self) -> str:
        return f", with {self.n_categories} categories of gamma rates (Yang 1994)"


def gamma_rates(alpha: float, n_categories: int) -> Array:
    return np.exp(_core.log_gamma_rates(np.array([alpha], float), n_categories)[0])


@cache
def _gamma_table(n_categories: int) -> Array:
    """The range of ln(alpha); then for each piece of it and each category but the last, ln(rate)
    as a polynomial on [-1/2, 1/2]."""
    least, greatest = FITTED_ALPHA_RANGE
    offsets = 0.5 * np.cos(np.pi * np.arange(GAMMA_TERMS) / (GAMMA_TERMS - 1))
    places = (np.arange(GAMMA_PIECES)[:, None] + 0.5 + offsets) / GAMMA_PIECES
    log_rates = _core.log_gamma_rates(least * (greatest / least) ** places.ravel(), n_categories)
    coefficients = np.linalg.solve(
        np.vander(offsets), log_rates[:, :-1].reshape(GAMMA_PIECES, GAMMA_TERMS, -1)
    )
    return np.append(np.log(FITTED_ALPHA_RANGE), coefficients.transpose(0, 2, 1))


@dataclass(frozen=True)
class FreeRates(Term):
    """Classes that each have a weight and a rate of their own (Yang 1995)."""

    n_categories: int
    weights: Values = None
    rates: Values = None
    letter, spellings = "R", ("+R",)

    def __post_init__(self) -> None:
        if not 2 <= self.n_categories <= MAX_CATEGORIES:
            raise InputError(
                f"+R takes from 2 to {MAX_CATEGORIES} categories, not {self.n_categories}."
            )

    @classmethod
    def parse(cls, name: str, values: Values) -> Self | None:
        if not (match := re.fullmatch(r"R(\d{0,9})", name)):
            return None
        free = cls(int(match[1] or 4))
        if values is None:
            return free
        if len(values) == free.n_categories:  # RAxML-NG's rates, without weights
            values = tuple(value for rate in values for value in (1.0, rate))
        expect(f"+{name}", values, tuple(free.values))
        weights, rates = np.array(values[::2]), np.array(values[1::2])
        if not 0 < weights @ rates < math.inf:
            raise InputError("+R needs a class with both a weight and a rate.")
        # IQ-TREE prints them as they are after +I, which this scaling undoes.
        if abs(weights.sum() - 1) + abs(weights @ rates - 1) > 1e-10:
            weights, rates = _with_means_of_one(weights, rates)
        return cls(free.n_categories, tuple(weights.tolist()), tuple(rates.tolist()))

    def __str__(self) -> str:
        return f"+R{self.n_categories}{braces(*self.values.values())}"

    @property
    def values(self) -> dict[str, float | None]:
        return {
            f"class_{kind}_{number + 1}": values and values[number]  # type: ignore[misc]
            for number in range(self.n_categories)
            for kind, values in (("weight", self.weights), ("rate", self.rates))
        }

    def with_values(self, values: dict[str, float]) -> Self:
        found = tuple(values[name] for name in self.values)
        return replace(self, weights=found[::2], rates=found[1::2])

    @property
    def free(self) -> list[FreeValue]:
        if self.weights is not None:
            return []
        # Fitted classes are as a rule the rarer, the faster they are.
        count, weights, rates = self.n_categories, [], []
        for alpha, thinning in ((0.7, 0.7), (5.0, 1.0), (0.3, 0.15), (0.7, 1.5)):
            weights.append(thinning ** np.linspace(0, min(count - 1, 4), count))
            rates.append(gamma_rates(alpha, count) + 0.01)
        shares, speeds = _with_means_of_one(np.array(weights), np.array(rates))
        return [
            *(FreeValue(*FREE_WEIGHT_RANGE, tuple(start), skew=1) for start in shares.T.tolist()),
            *(FreeValue(*FREE_RATE_RANGE, tuple(start), skew=4) for start in speeds.T.tolist()),
        ]

    @property
    def ratio_groups(self) -> list[slice]:
        count = self.n_categories
        return [slice(0, count), slice(count, 2 * count)] if self.weights is None else []

    def start_near(self, other: Term, free: Array) -> Array | None:
        count = self.n_categories
        if isinstance(other, Gamma):
            alpha = max(other.estimates(free[None])["alpha"][0], 0.2)
            weights, rates = np.ones(count), gamma_rates(min(alpha, 5.0), count)
        elif isinstance(other, FreeRates) and other.n_categories == count - 1:
            # The class with most changes is split in two.
            weights, rates = np.split(free, 2)
            split = np.arange(count - 1) == (weights * np.sqrt(rates)).argmax()
            weights = np.append(np.where(split, 0.5, 1) * weights, 0.5 * weights[split])
            rates = np.append(np.where(split, 0.6, 1) * rates, 1.4 * rates[split])
        else:
            return super().start_near(other, free)
        return np.append(*_with_means_of_one(weights, rates))

    def estimates(self, free: Array) -> dict[str, Array]:
        weights, rates = _with_means_of_one(*np.split(free, 2, axis=1))
        slowest_first = rates.argsort(axis=1, kind="stable")[:, :, None]
        found = np.take_along_axis(np.stack([weights, rates], axis=2), slowest_first, axis=1)
        return dict(zip(self.values, found.reshape(len(free), -1).T, strict=True))

    def for_kernel(self) -> tuple[int, Array]:
        weights = np.maximum(self.weights or (), 1e-100)  # it divides by them
        return self.n_categories, np.append(weights, self.rates or ())

    def draw(self, generator: np.random.Generator, n_sites: int) -> Array:
        return generator.choice(np.array(self.rates), n_sites, p=self.weights)

    @property
    def methods(self) -> str:
        return f", with {self.n_categories} classes of free rates (Yang 1995)"


def _with_means_of_one(weights: Array, rates: Array) -> tuple[Array, Array]:
    weights = weights / weights.sum(axis=-1, keepdims=True)
    return weights, rates / (weights * rates).sum(axis=-1, keepdims=True)


@dataclass(frozen=True)
class Invariable(Term):
    share: float | None
    letter, spellings = "I", ("+I",)

    def __post_init__(self) -> None:
        if self.share is not None and not 0 <= self.share < 1:
            raise InputError("the share of invariable sites must be below 1, and not negative.")

    @classmethod
    def parse(cls, name: str, values: Values) -> Self | None:
        if name not in ("I", "IO", "IU"):
            return None
        expect("+I", values, ("p_invariable",))
        return cls(values[0] if values else None)

    def __str__(self) -> str:
        return f"+I{braces(self.share)}"

    @property
    def values(self) -> dict[str, float | None]:
        return {"p_invariable": self.share}

    def with_values(self, values: dict[str, float]) -> Self:
        return replace(self, share=values["p_invariable"])

    @property
    def free(self) -> list[FreeValue]:
        if self.share is not None:
            return []
        return [FreeValue(0, MOST_INVARIABLE, (0.2, 0.9, 0, 0), skew=0.5, of_constant_sites=True)]

    def estimates(self, free: Array) -> dict[str, Array]:
        return {"p_invariable": free[:, 0]}

    def for_kernel(self) -> tuple[int, Array]:
        return 1, np.array([] if self.share is None else [self.share])

    def draw(self, generator: np.random.Generator, n_sites: int) -> Array:
        if not self.share:
            return np.ones(n_sites)
        return (generator.random(n_sites) >= self.share) / (1 - self.share)


# In the order in which the kernel applies them. Model strings have them the other way round.
KINDS: tuple[type[Term], ...] = (Gamma, FreeRates, Invariable)
SPELLINGS = tuple(spelling for kind in reversed(KINDS) for spelling in kind.spellings)


def parse_term(name: str, values: Values) -> Term | None:
    return next(filter(None, (kind.parse(name, values) for kind in KINDS)), None)


def in_order(terms: list[Term]) -> tuple[Term, ...]:
    return tuple(sorted(terms, key=lambda term: KINDS.index(type(term))))


def continuous_part(terms: tuple[Term, ...]) -> tuple[Array, Array, tuple[Term, ...]]:
    """Rates and shares that integrate over a continuous gamma, if there is one; and the rest.

    The trapezoid rule in ln(rate) is exact to rounding for so smooth an integrand.
    """
    if not (terms and isinstance(terms[0], Gamma) and terms[0].n_categories is None):
        return np.ones(1), np.ones(1), terms
    alpha = terms[0].alpha or 1.0
    step = 0.25 / max(1.0, np.sqrt(alpha) / 2)
    logs = np.arange(
        max(-40.0, -40 / alpha - 10 / np.sqrt(alpha)),
        np.log(1 + 45 / alpha + 10 / np.sqrt(alpha)),
        step,
    )
    shares = np.exp(alpha * (logs - np.expm1(logs)))
    # The nodes further down form a geometric series, at rates that might as well be 0.
    shares[0] /= -np.expm1(-alpha * step)
    return np.exp(logs), shares / shares.sum(), terms[1:]

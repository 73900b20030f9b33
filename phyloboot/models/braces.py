"""The values in a model string, as in `K2P{2.5}`."""

from __future__ import annotations

import math
import re

from phyloboot.errors import InputError

Values = tuple[float, ...] | None  # None where there are no braces


def braces(*values: float | None) -> str:
    # IQ-TREE splits a model string at every plus sign.
    shown = [f"{value:.12g}".replace("e+", "e") for value in values if value is not None]
    return "{" + ",".join(shown) + "}" if shown else ""


def name_and_values(term: str) -> tuple[str, Values]:
    match = re.fullmatch(r"\s*([\w.]+)\s*(?:\{([^{}]*)\}(?:\{([^{}]*)\})?)?\s*", term, re.ASCII)
    if not match:
        raise InputError("write it like HKY+G4, or with fixed values like 'K2P{2.5}+G4{0.5}'.")
    name, inside = match[1].upper(), match[2]
    if inside is None:
        return name, None
    if match[3] is None:
        return name, _numbers(inside)
    # RAxML-NG's free rates and then their weights, which IQ-TREE alternates.
    rates, weights = _numbers(inside), _numbers(match[3])
    if not re.fullmatch(r"R\d*", name) or len(rates) != len(weights):
        raise InputError("two sets of braces are only for +R's rates and as many weights.")
    return name, tuple(value for pair in zip(weights, rates, strict=True) for value in pair)


def _numbers(inside: str) -> tuple[float, ...]:
    try:
        values = tuple(map(float, re.split("[,/]", inside)))
    except ValueError:
        raise InputError(f"{{{inside}}} must hold numbers, separated by commas.") from None
    if not all(0 <= value < math.inf for value in values):
        raise InputError(f"the values in {{{inside}}} must be finite and not negative.")
    return values


def expect(name: str, values: Values, names: tuple[str, ...]) -> None:
    if values is not None and len(values) != len(names):
        wanted = f"{{{','.join(names)}}}" if names else "no values"
        raise InputError(f"{name} takes {wanted}, and {len(values)} were given.")

"""The exceptions that phyloboot raises, and help with their wording."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any


class InputError(ValueError):
    """Bad data or a bad option. The message names the cause and, where there is one, the cure."""


class Cancelled(BaseException):
    """Unwinds a worker thread whose results nobody is waiting for any more."""


def listing(names: Sequence[object], most: int = 8) -> str:
    """Names for a message, cut short when there are many."""
    shown = ", ".join(map(repr, names[:most]))
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"


def nearest(word: str, choices: Iterable[str]) -> str:
    """A sentence that suggests the closest choice, or nothing."""
    from difflib import get_close_matches

    by_folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[matches[0]]!r}?" if matches else ""


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}.") from None
    if not low <= number <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {number:,}.")
    return number

"""Model strings that may name a file with an amino-acid matrix, in PAML's format."""

from __future__ import annotations

import math
import re
from functools import lru_cache
from pathlib import Path

from phyloboot.alphabets import PROTEIN
from phyloboot.errors import InputError
from phyloboot.io.text import naming, read_text
from phyloboot.models.families import Family
from phyloboot.models.model import Model
from phyloboot.models.proteins import N_PAIRS, empirical
from phyloboot.models.spellings import CANONICAL

IN_RAXML = re.compile(r"PROTGTR\{(.*?)\}", re.I)
LIKE_A_FILE = re.compile(r"[^+{]*(?:/[^+]*|\.(?:dat|txt|paml)\b)", re.I)


def read_model(source: str | Model, folder: Path | None = None) -> Model:
    """A file is looked for in `folder`, or else in the working directory."""
    if not isinstance(source, str) or not (found := matrix_file(source, folder)):
        if (
            isinstance(source, str)
            and not _starts_with_a_name(source)
            and (name := LIKE_A_FILE.match(source))
        ):
            raise InputError(f"{name[0]}: there is no such file with a matrix. Check the path.")
        return Model.parse(source)
    path, additions = found
    with naming(path):
        family = _family(str(path), read_text(path).decode())
    return Model.parse(additions, family)


def matrix_file(text: str, folder: Path | None = None) -> tuple[Path, str] | None:
    """The file that a string starts with, and the rest. The name of a model is never a file's."""
    if _starts_with_a_name(text):
        return None
    if wrapped := IN_RAXML.match(text):
        return Path(folder or "", wrapped[1]), text[wrapped.end() :]
    for end in re.finditer(r"\+|$", text):  # a path may have a plus sign too
        path = Path(folder or "", text[: end.start()])
        if len(str(path)) < 250 and path.is_file():
            return path, text[end.start() :]
    return None


@lru_cache(maxsize=256)
def _starts_with_a_name(text: str) -> bool:
    return re.split(r"[+{]", text)[0].strip().upper() in CANONICAL


def _family(name: str, text: str) -> Family:
    """The lower triangle and then the frequencies. What follows them is a note."""
    numbers, wanted = [], N_PAIRS + PROTEIN.n_states
    for word in re.sub(r"(?m)^\s*#.*", "", text).replace(",", " ").split():
        try:
            numbers.append(float(word))
        except ValueError:
            break
    rates, frequencies = numbers[:N_PAIRS], numbers[N_PAIRS:wanted]
    if len(numbers) < wanted or not abs(sum(frequencies) - 1) <= 0.02:
        raise InputError(
            f"A matrix in PAML's format starts with {N_PAIRS} exchangeabilities, as a lower "
            f"triangle in the order {PROTEIN.states}, and 20 frequencies that add up to 1. "
            + (
                f"This file starts with only {len(numbers)} numbers."
                if len(numbers) < wanted
                else f"Here they add up to {sum(frequencies):g}."
            )
        )
    if not all(0 <= number < math.inf for number in (*rates, *frequencies)) or not any(rates):
        raise InputError("The matrix's values must be finite and not negative, and not all 0.")
    return empirical(name, rates, frequencies)

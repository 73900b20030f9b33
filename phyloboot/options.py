"""Checks of the options that several commands share. Messages suit the library and the shell."""

from __future__ import annotations

import operator
import os
import platform
import shlex
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from phyloboot import _core
from phyloboot._version import __version__
from phyloboot.alignment import Alignment
from phyloboot.errors import InputError
from phyloboot.io.alignments import as_alignment
from phyloboot.model import Model
from phyloboot.parallel import Workers, available_cores
from phyloboot.report.progress import ProgressBar

MAX_REPLICATES = 10**9
MAX_THREADS = 1024


def whole_number(name: str, value: Any, low: int, high: int) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InputError(f"{name} must be a whole number, not {value!r}.") from None
    if not low <= number <= high:
        raise InputError(f"{name} must be from {low:,} to {high:,}, not {number:,}.")
    return number


def seed_or_drawn(seed: int | None) -> int:
    if seed is None:
        return int.from_bytes(os.urandom(4)) >> 1
    return whole_number("The seed", seed, 0, 2**64 - 1)


def uses_brent(optimizer: str) -> bool:
    if optimizer not in ("newton", "brent"):
        raise InputError(f"The optimizer must be 'newton' or 'brent', not {optimizer!r}.")
    return optimizer == "brent"


def model_or_auto(model: str | Model) -> Model | None:
    return (
        None if isinstance(model, str) and model.strip().lower() == "auto" else Model.parse(model)
    )


def chosen_data(source: Any, taxa: str | Sequence[str] | None, complete_sites: bool) -> Alignment:
    alignment = as_alignment(source)
    if taxa is not None:
        alignment = alignment.select(names_in(taxa))
    return alignment.complete_sites() if complete_sites else alignment


def names_in(names: str | Sequence[str]) -> list[str]:
    """A list, or one string of names between commas, where "quotes" protect a comma."""
    if not isinstance(names, str):
        return list(names)
    import csv

    return [name.strip() for name in next(csv.reader([names], skipinitialspace=True)) if name]


@contextmanager
def working(threads: int | None, quiet: bool) -> Iterator[Workers]:
    count = available_cores() if threads is None else threads
    with ProgressBar(quiet) as bar:
        yield Workers(whole_number("The number of threads", count, 1, MAX_THREADS), progress=bar)


def provenance(**options: Any) -> dict[str, Any]:
    return {
        "version": __version__,
        "command": shlex.join([os.path.basename(sys.argv[0]), *sys.argv[1:]]),  # noqa: PTH119
        "instruction_set": _core.instruction_set,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "options": options,
    }

"""What `study` returns."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from phyloboot.caching import cached_property
from phyloboot.errors import InputError
from phyloboot.io.tables import read_table
from phyloboot.records import Record
from phyloboot.studies.cells import Columns
from phyloboot.studies.runner import DATASETS

TEXTS, INTEGERS = (
    ("tree", "true_model", "model", "status", "best_tree"),
    ("cell", "sites", "dataset"),
)


def stack(parts: Sequence[Mapping[str, Any]]) -> Columns:
    """Join parts whose values are arrays of one length, or single values. What lacks is NaN."""
    names = dict.fromkeys(name for part in parts for name in part)
    sizes = [np.size(part.get("dataset", 0)) for part in parts]
    return {
        name: np.concatenate(
            [
                np.broadcast_to(np.nan if part.get(name) is None else part[name], size)
                for part, size in zip(parts, sizes, strict=True)
            ]
        )
        for name in names
    }


@dataclass(frozen=True, repr=False)
class StudyResult(Record):
    """`summary` and `datasets` are dicts of NumPy columns, ready for `pandas.DataFrame`."""

    candidates: list[str]  # Newick, in the order of the columns' suffixes
    cells: list[dict[str, Any]]  # each has a "summary" row, and the "bins" of its plots
    seed: int
    warnings: list[str]
    provenance: dict[str, Any]
    # The folder with the table of data sets, or its parts.
    _rows: Path | list[Columns] = field(default_factory=list, compare=False)
    report = "study"

    @cached_property
    def summary(self) -> Columns:
        return stack([cell["summary"] for cell in self.cells])

    @cached_property
    def datasets(self) -> Columns:
        if isinstance(self._rows, Path):
            return read_table(self._rows / DATASETS, TEXTS, INTEGERS)
        if not self._rows:
            raise InputError("The data sets' rows were not kept.")
        return stack(self._rows)

    def __repr__(self) -> str:
        return f"<StudyResult of {len(self.cells)} cells, seed {self.seed}>"

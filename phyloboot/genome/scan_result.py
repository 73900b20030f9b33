"""What the loci of a scan say together."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phyloboot.caching import cached_property
from phyloboot.errors import InputError
from phyloboot.io.tables import read_table
from phyloboot.patterns import Array
from phyloboot.records import Record
from phyloboot.theory.normal import normal_cdf

TABLE, TREES = "scan.tsv", "trees.nwk"
MOST_BINS, N_BLOCKS, MOST_TOPOLOGIES = 512, 50, 1000


class Profile(NamedTuple):
    """Each tree's share of the support, or of the wins, in bins along the input."""

    edges: Array
    shares: Array  # (bins, trees)
    unit: str


class Totals:
    """Sums over runs of `width` loci. Runs are merged in pairs as needed, so memory stays flat.

    Each sums its loci, its usable loci, their starts, and each tree's wins and supports.
    """

    def __init__(self, state: dict[str, Any], n_trees: int) -> None:
        self.n_chunks, self.width = state.get("n_chunks", 0), state.get("width", 1)
        self.bins = np.array(state.get("bins", []), float).reshape(-1, 3 + 2 * n_trees)
        self.statuses, self.shapes = (
            Counter(state.get("statuses", {})),
            Counter(state.get("shapes", {})),
        )
        self.n_trees = n_trees

    @property
    def state(self) -> dict[str, Any]:
        return {n: getattr(self, n) for n in ("n_chunks", "width", "statuses", "shapes")} | {
            "bins": self.bins.tolist()
        }

    def add(self, part: dict[str, Any]) -> None:
        columns, done = part["columns"], self.statuses.total()
        rows = np.column_stack(
            [
                np.ones(len(part["wins"])),
                columns["status"] == "ok",
                columns["start"],
                part["wins"],
                part["supports"],
            ]
        )
        places = np.arange(len(self.bins)) * self.width
        while done + len(rows) > MOST_BINS * self.width:
            self.width *= 2
        places = np.concatenate([places, done + np.arange(len(rows))]) // self.width
        firsts = np.flatnonzero(np.diff(places, prepend=-1))
        self.bins = np.add.reduceat(np.vstack([self.bins, np.nan_to_num(rows)]), firsts)
        self.statuses.update(status.partition(":")[0] for status in columns["status"].tolist())
        for shape in part["shapes"]:
            self.shapes[
                shape if shape in self.shapes or len(self.shapes) < MOST_TOPOLOGIES else "other"
            ] += 1
        self.n_chunks += 1

    @property
    def wins(self) -> Array:
        return self.bins[:, 3 : 3 + self.n_trees]

    def shares(self, candidates: list[str]) -> list[dict[str, Any]]:
        """Of the candidates, or of the shapes that searches found."""
        counts = zip(candidates, self.wins.sum(axis=0).tolist(), strict=True)
        return [
            {"newick": shape, "n_loci": count, "share": count / max(self.statuses["ok"], 1)}
            for shape, count in (*counts, *self.shapes.most_common())
        ]

    def profile(self, bootstrapped: bool, windows: bool) -> Profile:
        counts, starts = self.bins[:, 0], self.bins[:, 2] / self.bins[:, 0]
        shares = (self.bins[:, 3 + self.n_trees :] if bootstrapped else self.wins) / counts[:, None]
        if windows and len(starts) > 1 and (np.diff(starts) > 0).all():
            return Profile(np.append(starts, 2 * starts[-1] - starts[-2]), shares, "Site")
        return Profile(np.append(0, counts.cumsum()), shares, "Window" if windows else "Locus")


def minor_test(wins: Array, overlap: float = 1.0) -> dict[str, Any] | None:
    """Are the two rarer of three trees equally common? By a jackknife over blocks of loci.

    Each site lies in `overlap` loci. A block must then be several windows long.
    """
    n_blocks = min(N_BLOCKS, len(wins), N_BLOCKS if overlap <= 1 else int(wins.sum() / overlap / 5))
    if wins.shape[1] != 3 or n_blocks < 10:
        return None
    minors = sorted(np.argsort(-wins.sum(axis=0), kind="stable")[1:].tolist())
    blocks = np.array([part[:, minors].sum(axis=0) for part in np.array_split(wins, n_blocks)])
    without = blocks.sum(axis=0) - blocks
    if not without.sum(axis=1).min() > 0:
        return None
    partial = (without[:, 0] - without[:, 1]) / without.sum(axis=1)
    statistic, error = (
        np.subtract(*blocks.sum(axis=0)) / blocks.sum(),
        math.sqrt((len(blocks) - 1) * partial.var()),
    )
    # Linkage only adds to the error of independent loci, which also covers counts of 0.
    error = max(error, math.sqrt(max(overlap, 1) / blocks.sum()))
    return {
        "trees": [tree + 1 for tree in minors],
        "statistic": float(statistic),
        "se": error,
        "p_value": float(2 * normal_cdf(-abs(statistic) / error)),
        "n_blocks": len(blocks),
    }


@dataclass(frozen=True, repr=False)
class ScanResult(Record):
    """`loci` is the table, as a dict of NumPy columns."""

    taxa: list[str]
    model: str
    statuses: dict[str, int]
    trees: list[dict[str, Any]]  # newick, n_loci, share: candidates in order, or most common first
    minor_test: dict[str, Any] | None
    replicates: int
    seed: int
    warnings: list[str]
    provenance: dict[str, Any]
    _rows: Path | list[dict[str, Any]] = field(default_factory=list, compare=False)
    profile: Profile | None = field(default=None, compare=False)
    report = "scan"

    @cached_property
    def loci(self) -> dict[str, Any]:
        if isinstance(self._rows, Path):
            return read_table(
                self._rows / TABLE, ("locus", "status", "tree"), ("start", "end", "sites")
            )
        if not self._rows:
            raise InputError("The table went to standard output, and was not kept.")
        return {name: np.concatenate([part[name] for part in self._rows]) for name in self._rows[0]}

    def __repr__(self) -> str:
        return f"<ScanResult of {sum(self.statuses.values())} loci, seed {self.seed}>"

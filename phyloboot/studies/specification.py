"""A study file, checked and expanded into its grid of cells."""

from __future__ import annotations

import math
import numbers
import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from phyloboot.comparison.posterior import Priors, has_posterior
from phyloboot.errors import InputError, listing, nearest, whole_number
from phyloboot.inference.candidates import Candidates, candidates_for
from phyloboot.io.models import matrix_file, read_model
from phyloboot.io.text import FilePath, library_errors, naming, read_text
from phyloboot.io.trees import NEWICK_START, read_tree, read_trees
from phyloboot.limits import MAX_CELLS, MAX_REPLICATES, MAX_SITES, check_limit
from phyloboot.models.model import Model
from phyloboot.models.parameters import require_fittable
from phyloboot.simulation.evolution import Evolver, require_states

EXAMPLES = Path(__file__).with_name("examples")
KEYS = {
    "": ("seed", "datasets", "replicates", "simulate", "analyze"),
    "simulate": ("tree", "lengths", "model", "sites"),
    "analyze": ("model", "clock", "trees", "posterior", "prior_inner", "prior_tip"),
}


@dataclass(frozen=True)
class Cell:
    """One point of the grid. Cells that differ only in `model` analyse the same data sets."""

    number: int
    evolver: Evolver
    lengths: dict[str, float]
    sites: int
    model: Model

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "cell": self.number,
            "tree": self.evolver.tree.newick,
            **self.lengths,
            "true_model": str(self.evolver.model),
            "sites": self.sites,
            "model": str(self.model),
        }


@dataclass(frozen=True)
class Study:
    seed: int | None
    datasets: int
    replicates: int
    cells: list[Cell]
    candidates: Candidates
    priors: Priors | None  # None without posteriors
    tree_sources: list[Any]  # as given, so that no output replaces a file among them
    binary: bool = False  # whether the trees that searches find keep their branches of length 0

    @property
    def taxa(self) -> tuple[str, ...]:
        return tuple(sorted(self.cells[0].evolver.tree.taxa))

    @property
    def identity(self) -> dict[str, Any]:
        """All that decides the results, but for the seed. Comments and layout do not."""
        return {
            "datasets": self.datasets,
            "replicates": self.replicates,
            "grid": [cell.settings for cell in self.cells],
            **self.candidates.identity,
            "priors": self.priors and vars(self.priors),
            "binary": self.binary,
            "matrices": sorted(
                {m.identity for c in self.cells for m in (c.evolver.model, c.model) if m.has_file}
            ),
        }


def example_names() -> list[str]:
    return sorted(path.stem for path in EXAMPLES.glob("*.toml"))


def read_study(source: FilePath | Mapping[str, Any]) -> Study:
    """From a TOML file, the name of an example, or a dict laid out like the file."""
    if isinstance(source, Mapping):
        return _study(source, Path())
    if source in example_names() and not Path(source).is_file():
        source = EXAMPLES / f"{source}.toml"
    if not Path(source).exists() and source != "-":
        raise InputError(f"{source}: no such file. The examples are {listing(example_names())}.")
    with naming(source):
        text = read_text(source).decode()
        with library_errors("TOML", 'TOML writes true, 1000 and "text" just so.'):
            document = tomllib.loads(text)
        return _study(document, Path(source).parent)


def _section(document: Any, name: str, required: tuple[str, ...]) -> Mapping[str, Any]:
    where = f"in [{name}]" if name else "at the top"
    if not isinstance(document, Mapping):
        raise InputError(f"[{name}] must be a section of keys.")
    for key in document:
        if key not in KEYS[name]:
            homes = [f"in [{home}]" if home else "at the top" for home in KEYS if key in KEYS[home]]
            hint = f" It belongs {homes[0]}." if homes else nearest(str(key), KEYS[name])
            raise InputError(
                f"Unknown key {key!r} {where}.{hint} The keys are {listing(KEYS[name])}."
            )
    for key in required:
        if key not in document:
            raise InputError(f"The key {key!r} is missing {where}.")
    return document


def _axis(name: str, value: Any) -> list[Any]:
    values = (
        list(value)
        if isinstance(value, list | tuple | range) or (hasattr(value, "tolist") and value.ndim)
        else [value]
    )
    if not values:
        raise InputError(f"The list for {name!r} is empty.")
    return values


def _count(name: str, value: Any, low: int, high: int) -> int:
    """TOML reads 1e5 as a float."""
    whole = isinstance(value, float) and value.is_integer()
    return whole_number(repr(name), int(value) if whole else value, low, high)


def _flag(section: Mapping[str, Any], name: str) -> bool:
    if not isinstance(section.get(name, False), bool):
        raise InputError(f"{name!r} must be true or false, not {section[name]!r}.")
    return section.get(name, False)


def _located(tree: Any, folder: Path) -> Any:
    """A tree file is looked for beside the study file."""
    return folder / tree if isinstance(tree, str) and not NEWICK_START.match(tree) else tree


def _trees(simulate: Mapping[str, Any], folder: Path) -> list[tuple[Any, dict[str, float]]]:
    """Each tree's source, for each choice of the lengths that it names in braces."""
    lengths = simulate.get("lengths", {})
    if not isinstance(lengths, Mapping):
        raise InputError("'lengths' must be a table, such as lengths = {long = [0.5, 1]}.")
    axes = [_axis(name, values) for name, values in lengths.items()]
    check_limit(math.prod(map(len, axes)), MAX_CELLS, "cells")
    trees = _axis("tree", simulate["tree"])
    for name, values in zip(lengths, axes, strict=True):
        if not any(f"{{{name}}}" in str(tree) for tree in trees):
            raise InputError(f"No tree uses {{{name}}}, which 'lengths' defines.")
        if not all(isinstance(value, numbers.Real) for value in values):
            raise InputError(f"The lengths for {name!r} must be numbers.")
    filled = []
    for tree, values in product(trees, product(*axes)):
        for name, value in zip(lengths, values, strict=True):
            tree = str(tree).replace(f"{{{name}}}", str(value))
        if isinstance(tree, str) and (unknown := re.search(r":\s*\{(\w*)\}", tree)):
            raise InputError(f"A tree uses {{{unknown[1]}}}, which 'lengths' does not define.")
        chosen = {f"true_{name}_length": float(v) for name, v in zip(lengths, values, strict=True)}
        filled.append((_located(tree, folder), chosen))
    return filled


def _for(truth: Model, model: Model) -> Model:
    if model.alphabet.is_discrete and truth.alphabet.is_discrete:
        model = model.for_data(truth.alphabet) if model.takes_any_states else model
    if model.alphabet.states != truth.alphabet.states:
        raise InputError(
            f"{truth} simulates {truth.alphabet.description}, which {model} cannot analyse."
        )
    return model


def _study(document: Mapping[str, Any], folder: Path) -> Study:
    top = _section(document, "", ("datasets", "simulate", "analyze"))
    simulate = _section(top["simulate"], "simulate", ("tree", "model", "sites"))
    analyze = _section(top["analyze"], "analyze", ("model",))
    located = _trees(simulate, folder)
    trees = [(read_tree(tree, to_simulate=True), lengths) for tree, lengths in located]
    true_models = [
        require_states(read_model(text, folder)) for text in _axis("model", simulate["model"])
    ]
    sites = [_count("sites", value, 1, MAX_SITES) for value in _axis("sites", simulate["sites"])]
    models = [
        require_fittable(read_model(text, folder)) for text in _axis("model", analyze["model"])
    ]
    check_limit(len(trees) * len(true_models) * len(sites) * len(models), MAX_CELLS, "cells")
    taxa = tuple(sorted(trees[0][0].taxa))
    if any(tuple(sorted(tree.taxa)) != taxa for tree, _ in trees):
        raise InputError("All trees of a study must have the same taxa.")

    cells: list[Cell] = []
    for (tree, lengths), truth, n_sites in product(trees, true_models, sites):
        evolver = Evolver(tree, truth)
        for model in models:
            cells.append(Cell(len(cells) + 1, evolver, lengths, n_sites, _for(truth, model)))
    given, named = None, []
    if "trees" in analyze:
        named = [_located(tree, folder) for tree in _axis("trees", analyze["trees"])]
        given = read_trees(named)
    candidates = candidates_for(taxa, _flag(analyze, "clock"), given)
    priors = None
    if _flag(analyze, "posterior"):
        priors = Priors(
            analyze.get("prior_inner", Priors.inner), analyze.get("prior_tip", Priors.tip)
        )
        if not any(has_posterior(model, candidates.topologies) for model in models):
            raise InputError(
                "Posteriors need the model JC, and resolved trees of four taxa, or of three under "
                "a clock. Set posterior = false."
            )
    texts = (*_axis("model", simulate["model"]), *_axis("model", analyze["model"]))
    files = [matrix_file(text, folder) for text in texts if isinstance(text, str)]
    return Study(
        seed=_count("seed", top["seed"], 0, 2**64 - 1) if "seed" in top else None,
        datasets=_count("datasets", top["datasets"], 1, MAX_REPLICATES),
        replicates=_count("replicates", top.get("replicates", 1000), 0, MAX_REPLICATES),
        cells=cells,
        candidates=candidates,
        priors=priors,
        tree_sources=[
            *(tree for tree, _ in located),
            *named,
            *(found[0] for found in files if found),
        ],
    )

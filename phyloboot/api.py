"""The public verbs. They accept any form of input and put the pieces together.

An alignment is an `Alignment`, a path, a {name: sequence} dict, or a Biopython or DendroPy object.
A tree is a `Tree`, a Newick string, a path, or a DendroPy or Bio.Phylo tree.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from phyloboot import options
from phyloboot.inference.analysis import analyze
from phyloboot.inference.candidates import Candidates
from phyloboot.inference.fit import Fit, evaluate_tree, fit_topology
from phyloboot.inference.model_choice import rank_models
from phyloboot.inference.result import Result
from phyloboot.io.trees import read_tree, read_trees
from phyloboot.model import Model
from phyloboot.parallel import Workers
from phyloboot.topology import Topology


def infer(
    alignment: Any,
    *,
    model: str | Model = "auto",
    clock: bool = False,
    trees: Any = None,
    taxa: str | Sequence[str] | None = None,
    complete_sites: bool = False,
    replicates: int = 1000,
    seed: int | None = None,
    threads: int | None = None,
    optimizer: str = "newton",
    quiet: bool = True,
) -> Result:
    """Find the maximum-likelihood tree and its exact bootstrap support.

    The keywords are the long options of `phyloboot infer`.
    """
    named_model, brent = options.model_or_auto(model), options.uses_brent(optimizer)
    replicates = options.whole_number("Replicates", replicates, 0, options.MAX_REPLICATES)
    seed = options.seed_or_drawn(seed)
    data = options.chosen_data(alignment, taxa, complete_sites)
    given = None if trees is None else read_trees(trees)
    candidates = Candidates.collect(data.patterns.taxa, bool(clock), given)
    provenance = options.provenance(
        model=str(model), optimizer=optimizer, complete_sites=bool(complete_sites)
    )
    with options.working(threads, quiet) as workers:
        return analyze(data, named_model, candidates, replicates, seed, brent, workers, provenance)


def fit(
    alignment: Any,
    tree: Any,
    *,
    model: str | Model = "auto",
    clock: bool = False,
    optimizer: str = "newton",
    taxa: str | Sequence[str] | None = None,
    complete_sites: bool = False,
) -> Fit:
    """Fit branch lengths and free model parameters on a tree's topology; its lengths are unused."""
    named_model, brent = options.model_or_auto(model), options.uses_brent(optimizer)
    data = options.chosen_data(alignment, taxa, complete_sites)
    topology = Topology.of_tree(read_tree(tree), data.patterns.taxa, bool(clock))
    if named_model is None:
        return rank_models(data, [topology], brent, Workers())[0]
    return fit_topology(data, named_model, brent, topology)


def log_likelihood(
    alignment: Any,
    tree: Any,
    model: str | Model,
    *,
    taxa: str | Sequence[str] | None = None,
    complete_sites: bool = False,
) -> float:
    """The log-likelihood at the tree's lengths and the model's values. Nothing is optimised."""
    data = options.chosen_data(alignment, taxa, complete_sites)
    return evaluate_tree(data, Model.parse(model), read_tree(tree)).log_likelihood

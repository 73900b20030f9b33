"""The verbs that fit trees."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from typing import Any

from phyloboot.api import options
from phyloboot.api.call import Call
from phyloboot.api.stored import load_result
from phyloboot.errors import whole_number
from phyloboot.inference.analysis import Analysis
from phyloboot.inference.bootstrap import REPLICATE_TREES
from phyloboot.inference.candidates import Candidates
from phyloboot.inference.fit import Fit, evaluate_tree, fit_topology
from phyloboot.inference.model_choice import rank_models
from phyloboot.inference.result import Result
from phyloboot.inference.run import Run
from phyloboot.io.text import FilePath
from phyloboot.io.trees import matched_to, read_tree
from phyloboot.limits import MAX_REPLICATES
from phyloboot.model import Model
from phyloboot.topology import Topology

BEST_TREE, TRANSFER_TREE, CONSENSUS_TREE = "tree.nwk", "transfer.nwk", "consensus.nwk"


def infer(
    alignment: Any,
    *,
    model: str | Model = "auto",
    clock: bool = False,
    trees: Any = None,
    taxa: str | Sequence[str] | None = None,
    outgroup: str | Sequence[str] | None = None,
    complete_sites: bool = False,
    dataset: int | None = None,
    replicates: int | str = 1000,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    optimizer: str = "newton",
    output: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> Result:
    """Find the maximum-likelihood tree and its exact bootstrap support.

    The keywords are the long options of `phyloboot infer`.
    """
    call = Call("infer", locals())
    named_model = options.model_or_auto(model)
    count = (
        None if replicates == "auto" else whole_number("Replicates", replicates, 0, MAX_REPLICATES)
    )
    data = options.chosen_data(alignment, taxa, complete_sites, dataset)
    root = options.outgroup_names(outgroup, clock, data.taxa)
    candidates = Candidates.collect(data.patterns.taxa, bool(clock), trees)
    chosen = {
        "model": str(named_model or "auto"),
        "complete_sites": bool(complete_sites),
        "outgroup": root,
    }
    with call.running(
        files=(BEST_TREE, TRANSFER_TREE, CONSENSUS_TREE, REPLICATE_TREES, "tree.svg"),
        settings=lambda: {
            **chosen,
            **candidates.identity,
            "data": data.digest,
            "replicates": count,
        },
    ) as run:
        if run.folder and run.folder.finished:
            return load_result(run.folder.path)
        provenance = call.provenance(run, **chosen, optimizer=optimizer)
        result = Analysis.run(data, named_model, candidates, run).result(
            count, root, run, provenance
        )
        if run.folder:
            run.folder.write(BEST_TREE, f"{result.tree}\n")
            if result.consensus:
                run.folder.write(TRANSFER_TREE, f"{result.transfer_tree}\n")
                run.folder.write(CONSENSUS_TREE, f"{result.consensus}\n")
            call.finish(result, run.folder)
        return result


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
    topology = Topology.of_tree(
        matched_to(read_tree(tree), data.taxa), data.patterns.taxa, bool(clock)
    )
    if named_model is None:
        return rank_models(data, [topology], Run(brent=brent))[0]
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
    return evaluate_tree(
        data, Model.parse(model), matched_to(read_tree(tree), data.taxa)
    ).log_likelihood

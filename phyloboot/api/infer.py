"""The verbs that fit trees."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from pathlib import Path
from typing import Any

from phyloboot.api import options
from phyloboot.api.call import Call
from phyloboot.api.data import ConstantSites, Source
from phyloboot.api.stored import finished_result
from phyloboot.errors import whole_number
from phyloboot.inference.analysis import Analysis
from phyloboot.inference.candidates import candidates_for, given_topology, given_tree
from phyloboot.inference.result import Result
from phyloboot.io.folder import CHECKPOINT, UNFINISHED, read_stored
from phyloboot.io.text import FilePath
from phyloboot.io.trees import read_tree
from phyloboot.likelihood.fit import Fit, evaluate_tree, fit_topology
from phyloboot.likelihood.model_choice import rank_models
from phyloboot.limits import MAX_REPLICATES
from phyloboot.models.model import Model
from phyloboot.run import Run
from phyloboot.support.bootstrap import REPLICATE_TREES

BEST_TREE, TRANSFER_TREE, CONSENSUS_TREE = "tree.nwk", "transfer.nwk", "consensus.nwk"


def infer(
    alignment: Any,
    *,
    model: str | Model = "auto",
    clock: bool = False,
    trees: Any = None,
    taxa: str | Sequence[str] | None = None,
    outgroup: str | Sequence[str] | None = None,
    binary: bool = False,
    complete_sites: bool = False,
    type: str | None = None,
    constant_sites: ConstantSites = None,
    reference: FilePath | None = None,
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
    count = (
        None if replicates == "auto" else whole_number("Replicates", replicates, 0, MAX_REPLICATES)
    )
    begun = {} if force else _checkpoint_in(output)
    data, named_model = Source(
        alignment, taxa, complete_sites, type, constant_sites, reference, dataset
    ).analysed(
        model,
        # A run of an earlier format ends as it began: without +ASC, and with any empty rows.
        checks=not begun.get("menu"),
        keeps_empty_rows=lambda rows: bool(begun) and begun["run"].get("data") == rows.digest,
    )
    root = options.outgroup_names(outgroup, clock, data)
    candidates = candidates_for(data.patterns.taxa, bool(clock), call.reads(trees), data.left_out)
    chosen = {
        "model": options.model_settings(named_model),
        "complete_sites": bool(complete_sites),
        "constant_sites": constant_sites is not None or reference is not None,
        "outgroup": root,
        "binary": bool(binary),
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
            return finished_result(run.folder.path)
        provenance = call.provenance(run, **chosen, optimizer=optimizer)
        result = Analysis.run(data, named_model, candidates, run).result(
            count, root, run, provenance, bool(binary)
        )
        if run.folder:
            run.folder.write(BEST_TREE, f"{result.tree}\n")
            if result.consensus:
                run.folder.write(TRANSFER_TREE, f"{result.transfer_tree}\n")
                run.folder.write(CONSENSUS_TREE, f"{result.consensus}\n")
            call.finish(result, run.folder)
        return result


def _checkpoint_in(output: FilePath | None) -> dict[str, Any]:
    path = None if output is None else Path(output, UNFINISHED, CHECKPOINT)
    return read_stored(path) if path and path.is_file() else {}


def fit(
    alignment: Any,
    tree: Any,
    *,
    model: str | Model = "auto",
    clock: bool = False,
    optimizer: str = "newton",
    taxa: str | Sequence[str] | None = None,
    complete_sites: bool = False,
    type: str | None = None,
    constant_sites: ConstantSites = None,
    reference: FilePath | None = None,
) -> Fit:
    """Fit branch lengths and free model parameters on a tree's topology; its lengths are unused."""
    brent = options.uses_brent(optimizer)
    data, named_model = Source(
        alignment, taxa, complete_sites, type, constant_sites, reference
    ).analysed(model)
    topology = given_topology(read_tree(tree), data.patterns.taxa, bool(clock), data.left_out)
    if named_model is None:
        return rank_models(data, [topology], Run(brent=brent)).ranking[0]
    return fit_topology(data, named_model, brent, topology)


def log_likelihood(
    alignment: Any,
    tree: Any,
    model: str | Model,
    *,
    taxa: str | Sequence[str] | None = None,
    complete_sites: bool = False,
    type: str | None = None,
    constant_sites: ConstantSites = None,
    reference: FilePath | None = None,
) -> float:
    """The log-likelihood at the tree's lengths and the model's values. Nothing is optimised."""
    data, named_model = Source(
        alignment, taxa, complete_sites, type, constant_sites, reference
    ).analysed(model, checks=False)
    pruned = given_tree(read_tree(tree), data.taxa, data.left_out)
    return evaluate_tree(data, named_model or Model.parse(model), pruned).log_likelihood

"""The main job: choose a model, fit the candidates, and bootstrap them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from phyloboot.alignment import Alignment
from phyloboot.inference.bootstrap import bootstrap_support
from phyloboot.inference.candidates import Candidates, tied_for_best
from phyloboot.inference.diagnostics import data_warnings
from phyloboot.inference.fit import Fit, fit_topologies
from phyloboot.inference.model_choice import CLOSE_BIC, bic, rank_models
from phyloboot.inference.result import Candidate, ModelScore, Result, Split, percent
from phyloboot.inference.run import Run
from phyloboot.model import Model
from phyloboot.topology import members
from phyloboot.tree import Tree


def analyze(
    alignment: Alignment,
    model: Model | None,
    candidates: Candidates,
    replicates: int,
    outgroup: Sequence[str],
    run: Run,
    provenance: dict[str, Any],
) -> Result:
    """A model of None is chosen by BIC."""
    ranking = []
    if model is None:
        ranking = rank_models(alignment, candidates.topologies, run)
        model = ranking[0].likelihood.model
    fits = fit_topologies(alignment, model, candidates.topologies, run, "Fitting trees")
    tied = tied_for_best(fits)
    best = tied[0]

    warnings = [*run.warnings, *alignment.notes, *candidates.warnings]
    if len(fits) == 1:
        warnings += _one_tree_warning(candidates, replicates)
        replicates = 0
    warnings += [*data_warnings(alignment.patterns, replicates), *best.warnings]
    if len(tied) > 1:
        warnings.append(
            f"{len(tied)} trees tie for the best likelihood. The one shown is one of them."
        )
    warnings += _model_warning(ranking, tied)

    supports = bootstrap_support(fits, replicates, run) if replicates else None
    by_clade = {clade: candidates.split_support(clade, supports) for clade in best.topology.clades}
    labels = {clade: percent(value) for clade, value in by_clade.items() if value is not None}
    tree = best.topology.to_tree(alignment.taxa, best.branch_lengths, labels)
    if outgroup and tree.rooted_at(outgroup) is None:
        warnings.append(f"The outgroup is no clade of the best tree, so {outgroup[0]!r} roots it.")
    return Result(
        taxa=alignment.taxa,
        n_sites=alignment.n_sites,
        model=best.model,
        fitted_model=best.fitted_model,
        parameters=best.parameters,
        log_likelihood=best.log_likelihood,
        tree=_rooted(tree, outgroup),
        splits=[Split(_in_row_order(clade, alignment), value) for clade, value in by_clade.items()],
        trees=[
            Candidate(
                _rooted(fit.tree, outgroup),
                fit.log_likelihood,
                None if supports is None else float(supports[i]),
            )
            for i, fit in enumerate(fits)
        ],
        clock=best.topology.rooted,
        candidates="given" if candidates.given else "enumerated",
        models=[ModelScore(f.model, f.log_likelihood, f.n_parameters, bic(f)) for f in ranking],
        replicates=replicates,
        seed=run.seed,
        warnings=list(dict.fromkeys(warnings)),
        provenance=provenance,
    )


def _rooted(tree: Tree, outgroup: Sequence[str]) -> Tree:
    return (tree.rooted_at(outgroup) or tree.rooted_at(outgroup[:1]) or tree) if outgroup else tree


def _in_row_order(clade: int, alignment: Alignment) -> tuple[str, ...]:
    names = set(members(clade, alignment.patterns.taxa))
    return tuple(filter(names.__contains__, alignment.taxa))


def _one_tree_warning(candidates: Candidates, replicates: int) -> Iterator[str]:
    if not candidates.given:
        yield (
            "Three taxa have only one unrooted tree, so there is nothing to bootstrap. "
            "Use --clock to compare the three rooted trees."
        )
    elif replicates:
        yield "There is only one candidate tree, so there is nothing to bootstrap."


def _model_warning(ranking: list[Fit], tied: list[Fit]) -> Iterator[str]:
    chosen = [fit.topology for fit in tied]
    for rival in ranking[1:]:
        gap = bic(rival) - bic(ranking[0])
        if gap <= CLOSE_BIC and rival.topology not in chosen:
            shape = rival.topology.to_tree(rival.alignment.taxa)
            yield (
                f"{rival.model} is only {gap:.1f} BIC units behind {ranking[0].model}, and prefers "
                f"another tree{f': {shape}' if len(shape.taxa) <= 12 else '.'}"
            )
            return

"""The verbs for studies and posteriors."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from phyloboot.api.call import Call, figure_files
from phyloboot.api.data import Source
from phyloboot.api.stored import finished_result
from phyloboot.comparison.posterior import FEW_SITES, JC, Priors, batch_posteriors, has_posterior
from phyloboot.errors import InputError
from phyloboot.io.tables import format_rows, header_line
from phyloboot.io.text import FilePath
from phyloboot.likelihood.batch import Batch
from phyloboot.studies.result import StudyResult
from phyloboot.studies.runner import DATASETS, SUMMARY, run_study
from phyloboot.studies.specification import Study, read_study
from phyloboot.trees.topology import all_topologies


def study(
    spec: FilePath | Mapping[str, Any],
    *,
    binary: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    optimizer: str = "newton",
    output: FilePath | None = None,
    force: bool = False,
    plots: bool = True,
    keep_datasets: bool = True,
    quiet: bool = True,
) -> StudyResult:
    """Run a study: a TOML file, the name of an example, or a dict laid out like the file.

    Without `output`, the rows of the data sets are held in memory unless `keep_datasets` is False.
    """
    call = Call("study", locals())
    plan = replace(read_study(spec), binary=bool(binary))
    call.reads(plan.tree_sources)
    call.arguments["seed"] = plan.seed if seed is None else seed
    with call.running(
        files=(DATASETS, SUMMARY, *figure_files("ternary", "support")),
        settings=lambda: plan.identity,
    ) as run:
        folder = run.folder
        if folder and folder.finished:
            return finished_result(folder.path)
        cells, rows = run_study(plan, run, keep_datasets and not folder)
        result = StudyResult(
            [topology.to_tree(plan.taxa).newick for topology in plan.candidates.topologies],
            cells,
            run.seed,
            [*run.warnings, *_warnings(plan, cells)],
            call.provenance(
                run,
                clock=plan.candidates.clock,
                candidates=plan.candidates.kind,
                priors=plan.priors and vars(plan.priors),
            ),
            folder.path.resolve() if folder else rows,
        )
        if folder:
            names = list(result.summary)
            folder.write(SUMMARY, header_line(names) + format_rows(names, result.summary))
            call.finish(result, folder)
        return result


def _warnings(plan: Study, cells: list[dict[str, Any]]) -> list[str]:
    warnings = list(plan.candidates.warnings)
    if degenerate := sum(cell["summary"]["share_degenerate"] for cell in cells) * plan.datasets:
        warnings.append(
            f"{degenerate:,.0f} data sets are saturated, have no variable site or did not "
            "converge: see their status. They are counted in the summaries, with ties shared."
        )
    if plan.priors and min(cell.sites for cell in plan.cells) < FEW_SITES:
        warnings.append(f"Below {FEW_SITES} sites, a posterior may be off by about 0.01.")
    return warnings


def posterior(
    alignment: Any,
    *,
    clock: bool = False,
    prior_inner: float = Priors.inner,
    prior_tip: float = Priors.tip,
    taxa: str | Sequence[str] | None = None,
    complete_sites: bool = False,
) -> dict[str, float]:
    """Each tree's posterior probability under JC: for four taxa, or for three under a clock."""
    data = Source(alignment, taxa, complete_sites).analysed(JC, checks=False)[0]
    topologies = all_topologies(min(max(data.n_taxa, 3), 5), bool(clock))
    if data.n_taxa < 3 or not has_posterior(JC, topologies):
        raise InputError("Posteriors need four taxa, or three under a clock.")
    patterns = data.patterns.fold(JC.symmetry)
    batch = Batch.fit(patterns, patterns.weights[None], JC, topologies)
    shares = batch_posteriors(batch, Priors(prior_inner, prior_tip))[0]
    return {t.to_tree(data.taxa).newick: float(p) for t, p in zip(topologies, shares, strict=True)}

"""The main job: choose a model, fit the candidates, and bootstrap them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from phyloboot.alignment import Alignment
from phyloboot.inference.bootstrap import bootstrap_support
from phyloboot.inference.candidates import Candidates, tied_for_best
from phyloboot.inference.diagnostics import data_warnings
from phyloboot.inference.fit import Fit, fit_topologies
from phyloboot.inference.model_choice import CLOSE_BIC, bic, rank_models
from phyloboot.inference.result import Candidate, ModelScore, Result, Split, percent
from phyloboot.inference.run import Run
from phyloboot.model import Model
from phyloboot.theory.star import star_tail
from phyloboot.topology import members
from phyloboot.tree import Tree


@dataclass(frozen=True)
class Analysis:
    """The candidates, fitted under one model."""

    candidates: Candidates
    fits: list[Fit]
    tied: list[Fit]  # for the best likelihood
    ranking: list[Fit]  # each model's best fit, if the model was chosen by BIC

    @classmethod
    def run(
        cls, alignment: Alignment, model: Model | None, candidates: Candidates, run: Run
    ) -> Analysis:
        """A model of None is chosen by BIC."""
        ranking = []
        if model is None:
            ranking = rank_models(alignment, candidates.topologies, run)
            model = ranking[0].likelihood.model
        fits = fit_topologies(alignment, model, candidates.topologies, run, "Fitting trees")
        return cls(candidates, fits, tied_for_best(fits), ranking)

    @property
    def best(self) -> Fit:
        return self.tied[0]

    def result(
        self, replicates: int, outgroup: Sequence[str], run: Run, provenance: dict[str, Any]
    ) -> Result:
        """Bootstrap the candidates, and put the findings together."""
        best, fits, alignment = self.best, self.fits, self.best.alignment
        warnings = [*run.warnings, *alignment.notes, *self._warnings(replicates)]
        replicates *= len(fits) > 1
        supports = bootstrap_support(fits, replicates, run) if replicates else None
        by_clade = {c: self.candidates.split_support(c, supports) for c in best.topology.clades}
        labels = {clade: percent(value) for clade, value in by_clade.items() if value is not None}
        tree = best.topology.to_tree(alignment.taxa, best.branch_lengths, labels)
        if outgroup and tree.rooted_at(outgroup) is None:
            warnings.append(
                f"The outgroup is no clade of the best tree, so {outgroup[0]!r} roots it."
            )
        shares = [None] * len(fits) if supports is None else supports.tolist()
        return Result(
            taxa=alignment.taxa,
            n_sites=alignment.n_sites,
            model=best.model,
            fitted_model=best.fitted_model,
            parameters=best.parameters,
            log_likelihood=best.log_likelihood,
            tree=_rooted(tree, outgroup),
            splits=_splits(by_clade, replicates, alignment),
            trees=[
                Candidate(_rooted(fit.tree, outgroup), fit.log_likelihood, share)
                for fit, share in zip(fits, shares, strict=True)
            ],
            clock=best.topology.rooted,
            candidates="given" if self.candidates.given else "enumerated",
            models=[
                ModelScore(f.model, f.log_likelihood, f.n_parameters, bic(f)) for f in self.ranking
            ],
            replicates=replicates,
            seed=run.seed,
            warnings=list(dict.fromkeys(warnings)),
            provenance=provenance,
        )

    def _warnings(self, replicates: int) -> Iterator[str]:
        yield from self.candidates.warnings
        if len(self.fits) == 1 and not self.candidates.given:
            yield (
                "Three taxa have only one unrooted tree, so there is nothing to bootstrap. "
                "Use --clock to compare the three rooted trees."
            )
        elif len(self.fits) == 1 and replicates:
            yield "There is only one candidate tree, so there is nothing to bootstrap."
        yield from data_warnings(self.best.alignment.patterns, replicates * (len(self.fits) > 1))
        yield from self.best.warnings
        if len(self.tied) > 1:
            yield f"{len(self.tied)} trees tie for the best likelihood. One of them is shown."
        chosen = [fit.topology for fit in self.tied]
        for rival in self.ranking[1:]:
            gap = bic(rival) - bic(self.ranking[0])
            if gap <= CLOSE_BIC and rival.topology not in chosen:
                shape = rival.topology.to_tree(rival.alignment.taxa)
                yield (
                    f"{rival.model} is only {gap:.1f} BIC units behind {self.best.model}, and "
                    f"prefers another tree{f': {shape}' if len(shape.taxa) <= 12 else '.'}"
                )
                return


def _rooted(tree: Tree, outgroup: Sequence[str]) -> Tree:
    return (tree.rooted_at(outgroup) or tree.rooted_at(outgroup[:1]) or tree) if outgroup else tree


def _splits(
    supports: Mapping[int, float | None], replicates: int, alignment: Alignment
) -> list[Split]:
    figures = {}
    if levels := sorted({value for value in supports.values() if value is not None}):
        # Wilson's interval of one standard error, which does not vanish at 100%.
        shares = np.array(levels)
        centres = (replicates * shares + 0.5) / (replicates + 1)
        errors = np.sqrt(replicates * shares * (1 - shares) + 0.25) / (replicates + 1)
        tails, above, below = star_tail([shares, centres - errors, centres + errors])
        figures = dict(
            zip(levels, np.column_stack([errors, tails, (above - below) / 2]).tolist(), strict=True)
        )
    splits = []
    for clade, support in supports.items():
        names = set(members(clade, alignment.patterns.taxa))
        taxa = tuple(filter(names.__contains__, alignment.taxa))
        splits.append(
            Split(taxa, None) if support is None else Split(taxa, support, *figures[support])
        )
    return splits

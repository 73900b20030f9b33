"""Alignments that have had their constant columns removed: telling them, and preparing them."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from phyloboot.alignments.alignment import Alignment, of_patterns
from phyloboot.alignments.patterns import Patterns
from phyloboot.arrays import Array, Flags
from phyloboot.likelihood.ascertainment import constants_of
from phyloboot.likelihood.model_choice import first_model
from phyloboot.models.model import Model
from phyloboot.streams import stream

# With more constant columns than this share, none were removed.
MOST_CONSTANT = 0.1
# The lnL that conditioning must gain. Chance gives this much to under one alignment in e^7.
CLEAR_GAIN = 7.0
MOST_PATTERNS_TESTED = 5000
# With more missing data than this share, plain +ASC makes the gappiest taxa attract each other.
MOST_MISSING = 0.05
CURE = "give their counts with --constant-sites, or for a VCF its --reference"
SCAN_CURE = "scan the whole alignment, or a VCF with its --reference"
NOTHING_TO_CORRECT = "With the constant sites given, there is nothing to correct. Leave out +ASC."
UNCORRECTED = (
    "The alignment seems to have had its constant sites removed, as SNP data have, and {model} "
    "does not allow for that. Its branches will be far too long, and its tree and support may be "
    "wrong. Add +ASC to the model, or {cure}."
)
CORRECTED = (
    "The alignment has had its constant sites removed, so the model has +ASC. Its branch lengths "
    "have no absolute scale unless you {cure}."
)
GAPPY = (
    "+ASC takes every column for complete, but {share:.0%} of the data are missing or ambiguous. "
    "The gappiest taxa may then attract each other. +ASC_MIS allows for that."
)


def lacks_constant_sites(data: Alignment) -> bool:
    """Whether far fewer columns are constant than the others imply. A short or fast-evolving
    alignment may have none by chance."""
    if data.variable_only:
        return True
    if data.least_constant_share > MOST_CONSTANT or data.n_taxa < 3:
        return False
    patterns = data.patterns
    # Columns such as A, A, R say nothing either way.
    is_constant = np.count_nonzero(patterns.code_counts[:, :-1], axis=1) == 1
    weights = patterns.weights * (patterns.variable | is_constant)
    # Calls that were lost after the SNPs were found leave columns such as A, A, N.
    views = [weights] if patterns.known.all() else [weights, weights * patterns.known.all(axis=0)]
    return any(_has_too_few(patterns, each, is_constant) for each in views)


def _has_too_few(patterns: Patterns, weights: Array, is_constant: Flags) -> bool:
    from phyloboot.search.screen import constant_chances
    from phyloboot.search.searcher import Searcher

    if not weights[~is_constant].any():
        return False
    if (share := weights[is_constant].sum() / weights.sum()) > MOST_CONSTANT:
        return False
    if (step := np.count_nonzero(weights) // MOST_PATTERNS_TESTED) > 1:
        weights = weights * np.where(is_constant, 1 / step, np.arange(len(weights)) % step == 0)
    table = patterns.used_by(weights)
    model = first_model(of_patterns(table), "")
    tree = Searcher(table, model).parsimony(stream(0))
    plain, conditional = (
        Searcher(table, each).fit(tree, slack=1e-3)
        for each in (model, replace(model, ascertainment="ASC"))
    )
    if share > constant_chances(plain, constants_of(table, "ASC")).sum() / 2:
        return False
    # The rival model lets the share of constant columns be anything.
    entropy = -sum(part * math.log(part) for part in (share, 1 - share) if part)
    return conditional.log_likelihood - entropy * table.n_sites - plain.log_likelihood > CLEAR_GAIN


def correction_notes(
    data: Alignment, model: Model | None, lacks_them: bool, cure: str = CURE
) -> list[str]:
    """A model of None is yet to be chosen."""
    if model and model.ascertainment == "ASC":
        patterns = data.patterns
        n_single = patterns.weights @ patterns.state_counts.sum(axis=1)
        share = 1 - n_single / (patterns.n_sites * data.n_taxa)
        return [GAPPY.format(share=share)] if share > MOST_MISSING else []
    if not lacks_them or (model and model.ascertainment):
        return []
    return [(UNCORRECTED if model else CORRECTED).format(model=model, cure=cure)]


def with_correction(data: Alignment, model: Model | None, lacks_them: bool) -> Alignment:
    """With notes on whether the model allows for missing constant sites; and, if it is to,
    without the columns that could be constant."""
    if not (lacks_them or (model and model.ascertainment)):
        return data
    notes = correction_notes(data, model, lacks_them)
    if model is None or model.ascertainment:
        by_single_states = model is None or model.ascertainment == "ASC_MIS"
        n_sites, data = data.n_sites, data.variable_sites(by_single_states)
        if n_dropped := n_sites - data.n_sites:
            notes.append(
                f"{n_dropped:,} of {n_sites:,} columns are constant, or could be for their gaps "
                "or ambiguity codes. +ASC has no place for them, so they were left out."
            )
    for note in notes:
        data = data.with_note(note)
    return data

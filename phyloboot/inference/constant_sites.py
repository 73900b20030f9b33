"""Alignments that have had their constant columns removed: telling them, and preparing them."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from phyloboot import _core
from phyloboot.alignments.alignment import Alignment, of_patterns
from phyloboot.likelihood.ascertainment import constants_of
from phyloboot.likelihood.model_choice import first_model
from phyloboot.models.model import Model
from phyloboot.streams import stream

# With more constant columns than this share, none were removed.
MOST_CONSTANT = 0.1
# The lnL that conditioning must gain. Chance gives this much to about one alignment in e^10.
CLEAR_GAIN = 10.0
MOST_PATTERNS_TESTED = 5000
CURE = "give their counts with --constant-sites, or for a VCF its --reference"
NOTHING_TO_CORRECT = "With the constant sites given, there is nothing to correct. Leave out +ASC."
UNCORRECTED = (
    "The alignment seems to have had its constant sites removed, as SNP data have, and {model} "
    "does not allow for that. Its branches will be far too long, and its tree and support may be "
    f"wrong. Add +ASC to the model, or {CURE}."
)
CORRECTED = (
    "The alignment has had its constant sites removed, so the model has +ASC. Its branch lengths "
    f"have no absolute scale unless you {CURE}."
)


def lacks_constant_sites(data: Alignment) -> bool:
    """Whether far fewer columns are constant than the others imply. A short or fast-evolving
    alignment may have none by chance."""
    if data.variable_only:
        return True
    share = _core.constant_share(data.states, data.alphabet.missing, data.counts)
    if share > MOST_CONSTANT or data.n_taxa < 3:
        return False
    from phyloboot.search.screen import constant_chances
    from phyloboot.search.searcher import Searcher

    patterns = data.patterns
    # Columns such as A, A, R say nothing either way.
    is_constant = np.count_nonzero(patterns.code_counts[:, :-1], axis=1) == 1
    weights = patterns.weights * (patterns.variable | is_constant)
    if not weights[patterns.variable].any():
        return False
    n_constant, n_sites = weights[is_constant].sum(), weights.sum()
    if (step := len(weights) // MOST_PATTERNS_TESTED) > 1:
        weights = weights * np.where(is_constant, 1 / step, np.arange(len(weights)) % step == 0)
    sample = of_patterns(patterns.used_by(weights))
    plain, values, tree = first_model(sample, ""), [], None
    for model in (plain, replace(plain, ascertainment="ASC")):
        searcher = Searcher(sample.patterns, model)
        tree = tree or searcher.parsimony(stream(0))
        values.append(searcher.fit(tree, slack=0.1))
    share = n_constant / n_sites
    if share > constant_chances(values[0], constants_of(patterns, "ASC")).sum() / 2:
        return False
    # The rival model lets the share of constant columns be anything.
    entropy = -sum(part * math.log(part) for part in (share, 1 - share) if part)
    gain = values[1].log_likelihood - entropy * sample.n_sites - values[0].log_likelihood
    return gain > CLEAR_GAIN


def notes_on_constant_sites(model: Model | None, lacks_them: bool) -> list[str]:
    """A model of None is yet to be chosen."""
    if not lacks_them or (model and model.ascertainment):
        return []
    return [UNCORRECTED.format(model=model) if model else CORRECTED]


def for_model(data: Alignment, model: Model | None, lacks_them: bool) -> Alignment:
    """Without the columns that could be constant, if the model is to have +ASC."""
    if not (lacks_them or (model and model.ascertainment)):
        return data
    notes = notes_on_constant_sites(model, lacks_them)
    if model.ascertainment if model else lacks_them:
        n_sites, data = data.n_sites, data.variable_sites()
        if n_dropped := n_sites - data.n_sites:
            notes.append(
                f"{n_dropped:,} of {n_sites:,} columns are constant, or could be for their gaps "
                "or ambiguity codes. +ASC has no place for them, so they were left out."
            )
    for note in notes:
        data = data.with_note(note)
    return data

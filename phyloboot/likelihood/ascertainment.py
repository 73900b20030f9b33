"""What the likelihood needs to condition on columns that vary, under +ASC or +ASC_MIS."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from phyloboot.alignments.patterns import Patterns
from phyloboot.alphabets import Codes


class Constants(NamedTuple):
    """The columns that cannot be seen. Patterns of one group lack data for the same taxa."""

    codes: Codes  # (taxa, groups times states); group 0 has data for all
    groups: NDArray[np.int32]  # of each pattern; -1 where it could itself be constant


def constants_of(patterns: Patterns, kind: str) -> Constants:
    alphabet, n_taxa = patterns.alphabet, len(patterns.taxa)
    if kind == "ASC":
        codes = np.tile(alphabet.state_codes, (n_taxa, 1))
        return Constants(codes, patterns.variable.astype(np.int32) - 1)
    # As in IQ-TREE, only the taxa with a single state count.
    single = np.isin(patterns.states, alphabet.state_codes)
    lacking = np.hstack([np.zeros((n_taxa, 1), bool), ~single]).view(np.uint8)
    distinct = Patterns.compress(patterns.taxa, lacking)  # sorted, so the zeros come first
    codes = np.where(distinct.states[:, :, None], alphabet.missing, alphabet.state_codes)
    groups = np.where(patterns.has_two_states, distinct.of_column[1:], -1).astype(np.int32)
    return Constants(np.ascontiguousarray(codes.reshape(n_taxa, -1), np.uint8), groups)

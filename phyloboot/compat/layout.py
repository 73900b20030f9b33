"""Sequences as PAML and PHYLIP lay them out."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from phyloboot.io.files import atomic_file

Letters = NDArray[np.uint8]
# These programs replace their files unasked, and the next step of a pipeline uses them up.
fixed_file = partial(atomic_file, force=True, durable=False)


def labelled_rows(labels: Sequence[bytes], letters: Letters, end: bytes = b"\n") -> Letters:
    """Lines of a label and then bases in groups of ten, from (..., taxa, sites).

    The labels must be equally long, and each row of letters contiguous.
    """
    n_groups, width = (letters.shape[-1] - 1) // 10, len(labels[0])
    rest = width + 11 * n_groups
    lines = np.empty(
        (*letters.shape[:-1], width + letters.shape[-1] + n_groups + len(end)), np.uint8
    )
    lines[..., :width] = np.frombuffer(b"".join(labels), np.uint8).reshape(len(labels), width)
    if n_groups:
        lines[..., width + 10 : rest : 11] = ord(" ")
        groups = lines[..., width:rest].view([("bases", "V10"), ("blank", "V1")])
        groups["bases"] = letters[..., : 10 * n_groups].view("V10")
    lines[..., rest : -len(end)] = letters[..., 10 * n_groups :]
    lines[..., -len(end) :] = np.frombuffer(end, np.uint8)
    return lines


def padded(names: Sequence[str], width: int, gap: int, indent: int = 0) -> list[bytes]:
    encoded = [name.encode() for name in names]
    width = max(width, *map(len, encoded))
    return [b" " * indent + name.ljust(width + gap) for name in encoded]

"""Whole-genome alignments in MAF, streamed through Biopython, on the reference's coordinates."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from phyloboot.alignment import Alignment, encode
from phyloboot.errors import InputError
from phyloboot.io.text import library_errors, naming

GAP = encode("", "-")[0]


class Block(NamedTuple):
    """A column for each base of the reference from `start`, which counts from 0."""

    sequence: str
    start: int
    end: int
    length: int  # of the whole reference sequence
    data: Alignment


def is_maf(path: str) -> bool:
    from xopen import xopen

    if not Path(path).is_file():
        return False
    try:
        with xopen(path, "rb", threads=0) as file:
            return b"##maf" in file.read(200)
    except (OSError, EOFError):
        return False  # the ordinary reader will name the fault


def read_maf(path: str, taxa: tuple[str, ...] | None, seen: set[str]) -> Iterator[Block]:
    """A block's first row is the reference, and a row's species is its name up to the first dot.

    A species that a block lacks gets gaps; of several rows of one, the first is used.
    Every species is added to `seen`.
    """
    from Bio import AlignIO
    from xopen import xopen

    reached: dict[str, int] = {}
    with (
        naming(path),
        library_errors("MAF", "Check the block after the last row written."),
        xopen(path, threads=0) as file,
    ):
        for line in file:  # a track line may come first
            if "##maf" in line:
                break
        for rows in AlignIO.parse(file, "maf"):
            first, place = rows[0], rows[0].annotations
            by_species = {row.id.partition(".")[0]: row.seq for row in reversed(rows)}
            taxa = taxa or tuple(dict.fromkeys(row.id.partition(".")[0] for row in rows))
            seen.update(by_species)
            species, reference = (n.partition(".")[0] for n in (first.id, next(iter(reached), "")))
            if reached and species != reference:
                raise InputError(
                    f"A block starts with {first.id}, but the reference is {reference}. "
                    "Put the same species first in every block."
                )
            forward = place["strand"] == 1
            start = place["start"] if forward else place["srcSize"] - place["start"] - place["size"]
            if start < reached.get(first.id, 0) or (
                first.id in reached and first.id != next(reversed(reached))
            ):
                raise InputError(
                    f"The block at {first.id}:{start + 1} overlaps an earlier one or is out of "
                    "order. Sort the blocks along the reference, with each base in one block only."
                )
            reached[first.id] = start + place["size"]
            texts = [by_species.get(name, "-" * len(first)) for name in taxa] + [first.seq]
            if not forward:
                texts = [
                    text if isinstance(text, str) else text.reverse_complement() for text in texts
                ]
            codes = b"".join(
                encode(name, str(text)) for name, text in zip((*taxa, first.id), texts, strict=True)
            )
            states = np.frombuffer(codes, np.uint8).reshape(len(texts), -1)
            if (states := states[:-1].compress(states[-1] != GAP, axis=1)).size:
                yield Block(
                    first.id,
                    start,
                    start + states.shape[1],
                    place["srcSize"],
                    Alignment(taxa, states),
                )

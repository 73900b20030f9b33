"""Alignments from files and from other libraries' objects."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from phyloboot.alignment import Alignment
from phyloboot.errors import InputError


def read_alignment(path: str | os.PathLike[str]) -> Alignment:
    """Read a FASTA or PHYLIP file; "-" is standard input."""
    from Bio import AlignIO
    from Bio.SeqIO.FastaIO import SimpleFastaParser

    try:
        text = sys.stdin.read() if path == "-" else Path(path).read_text()
        if text.lstrip().startswith(">"):
            records = SimpleFastaParser(io.StringIO(text))
            return Alignment.from_sequences((title.split()[0], row) for title, row in records)
        return as_alignment(AlignIO.read(io.StringIO(text), "phylip-relaxed"))
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {error}") from None


def as_alignment(source: Any) -> Alignment:
    """Accept an Alignment, a path, a {name: sequence} dict, or Biopython's or DendroPy's."""
    if isinstance(source, Alignment):
        return source
    if isinstance(source, str | os.PathLike):
        return read_alignment(source)
    if isinstance(source, Mapping):
        return Alignment.from_sequences((str(name), str(row)) for name, row in source.items())
    if hasattr(source, "taxon_namespace"):
        return Alignment.from_sequences((t.label, str(source[t])) for t in source)
    return Alignment.from_sequences((record.id, str(record.seq)) for record in source)

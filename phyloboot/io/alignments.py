"""Alignments from files, whose content decides their format, and from other libraries' objects."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import islice
from typing import Any

from phyloboot.alignment import Alignment, encode
from phyloboot.errors import InputError, whole_number
from phyloboot.io.signs import PHYLIP_HEADER, looks_like_bases
from phyloboot.io.text import FilePath, library_errors, lines_of, naming, read_text
from phyloboot.limits import MAX_REPLICATES

CLUSTAL = re.compile(
    rb"\s*(CLUSTAL|[^>\n]*multiple (sequence )?alignment|MSAPROBS|PROBCONS|Kalign)"
)
NEXUS = re.compile(rb"^[ \t]*(#nexus|begin[ \t]+(data|taxa|trees)[ \t]*;)", re.I | re.M)
FASTA = re.compile(rb"^[ \t]*>", re.M)
NEXT_RECORD = re.compile(rb"\n(?:[ \t]|\xc2\xa0)*+>")


def read_alignments(path: FilePath) -> Iterator[Alignment]:
    """Each data set of a FASTA, PHYLIP, NEXUS, Clustal or Stockholm file; "-" is standard input."""
    with naming(path):
        yield from _parse(read_text(path))


def read_alignment(path: FilePath, dataset: int | None = None) -> Alignment:
    """The alignment in a file. Where it holds several, `dataset` picks one, counting from 1."""
    if not isinstance(path, str | os.PathLike):
        return as_alignment(path)
    if dataset is not None:
        dataset = whole_number("The data set", dataset, 1, MAX_REPLICATES)
    chosen, count = None, 0
    for count, alignment in enumerate(islice(read_alignments(path), dataset), start=1):
        if count == (dataset or 1):
            chosen = alignment
    with naming(path):
        if chosen is None:
            raise InputError(f"There is no data set {dataset}: the last is {count}.")
        if dataset is None and count > 1:
            raise InputError(f"It holds {count} data sets. Pick one with --dataset.")
    return chosen


def as_alignment(source: Any, dataset: int | None = None) -> Alignment:
    """Accept an Alignment, a path, a {name: sequence} dict, or Biopython's or DendroPy's."""
    if isinstance(source, Alignment):
        return source
    if isinstance(source, str | os.PathLike):
        return read_alignment(source, dataset)
    if isinstance(source, Mapping):
        return Alignment.from_sequences((str(name), _letters(row)) for name, row in source.items())
    with library_errors("an alignment", "Give a path, a {name: sequence} dict or an alignment."):
        if hasattr(source, "taxon_namespace"):
            from phyloboot.io.nexus import from_dendropy

            return from_dendropy(source)
        if hasattr(source, "coordinates"):  # Bio.Align.Alignment keeps the gaps apart
            return Alignment.from_sequences(
                (r.id, source[i]) for i, r in enumerate(source.sequences)
            )
        return Alignment.from_sequences((record.id, str(record.seq)) for record in source)


def _letters(row: Any) -> str:
    return row.decode(errors="replace") if isinstance(row, bytes) else str(getattr(row, "seq", row))


def _parse(data: bytes) -> Iterable[Alignment]:
    head = data[:200_000]
    if not head.strip():
        raise InputError("The file is empty: it has no sequences.")
    if head.lstrip().startswith(b"# STOCKHOLM"):
        # Annotations are of no use here, and Biopython is strict about them.
        rows = re.sub(rb"\n#=[^\n]*", b"", data.lstrip().replace(b"\t", b" "))
        return _through_biopython(rows, "stockholm")
    if FASTA.match(head):
        return _read_fasta(data, 0)
    fasta, nexus, phylip = FASTA.search(head), NEXUS.search(head), PHYLIP_HEADER.search(head)
    if nexus:
        from phyloboot.io.nexus import read_nexus

        return read_nexus(data)
    if fasta and not (phylip and re.match(rb"\s*[^>\s]", head[phylip.end() : fasta.start()])):
        return _read_fasta(data, fasta.start())
    if CLUSTAL.match(head) and not phylip:
        return _read_clustal(data)
    if re.match(rb"[\s\d]*(\[[^\]]*\]\s*)?\(", head):
        raise InputError("This is a Newick tree file, not an alignment. Give it with --trees.")
    if phylip:
        from phyloboot.io.phylip import read_phylip

        return read_phylip(data)
    start = head.lstrip()[:30].decode(errors="ignore")
    raise InputError(
        f"Not an alignment in a known format: it starts with {start!r}. "
        "Save it as FASTA, PHYLIP, NEXUS, Clustal or Stockholm."
    )


def _read_clustal(data: bytes) -> Iterator[Alignment]:
    """Biopython knows only some aligners' headers, and needs the rows set in columns."""
    lines = [line.split() * bool(line.strip(b" \t.:*")) for line in data.lstrip().split(b"\n")[1:]]
    rows = Counter(words[0].decode() for words in lines if words)
    if not rows:
        raise InputError("The alignment is empty: no sequences follow its header.")
    if len(set(rows.values())) > 1:
        name = min(rows, key=rows.__getitem__)
        raise InputError(f"Sequence {name!r} is missing from a block. The file may be cut short.")
    width = max(map(len, rows))
    text = "\n".join(
        f"{w[0].decode():{width}} {b''.join(w[1:2]).decode()}" if w else "" for w in lines
    )
    return _through_biopython(f"CLUSTAL\n\n{text}\n".encode(), "clustal")


def _through_biopython(data: bytes, format_name: str) -> Iterator[Alignment]:
    from Bio import AlignIO

    with library_errors(format_name.title(), "Check that every row is complete."):
        alignments = list(AlignIO.parse(lines_of(data), format_name))
    return map(as_alignment, alignments or [{}])


def _read_fasta(data: bytes, start: int) -> Iterator[Alignment]:
    """Without Biopython, whose import would be a third of a small run."""
    if any(looks_like_bases(line, 10) for line in data[:start].split(b"\n")):
        raise InputError("Bases come before the first name. Put a line '>name' above them.")
    header = PHYLIP_HEADER.fullmatch(data[:start].strip())  # PAML's way
    records = NEXT_RECORD.split(b"\n" + data[start:])[1:]
    del data
    titles, rows = [], []
    for place, record in enumerate(records):
        title, _, lines = record.partition(b"\n")
        records[place] = b""  # spares memory
        if b";" in lines:
            lines = re.sub(rb"(?m)^;.*", b"", lines)
        row = lines.translate(None, b" \t\n\v\f").decode()
        titles.append(title.decode().split() or [""])
        rows.append(encode(titles[-1][0], row if row.isascii() else "".join(row.split())))
    names = [words[0] for words in titles]
    # The same headers over and over are data sets, one after another.
    period = names.index(names[0], 1) if names.count(names[0]) > 1 else len(names)
    if period < 3 or titles != titles[:period] * (len(names) // period):
        period = len(names)
    notes: tuple[str, ...] = ()
    if len(set(names)) < period == len(set(map(tuple, titles))):
        names = [" ".join(words) for words in titles]
        notes = ("The first words of the FASTA headers clash, so the whole headers are the names.",)
    del records
    if header and (int(header[1]), int(header[2])) != (period, len(rows[0])):
        raise InputError(
            f"The header declares {int(header[1])} sequences of {int(header[2])} sites, but there "
            f"are {period} of {len(rows[0])}. Correct it, or check that the file is complete."
        )
    for first in range(0, len(names), period):
        yield Alignment.from_codes(names[:period], rows[first : first + period], notes)

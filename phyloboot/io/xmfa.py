"""XMFA, as Mauve and Parsnp write it: its blocks are joined into one alignment of genomes."""

from __future__ import annotations

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import PureWindowsPath

from phyloboot.alignments.alignment import Alignment
from phyloboot.alignments.guess import guess_type
from phyloboot.alignments.letters import FIXED_ALPHABETS, encode
from phyloboot.errors import InputError
from phyloboot.io.text import library_errors, lines_of

HEADER = re.compile(rb"\s*#FormatVersion\s+(?:Mauve|Parsnp|MultiSNP)", re.I)
FIRST_ENTRY = re.compile(rb"\s*(?:#.*\s+)*+> ?\d+:\d+-\d+ [+-]")
# A genome's number and file, in Mauve's header or in Parsnp's.
FILE = re.compile(
    rb"^#(?:Sequence|#SequenceIndex )(\d+)(?:\s+##Sequence)?File[ \t]+(.*\S)", re.MULTILINE
)
ENDING = re.compile(r"\.(?:fa|fas|fasta|fna|fsa|gb|gbk|gbff|embl|seq)(?:\.gz)?(?:\.ref)?\Z", re.I)
CURE = (
    "Check that each entry starts like '> 1:1-60 + name' and that the rows of a block are equally "
    "long, or save it as FASTA."
)


def is_xmfa(data: bytes) -> bool:
    """A FASTA header may hold coordinates too, but no line of FASTA starts with `=`."""
    return bool(HEADER.match(data) or (FIRST_ENTRY.match(data) and b"\n=" in data))


def read_xmfa(data: bytes, type: str | None) -> Alignment:
    """A genome that a block lacks gets gaps.

    An entry on the reverse strand is stored as it aligns, so it must not be turned again.
    """
    from Bio import AlignIO

    files = {number.decode(): file.decode() for number, file in FILE.findall(data)}
    # Biopython takes no blank lines between blocks, and needs a blank on each side of a position.
    data = re.sub(rb"(?m)^(?:#.*|[ \t]*)\n", b"", data.rstrip() + b"\n")
    data = re.sub(rb"(?m)^> ?(\S+ [+-]) ?", rb"> \1 :", data)
    rows: defaultdict[str, bytearray] = defaultdict(bytearray)
    labels: defaultdict[str, set[str]] = defaultdict(set)
    ends, n_entries = [0], 0
    with library_errors("XMFA", CURE):
        for block in AlignIO.parse(lines_of(data), "mauve"):
            for record in block:
                label = re.sub(r"^:|/\d+-\d+\Z", "", record.id)
                labels[record.name].add(files.get(record.name, label))
                row = rows[record.name]
                row += b"-" * (ends[-1] - len(row))
                row += bytes(record.seq)
            ends.append(ends[-1] + block.get_alignment_length())
            n_entries += len(block)
    # Biopython stops at an empty block, and joins the entries of one genome, without a word.
    if not rows or n_entries != data.count(b"\n>") + 1:
        raise InputError(
            "A block of this XMFA file is empty or has a genome twice. Give each block one entry "
            "for each of its genomes, and one line '=' after them."
        )
    numbers = sorted(rows, key=int)
    names = [_name(labels[number]) for number in numbers]
    notes: tuple[str, ...] = ()
    if not all(names) or len(set(names)) < len(names):
        names = numbers
        notes = ("The XMFA file does not name each genome's own file, so numbers are the names.",)
    letters = [bytes(rows.pop(number).ljust(ends[-1], b"-")) for number in numbers]
    # A stray letter is easier to find by its block than by its site in the whole genome.
    if alphabet := FIXED_ALPHABETS.get(type or guess_type(letters).type):
        for number, whole in zip(numbers, letters, strict=True):
            for place, (start, end) in enumerate(pairwise(ends), start=1):
                encode(f"{number} of XMFA block {place}", whole[start:end], alphabet)
    return Alignment.from_letters(names, letters, type, notes)


def _name(labels: set[str]) -> str:
    """A label that changes from block to block names no genome. Folders may end in / or \\."""
    return ENDING.sub("", PureWindowsPath(min(labels)).name) if len(labels) == 1 else ""

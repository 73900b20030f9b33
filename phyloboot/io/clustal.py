"""Clustal and Stockholm: blocks in which each line is a name and some of its sites."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from phyloboot.errors import InputError
from phyloboot.io.datasets import Table

# Conservation marks, an RNA's structure, and rulers.
NAMELESS = re.compile(r"[\s.:*()<>\[\]{}|+,_~-]*+\Z|\s++[.:*(<]\S*+\s*+\Z|[\s\d]*+\Z")
# Some programs give the structure or the conservation a name, as if it were a sequence.
# A bracket before a digit is a polymorphism.
ANNOTATION = re.compile(r"[^A-Za-z(<*]*+(?:[<*]|\((?!\d))[^A-Za-z]*+")


def read_clustal(data: bytes) -> Iterator[Table]:
    for text in re.split(r"\nCLUSTAL[ WXO].*", data.decode().lstrip().partition("\n")[2]):
        rows = _rows("" if NAMELESS.match(line) else line for line in text.split("\n"))
        yield Table(list(rows), [row.encode() for row in rows.values()])


def read_stockholm(data: bytes) -> Iterator[Table]:
    for text in re.split(r"(?m)^[ \t]*# STOCKHOLM.*", data.decode())[1:]:
        lines = map(str.strip, text.split("\n"))
        rows = _rows(line for line in lines if not line.startswith(("#", "//")))
        yield Table(list(rows), [row.replace(".", "-").encode() for row in rows.values()])


def _rows(lines: Iterable[str]) -> dict[str, str]:
    """An empty line ends a block."""
    pieces: dict[str, list[str]] = {}
    in_block: set[str] = set()
    for line in lines:
        if not line:
            in_block.clear()
            continue
        name, *words = line.split()
        if name in in_block:
            raise InputError(
                f"Duplicate names: more than one sequence is called {name!r}. Give each its own "
                "name, without blanks."
            )
        in_block.add(name)
        if len(words) > 1:
            words = _without_count(name, words)
        pieces.setdefault(name, []).append("".join(words))
    rows = {name: "".join(row) for name, row in pieces.items()}
    rows = {name: row for name, row in rows.items() if not ANNOTATION.fullmatch(row)}
    if not rows:
        raise InputError("The alignment is empty: no sequences follow its header.")
    if len({len(pieces[name]) for name in rows}) > 1:
        name = min(rows, key=lambda name: len(pieces[name]))
        raise InputError(f"Sequence {name!r} is missing from a block. The file may be cut short.")
    return rows


def _without_count(name: str, words: list[str]) -> list[str]:
    """Blanks may group the sites. A count may end the line, unless they are digits too."""
    if words[-1].isdecimal() and not re.search(r"\d", "".join(words[:-1])):
        words = words[:-1]
    # No group of bases is longer than the first, so such a word belongs to the name.
    if words[0][0].isalnum() and len(words[0]) < max(map(len, words)):
        raise InputError(
            f"Cannot tell whether {words[0]!r} is bases or part of the name {name!r}. "
            "Write _ for a blank in a name."
        )
    return words

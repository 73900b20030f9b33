"""NEXUS alignments."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from phyloboot.alignment import LETTERS, Alignment
from phyloboot.errors import InputError
from phyloboot.io.phylip import read_phylip
from phyloboot.io.text import library_errors

COMMENT_OR_QUOTE = re.compile(
    r"'(?<![\w']')[^'\n]*(?:''[^'\n]*)*'|\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\]"
)
BLOCK = re.compile(
    r"\bbegin\s+(taxa|data|characters)\s*;(?:[^;]*+;)*?(?:\s*end(?:block)?\s*;|[^;]*+\Z)", re.I
)
NAMED_LINE = re.compile(r"^[ \t]*(?:'((?:[^'\n]|'')*)'|(\S+))(.*)", re.M)


def without_comments(text: str) -> str:
    """Line numbers stay as they were."""
    return COMMENT_OR_QUOTE.sub(lambda m: m[0] if m[0][0] == "'" else "\n" * m[0].count("\n"), text)


def read_nexus(data: bytes) -> Iterator[Alignment]:
    """Each DATA or CHARACTERS block of DNA. Other blocks are not parsed, so they cannot fail."""
    text = without_comments(data.decode())
    notes: tuple[str, ...] = ()
    if re.search(r";\s*(eliminate\b|exset\s*\*)", text, re.I):
        notes = ("The file excludes some sites (ELIMINATE or EXSET), but all are analysed.",)
    n_taxa, n_lines, position, n_read, other = "", 0, 0, 0, ""
    for block in BLOCK.finditer(text):
        head, matrix = block[0], ""
        if start := re.search(r";\s*matrix\b", head, re.I):
            head, matrix = head[: start.start()], head[start.end() :]
            n_lines += text.count("\n", position, block.start() + start.end())
            position = block.start() + start.end()
        settings = " ".join(re.findall(r";\s*(?:dimensions|format)\b([^;]*)", head, re.I))
        n_taxa = _setting("ntax", settings) or n_taxa
        kinds = re.findall(r"[a-z]+", _setting("datatype", settings).lower())
        if foreign := set(kinds) - {"dna", "rna", "nucleotide", "mixed"}:
            other = " and ".join(sorted(foreign)).replace("protein", "protein (amino acid)")
        elif matrix:
            n_read += 1
            yield replace(_read_matrix(matrix, settings, n_taxa, n_lines), notes=notes)
    if other and not n_read:
        raise InputError(f"It holds {other} data. phyloboot analyses DNA only: export just that.")
    if not n_read:
        raise InputError(
            "This NEXUS file has no MATRIX in a DATA or CHARACTERS block, so it is not an "
            "alignment. If it is a tree file, give it with --trees."
        )


def _setting(name: str, settings: str) -> str:
    match = re.search(rf"\b{name}\s*=\s*['\"]?(\w+\s*\([^)]*\)|[^\s'\"]+)", settings, re.I)
    return match[1] if match else ""


def _read_matrix(matrix: str, settings: str, n_taxa: str, first_line: int) -> Alignment:
    if unsupported := re.search(r"\b(transpose|equate|nolabels)\b", settings, re.I):
        raise InputError(f"FORMAT {unsupported[0]} is not supported. Export the data without it.")
    n_sites = _setting("nchar", settings)
    if not (n_taxa.isdecimal() and n_sites.isdecimal()):
        raise InputError("The DIMENSIONS command must give NTAX and NCHAR.")
    if "[" in COMMENT_OR_QUOTE.sub("", matrix):
        raise InputError("A comment in the matrix is never closed. Add its ']'.")
    missing = _setting("missing", settings) + _setting("gap", settings)
    match = _setting("matchchar", settings)[:1] or ("%" if "." in missing else ".")
    interleaved = re.search(r"\binterleaved?\b(?!\s*=\s*no)", settings, re.I)
    rows = _named_lines(matrix.partition(";")[0], bool(interleaved))
    if len(rows) == int(n_taxa) and {len(row) for row in rows.values()} == {int(n_sites)}:
        with suppress(InputError):  # DendroPy knows the rarer signs
            return _from_rows(rows, missing, match)
    if not interleaved and set(missing) <= set("-?") and _lacks_later_names(matrix, n_taxa):
        return next(read_phylip(f"{n_taxa} {n_sites} I\n{matrix.partition(';')[0]}".encode()))
    # DendroPy gets the matrix under a plain header, as it knows only some of the settings.
    import dendropy

    class Matrix(dendropy.DnaCharacterMatrix):
        datatype_alphabet = _alphabet(missing)

    text = (
        f"#NEXUS begin data; dimensions ntax={n_taxa} nchar={n_sites}; format datatype=dna "
        f"matchchar='{match}' {'interleave' * bool(interleaved)}; matrix"
    )
    with library_errors("NEXUS", "Check NTAX, NCHAR and INTERLEAVE against the matrix."):
        names = dendropy.TaxonNamespace(is_case_sensitive=True)
        (parsed,) = dendropy.dataio.get_reader(
            "nexus", preserve_underscores=True, case_sensitive_taxon_labels=True
        ).read_char_matrices(
            io.StringIO(text + "\n" * first_line + matrix + "\n; end;"),
            taxon_namespace_factory=lambda label=None: names,
            char_matrix_factory=lambda _, **options: Matrix(**options),
            state_alphabet_factory=dendropy.StateAlphabet,
        )
        alignment = from_dendropy(parsed)
    if (alignment.n_taxa, alignment.n_sites) != (int(n_taxa), int(n_sites)):
        raise InputError(
            f"The block declares NTAX={n_taxa} and NCHAR={n_sites}, but has {alignment.n_taxa} "
            f"sequences of {alignment.n_sites} sites. Correct it, and give no name twice."
        )
    return alignment


def _named_lines(matrix: str, interleaved: bool) -> dict[str, str]:
    """The rows, if each line is a name and its bases. That is the usual layout, which DendroPy
    would read a hundred times more slowly."""
    pieces: dict[str, list[str]] = {}
    for quoted, bare, bases in NAMED_LINE.findall(matrix):
        name = quoted.replace("''", "'") or bare.strip('"')
        if name in pieces and not interleaved:
            return {}
        pieces.setdefault(name, []).append(bases)
    return {name: "".join("".join(row).split()) for name, row in pieces.items()}


def _from_rows(rows: dict[str, str], missing: str, match: str) -> Alignment:
    for sign in {*missing.upper(), *missing.lower()} - set("-?NnXx"):
        rows = {name: row.replace(sign, "?") for name, row in rows.items()}
    first = np.frombuffer(next(iter(rows.values())).encode("ascii", "replace"), "S1")
    for name, row in rows.items():
        if match in row and row.isascii():
            letters = np.frombuffer(row.encode(), "S1")
            rows[name] = np.where(letters == match.encode(), first, letters).tobytes().decode()
    return Alignment.from_sequences(rows.items())


def _lacks_later_names(matrix: str, n_taxa: str) -> bool:
    """PhyML writes interleaved PHYLIP inside MATRIX, with names in the first block only."""
    lines = [words for line in matrix.partition(";")[0].splitlines() if (words := line.split())]
    first, later = lines[: int(n_taxa)], lines[int(n_taxa) :]
    return (
        "'" not in matrix
        and bool(later)
        and all(len(words) == 2 for words in first)
        and all(len(words) == 1 for words in later)
        and len({len(words[1]) for words in first}) == 1
    )


def _alphabet(missing: str) -> Any:
    """DNA, with U for T and the file's own signs for missing data."""
    import dendropy

    alphabet = dendropy.datamodel.charstatemodel.DnaStateAlphabet()
    for synonym, symbol in ({"U": "T"} | dict.fromkeys(missing.upper(), "?")).items():
        if synonym not in alphabet.full_symbol_state_map:
            for spelling in {synonym, synonym.lower()}:
                alphabet.new_symbol_synonym(spelling, symbol)
    alphabet.compile_lookup_mappings()
    return alphabet


def from_dendropy(matrix: Any) -> Alignment:
    def letter(state: Any) -> str:
        """A state such as {AG} has no symbol of its own."""
        if state.symbol:
            return state.symbol
        bases = set("".join(state.fundamental_symbols).replace("U", "T").replace("-", "ACGT"))
        return LETTERS[sum(1 << "ACGT".index(base) for base in bases)]

    return Alignment.from_sequences(
        (taxon.label, "".join(map(letter, matrix[taxon].values()))) for taxon in matrix
    )

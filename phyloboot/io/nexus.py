"""NEXUS alignments, through DendroPy."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from phyloboot.alignment import LETTERS, Alignment
from phyloboot.errors import InputError
from phyloboot.io.phylip import read_phylip
from phyloboot.io.text import library_errors

COMMENT_OR_QUOTE = re.compile(
    r"(?<![\w'])'[^'\n]*(?:''[^'\n]*)*'|\[(?:[^\[\]]++|\[[^\[\]]*+\])*+\]"
)
BLOCK = re.compile(
    r"\bbegin\s+(taxa|data|characters)\s*;.*?(?:;\s*end(?:block)?\s*;|\Z)", re.I | re.S
)


def without_comments(text: str) -> str:
    """Line numbers stay as they were."""
    return COMMENT_OR_QUOTE.sub(lambda m: m[0] if m[0][0] == "'" else "\n" * m[0].count("\n"), text)


def read_nexus(data: bytes) -> Iterator[Alignment]:
    """Each DATA or CHARACTERS block. Other blocks are not parsed, so they cannot fail."""
    text, taxa, n_lines, position = without_comments(data.decode()), "", 0, 0
    for block in BLOCK.finditer(text):
        n_lines += text.count("\n", position, block.start())
        position = block.start()
        if block[1].lower() == "taxa":
            taxa = block[0].replace("\n", " ")
        else:
            yield _read_block(block[0], taxa if block[1].lower() == "characters" else "", n_lines)
    if not position and not BLOCK.match(text):
        raise InputError(
            "This NEXUS file has no DATA or CHARACTERS block, so it is not an alignment. "
            "If it is a tree file, give it with --trees."
        )


def _setting(name: str, settings: str) -> str:
    match = re.search(rf"\b{name}\s*=\s*['\"]?([^\s;'\"]+)", settings, re.I)
    return match[1] if match else ""


def _read_block(block: str, taxa: str, first_line: int) -> Alignment:
    import dendropy

    settings, *matrix = re.split(r"\bmatrix\b", block, maxsplit=1, flags=re.I)
    kind = _setting("datatype", settings).lower()
    if kind not in ("dna", "rna", "nucleotide", ""):
        kind = "protein (amino acids)" if kind == "protein" else kind
        raise InputError(f"The data are {kind}. phyloboot analyses DNA only: export just that.")
    if not matrix or re.search(r"\btranspose\b", settings, re.I):
        raise InputError("The block needs a MATRIX with a row for each taxon, not transposed.")
    alphabet = _alphabet(_setting("missing", settings) + _setting("gap", settings))
    n_taxa, n_sites = _setting("ntax", settings + taxa), _setting("nchar", settings)

    class Matrix(dendropy.DnaCharacterMatrix):
        datatype_alphabet = alphabet

    plain = re.sub(r"\bdatatype\s*=\s*\S*\w", "", settings, flags=re.I)
    plain = re.sub(r";", "; format datatype=dna;", plain, count=1)
    try:
        with library_errors("NEXUS", "Check NTAX, NCHAR and INTERLEAVE against the matrix."):
            reader = dendropy.dataio.get_reader(
                "nexus", preserve_underscores=True, case_sensitive_taxon_labels=True
            )
            names = dendropy.TaxonNamespace(is_case_sensitive=True)
            (rows,) = reader.read_char_matrices(
                io.StringIO(f"#NEXUS {taxa}" + "\n" * first_line + f"{plain}matrix{matrix[0]}"),
                taxon_namespace_factory=lambda label=None: names,
                char_matrix_factory=lambda _, **options: Matrix(**options),
                state_alphabet_factory=dendropy.StateAlphabet,
            )
        alignment = from_dendropy(rows)
        if (str(alignment.n_taxa), str(alignment.n_sites)) != (n_taxa, n_sites):
            raise InputError(
                f"The block declares NTAX={n_taxa} and NCHAR={n_sites}, but has {alignment.n_taxa} "
                f"sequences of {alignment.n_sites} sites. Correct it, and give no name twice."
            )
    except InputError:
        # PhyML writes interleaved PHYLIP inside MATRIX, with names in the first block only.
        if "'" not in block and "interleave" not in settings.lower():
            with suppress(InputError, StopIteration):
                header = f"{n_taxa} {n_sites} I\n"
                return next(read_phylip((header + matrix[0].partition(";")[0]).encode()))
        raise
    return alignment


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

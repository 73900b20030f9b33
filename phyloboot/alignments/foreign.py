"""Biopython's and DendroPy's alignments, there and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from phyloboot.alignments.guess import CHARACTERS, family
from phyloboot.alignments.letters import Letters
from phyloboot.alphabets import Alphabet, symbol_states
from phyloboot.errors import InputError

# (name, sequence) pairs, and the type that their source declares.
Records = tuple[list[tuple[str, str]], str | None]
POLYMORPHISMS = "polymorphisms"
DENDROPY_TYPES = {
    **dict.fromkeys(("dna", "rna", "nucleotide"), "dna"),
    **dict.fromkeys(("restriction", "infinite"), "binary"),
    "protein": "protein",
    "standard": CHARACTERS,
}


def to_biopython(taxa: Sequence[str], letters: Letters, alphabet: Alphabet) -> Any:
    """A Seq has one letter for a site, so a polymorphism is a ? with an annotation."""
    from Bio.Align import MultipleSeqAlignment
    from Bio.Seq import Seq
    from Bio.SeqRecord import SeqRecord

    sets, records = alphabet.polymorphisms, []
    molecule = "DNA" if alphabet.name == "dna" else alphabet.name
    for name, row in zip(taxa, letters, strict=True):
        text = row.tobytes().decode("latin-1")
        sequence = Seq(text.encode("ascii", "replace"))
        record = SeqRecord(sequence, name, name, "", annotations={"molecule_type": molecule})
        if sets:
            record.letter_annotations[POLYMORPHISMS] = [sets.get(letter, "") for letter in text]
        records.append(record)
    return MultipleSeqAlignment(records)


def from_biopython(source: Any) -> Records:
    if hasattr(source, "coordinates"):  # Bio.Align.Alignment keeps the gaps apart
        records = source.sequences
        rows = [(record.id, source[place]) for place, record in enumerate(records)]
    else:
        records = list(source)
        rows = [(record.id, _sequence_of(record)) for record in records]
    declared = set(map(_molecule_type, records))
    return rows, declared.pop() if len(declared) == 1 else None


def _sequence_of(record: Any) -> str:
    sets = getattr(record, "letter_annotations", {}).get(POLYMORPHISMS)
    if not sets:
        return str(record.seq)
    sites = zip(str(record.seq), sets, strict=True)
    return "".join(f"{{{states}}}" if states else letter for letter, states in sites)


def _molecule_type(record: Any) -> str | None:
    """GenBank's are such as "ss-RNA" and "genomic DNA"."""
    molecule = str(getattr(record, "annotations", {}).get("molecule_type")).lower()
    if "dna" in molecule or "rna" in molecule:
        return "dna"
    return molecule if molecule in ("protein", "binary", "morphology") else None


def to_dendropy(taxa: Sequence[str], letters: Letters, alphabet: Alphabet) -> Any:
    import dendropy
    from dendropy.datamodel.charstatemodel import StateIdentity

    namespace = dendropy.TaxonNamespace(is_case_sensitive=True)
    if alphabet.is_discrete:
        own = dendropy.new_standard_state_alphabet(alphabet.states)
        matrix = dendropy.StandardCharacterMatrix(
            taxon_namespace=namespace, default_state_alphabet=own
        )
    elif alphabet.name == "protein":
        matrix = dendropy.ProteinCharacterMatrix(taxon_namespace=namespace)
    else:
        matrix = dendropy.DnaCharacterMatrix(taxon_namespace=namespace)
    theirs = matrix.default_state_alphabet
    states = dict(theirs.full_symbol_state_map)
    for letter, members in alphabet.meanings.items():
        if letter not in states:  # a polymorphism, or J
            states[letter] = StateIdentity(
                state_denomination=theirs.AMBIGUOUS_STATE,
                member_states=[states[member] for member in members],
            )
    for name, row in zip(taxa, letters, strict=True):
        values = [states[letter] for letter in row.tobytes().decode("latin-1")]
        matrix.new_sequence(namespace.new_taxon(name), values)
    return matrix


def from_dendropy(matrix: Any, type: str | None) -> Records:
    if matrix.data_type not in DENDROPY_TYPES:
        raise InputError(
            f"The matrix holds {matrix.data_type} data. Give DNA, protein or discrete characters."
        )
    rows = [(taxon.label, "".join(map(_spelling, matrix[taxon].values()))) for taxon in matrix]
    declared = DENDROPY_TYPES[matrix.data_type]
    if declared == family(type or declared) == CHARACTERS:
        listed = "".join(s.symbol for s in matrix.default_state_alphabet.fundamental_state_iter())
        # DendroPy does not keep the order of a file's SYMBOLS, so the usual one is taken.
        table = str.maketrans(symbol_states("".join(sorted(set(listed) - set("-?")))))
        rows = [(name, row.translate(table)) for name, row in rows]
    return rows, declared


def _spelling(state: Any) -> str:
    """A state such as {AG} has no symbol of its own."""
    return state.symbol or "{" + "".join(state.fundamental_symbols) + "}"

"""The genome that a VCF was called against, which supplies the sites without a record."""

from __future__ import annotations

from itertools import chain, dropwhile

import numpy as np
from numpy.typing import NDArray

from phyloboot.alignments.letters import encode
from phyloboot.alphabets import DNA, Codes
from phyloboot.errors import InputError, listing
from phyloboot.io.text import FilePath, Previewed, naming, opened

CURE = "Give --reference the genome that the variants were called against."


class Reference:
    """A byte for each base. No index is needed or written."""

    def __init__(self, path: FilePath) -> None:
        from Bio.SeqIO.FastaIO import SimpleFastaParser

        self.contigs: dict[str, Codes] = {}
        with naming(path), opened(path) as stream:
            lines = dropwhile(str.isspace, Previewed(stream).lines())
            if not (first := next(lines, "")).startswith(">"):
                raise InputError("The reference must be FASTA, which starts with a line '>name'.")
            for title, sequence in SimpleFastaParser(chain([first], lines)):
                name = (title.split() or [""])[0]
                if name in self.contigs:
                    raise InputError(f"Two contigs are called {name!r}. Give each its own name.")
                self.contigs[name] = np.frombuffer(encode(name, sequence), np.uint8)

    def bases_at(self, name: str, positions: NDArray[np.int64], refs: Codes) -> Codes:
        """At these rising positions, from 1, where a VCF has `refs`."""
        if name not in self.contigs:
            raise InputError(
                f"The reference has no contig {name!r}, only {listing(list(self.contigs))}. {CURE}"
            )
        contig = self.contigs[name]
        if positions[-1] > len(contig):
            raise InputError(
                f"The record at {name}:{positions[positions > len(contig)][0]} is past the end "
                f"of that contig, which has {len(contig):,} bases in the reference. {CURE}"
            )
        bases = contig[positions - 1]
        # VCF writes an IUPAC code as one of its bases, and a masked genome has N for any.
        if not (agrees := bases & refs).all():
            site = agrees.argmin()
            raise InputError(
                f"REF is {DNA.spellings[refs[site]]} at {name}:{positions[site]}, but the "
                f"reference has {DNA.spellings[bases[site]]}. {CURE}"
            )
        return bases


def count_bases(bases: Codes) -> NDArray[np.int64]:
    """How many there are of each code. Every sign for missing data counts as N."""
    counts = np.zeros(DNA.n_codes, np.int64)
    for start in range(0, len(bases), 2**16):  # bincount makes eight bytes of each
        counts += np.bincount(bases[start : start + 2**16] & DNA.missing, minlength=DNA.n_codes)
    return counts

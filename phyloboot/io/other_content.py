"""Naming what a file holds when that is why it could not be read as an alignment."""

from __future__ import annotations

import re

from phyloboot.errors import InputError

EACH_LOCUS = "Save the loci as FASTA: joined in one file, or each in its own for `phyloboot scan`."
FORMATS = {
    r"(?:#.*\s+)*+>[^=]*\n=": (
        f"This is XMFA, but its entries do not start like '> 1:1-60 + name'. {EACH_LOCUS}"
    ),
    r"(?i:#mega)": "This is a MEGA file, which phyloboot does not read. Export it as FASTA.",
    r">?\S+[ \t]+[A-Z-]{10,}[ \t]*\n(?s:.*?)^//": (
        f"This is a .loci file of pyRAD or ipyrad, which phyloboot does not read. {EACH_LOCUS}"
    ),
    r"@.*\n.*\n\+": "This is FASTQ: reads, not an alignment. Assemble and align them first.",
}
# The header, which some aligners leave out, or a first block. A track line may outrun the preview.
MAF = re.compile(
    r"\s*track\s.*\Z|(?:\s*(?:track\s|browser\s|#(?!#maf)).*)*+\s*"
    r"(?:##maf|a\b.*\s+s\s+\S+\s+\d+\s+\d+\s+[+-]\s)"
)

BCF = "BCF\x02"
VCF = re.compile(rf"{BCF}|\s*(?:##fileformat=VCF|(?:##.*\s+)*+#CHROM\s)")


def is_vcf(start: str) -> bool:
    """Or BCF."""
    return bool(VCF.match(start))


def is_maf(start: str) -> bool:
    return bool(MAF.match(start))


def refuse_other_content(head: bytes) -> None:
    text = head.decode(errors="replace").lstrip()
    if is_maf(text):
        raise InputError("This is MAF, with many alignments. Give it to `phyloboot scan`.")
    for pattern, message in FORMATS.items():
        if re.match(pattern, text, re.M):
            raise InputError(message) from None

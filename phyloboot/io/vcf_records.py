"""Opening a VCF or BCF, and streaming its SNPs as columns of DNA codes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from phyloboot import _core
from phyloboot.alignments.checks import check_names
from phyloboot.alphabets import DNA, Codes
from phyloboot.errors import InputError
from phyloboot.io.other_content import BCF
from phyloboot.io.text import Previewed

COLUMNS = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
CONTIG = re.compile(r"##contig=<(?=(?:.*,)?\s*ID=([^,>]+))(?=(?:.*,)?\s*length=(\d{1,18})\b)")
BGZIP_START = re.compile(rb"\x1f\x8b\x08\x04.{8}BC", re.S)
BGZIP_END = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
BLOCK_BYTES = 2**19  # of codes: few enough for the cache, and enough to hide NumPy's overhead


class Tally(NamedTuple):
    """What became of the records."""

    kept: int = 0
    not_snps: int = 0
    filtered: int = 0
    without_genotypes: int = 0
    sites: int = 0  # fewer than `kept`, where records share a position

    @classmethod
    def total(cls, tallies: Iterable[Tally]) -> Tally:
        return cls(*map(sum, zip(*tallies, strict=True)))

    @property
    def reasons(self) -> str:
        """For leaving records out."""
        counts = {
            "not SNPs": self.not_snps,
            "failed a filter": self.filtered,
            "without genotypes (GT)": self.without_genotypes,
        }
        return ", ".join(f"{count:,} {reason}" for reason, count in counts.items() if count)

    @property
    def notes(self) -> tuple[str, ...]:
        left_out = self.not_snps + self.filtered + self.without_genotypes
        sites = f", at {self.sites:,} positions" if self.sites < self.kept else ""
        note = f"VCF records: {self.kept:,} kept{sites}; {left_out:,} left out ({self.reasons})."
        return (note,) if left_out else ()


class NoSnpsError(InputError):
    """A sound file in which no record can be used."""


class Sites(NamedTuple):
    """Some of a file's sites, in its order."""

    contigs: NDArray[np.int32]  # indices into `Vcf.contigs`
    positions: NDArray[np.int64]  # from 1
    refs: Codes
    columns: Codes  # (sites, samples)

    def split(self, is_new: NDArray[np.bool_]) -> Iterator[Sites]:
        """Into runs. `is_new` says of each site but the first whether it starts one."""
        starts = (np.flatnonzero(is_new) + 1).tolist()
        for start, end in zip([0, *starts], [*starts, None], strict=True):
            yield Sites._make(array[start:end] for array in self)


class Vcf:
    """A file whose header has been read. Iterating over it gives its sites, once."""

    def __init__(self, file: Previewed) -> None:
        self._file = _Watched(file)
        records: _core.Records
        with _silence():
            if self._file.preview().startswith(BCF):
                self._file.check_bcf_compression()
                records = bcf = _core.BcfRecords(self._file)
                self.samples, lengths = _checked_samples(bcf.samples), bcf.lengths
            else:
                lines = self._file.lines()
                self.samples, lengths, n_lines = _read_header(lines)
                records = _core.VcfRecords(lines, n_lines, len(self.samples))
        self.lengths = {name: length for name, length in lengths.items() if length}
        self.contigs = records.contigs  # grows as a text file is read
        self._snps = _core.Snps(records, DNA.encoding)

    @property
    def tally(self) -> Tally:
        return Tally(*self._snps.tally)

    def __iter__(self) -> Iterator[Sites]:
        while True:
            with _silence():
                sites = Sites(*self._snps.read(BLOCK_BYTES // max(len(self.samples), 16) + 1))
            if not len(sites.positions):
                break
            yield sites
        self._file.check_end()
        if not (tally := self.tally).kept:
            raise NoSnpsError(
                f"No record can be used: {tally.reasons or 'there is none'}. phyloboot needs "
                "SNPs with genotypes (GT), whose FILTER is PASS or a dot."
            )

    def in_order(self) -> Iterator[tuple[str, Sites]]:
        """Runs of sites on one contig, with its name. The file must be sorted."""
        met: set[str] = set()
        current, reached = None, 0
        for block in self:
            for sites in block.split(block.contigs[1:] != block.contigs[:-1]):
                name, positions = self.contigs[sites.contigs[0]], sites.positions
                is_early = np.empty(len(positions), bool)
                is_early[0] = positions[0] <= reached if name == current else name in met
                is_early[1:] = positions[1:] <= positions[:-1]
                if is_early.any():
                    raise InputError(
                        f"The record at {name}:{positions[is_early.argmax()]} is out of order. "
                        "Sort the file, as with bcftools sort."
                    )
                if not positions[0]:
                    raise InputError(f"The SNP at {name}:0 lies before the first base. Remove it.")
                met.add(name)
                current, reached = name, positions[-1]
                yield name, sites


def _read_header(lines: Iterator[str]) -> tuple[tuple[str, ...], dict[str, int], int]:
    """The samples, the contigs' lengths, and the number of lines."""
    lengths: dict[str, int] = {}
    for number, line in enumerate(map(str.strip, lines), start=1):
        if line.startswith("#CHROM"):
            columns = line.split("\t")
            if columns[: len(COLUMNS)] not in (COLUMNS, COLUMNS[:-1]):
                raise InputError(
                    f"Line {number} must list {', '.join(COLUMNS)} and the samples, with tabs "
                    "between them."
                )
            return _checked_samples(columns[len(COLUMNS) :]), lengths, number
        if contig := CONTIG.match(line):
            lengths[contig[1]] = int(contig[2])
        elif line and not line.startswith("#"):
            break
    raise InputError(
        "The header has no #CHROM line, which names the samples. Check that the file is complete."
    )


def _checked_samples(names: list[str]) -> tuple[str, ...]:
    if not names:
        raise InputError(
            "This VCF lists sites, but has no samples. Give the file that has their genotypes."
        )
    check_names(tuple(names))
    return tuple(names)


@contextmanager
def _silence() -> Iterator[None]:
    """htslib would print its complaints. The setting is put back, as it is the whole process's."""
    from pysam import set_verbosity

    earlier = set_verbosity(0)
    try:
        yield
    finally:
        set_verbosity(earlier)


class _Watched(Previewed):
    """Remembers its last bytes: bgzip's file may be cut between two blocks, and seem whole."""

    def __init__(self, file: Previewed) -> None:
        super().__init__(cast(IO[bytes], file))
        self._end = b""

    def readinto(self, buffer: Any) -> int:
        size = super().readinto(buffer)
        self._end = (self._end + memoryview(buffer)[:size][-len(BGZIP_END) :])[-len(BGZIP_END) :]
        return size

    def check_bcf_compression(self) -> None:
        if not self._start.startswith((BCF.encode(), b"\x1f\x8b")):
            raise InputError("A BCF may be compressed only with bgzip or gzip. Decompress it.")

    def check_end(self) -> None:
        if BGZIP_START.match(self._start) and self._end != BGZIP_END:
            raise InputError(
                "It lacks the block that ends every file of bgzip's, so it seems to be cut short. "
                "Copy or compress it again."
            )

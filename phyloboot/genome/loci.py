"""The loci of a scan, one at a time: files, data sets, windows, or stretches of a MAF or VCF."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from phyloboot.alignments.alignment import Alignment
from phyloboot.alphabets import Alphabet
from phyloboot.caching import cached_property
from phyloboot.errors import InputError
from phyloboot.genome.windows import vcf_windows, windows
from phyloboot.io.alignments import as_alignment, check_vcf_options, parse_alignments
from phyloboot.io.maf import Block, read_maf
from phyloboot.io.other_content import is_maf, is_vcf
from phyloboot.io.reference import Reference
from phyloboot.io.text import FilePath, Previewed, naming, opened, read_text
from phyloboot.io.vcf_records import NoSnpsError, Tally, Vcf

FIRST_LOCI = 20  # these decide the taxa and the model


class Locus(NamedTuple):
    """`start` and `end` count from 1, inclusive. Without data, `status` says why."""

    name: str
    start: int
    end: int
    data: Alignment | None
    status: str = "ok"


def listed(sources: Any, type: str | None = None) -> list[Any]:
    """Paths and alignments, with each folder replaced by its files in order of name."""
    found: list[Any] = []
    several = list(sources) if isinstance(sources, list | tuple | Iterator) else [sources]
    # Biopython's records are the rows of one alignment.
    for source in [several] if several and hasattr(several[0], "seq") else several:
        if not isinstance(source, str | os.PathLike):
            found.append(as_alignment(source, type=type))
        elif Path(source).is_dir():
            entries = os.scandir(str(source))
            found += sorted(e.path for e in entries if e.is_file() and not e.name.startswith("."))
        elif source == "-" or Path(source).exists():
            found.append(os.fspath(source))
        else:
            raise InputError(f"{source}: no such file or folder.")
    if not found:
        raise InputError("There is no alignment to scan.")
    # A file that is named twice, or by itself and through its folder, is still one locus.
    keys = (os.path.abspath(s) if isinstance(s, str) else place for place, s in enumerate(found))  # noqa: PTH100
    return list(dict(zip(keys, found, strict=True)).values())


def usual_taxa(sources: Sequence[Any], type: str | None = None) -> tuple[str, ...] | None:
    """The most common set among the first loci, so that one odd locus decides nothing."""
    found, n_sites = [], 0
    for source in sources[:FIRST_LOCI] if len(sources) > 2 else ():
        if not isinstance(source, Alignment) and not Path(source).is_file():
            continue  # a pipe can be read only once
        with suppress(InputError):
            for locus in islice(Loci([source], None, None, 1, type=type), 1):
                found += [locus.data.taxa] if locus.data else []
                n_sites += locus.end - locus.start
        if n_sites > 10**7:
            break
    counts = Counter(map(frozenset, found))
    return max(found, key=lambda taxa: counts[frozenset(taxa)], default=None)


@dataclass
class Loci:
    """Without `taxa`, those of the first readable locus are taken."""

    sources: Sequence[Any]
    taxa: tuple[str, ...] | None
    window: int | None
    step: int
    _: KW_ONLY
    type: str | None = None
    reference: FilePath | None = None  # for a VCF's constant sites
    seen: set[str] = field(default_factory=set)  # every name met so far
    alphabet: Alphabet | None = None  # of the first locus, whose kind of data all must have
    first_with_all_rows: Alignment | None = None  # the first locus of which only some are taken
    variable_only: bool = False  # whether a VCF has been read without a reference
    # By path, so that a file counts once, however often the loci are gone through.
    _tallies: dict[str, Tally] = field(default_factory=dict)

    @property
    def notes(self) -> list[str]:
        """Warnings about all the files together. They are complete when the loci end."""
        return list(Tally.total(self._tallies.values()).notes)

    @cached_property
    def _genome(self) -> Reference | None:
        return None if self.reference is None else Reference(self.reference)

    def __iter__(self) -> Iterator[Locus]:
        # With a folder for each gene, only the whole path tells the files apart.
        names = [os.path.basename(s) if isinstance(s, str) else s for s in self.sources]  # noqa: PTH119
        files = [name for name in names if isinstance(name, str)]
        names = names if len(set(files)) == len(files) else list(self.sources)
        for number, source in enumerate(self.sources, start=1):
            if isinstance(source, Alignment):
                check_vcf_options(False, self.type, self.reference)
                yield from self._cut(str(number), source)
            else:
                with naming(source):
                    yield from self._of_file(source, names[number - 1])

    def _of_file(self, path: str, name: str) -> Iterator[Locus]:
        count, is_genome = 0, False
        try:
            with opened(path) as stream:
                file = Previewed(stream)
                start = file.preview()
                holds_snps = is_vcf(start)
                is_genome = holds_snps or self.reference is not None  # so a refusal stops the scan
                check_vcf_options(holds_snps, self.type, self.reference)
                if holds_snps:
                    yield from self._of_vcf(Vcf(file), path, name)
                    return
                if is_genome := is_maf(start):
                    yield from self._along(read_maf(file.lines(), self.taxa, self.seen))
                    return
                datasets = parse_alignments(read_text(path, file), self.type)
            for count, (alignment, has_others) in enumerate(_keeping_faults(datasets), start=1):
                yield from self._cut(f"{name}:{count}" if has_others else name, alignment)
        except InputError as error:
            if is_genome or (len(self.sources) == 1 and not count):
                raise
            yield Locus(
                f"{name}:{count + 1}" if count else name, 0, 0, None, f"unreadable: {error}"
            )

    def _meet(self, names: tuple[str, ...]) -> tuple[tuple[str, ...], str | None]:
        """The taxa to take of these, and the locus's status if it lacks any."""
        self.taxa = self.taxa or names
        self.seen.update(names)
        missing = [taxon for taxon in self.taxa if taxon not in names]
        return self.taxa, f"missing_taxon: {', '.join(missing)}" if missing else None

    def _cut(self, name: str, data: Alignment) -> Iterator[Locus]:
        taxa, lack = self._meet(data.taxa)
        if lack:
            yield Locus(name, 1, round(data.n_sites), None, lack)
            return
        first = self.alphabet = self.alphabet or data.alphabet
        if data.type != first.name and not (data.alphabet.is_discrete and first.is_discrete):
            kinds = f"it reads as {data.alphabet.description}, and the first as {first.description}"
            yield Locus(name, 1, round(data.n_sites), None, f"unreadable: {kinds}. Use --type.")
            return
        if self.first_with_all_rows is None and len(taxa) < data.n_taxa:
            self.first_with_all_rows = data
        data = data if data.taxa == taxa else data.select(taxa)
        if self.window is None:
            yield Locus(name, 1, round(data.n_sites), data)
            return
        if data.counts is not None:
            raise InputError("Pattern counts have no order of sites, so they have no windows.")
        n_sites = data.states.shape[1]
        for start in range(0, min(max(n_sites - self.window + self.step, 1), n_sites), self.step):
            end = min(start + self.window, n_sites)
            yield Locus(name, start + 1, end, data[:, start:end])

    def _along(self, blocks: Iterable[Block]) -> Iterator[Locus]:
        if self.window is None:
            for block in blocks:
                self.taxa = block.data.taxa
                yield Locus(block.sequence, block.start + 1, block.end, block.data)
            return
        for inside, start, end in windows(blocks, self.window, self.step):
            self.taxa = inside[0].data.taxa
            yield Locus(inside[0].sequence, start + 1, end, _stretch(inside, start, end))

    def _of_vcf(self, vcf: Vcf, path: str, name: str) -> Iterator[Locus]:
        taxa, lack = self._meet(vcf.samples)
        if lack:
            yield Locus(name, 0, 0, None, lack)
            return
        self.variable_only = self.reference is None
        try:
            for contig, start, end, data in vcf_windows(
                vcf, taxa, self._genome, self.window, self.step
            ):
                yield Locus(contig, start + 1, end, data)
        except NoSnpsError as error:
            if len(self.sources) == 1:
                raise
            yield Locus(name, 0, 0, None, f"no_information: {error}")
        self._tallies[path] = vcf.tally


def _stretch(blocks: list[Block], start: int, end: int) -> Alignment:
    parts = [b.data.states[:, max(start - b.start, 0) : end - b.start] for b in blocks]
    notes = dict.fromkeys(note for block in blocks for note in block.data.notes)
    return Alignment(blocks[0].data.taxa, np.hstack(parts), None, tuple(notes))


def _keeping_faults(datasets: Iterator[Alignment]) -> Iterator[tuple[Alignment, bool]]:
    """Each data set, and whether the file has others. A fault comes after those before it."""
    last, several = next(datasets), False
    try:
        for data in datasets:
            several = True
            yield last, True
            last = data
    except InputError:
        yield last, True
        raise
    yield last, several

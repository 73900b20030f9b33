"""The verb that fits a tree to each locus."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from operator import attrgetter
from pathlib import Path
from typing import Any

from phyloboot.alignments.alignment import Alignment, joined_patterns, left_out_note, of_patterns
from phyloboot.alphabets import DNA, type_named
from phyloboot.api import options
from phyloboot.api.call import Call, figure_files
from phyloboot.api.stored import finished_result
from phyloboot.errors import InputError, listing, whole_number
from phyloboot.genome.chunks import Opening, chunked
from phyloboot.genome.loci import FIRST_LOCI, Loci, listed, usual_taxa
from phyloboot.genome.scan import Scanner, guides_from, run_scan
from phyloboot.genome.scan_result import TABLE, TREES, ScanResult, minor_test
from phyloboot.inference.candidates import Candidates, candidates_for
from phyloboot.inference.constant_sites import (
    NOTHING_TO_CORRECT,
    SCAN_CURE,
    correction_notes,
    lacks_constant_sites,
    with_correction,
)
from phyloboot.io.folder import RunFolder
from phyloboot.io.text import FilePath
from phyloboot.likelihood.diagnostics import data_warnings
from phyloboot.limits import MAX_REPLICATES, MAX_SITES
from phyloboot.models.model import Model
from phyloboot.models.parameters import require_fittable
from phyloboot.run import Run

# For a scan in which no locus can choose a model.
PLAINEST = {"dna": "JC", "protein": "LG", "binary": "JC2", "morphology": "MK"}


def scan(
    alignments: Any,
    *,
    window: int | None = None,
    step: int | None = None,
    model: str | Model = "auto",
    clock: bool = False,
    trees: Any = None,
    taxa: str | Sequence[str] | None = None,
    complete_sites: bool = False,
    type: str | None = None,
    reference: FilePath | None = None,
    replicates: int = 1000,
    newick: bool = False,
    binary: bool = False,
    seed: int | None = None,
    threads: int | None = None,
    scheduler: str | None = None,
    executor: Executor | None = None,
    optimizer: str = "newton",
    output: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> ScanResult:
    """A tree with support for each locus or window.

    `alignments` is an alignment, a file or a folder, or a list of these. An `output` of "-"
    streams the table, or with `newick` the trees, to standard output.
    """
    call = Call("scan", locals())
    named_model = options.model_or_auto(model)
    replicates = whole_number("Replicates", replicates, 0, MAX_REPLICATES)
    if window is None and step is not None:
        raise InputError("--step needs --window.")
    window = None if window is None else whole_number("The window", window, 1, MAX_SITES)
    step = (window or 1) if step is None else whole_number("The step", step, 1, MAX_SITES)
    sources = call.reads(listed(alignments, type))
    names = None if taxa is None else tuple(options.split_names("--taxa", taxa))
    loci = Loci(
        sources, names or usual_taxa(sources, type), window, step, type=type, reference=reference
    )
    opening = Opening.read(chunked(loci, replicates), bool(complete_sites))
    empty = opening.empty if len(opening.taxa) - len(opening.empty) >= 4 else ()
    if empty and all(map(_can_be_read_again, sources)):
        loci = replace(loci, taxa=tuple(name for name in opening.taxa if name not in empty))
        opening = Opening.read(chunked(loci, replicates), bool(complete_sites))
    elif empty:
        raise InputError(f"No locus has data for {listing(empty)}. Name the others with --taxa.")
    if names is None and len(opening.taxa) < 3:
        raise InputError("The first loci have fewer than three taxa. Name the taxa with --taxa.")
    candidates = candidates_for(
        tuple(sorted(opening.taxa)), bool(clock), call.reads(trees), (*opening.deleted, *empty)
    )
    if not candidates.offer_a_choice:
        replicates = 0
    chosen = {
        "model": options.model_settings(named_model),
        "window": window,
        "step": step,
        "complete_sites": bool(complete_sites),
        "binary": bool(binary),
        "variable_only": options.asks_for_correction(model),
        "type": type and type_named(type),
    }
    if output == "-":
        call.arguments["output"] = None
    with call.running(
        files=(TABLE, TREES, "tree.svg", *figure_files("support")),
        settings=lambda: (
            chosen
            | {
                "data": _digest(sources if reference is None else [*sources, os.fspath(reference)]),
                "taxa": opening.taxa,
                "replicates": replicates,
            }
            | candidates.identity
        ),
    ) as run:
        folder = run.folder
        if folder and folder.finished:
            return finished_result(folder.path)
        warnings = [*run.warnings, *candidates.warnings]
        if empty:
            warnings.append(left_out_note(empty))
        sample = opening.sample.joined if opening.sample.n_loci else None
        alphabet = sample.alphabet if sample else loci.alphabet or DNA
        named_model = named_model and named_model.for_data(alphabet)
        if sample and alphabet.is_discrete and named_model:
            sample = sample.with_states(named_model.alphabet.n_states)
        lacks_them = _lacks_constant_sites(loci, sample, model, named_model)
        if sample:
            warnings += correction_notes(sample, named_model, lacks_them, SCAN_CURE)
        if named_model is None:
            named_model = Model.parse(PLAINEST[alphabet.name]).for_data(alphabet)
            if sample:
                named_model = candidates.choose_model(
                    with_correction(sample, None, lacks_them), run
                )
            if (begun := _begun_under(loci, replicates, candidates, run)) not in (
                None,
                named_model,
            ):
                warnings.append(
                    f"This scan was begun under {begun}, and was finished under it. Its first "
                    f"informative loci choose {named_model}: use --force to start again."
                )
            named_model = begun or named_model
        if sample:
            first = f"In the first {opening.sample.n_loci:,} loci that count: "
            warnings += (first + text for text in data_warnings(sample.patterns, replicates=False))
        scanner = Scanner(
            opening.taxa,
            require_fittable(named_model),
            candidates,
            guides_from(sample, opening.sample.n_loci, named_model, candidates),
            replicates,
            bool(complete_sites),
            bool(binary),
            run.seed,
            run.brent,
        )
        rows: list[dict[str, Any]] = []
        n_loci = len(sources) if window is None and len(sources) > 1 else None
        totals = run_scan(
            scanner, opening.chunks, n_loci, _writer(output, newick, folder, rows), run
        )
        unused = _unused_taxa(loci, empty, by_default=names is None)
        shapes = [topology.to_tree(opening.taxa).newick for topology in candidates.topologies]
        result = ScanResult(
            taxa=list(opening.taxa),
            left_out=list(dict.fromkeys([*opening.deleted, *empty, *unused])),
            type=alphabet.name,
            n_states=named_model.alphabet.n_states,
            model=str(named_model),
            statuses=dict(totals.statuses),
            trees=totals.shares(shapes),
            minor_test=minor_test(totals.wins, (window or 1) / step)
            if candidates.resolve_one_branch
            else None,
            replicates=replicates,
            seed=run.seed,
            warnings=[*warnings, *loci.notes, *_unused_warning(unused), *totals.warnings],
            provenance=call.provenance(
                run, **chosen, clock=bool(clock), candidates=candidates.kind
            ),
            _rows=folder.path.resolve() if folder else rows,
            profile=totals.profile(bool(replicates), bool(window)) if shapes else None,
        )
        if folder:
            call.finish(result, folder)
        sys.stdout.flush()
        return result


def _lacks_constant_sites(
    loci: Loci, sample: Alignment | None, model: str | Model, named_model: Model | None
) -> bool:
    if options.asks_for_correction(model) or (named_model and named_model.ascertainment):
        if loci.reference is not None:
            raise InputError(NOTHING_TO_CORRECT)
        return True
    # All rows of a locus show best how it was made: a few have constant columns anyway.
    shown = filter(None, (loci.first_with_all_rows, sample))
    return loci.variable_only or any(map(lacks_constant_sites, shown))


def _writer(
    output: FilePath | None, newick: bool, folder: RunFolder | None, rows: list[dict[str, Any]]
) -> Callable[[bytes, dict[str, Any] | None], None]:
    """What takes each part of the table: the folder, standard output, or `rows`."""
    table_file, tree_file = (folder.open(TABLE), folder.open(TREES)) if folder else (None, None)
    if output == "-":
        table_file, tree_file = (None, sys.stdout.buffer) if newick else (sys.stdout.buffer, None)

    def take(text: bytes, columns: dict[str, Any] | None) -> None:
        if table_file:
            table_file.write(text)
        if columns and tree_file:
            trees = columns["tree"].tolist()
            tree_file.write("".join(f"{tree}\n" for tree in trees if tree).encode())
        if columns and output is None:
            rows.append(columns)

    return take


def _can_be_read_again(source: Any) -> bool:
    return isinstance(source, Alignment) or Path(source).is_file()


def _begun_under(loci: Loci, replicates: int, candidates: Candidates, run: Run) -> Model | None:
    """The model of a scan that is being resumed."""
    if not (state := run.resumed({})):
        return None
    if state["model"]:
        return Model.parse(state["model"])
    # Format 1 did not store it. It was chosen on all the loci of the first chunks.
    found: list[Alignment] = []
    for chunk in chunked(loci, replicates):
        found += [locus.data for locus in chunk if locus.data]
        if len(found) >= FIRST_LOCI:
            break
    patterns, weights = joined_patterns(found)
    sample = of_patterns(patterns, weights.sum(axis=0))
    if run.folder and run.folder.settings["complete_sites"]:
        sample = sample.complete_sites()
    return candidates.choose_model(sample, run)


def _unused_taxa(loci: Loci, empty: Sequence[str], by_default: bool) -> list[str]:
    """Those that the usual loci lack. Any that were asked for in vain are refused."""
    if absent := [taxon for taxon in (*(loci.taxa or ()), *empty) if taxon not in loci.seen]:
        raise InputError(
            f"No locus has {listing(absent)}. The names are {listing(sorted(loci.seen))}."
        )
    return sorted(loci.seen.difference(loci.taxa or (), empty)) if by_default else []


def _unused_warning(unused: Sequence[str]) -> Iterator[str]:
    if unused:
        yield (
            f"The first loci usually lack {listing(unused)}, so no tree has them. "
            "Name the taxa that you want with --taxa."
        )


def _digest(sources: Sequence[Any]) -> str:
    """Files are known by name, size and time of change, since reading them all would take long."""
    marks = [
        source.digest
        if isinstance(source, Alignment)
        else os.urandom(8)
        if source == "-"
        else (source, *attrgetter("st_size", "st_mtime_ns")(Path(source).stat()))
        for source in sources
    ]
    return hashlib.sha256(repr(marks).encode()).hexdigest()

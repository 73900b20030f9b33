"""The verb that fits a tree to each locus."""

from __future__ import annotations

import hashlib
import os
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from operator import attrgetter
from pathlib import Path
from typing import Any

from phyloboot.alignment import Alignment
from phyloboot.api import options
from phyloboot.api.call import Call, figure_files
from phyloboot.api.stored import load_result
from phyloboot.errors import InputError, listing, whole_number
from phyloboot.genome.loci import Loci, listed, usual_taxa
from phyloboot.genome.scan import Scanner, chunked, first_data, run_scan
from phyloboot.genome.scan_result import TABLE, TREES, ScanResult, minor_test
from phyloboot.inference.analysis import Analysis
from phyloboot.inference.candidates import Candidates
from phyloboot.inference.parameters import layout_of
from phyloboot.io.folder import RunFolder
from phyloboot.io.text import FilePath
from phyloboot.limits import MAX_REPLICATES, MAX_SITES
from phyloboot.model import Model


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
    replicates: int = 1000,
    newick: bool = False,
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
    sources = listed(alignments)
    names = None if taxa is None else tuple(options.split_names("--taxa", taxa))
    loci = Loci(sources, names or usual_taxa(sources), window, step)
    first, chunks = first_data(chunked(loci, replicates))
    if names is None and first.n_taxa < 3:
        raise InputError("The first loci have fewer than three taxa. Name the taxa with --taxa.")
    candidates = Candidates.collect(first.patterns.taxa, bool(clock), trees)
    replicates *= len(candidates.topologies) != 1  # a lone tree has no support
    chosen = {
        "model": str(named_model or "auto"),
        "window": window,
        "step": step,
        "complete_sites": bool(complete_sites),
    }
    if output == "-":
        call.arguments["output"] = None
    with call.running(
        files=(TABLE, TREES, "tree.svg", *figure_files("support")),
        settings=lambda: (
            chosen
            | {
                "data": _digest(sources),
                "taxa": first.taxa,
                "replicates": replicates,
            }
            | candidates.identity
        ),
    ) as run:
        folder = run.folder
        if folder and folder.finished:
            return load_result(folder.path)
        if named_model is None:
            sample = first.complete_sites() if complete_sites else first
            named_model = Analysis.run(sample, None, candidates, run).best.likelihood.model
        scanner = Scanner(
            first.taxa,
            layout_of(named_model).model,
            candidates,
            replicates,
            bool(complete_sites),
            run.seed,
            run.brent,
        )
        rows: list[dict[str, Any]] = []
        n_loci = len(sources) if window is None and len(sources) > 1 else None
        totals = run_scan(scanner, chunks, n_loci, _writer(output, newick, folder, rows), run)
        shapes = [topology.to_tree(first.taxa).newick for topology in candidates.topologies]
        result = ScanResult(
            taxa=list(first.taxa),
            model=str(named_model),
            statuses=dict(totals.statuses),
            trees=totals.shares(shapes),
            minor_test=minor_test(totals.wins, (window or 1) / step)
            if candidates.resolve_one_branch
            else None,
            replicates=replicates,
            seed=run.seed,
            warnings=[*run.warnings, *candidates.warnings, *_unused_taxa(loci, names is None)],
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


def _writer(
    output: FilePath | None, newick: bool, folder: RunFolder | None, rows: list[dict[str, Any]]
) -> Callable[[dict[str, Any]], None]:
    """What takes each part of the table: the folder, standard output, or `rows`."""
    table_file, tree_file = (folder.open(TABLE), folder.open(TREES)) if folder else (None, None)
    if output == "-":
        table_file, tree_file = (None, sys.stdout.buffer) if newick else (sys.stdout.buffer, None)

    def take(part: dict[str, Any]) -> None:
        if table_file:
            table_file.write(part["text"])
        if part["columns"] and tree_file:
            trees = part["columns"]["tree"].tolist()
            tree_file.write("".join(f"{tree}\n" for tree in trees if tree).encode())
        if part["columns"] and output is None:
            rows.append(part["columns"])

    return take


def _unused_taxa(loci: Loci, by_default: bool) -> Iterator[str]:
    """Warns of those that were left out unasked, and refuses those that were asked for in vain."""
    if absent := [taxon for taxon in loci.taxa or () if taxon not in loci.seen]:
        raise InputError(
            f"No locus has {listing(absent)}. The names are {listing(sorted(loci.seen))}."
        )
    if by_default and (others := sorted(loci.seen.difference(loci.taxa or ()))):
        yield (
            f"The first loci usually lack {listing(others)}, so no tree has them. "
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

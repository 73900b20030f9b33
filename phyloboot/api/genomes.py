"""The verbs that fit many small trees."""

from __future__ import annotations

import hashlib
import os
import re
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from phyloboot.alignment import Alignment
from phyloboot.api import options
from phyloboot.errors import InputError, listing, whole_number
from phyloboot.genome.loci import Loci, listed
from phyloboot.genome.quartets import (
    OUTCOMES,
    QuartetResult,
    groups_around,
    map_quartets,
    with_branches,
)
from phyloboot.genome.scan import (
    TABLE,
    TREES,
    Scanner,
    ScanResult,
    chunked,
    first_data,
    minor_test,
    run_scan,
)
from phyloboot.inference.analysis import Analysis
from phyloboot.inference.candidates import Candidates
from phyloboot.inference.many_taxa import fitted_model
from phyloboot.inference.parameters import layout_of
from phyloboot.io.tables import format_rows, header_line
from phyloboot.io.text import FilePath, naming, read_text
from phyloboot.io.trees import matched_to, read_tree
from phyloboot.limits import MAX_REPLICATES, MAX_SITES
from phyloboot.model import Model
from phyloboot.topology import Topology

MOST_QUARTETS, MOST_PER_BRANCH = 100_000, 1000
MAX_QUARTETS = 10**10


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
    named_model = options.model_or_auto(model)
    replicates = whole_number("Replicates", replicates, 0, MAX_REPLICATES)
    if window is None and step is not None:
        raise InputError("--step needs --window.")
    window = None if window is None else whole_number("The window", window, 1, MAX_SITES)
    step = (window or 1) if step is None else whole_number("The step", step, 1, MAX_SITES)
    sources = listed(alignments)
    names = None if taxa is None else tuple(options.split_names("--taxa", taxa))
    loci = Loci(sources, names, window, step)
    first, chunks = first_data(chunked(loci, replicates))
    if names is None and first.n_taxa < 3:
        raise InputError("The first locus has fewer than three taxa. Name the taxa with --taxa.")
    candidates = Candidates.collect(first.patterns.taxa, bool(clock), trees)
    chosen = {
        "model": str(named_model or "auto"),
        "window": window,
        "step": step,
        "complete_sites": bool(complete_sites),
    }
    with options.running(
        seed=seed,
        threads=threads,
        quiet=quiet,
        optimizer=optimizer,
        scheduler=scheduler,
        executor=executor,
        output=None if output == "-" else output,
        force=force,
        files=(TABLE, TREES, "support.svg", "support.png"),
        settings=lambda: (
            chosen
            | {
                "command": "scan",
                "data": _digest(sources),
                "taxa": first.taxa,
                "replicates": replicates,
            }
            | candidates.identity
        ),
    ) as run:
        folder = run.folder
        if folder and folder.finished:
            return ScanResult.from_dict(folder.finished, folder.path.resolve())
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
        table_file, tree_file = (folder.open(TABLE), folder.open(TREES)) if folder else (None, None)
        if output == "-":
            table_file, tree_file = (
                (None, sys.stdout.buffer) if newick else (sys.stdout.buffer, None)
            )

        def take(part: dict[str, Any]) -> None:
            if table_file:
                table_file.write(part["text"])
            if part["columns"] and tree_file:
                tree_file.write(
                    "".join(f"{t}\n" for t in part["columns"]["tree"].tolist() if t).encode()
                )
            if part["columns"] and output is None:
                rows.append(part["columns"])

        n_loci = len(sources) if window is None and len(sources) > 1 else None
        totals = run_scan(scanner, chunks, n_loci, take, run)
        if absent := [taxon for taxon in first.taxa if taxon not in loci.seen]:
            raise InputError(
                f"No locus has {listing(absent)}. The names are {listing(sorted(loci.seen))}."
            )
        warnings = [*run.warnings, *candidates.warnings]
        if names is None and (others := sorted(loci.seen - set(first.taxa))):
            warnings.append(
                f"The first locus lacks {listing(others)}, so no tree has them. "
                "Name the taxa that you want with --taxa."
            )
        shapes = [topology.to_tree(first.taxa).newick for topology in candidates.topologies]
        counts = [
            *zip(shapes, totals.wins.sum(axis=0).tolist(), strict=True),
            *totals.shapes.most_common(),
        ]
        result = ScanResult(
            taxa=list(first.taxa),
            model=str(named_model),
            statuses=dict(totals.statuses),
            trees=[
                {"newick": s, "n_loci": n, "share": n / max(totals.statuses["ok"], 1)}
                for s, n in counts
            ],
            minor_test=minor_test(totals.wins, (window or 1) / step),
            replicates=replicates,
            seed=run.seed,
            warnings=warnings,
            provenance=options.provenance(**chosen),
            _rows=folder.path.resolve() if folder else rows,
        )
        if folder:
            if shapes:
                from phyloboot.report.plots import save, scan_figure

                save(
                    scan_figure(totals.bins, shapes, bool(replicates), bool(window)),
                    "support",
                    folder,
                )
            folder.finish(result.to_dict())
        sys.stdout.flush()
        return result


def _digest(sources: Sequence[Any]) -> str:
    """Files are known by name, size and time of change, since reading them all would take long."""
    marks = [
        source.digest
        if isinstance(source, Alignment)
        else os.urandom(8)
        if source == "-"
        else (source, *os.stat(source)[6:9:2])  # noqa: PTH116
        for source in sources
    ]
    return hashlib.sha256(repr(marks).encode()).hexdigest()


def quartets(
    alignment: Any,
    *,
    quartets: int | str | None = None,
    groups: Any = None,
    trees: Any = None,
    model: str | Model = "auto",
    taxa: str | Sequence[str] | None = None,
    complete_sites: bool = False,
    dataset: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    optimizer: str = "newton",
    output: FilePath | None = None,
    force: bool = False,
    quiet: bool = True,
) -> QuartetResult:
    """Likelihood mapping and, given one tree in `trees`, quartet support for its branches.

    `groups` is a file, a {name: taxa} dict or a list, of four groups of taxa.
    """
    named_model = options.model_or_auto(model)
    most = MAX_QUARTETS if quartets == "all" else quartets
    most = None if most is None else whole_number("Quartets", most, 1, MAX_QUARTETS)
    data = options.chosen_data(alignment, taxa, complete_sites, dataset)
    if data.n_taxa < 4:
        raise InputError(f"A quartet needs four sequences, and there are {data.n_taxa}.")
    clusters, topology = None if groups is None else _groups(groups, data.taxa), None
    if trees is not None:
        topology = Topology.of_tree(
            matched_to(read_tree(trees), data.taxa), data.patterns.taxa, False
        )
        groups_around(topology)  # refuses a polytomy before the work
    chosen = {"model": str(named_model or "auto"), "quartets": most, "groups": clusters}
    with options.running(
        seed=seed,
        threads=threads,
        quiet=quiet,
        optimizer=optimizer,
        output=output,
        force=force,
        files=("taxa.tsv", "branches.tsv", "tree.nwk", "map.svg", "map.png"),
        settings=lambda: (
            chosen
            | {
                "command": "quartets",
                "data": data.digest,
                "tree": topology and list(map(hex, topology.clades)),
            }
        ),
    ) as run:
        folder = run.folder
        if folder and folder.finished:
            return QuartetResult.from_dict(folder.finished)
        fixed = fitted_model(data, named_model, run)
        result, points = map_quartets(data, fixed, clusters, most or MOST_QUARTETS, run)
        if topology:
            result = with_branches(result, data, fixed, topology, most or MOST_PER_BRANCH, run)
        result = replace(result, provenance=options.provenance(**chosen))
        if folder:
            from phyloboot.report.plots import map_figure, save

            save(map_figure(points, result.regions, result.groups), "map", folder)
            regions = [f"region_{number}" for number in range(1, 8)]
            rows = [
                {"taxon": n, **dict(zip(regions, x, strict=True))}
                for n, x in result.by_taxon.items()
            ]
            folder.write("taxa.tsv", _table(["taxon", *regions], rows))
            if result.tree:
                rows = [branch | {"taxa": ",".join(branch["taxa"])} for branch in result.branches]
                folder.write("branches.tsv", _table(["taxa", "n_quartets", *OUTCOMES], rows))
                folder.write("tree.nwk", result.tree + "\n")
            folder.finish(result.to_dict())
        return result


def _table(names: list[str], rows: list[dict[str, Any]]) -> bytes:
    return header_line(names) + b"".join(format_rows(names, row) for row in rows)


def _groups(source: Any, taxa: Sequence[str]) -> dict[str, list[str]]:
    if isinstance(source, str | os.PathLike):
        with naming(source):
            text = read_text(source).decode()
            found = re.findall(r"(?i)\btaxset\s+(\S+?)\s*=([^;]*);", text)
            found = found or re.findall(r"(?m)^[ \t]*([^#\s][^:=\n]*?)[ \t]*[:=](.*)", text)
            words = r"'([^']*)'|\"([^\"]*)\"|([^\s,;]+)"
            source = {name: list(map("".join, re.findall(words, rest))) for name, rest in found}
    named = source if isinstance(source, Mapping) else dict(zip("abcdefgh", source, strict=False))
    groups = {
        str(n): options.chosen_names(f"Group {n}", x, taxa)
        for n, x in named.items()
        if str(n).lower() != "ignored"
    }
    every = [name for group in groups.values() for name in group]
    if len(groups) != 4 or len(set(every)) < len(every):
        raise InputError(
            "Give four groups with no taxon in two, as lines like 'apes: Human, Gorilla'."
        )
    return groups
